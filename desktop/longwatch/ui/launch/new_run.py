"""The "New run" dialog."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QWidget

from longwatch.core.chats import ChatOptions
from longwatch.ui.dialogs import answer
from longwatch.ui.launch.run_form import Kind, RunForm
from longwatch.ui.launch.sheet import Sheet
from longwatch.ui.state import State
from longwatch.ui.theme import Theme


async def new_run(
    theme: Theme, state: State, parent: QWidget, options: ChatOptions, *, workflow: bool = False
) -> None:
    form = RunForm(theme, state, options, kind=Kind.WORKFLOW if workflow else Kind.TASK)
    # Where there is room, tall enough to show a schedule's permission mode without scrolling.
    height = min(max(parent.window().height() - 80, 540), 680)
    await answer(Sheet(parent, form, state.form_drafts, QSize(680, height)))
