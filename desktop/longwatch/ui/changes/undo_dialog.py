"""The confirmation of an undo or a redo, made from a trial of it."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QDialog, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from longwatch.core import wording
from longwatch.core.changes import OUT_OF_REACH, Rewrite, Scope
from longwatch.core.limits import LISTED_CHANGES
from longwatch.rpc.methods.changes import RedoChanges, UndoChanges
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.changes import labels
from longwatch.ui.changes.labels import Direction
from longwatch.ui.changes.worktree_card import IN_WORKTREE
from longwatch.ui.kit.activity import Activity
from longwatch.ui.kit.controls import LabelLook, button, isolated, tooltip
from longwatch.ui.kit.dialogs import answer
from longwatch.ui.kit.layout import Text, beside, stack
from longwatch.ui.kit.scroll_areas import FitContentScroll
from longwatch.ui.kit.theme import GRID, GUTTER, Theme

_ROWS_IN_SIGHT: Final = 9


class ChecklistItem(NamedTuple):
    paths: tuple[str, ...]
    """A renamed file has two: the one that it has, and the one that it gets."""
    fate: str
    """What happens to the file if it is ticked."""
    begins_unticked: bool = False


class Checklist(QWidget):
    changed = Signal()

    def __init__(self, theme: Theme, choices: Sequence[ChecklistItem]) -> None:
        super().__init__()
        self._choices = sorted(choices, key=lambda each: not each.begins_unticked)
        self._all = QCheckBox()
        self._all.setProperty("setup", "all")
        self._list = QTreeWidget(columnCount=2)
        self._list.setHeaderHidden(True)
        self._list.setRootIsDecorated(False)
        self._list.setUniformRowHeights(True)
        self._list.setObjectName("checklist")
        self._list.setAccessibleName("Files")
        self._list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._list.setAllColumnsShowFocus(True)
        header = self._list.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self._rows = [_row(theme, each) for each in self._choices[:LISTED_CHANGES]]
        if unlisted := self._choices[LISTED_CHANGES:]:
            rest = f"and {len(unlisted):,} more"
            self._rows.append(
                _row(theme, ChecklistItem((rest,), "", any(each.begins_unticked for each in unlisted)))
            )
        self._list.addTopLevelItems(self._rows)
        self._list.ensurePolished()
        rows = min(len(self._rows), _ROWS_IN_SIGHT)
        self._list.setFixedHeight(rows * self._list.sizeHintForRow(0) + 2 * self._list.frameWidth())
        self.setLayout(stack(self._all, self._list, gap=GRID))
        self._list.itemChanged.connect(self._count)
        self._all.clicked.connect(self._tick_all)
        self._count()

    @property
    def unticked(self) -> tuple[str, ...]:
        return tuple(path for each in self._left_out for path in each.paths)

    @property
    def _left_out(self) -> list[ChecklistItem]:
        """The last row stands for all that are not listed."""
        is_ticked = [each.checkState(0) is Qt.CheckState.Checked for each in self._rows]
        return [
            each for number, each in enumerate(self._choices) if not is_ticked[min(number, LISTED_CHANGES)]
        ]

    @property
    def has_ticks(self) -> bool:
        return len(self._left_out) < len(self._choices)

    def _tick_all(self) -> None:
        """Tick every file, or untick them all if all are ticked."""
        state = Qt.CheckState.Checked if self.unticked else Qt.CheckState.Unchecked
        self._list.blockSignals(True)
        for row in self._rows:
            row.setCheckState(0, state)
        self._list.blockSignals(False)
        self._count()

    def _count(self) -> None:
        files, left_out = wording.count(len(self._choices), "file"), len(self._left_out)
        self._all.setText(f"{len(self._choices) - left_out:,} of {files}" if left_out else files)
        some = Qt.CheckState.PartiallyChecked if self.has_ticks else Qt.CheckState.Unchecked
        self._all.setCheckState(some if left_out else Qt.CheckState.Checked)
        self.changed.emit()


def _row(theme: Theme, choice: ChecklistItem) -> QTreeWidgetItem:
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


async def confirm_undo_or_redo(
    theme: Theme, link: Link, parent: QWidget, direction: Direction, scope: Scope
) -> None:
    await answer(_RewriteDialog(theme, link, parent, direction, scope))


class _RewriteDialog(QDialog):
    def __init__(self, theme: Theme, link: Link, parent: QWidget, direction: Direction, scope: Scope) -> None:
        super().__init__(parent)
        self._theme, self._link, self._direction, self._scope = theme, link, direction, scope
        self._asked_about_shared = False
        self._conflicts: tuple[str, ...] = ()
        self._checklist: Checklist | None = None
        self.setWindowTitle(self._verb)
        self._title = Text(f"{self._verb} {_subject(scope)}?", "strong")
        self._lists = stack(gap=3 * GRID)
        self._small_print = Text(look="muted")
        self._activity = Activity(theme)
        self._cancel, self._proceed = button("Cancel", self.reject), button(self._verb, self._go, "primary")
        for each in (self._cancel, self._proceed):
            each.setAutoDefault(True)
        self._proceed.setEnabled(False)
        scroll = FitContentScroll(stack(self._lists, None, gap=0))
        scroll.setAccessibleName("What will happen")
        scroll.verticalScrollBar().rangeChanged.connect(
            lambda _, most: scroll.setFocusPolicy(Qt.FocusPolicy.TabFocus if most else Qt.FocusPolicy.NoFocus)
        )
        buttons = beside(None, self._cancel, self._proceed)
        whole = stack(self._title, scroll, self._small_print, self._activity, buttons, gap=3 * GRID)
        whole.setContentsMargins(*(5 * GRID,) * 4)
        whole.setStretchFactor(scroll, 1)
        self.setLayout(whole)
        self.resize(_WIDTH, 0)
        self._cancel.setFocus()  # A stray Enter must not write anything.
        self._activity.cancelled.connect(self.reject)
        self._activity.run("Looking at the files…", self._try())

    def hasHeightForWidth(self) -> bool:
        return False  # Or else the window could not be smaller than its lists.

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest and (beneath := self.parentWidget()):
            self.resize(self.width(), min(self.heightForWidth(self.width()), beneath.height() - 2 * GUTTER))
        return super().event(event)

    @property
    def _verb(self) -> str:
        return self._direction.capitalize()

    async def _call(self, without: Sequence[str], *, trial: bool, confirmed: bool = False) -> Rewrite:
        scope = self._scope.but(without=tuple(without))
        if self._direction == "redo":
            return await self._link.call(RedoChanges(scope=scope, trial=trial))
        return await self._link.call(UndoChanges(scope=scope, trial=trial, confirmed=confirmed))

    async def _try(self) -> None:
        """Find out what would happen to each file, leaving out those that conflict."""
        self._conflicts, shared = (), tuple[str, ...]()
        trial = await self._call((), trial=True)
        while trial.outcome == "conflict" and not {*trial.paths} <= {*self._conflicts}:
            self._conflicts += trial.paths
            trial = await self._call(self._conflicts, trial=True)
        if trial.outcome == "shared":
            shared, trial = trial.paths, await self._call(self._conflicts, trial=True, confirmed=True)
        if trial.outcome != "done":
            self._end(Rewrite(outcome="conflict", paths=self._conflicts) if self._conflicts else trial)
            return
        self._asked_about_shared = bool(shared)
        unticked = {*shared, *(self._checklist.unticked if self._checklist else ())}
        self._clear()
        if shared:
            doubt = "Something else may have made some of these changes. They are unticked."
            self._lists.addWidget(Text(doubt, "attention"))
        checklist = self._checklist = Checklist(self._theme, [*_choices(trial, unticked, self._direction)])
        checklist.changed.connect(lambda: self._proceed.setEnabled(checklist.has_ticks))
        self._lists.addWidget(checklist)
        self._list("In git", trial.refs)
        self._list("Left as it is, since later edits conflict", self._conflicts, "bad")
        self._list("Left as it is", [*map(str, trial.left)])
        self._small_print.put(_ABOUT_UNDO if self._direction == "undo" else "")
        self._proceed.setText(f"{self._verb} the rest" if self._conflicts else self._verb)
        self._proceed.setEnabled(checklist.has_ticks)

    def _go(self) -> None:
        self._cancel.setFocus()
        self._proceed.setEnabled(False)
        self._activity.run("Writing…", self._write())

    async def _write(self) -> None:
        assert self._checklist
        self._checklist.setEnabled(False)
        without = (*self._conflicts, *self._checklist.unticked)
        result = await self._call(without, trial=False, confirmed=self._asked_about_shared)
        if result.outcome in ("shared", "conflict"):  # The files have moved on since the trial.
            await self._try()
        elif result.outcome == "done" and not result.failed:
            self.accept()
        else:
            self._end(result)

    def _end(self, result: Rewrite) -> None:
        self._clear()
        if result.outcome == "conflict":
            self._title.put(f"Later edits are in the way of this {self._direction}")
            self._list("They conflict with it in", result.paths, "bad")
            self._small_print.put("Nothing was written.")
        else:
            some = f"Only {wording.count(len(result.paths), 'file')} could be {self._direction}ne"
            self._title.put(some if result.paths else f"There is nothing to {self._direction}")
            self._list("Left as it is", [*map(str, result.left)])
            self._small_print.put(OUT_OF_REACH if self._direction == "undo" else "")
        self._proceed.hide()
        self._cancel.setText("Close")

    def _clear(self) -> None:
        while (item := self._lists.takeAt(0)) and (old := item.widget()):
            old.hide()
            old.deleteLater()

    def _list(self, heading: str, names: Sequence[str], look: LabelLook = "section") -> None:
        if names:
            lines = [*map(labels.display_path, names[:_MOST_NAMED])]
            lines += [f"and {len(names) - _MOST_NAMED:,} more"] * (len(names) > _MOST_NAMED)
            part = QWidget()
            part.setLayout(
                stack(Text(heading, look), Text("\n".join(lines), "code", selectable=True), gap=GRID)
            )
            self._lists.addWidget(part)


def _choices(trial: Rewrite, unticked: set[str], direction: Direction) -> Iterator[ChecklistItem]:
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


def _subject(scope: Scope) -> str:
    if scope.paths == IN_WORKTREE:
        return "the changes in the worktree"
    if scope.paths:
        return f"the changes to {isolated(labels.display_path(scope.paths[0]))}"
    if scope.since:
        return "all changes since this message"
    return "this run’s changes" if scope.run else "this chat’s changes"
