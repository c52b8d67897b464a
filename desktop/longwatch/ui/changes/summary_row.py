"""The transcript row at the end of a run that changed files, with Review, Undo and Redo."""

from functools import partial

from PySide6.QtWidgets import QWidget

from longwatch.core import wording
from longwatch.core.changes import ChangeSet, Scope
from longwatch.rpc.methods.changes import ListChanges
from longwatch.ui.changes import labels
from longwatch.ui.kit.controls import Line, label, tab_button
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import beside, padded
from longwatch.ui.kit.refetch import Refetch
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.navigator import ChangesVerb
from longwatch.ui.transcript.row_view import RowContext, RowView
from longwatch.ui.transcript.rows import ChangesRow


class ChangeTotals(QWidget):
    """Shows how many files and lines changed."""

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self._files, self._counts = Line(text, "muted"), (label(look="good"), label(look="bad"))
        self.setLayout(beside(self._files, *self._counts, gap=6))

    def show_changes(self, changes: ChangeSet, if_none: str) -> None:
        self._files.setText(labels.total_text(changes) or if_none)
        for part, text in zip(self._counts, labels.line_counts(changes.files), strict=True):
            part.setText(text)
            part.setVisible(bool(text))


class ChangesSummaryView(RowView[ChangesRow]):
    def __init__(self, parent: QWidget, context: RowContext, row: ChangesRow) -> None:
        super().__init__(parent, context, row)
        self._scope = Scope(chat=context.conversation.chat, run=row.run)
        self._totals = ChangeTotals(f"{wording.count(row.files, 'file')} changed")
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
        padded(card, sides=3 * GRID - 2, top=GRID, bottom=GRID).addLayout(line)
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
