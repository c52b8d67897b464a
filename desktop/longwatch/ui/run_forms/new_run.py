"""The "New run" dialog."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QWidget

from longwatch.core.chats import ChatOptions
from longwatch.ui.kit.dialogs import answer
from longwatch.ui.kit.theme import Theme
from longwatch.ui.run_forms.run_form import Kind, RunForm
from longwatch.ui.run_forms.sheet import Sheet
from longwatch.ui.shell.state import State


async def new_run(
    theme: Theme, state: State, parent: QWidget, options: ChatOptions, *, workflow: bool = False
) -> None:
    form = RunForm(theme, state, options, kind=Kind.WORKFLOW if workflow else Kind.TASK)
    # Where there is room, tall enough to show a schedule's permission mode without scrolling.
    height = min(max(parent.window().height() - 80, 540), 680)
    await answer(Sheet(parent, form, state.form_drafts, QSize(680, height)))
