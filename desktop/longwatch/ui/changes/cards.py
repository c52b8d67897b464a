"""The transcript's cards for what a run changed, and for applying, keeping or discarding a worktree."""

from collections.abc import Callable
from functools import partial
from typing import Final

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QWidget

from longwatch.core import wording
from longwatch.core.changes import ChangeSet, Scope
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.core.prompts import Prompt
from longwatch.rpc.methods.changes import ListChanges
from longwatch.rpc.methods.inbox import Answer
from longwatch.ui.changes import labels
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.buttons import ButtonRow
from longwatch.ui.kit.controls import ButtonLook, Line, button, label, tab_button, tooltip
from longwatch.ui.kit.dialogs import confirm
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import WrappedText, beside, shrinkable_column
from longwatch.ui.kit.refetch import Refetch
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.navigator import ChangesVerb
from longwatch.ui.transcript.prompt_cards import PromptCard
from longwatch.ui.transcript.row_view import RowContext, RowView
from longwatch.ui.transcript.rows import ChangesRow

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
        self._parts_to_fit = [row := ButtonRow([*buttons])]
        shrinkable_column(self.controls, top=GRID).addLayout(row)
        detail = WrappedText(reveal_invisible(prompt.detail), selectable=True)
        hint = WrappedText("This can wait. Another message goes on in the same worktree.", "muted")
        for part in (detail, hint, self._activity):
            self.content.addWidget(part)

    def _start_answering(self, value: str) -> None:
        self.context.conversation.tasks.start(self._confirm_and_answer(value))

    async def _confirm_and_answer(self, value: str) -> None:
        conversation, prompt = self.context.conversation, self.row.prompt
        meant = await confirm_if_discard(self.window(), prompt, value)
        if meant and prompt.id in conversation.model.prompts and not self._activity.is_busy:
            answer = Answer(prompt=prompt.id, value=value)
            self._activity.run("Settling the worktree…", conversation.link.call(answer))


class FileAndLineTotals(QWidget):
    def __init__(self, text: str = "") -> None:
        super().__init__()
        self._files, self._counts = Line(text, "muted"), (label(look="good"), label(look="bad"))
        self.setLayout(beside(self._files, *self._counts, gap=6))

    def show_changes(self, changes: ChangeSet, if_none: str) -> None:
        self._files.setText(labels.file_totals_text(changes) or if_none)
        for part, text in zip(self._counts, labels.line_counts(changes.files), strict=True):
            part.setText(text)
            part.setVisible(bool(text))


class ChangesSummaryView(RowView[ChangesRow]):
    """The row at the end of a run that changed files, with Review, Undo and Redo."""

    def __init__(self, parent: QWidget, context: RowContext, row: ChangesRow) -> None:
        super().__init__(parent, context, row)
        self._scope = Scope(chat=context.conversation.chat, run=row.run)
        self._totals = FileAndLineTotals(f"{wording.count(row.files, 'file')} changed")
        texts: dict[ChangesVerb, str] = {"review": "Review", "undo": "Undo…", "redo": "Redo…"}
        self._buttons = {
            verb: tab_button(text, partial(context.navigator.open_changes, verb, self._scope), "quiet")
            for verb, text in texts.items()
        }
        for verb, each in self._buttons.items():
            each.setObjectName("link")
            each.setAccessibleName(f"{verb.capitalize()} this run’s changes")
        card = self.add_box("changesLine")
        line = beside(Glyph(context.theme, "file-diff", size=14), self._totals, None, *self._buttons.values())
        shrinkable_column(card, sides=3 * GRID - 2, top=GRID, bottom=GRID).addLayout(line)
        self._buttons["redo"].hide()
        self._listing = Refetch(Tasks(self, context.conversation.failed.emit), self._fetch_and_show_changes)
        context.conversation.files_changed.connect(self._on_files_changed)
        self._listing.schedule()

    def _on_files_changed(self, run: str) -> None:
        if run in ("", self.row.run):
            self._listing.schedule()

    async def _fetch_and_show_changes(self) -> None:
        changes = await self.context.conversation.link.call(ListChanges(scope=self._scope))
        gone = "are no longer kept" if changes.pruned else "were made in a worktree that is now closed"
        self._totals.show_changes(changes, f"This run’s changes {gone}")
        any_file = changes.files or changes.unkept
        possible = ["review", *labels.available_directions(changes)] if any_file else []
        for verb in sorted(self._buttons, key=lambda verb: verb not in possible):
            self._buttons[verb].setVisible(verb in possible)
