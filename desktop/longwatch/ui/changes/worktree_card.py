"""The transcript card that asks whether to apply, keep or discard a chat's worktree."""

from collections.abc import Callable
from functools import partial
from typing import Final

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QWidget

from longwatch.core.changes import Scope
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.core.prompts import Prompt
from longwatch.rpc.methods.inbox import Answer
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.buttons import ButtonRow
from longwatch.ui.kit.controls import ButtonLook, button, tooltip
from longwatch.ui.kit.dialogs import confirm
from longwatch.ui.kit.layout import WrappedText, padded
from longwatch.ui.kit.theme import GRID
from longwatch.ui.transcript.prompt_cards import PromptCard

IN_WORKTREE: Final = (".",)
"""The paths of a scope that leaves out what the chat changed before it had this worktree."""

_DISCARD: Final = "discard"
_LOOKS: Final[dict[str, ButtonLook]] = {"apply": "primary", "keep": "primary", _DISCARD: "danger"}


def answer_buttons(prompt: Prompt, choose: Callable[[str], object]) -> list[QPushButton]:
    buttons = []
    for option in prompt.options:
        text = option.label + "…" * (option.value == _DISCARD)
        buttons.append(button(text, partial(choose, option.value), _LOOKS.get(option.value, "plain")))
        buttons[-1].setToolTip(tooltip(option.description))
    return buttons


async def confirm_if_discard(parent: QWidget, prompt: Prompt, value: str) -> bool:
    """Return whether to send this answer. Only Discard, which cannot be undone, needs confirming."""
    title, what = ("worktree", "All of its work is") if prompt.chat else ("files", "They are")
    text = f"{reveal_invisible(prompt.detail)}\n\n{what} deleted for good. This cannot be undone."
    return value != _DISCARD or await confirm(parent, f"Discard the {title}?", text, "Discard", danger=True)


class WorktreeCard(PromptCard):
    def _fill(self, prompt: Prompt) -> None:
        self._activity = RequestStatus(self.context.theme)
        scope = Scope(chat=prompt.chat, paths=IN_WORKTREE)
        review = button(
            "Review changes", partial(self.context.navigator.open_changes, "review", scope), "quiet"
        )
        buttons = [*answer_buttons(prompt, self._start_answering), review]
        for each in buttons:
            each.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._buttons = ButtonRow([*buttons])
        padded(self.controls, top=GRID).addLayout(self._buttons)
        detail = WrappedText(reveal_invisible(prompt.detail), selectable=True)
        hint = WrappedText("This can wait. Another message goes on in the same worktree.", "muted")
        for part in (detail, hint, self._activity):
            self.content.addWidget(part)

    def fit(self, width: int) -> None:
        super().fit(width)
        self._buttons.fit(width)

    def _start_answering(self, value: str) -> None:
        self.context.conversation.tasks.start(self._confirm_and_answer(value))

    async def _confirm_and_answer(self, value: str) -> None:
        conversation, prompt = self.context.conversation, self.row.prompt
        meant = await confirm_if_discard(self.window(), prompt, value)
        if meant and prompt.id in conversation.model.prompts and not self._activity.busy:
            answer = Answer(prompt=prompt.id, value=value)
            self._activity.run("Settling the worktree…", conversation.link.call(answer))
