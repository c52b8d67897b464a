"""The dialog that confirms an undo or a redo, listing what a dry run of it would do."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Final, NamedTuple

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QDialog, QHeaderView, QTreeWidgetItem, QWidget

from longwatch.core import wording
from longwatch.core.changes import OUT_OF_REACH, Rewrite, Scope
from longwatch.core.limits import LISTED_CHANGES
from longwatch.rpc.methods.changes import RedoChanges, UndoChanges
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.changes import labels
from longwatch.ui.changes.cards import IN_WORKTREE
from longwatch.ui.changes.labels import Direction
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.controls import LabelLook, button, isolated, tooltip
from longwatch.ui.kit.fields import column_list
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, boxed, dispose, stack
from longwatch.ui.kit.scroll_areas import FitContentScroll
from longwatch.ui.kit.theme import GRID, GUTTER, Theme

_ROWS_IN_SIGHT: Final = 9


class ChecklistItem(NamedTuple):
    paths: tuple[str, ...]
    """One path, or for a renamed file its current path and its new one."""
    fate: str
    """What happens to the file if it is ticked."""
    begins_unticked: bool = False


class Checklist(QWidget):
    """Lists the files of an undo or a redo, each with a box to leave it out."""

    changed = Signal()

    def __init__(self, theme: Theme, choices: Iterable[ChecklistItem]) -> None:
        super().__init__()
        self._choices = sorted(choices, key=lambda each: not each.begins_unticked)
        self._all = QCheckBox()
        self._all.setProperty("setup", "all")
        self._list = column_list(2)
        self._list.setObjectName("checklist")
        self._list.setAccessibleName("Files")
        self._list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._list.setAllColumnsShowFocus(True)
        header = self._list.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self._rows = [_checklist_row(theme, each) for each in self._choices[:LISTED_CHANGES]]
        if unlisted := self._choices[LISTED_CHANGES:]:
            rest, unticked = f"and {len(unlisted):,} more", any(each.begins_unticked for each in unlisted)
            self._rows.append(_checklist_row(theme, ChecklistItem((rest,), "", unticked)))
        self._list.addTopLevelItems(self._rows)
        self._list.ensurePolished()
        rows = min(len(self._rows), _ROWS_IN_SIGHT)
        self._list.setFixedHeight(rows * self._list.sizeHintForRow(0) + 2 * self._list.frameWidth())
        self.setLayout(stack(self._all, self._list, gap=GRID))
        self._list.itemChanged.connect(self._update_count)
        self._all.clicked.connect(self._toggle_all)
        self._update_count()

    @property
    def unticked_paths(self) -> tuple[str, ...]:
        return tuple(path for each in self._unticked_items for path in each.paths)

    @property
    def _unticked_items(self) -> list[ChecklistItem]:
        """The items to leave out. The last row stands for all that are too many to list."""
        is_ticked = [each.checkState(0) is Qt.CheckState.Checked for each in self._rows]
        return [each for row, each in enumerate(self._choices) if not is_ticked[min(row, LISTED_CHANGES)]]

    @property
    def has_ticks(self) -> bool:
        return len(self._unticked_items) < len(self._choices)

    def _toggle_all(self) -> None:
        """Tick every file, or untick them all if all are ticked."""
        state = Qt.CheckState.Checked if self.unticked_paths else Qt.CheckState.Unchecked
        self._list.blockSignals(True)
        for row in self._rows:
            row.setCheckState(0, state)
        self._list.blockSignals(False)
        self._update_count()

    def _update_count(self) -> None:
        files, left_out = wording.count(len(self._choices), "file"), len(self._unticked_items)
        self._all.setText(f"{len(self._choices) - left_out:,} of {files}" if left_out else files)
        some = Qt.CheckState.PartiallyChecked if self.has_ticks else Qt.CheckState.Unchecked
        self._all.setCheckState(some if left_out else Qt.CheckState.Checked)
        self.changed.emit()


def _checklist_row(theme: Theme, choice: ChecklistItem) -> QTreeWidgetItem:
    row = QTreeWidgetItem([name := " → ".join(map(labels.display_path, choice.paths)), choice.fate])
    row.setCheckState(0, Qt.CheckState.Unchecked if choice.begins_unticked else Qt.CheckState.Checked)
    row.setToolTip(0, tooltip(name))
    row.setData(0, Qt.ItemDataRole.AccessibleTextRole, f"{name} · {choice.fate}")
    row.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    row.setForeground(1, QColor(theme.colours.attention if choice.begins_unticked else theme.colours.muted))
    return row


_WIDTH: Final = 130 * GRID
_MOST_NAMED: Final = 100
_ABOUT_UNDO: Final = (
    f"Untick a file to keep it as it is. Removed files go to the trash, and you can redo this. {OUT_OF_REACH}"
)


class UndoDialog(QDialog):
    def __init__(self, theme: Theme, link: Link, parent: QWidget, direction: Direction, scope: Scope) -> None:
        super().__init__(parent)
        self._theme, self._link, self._direction, self._scope = theme, link, direction, scope
        self._asked_about_shared = False
        self._verb = direction.capitalize()
        self._conflicts: tuple[str, ...] = ()
        self._checklist: Checklist | None = None
        self.setWindowTitle(self._verb)
        self._title = WrappedText(f"{self._verb} {_describe_scope(scope)}?", "strong")
        self._lists = stack(gap=3 * GRID)
        self._small_print = WrappedText(look="muted")
        self._activity = RequestStatus(theme)
        self._cancel = button("Cancel", self.reject)
        self._proceed = button(self._verb, self._start_writing, "primary")
        for each in (self._cancel, self._proceed):
            each.setAutoDefault(True)
        self._proceed.setEnabled(False)
        scroll = FitContentScroll(stack(self._lists, None, gap=0))
        scroll.setAccessibleName("What will happen")
        scroll.verticalScrollBar().rangeChanged.connect(
            lambda _, most: scroll.setFocusPolicy(Qt.FocusPolicy.TabFocus if most else Qt.FocusPolicy.NoFocus)
        )
        buttons = beside(None, self._cancel, self._proceed)
        parts = (self._title, Stretch(scroll), self._small_print, self._activity, buttons)
        self.setLayout(stack(*parts, gap=3 * GRID, margins=(5 * GRID,) * 4))
        self.resize(_WIDTH, 0)
        self._cancel.setFocus()  # A stray Enter must not write anything.
        self._activity.cancelled.connect(self.reject)
        self._activity.run("Looking at the files…", self._dry_run_and_show_checklist())

    def hasHeightForWidth(self) -> bool:
        return False  # Or else the window could not be smaller than its lists.

    def event(self, event: QEvent) -> bool:
        """Fit the height to the content, within the parent window, when the layout changes."""
        if event.type() == QEvent.Type.LayoutRequest and (beneath := self.parentWidget()):
            self.resize(self.width(), min(self.heightForWidth(self.width()), beneath.height() - 2 * GUTTER))
        return super().event(event)

    async def _undo_or_redo(self, without: Sequence[str], *, trial: bool, confirmed: bool = False) -> Rewrite:
        scope = self._scope.but(without=tuple(without))
        if self._direction == "redo":
            return await self._link.call(RedoChanges(scope=scope, trial=trial))
        return await self._link.call(UndoChanges(scope=scope, trial=trial, confirmed=confirmed))

    async def _dry_run_and_show_checklist(self) -> None:
        """List what would happen to each file, leaving out those that conflict."""
        self._conflicts, shared = (), tuple[str, ...]()
        trial = await self._undo_or_redo((), trial=True)
        while trial.outcome == "conflict" and not {*trial.paths} <= {*self._conflicts}:
            self._conflicts += trial.paths
            trial = await self._undo_or_redo(self._conflicts, trial=True)
        if trial.outcome == "shared":
            shared, trial = trial.paths, await self._undo_or_redo(self._conflicts, trial=True, confirmed=True)
        if trial.outcome != "done":
            conflict = Rewrite(outcome="conflict", paths=self._conflicts)
            self._show_failure(conflict if self._conflicts else trial)
            return
        self._asked_about_shared = bool(shared)
        unticked = {*shared, *(self._checklist.unticked_paths if self._checklist else ())}
        self._clear_lists()
        if shared:
            doubt = "Something else may have made some of these changes. They are unticked."
            self._lists.addWidget(WrappedText(doubt, "attention"))
        items = _checklist_items(trial, unticked, self._direction)
        checklist = self._checklist = Checklist(self._theme, items)
        checklist.changed.connect(lambda: self._proceed.setEnabled(checklist.has_ticks))
        self._lists.addWidget(checklist)
        self._add_path_list("In git", trial.refs)
        self._add_path_list("Left as it is, since later edits conflict", self._conflicts, "bad")
        self._add_path_list("Left as it is", [*map(str, trial.left)])
        self._small_print.put(_ABOUT_UNDO if self._direction == "undo" else "")
        self._proceed.setText(f"{self._verb} the rest" if self._conflicts else self._verb)
        self._proceed.setEnabled(checklist.has_ticks)

    def _start_writing(self) -> None:
        self._cancel.setFocus()
        self._proceed.setEnabled(False)
        self._activity.run("Writing…", self._apply_and_close_if_done())

    async def _apply_and_close_if_done(self) -> None:
        assert self._checklist
        self._checklist.setEnabled(False)
        without = (*self._conflicts, *self._checklist.unticked_paths)
        result = await self._undo_or_redo(without, trial=False, confirmed=self._asked_about_shared)
        if result.outcome in ("shared", "conflict"):  # The files have changed since the dry run.
            await self._dry_run_and_show_checklist()
        elif result.outcome == "done" and not result.failed:
            self.accept()
        else:
            self._show_failure(result)

    def _show_failure(self, result: Rewrite) -> None:
        self._clear_lists()
        if result.outcome == "conflict":
            self._title.put(f"Later edits are in the way of this {self._direction}")
            self._add_path_list("They conflict with it in", result.paths, "bad")
            self._small_print.put("Nothing was written.")
        else:
            some = f"Only {wording.count(len(result.paths), 'file')} could be {self._direction}ne"
            self._title.put(some if result.paths else f"There is nothing to {self._direction}")
            self._add_path_list("Left as it is", [*map(str, result.left)])
            self._small_print.put(OUT_OF_REACH if self._direction == "undo" else "")
        self._proceed.hide()
        self._cancel.setText("Close")

    def _clear_lists(self) -> None:
        while (item := self._lists.takeAt(0)) and (old := item.widget()):
            dispose(old)

    def _add_path_list(self, heading: str, names: Sequence[str], look: LabelLook = "section") -> None:
        if names:
            lines = [*map(labels.display_path, names[:_MOST_NAMED])]
            lines += [f"and {len(names) - _MOST_NAMED:,} more"] * (len(names) > _MOST_NAMED)
            listing = WrappedText("\n".join(lines), "code", selectable=True)
            self._lists.addWidget(boxed(stack(WrappedText(heading, look), listing, gap=GRID)))


def _checklist_items(trial: Rewrite, unticked: set[str], direction: Direction) -> Iterator[ChecklistItem]:
    fates = dict.fromkeys(trial.merged, "merged with later edits") | dict.fromkeys(trial.deleted, "removed")
    renamed = dict(trial.renamed)
    targets = {*renamed.values()}
    for path in trial.paths:
        if target := renamed.get(path):
            fate = fates.get(target, "moved back" if direction == "undo" else "moved again")
            yield ChecklistItem((path, target), fate, path in unticked or target in unticked)
        elif path not in targets:
            fate = fates.get(path, "put back" if direction == "undo" else "changed again")
            yield ChecklistItem((path,), fate, path in unticked)


def _describe_scope(scope: Scope) -> str:
    if scope.paths == IN_WORKTREE:
        return "the changes in the worktree"
    if scope.paths:
        return f"the changes to {isolated(labels.display_path(scope.paths[0]))}"
    if scope.since:
        return "all changes since this message"
    return "this run’s changes" if scope.run else "this chat’s changes"
