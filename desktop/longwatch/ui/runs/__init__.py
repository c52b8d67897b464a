"""The Runs panel on the right, a run's timeline, and the actions that control runs."""

from typing import TYPE_CHECKING

from longwatch.core.runs import Run, Status
from longwatch.rpc.methods.runs import ResumeRun, StopRun, SuspendRun
from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Page, PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.composer.outbox import Outbox
    from longwatch.ui.runs.panel import RunsPanel


@SettingsPage.declare("runs", 90, "Runs", "activity")
def settings_entry(context: PageContext) -> Page:
    from longwatch.ui.runs.settings_page import RunsPage

    return RunsPage(context.theme, context.state)


def register(shell: Shell, outbox: "Outbox") -> "RunsPanel":
    from longwatch.ui.runs.panel import RunsPanel
    from longwatch.ui.runs.timeline_manager import Timelines

    frame, timelines = shell.frame, Timelines(shell.frame, shell.state, shell.tabs, shell.navigator)

    def start_filter() -> None:
        frame.ensure_panel_shown(frame.runs)
        panel.show_and_focus_filter()

    def open_timeline(run: Run) -> None:
        if not (run.terminal or run.workflow):  # A workflow's graph is its timeline.
            timelines.open(run)

    shell.add_settings_page(settings_entry)
    _add_run_controls(shell, outbox)
    # Before the panel is made, since it has buttons for actions.
    shell.actions.add(
        WindowAction(
            "run.timeline", 100, "Show or hide timeline", timelines.toggle, ("Ctrl+I",), shell.tabs.has_chat
        ),
        WindowAction("view.filter", 30, "Filter runs", start_filter, ("Ctrl+Shift+F",)),
    )
    panel: RunsPanel = RunsPanel(
        shell.theme, shell.state, frame.memory, shell.actions, shell.navigator, shell.show_error
    )
    panel.escape_pressed.connect(frame.composer.editor.setFocus)
    shell.navigator.open_run.add_handler(open_timeline)
    shell.add_widget("right", panel)
    return panel


def _add_run_controls(shell: Shell, outbox: "Outbox") -> None:
    """Add Stop, Suspend and Resume for the current chat's run, and Quit, which asks about live runs."""
    options, control = shell.options, outbox.control_current_run

    def is_live() -> bool:
        return bool((turn := options.turn) and turn.is_live)

    def can_suspend() -> bool:
        return bool((turn := options.turn) and turn.is_live and not turn.routine)

    def can_resume() -> bool:
        return bool((turn := options.turn) and turn.status is Status.SUSPENDED)

    async def finish_and_quit() -> None:
        from longwatch.ui.shell.quit_dialog import quit_longwatch

        await outbox.wait_for_messages_in_flight()
        await quit_longwatch(shell.frame, shell.state)

    def start_quitting() -> None:
        shell.tasks.start_replacing("quit", finish_and_quit())

    shell.actions.add(
        WindowAction("run.stop", 40, "Stop run", lambda: control(StopRun), ("Esc",), is_live),
        WindowAction(
            "run.suspend", 50, "Suspend run", lambda: control(SuspendRun), ("Ctrl+Shift+S",), can_suspend
        ),
        WindowAction(
            "run.resume", 60, "Resume run", lambda: control(ResumeRun), ("Ctrl+Shift+R",), can_resume
        ),
        WindowAction("app.quit", 160, "Quit", start_quitting, ("Ctrl+Q",)),
    )
