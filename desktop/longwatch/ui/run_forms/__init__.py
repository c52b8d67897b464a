"""The dialogs that start a run or a schedule, and that set a run's limits."""

from longwatch.core.runs import Run
from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Shell


def register(shell: Shell) -> None:
    theme, state, options = shell.theme, shell.state, shell.options

    def open_new_run(*, workflow: bool = False) -> None:
        from longwatch.ui.run_forms.new_run import new_run

        shell.tasks.start(new_run(theme, state, shell.frame, options.in_force(), workflow=workflow))

    def open_limits(run: Run | None) -> None:
        from longwatch.ui.run_forms.limits_dialog import edit_limits

        if run and not run.has_ended:
            shell.tasks.start(edit_limits(theme, state, shell.frame, run))

    def has_limits() -> bool:
        return bool(options.turn and not options.turn.routine)

    shell.actions.add(
        WindowAction("run.new", 10, "New run…", open_new_run, ("Ctrl+Shift+N",)),
        WindowAction("run.workflow", 20, "Start a workflow…", lambda: open_new_run(workflow=True)),
        WindowAction(
            "run.limits", 90, "Tools and budget…", lambda: open_limits(options.turn), (), has_limits
        ),
    )
    shell.navigator.edit_limits.add_handler(lambda run: open_limits(state.runs.get(run)))
