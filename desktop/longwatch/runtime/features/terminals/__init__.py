"""Terminals: commands with a screen, started by the user or the agent, that outlive the window."""

from longwatch.changes.tracker import ChangeTracker
from longwatch.core.access import Level
from longwatch.runtime.features.terminals.methods import TerminalMethods
from longwatch.runtime.features.terminals.service import TerminalService
from longwatch.runtime.kernel import Kernel
from longwatch.sandbox.sandboxes import Sandboxes


def setup(kernel: Kernel, sandboxes: Sandboxes, changes: ChangeTracker) -> TerminalService:
    terminals = TerminalService(
        kernel.store, kernel.runs, sandboxes, changes, kernel.login_shell, kernel.events.publish
    )
    kernel.router.add(TerminalMethods(terminals))
    kernel.runs.add_handler("terminal", terminals)
    kernel.subscriptions.snapshot_parts.append(
        lambda access: {"last_lines": dict(terminals.last_lines) if access is Level.OWNER else {}}
    )
    return terminals
