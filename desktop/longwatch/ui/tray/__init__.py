"""Longwatch while its window is closed or behind others: the tray, quick ask and notifications."""

from typing import TYPE_CHECKING

from longwatch.core.runs import Status
from longwatch.rpc.methods.runs import ResumeAll
from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Shell

if TYPE_CHECKING:
    from longwatch.ui.tray.background_actions import BackgroundActions


def register(shell: Shell) -> "BackgroundActions":
    from longwatch.ui.tray.background_actions import BackgroundActions

    state = shell.state
    background = BackgroundActions(
        shell.frame, state, shell.tabs, shell.options, shell.toasts, shell.navigator
    )

    def can_suspend_any() -> bool:
        return any(not run.routine for run in state.live_runs())

    def can_resume_any() -> bool:
        return any(run.status is Status.SUSPENDED and not run.is_over_budget for run in state.runs.values())

    shell.actions.add(
        WindowAction("chat.quick", 120, "Quick ask", background.quick_ask),
        WindowAction(
            "chat.copied", 130, "Ask about the clipboard", lambda: background.quick_ask(about_clipboard=True)
        ),
        WindowAction("run.suspend_all", 70, "Suspend all", background.suspend_all, (), can_suspend_any),
        WindowAction(
            "run.resume_all", 80, "Resume all", lambda: background.send(ResumeAll()), (), can_resume_any
        ),
        WindowAction("app.restart", 130, "Restart container", background.restart_container),
    )
    return background
