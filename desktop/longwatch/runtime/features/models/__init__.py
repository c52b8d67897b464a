"""Providers and their models, the built-in engine's model files, and what models cost."""

from longwatch.backends.models import Models
from longwatch.core.models import Download
from longwatch.rpc.notices import DownloadsNotice
from longwatch.runtime.features.models.checks import ModelChecks
from longwatch.runtime.features.models.local_methods import LocalModelMethods
from longwatch.runtime.features.models.methods import ProviderMethods
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.lifecycle import Phase


def setup(kernel: Kernel) -> Models:
    def announce(downloads: tuple[Download, ...]) -> None:
        kernel.events.publish(DownloadsNotice(downloads=downloads))

    models = Models(kernel.config.current, kernel.keys, kernel.children)
    local = LocalModelMethods(kernel.config, models, kernel.paths.models, announce)
    downloads = local.downloads
    kernel.router.add(local, ProviderMethods(kernel.config, models, kernel.keys, kernel.paths, kernel.store))
    kernel.checks.append(ModelChecks(kernel.config, models).checks)
    kernel.subscriptions.snapshot_parts.append(
        lambda _: {"downloads": downloads.all, "today": kernel.store.spending.today()}
    )
    kernel.lifecycle.reasons_to_stay.append(lambda: any(each.state == "running" for each in downloads.all))
    kernel.lifecycle.add_hook(Phase.DISCONNECTING, models.close)
    kernel.lifecycle.add_hook(Phase.DISCONNECTING, downloads.close)
    return models
