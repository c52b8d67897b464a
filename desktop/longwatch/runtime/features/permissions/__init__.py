"""Saved permission rules, and the folders that are shared with members."""

from longwatch.runtime.features.permissions.rules import SavedRules
from longwatch.runtime.features.permissions.shared_folders import SharedFolders
from longwatch.runtime.kernel import Kernel


def setup(kernel: Kernel) -> None:
    rules, shared = SavedRules(kernel.config), SharedFolders(kernel.store, kernel.config)
    kernel.router.add(rules, shared)
    kernel.router.guards.append(shared.check)
    kernel.inbox.handlers.append(rules)
