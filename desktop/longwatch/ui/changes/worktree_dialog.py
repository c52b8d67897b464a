"""The dialog that asks what to do with a chat's worktree, or with the files kept from one."""

from PySide6.QtWidgets import QBoxLayout, QPushButton, QWidget

from longwatch.core.changes import Scope
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.core.prompts import Prompt
from longwatch.core.wording import one_line
from longwatch.ui.changes.cards import IN_WORKTREE, answer_buttons, confirm_if_discard
from longwatch.ui.changes.review_window import ChangesView
from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.dialogs import run_dialog
from longwatch.ui.kit.layout import WrappedText, beside, stack
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.prompt_dialogs.dialog import PromptDialog
from longwatch.ui.shell.state import State


class WorktreeDialog(PromptDialog):
    icon = "git-branch"

    def __init__(self, theme: Theme, state: State, prompt: Prompt, parent: QWidget) -> None:
        super().__init__(theme, state, prompt, parent)
        self._theme = theme
        self._tasks = Tasks(self, self._activity.fail)

    def _subtitle(self) -> str:
        if chat := self._state.chats.get(self.prompt.chat or ""):
            return f"“{one_line(chat.title, 200)}”, in {self._state.short_path(chat.own_folder)}"
        return "They are neither in your folder nor on a branch"

    def _answer_buttons(self) -> list[QPushButton]:
        made = answer_buttons(self.prompt, lambda value: self._tasks.start(self._confirm_and_answer(value)))
        return made[::-1]

    def _body_layout(self, theme: Theme) -> QBoxLayout:
        meanings = (
            stack(label(each.label, "section"), WrappedText(each.description, "muted"), gap=0)
            for each in self.prompt.options
        )
        action = (
            button("Review changes", self._open_review)
            if self.prompt.chat
            else button("Copy path", self._copy_path)
        )
        detail = WrappedText(reveal_invisible(self.prompt.detail), selectable=True)
        return stack(detail, beside(action, None), *meanings, gap=3 * GRID)

    def _copy_path(self) -> None:
        """Copy the folder of the kept files, which is the last line of the prompt."""
        self._activity.copy(self.prompt.detail.rpartition("\n")[2])

    def _open_review(self) -> None:
        scope = Scope(chat=self.prompt.chat, paths=IN_WORKTREE)
        self._tasks.start(run_dialog(ChangesView(self._theme, self._state, scope, self)))

    async def _confirm_and_answer(self, value: str) -> None:
        if await confirm_if_discard(self, self.prompt, value):
            self._answer(value)
