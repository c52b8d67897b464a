"""Git worktrees, in which a chat's runs work apart from the user's folder."""

from longwatch.changes.tracker import ChangeTracker
from longwatch.changes.worktrees import Worktrees
from longwatch.runtime.features.worktrees.service import ChatWorktrees
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.lifecycle import Phase
from longwatch.sandbox.sandboxes import Sandboxes


def setup(kernel: Kernel, sandboxes: Sandboxes, changes: ChangeTracker) -> ChatWorktrees:
    git = Worktrees(kernel.children, sandboxes.engines.trusted_path, sandboxes.git)
    worktrees = ChatWorktrees(kernel.store, changes, git, kernel.paths.worktrees)
    kernel.inbox.handlers.append(worktrees)
    kernel.events.listeners.append(worktrees.offer_or_delete_on_notice)
    kernel.lifecycle.add_hook(Phase.STARTED, worktrees.recover)
    kernel.lifecycle.add_hook(Phase.STOPPED, worktrees.close)
    return worktrees
