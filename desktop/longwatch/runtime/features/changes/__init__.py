"""Recording what runs change in their folders, and listing, undoing and redoing it."""

from functools import partial

from longwatch.changes.tracker import ChangeTracker
from longwatch.runtime.features.changes.methods import ChangeMethods
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.lifecycle import Phase
from longwatch.store.snapshots import snapshot_alerts


def setup(kernel: Kernel) -> ChangeTracker:
    changes = ChangeTracker(
        kernel.store, kernel.paths, kernel.config.current, kernel.events.publish, kernel.inbox.ask
    )
    kernel.router.add(ChangeMethods(kernel.store, changes))
    kernel.events.listeners.append(changes.on_notice)
    kernel.lifecycle.alert_sources.append(partial(snapshot_alerts, kernel.paths.snapshots))
    kernel.lifecycle.on(Phase.STARTING, changes.recover)
    kernel.lifecycle.on(Phase.STOPPED, changes.wait_for_records)
    kernel.lifecycle.resources.callback(changes.close)
    return changes
