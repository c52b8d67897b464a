"""The files of an undo or a redo, each with a box to leave it out."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from longwatch.core import wording
from longwatch.core.limits import LISTED_CHANGES
from longwatch.ui.changes import words
from longwatch.ui.kit.controls import tooltip
from longwatch.ui.kit.layout import stack
from longwatch.ui.kit.theme import GRID, Theme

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
    row = QTreeWidgetItem([name := " → ".join(map(words.name, choice.paths)), choice.fate])
    row.setCheckState(0, Qt.CheckState.Unchecked if choice.begins_unticked else Qt.CheckState.Checked)
    row.setToolTip(0, tooltip(name))
    row.setData(0, Qt.ItemDataRole.AccessibleTextRole, f"{name} · {choice.fate}")
    row.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    row.setForeground(1, QColor(theme.colours.attention if choice.begins_unticked else theme.colours.muted))
    return row
