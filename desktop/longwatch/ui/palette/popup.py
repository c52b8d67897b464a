"""The command palette: a fuzzy search through the window's actions and the slash commands."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Final, NamedTuple

from PySide6.QtCore import QPoint, QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QHeaderView, QLineEdit, QTreeWidgetItem

from longwatch.core.wording import one_line
from longwatch.ui.composer.completion import SlashCommands
from longwatch.ui.kit.controls import label
from longwatch.ui.kit.fields import column_list
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import stack
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.actions import Actions
from longwatch.ui.shell.frame import HEADER_HEIGHT, Frame

_WIDTH: Final = 160 * GRID
_ROWS_SHOWN: Final = 10
_MOST_ROWS: Final = 200
_STEPS: Final[dict[int, int]] = {
    Qt.Key.Key_Up: -1,
    Qt.Key.Key_Down: 1,
    Qt.Key.Key_PageUp: -_ROWS_SHOWN,
    Qt.Key.Key_PageDown: _ROWS_SHOWN,
}


class PaletteEntry(NamedTuple):
    title: str
    do: Callable[[], object]
    description: str = ""
    keys: str = ""


def rank_entries(entries: Iterable[PaletteEntry], typed: str) -> list[PaletteEntry]:
    """The entries that match every typed word, in any order, best first. Ties keep their order."""
    words, whole = typed.casefold().split(), typed.casefold().strip()
    found: list[tuple[bool, int, PaletteEntry]] = []
    for entry in entries:
        title, description = entry.title.casefold(), entry.description.casefold()
        distances = [_match_rank(word, title, description) for word in words]
        if None not in distances:
            found.append((title.rstrip("…") != whole, sum(filter(None, distances)), entry))
    return [entry for *_, entry in sorted(found, key=lambda each: each[:2])]


def _match_rank(word: str, title: str, description: str) -> int | None:
    """Rank how well `word` matches an entry: 0 is best, and None is no match."""
    if title.startswith(word):
        return 0
    parts = re.findall(r"\w+", title)
    if any(part.startswith(word) for part in parts):
        return 1
    if word in title:
        return 2
    if _is_subsequence(word, "".join(part[0] for part in parts)):
        return 3
    if word.startswith("/"):  # Match slash commands only, not other titles that contain a slash.
        return 5 if title.startswith("/") and _is_subsequence(word, title) else None
    if any(part.startswith(word) for part in description.split()):
        return 4
    return 5 if _is_subsequence(word, title) else None


def _is_subsequence(letters: str, text: str) -> bool:
    rest = iter(text)
    return all(letter in rest for letter in letters)


class Palette(QFrame):
    def __init__(self, frame: Frame, actions: Actions, commands: SlashCommands) -> None:
        super().__init__(frame, Qt.WindowType.Popup)
        self.setObjectName("popup")
        self.setProperty("look", "palette")
        self.setAccessibleName("Command palette")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._frame, self._actions, self._commands = frame, actions, commands
        self._shown: list[PaletteEntry] = []
        self._filter = QLineEdit(placeholderText="Type an action, or / for commands")
        self._filter.setAccessibleName("Find an action")
        self._filter.addAction(icon(frame.theme, "search"), QLineEdit.ActionPosition.LeadingPosition)
        self._rows = column_list(3)
        self._no_match = label("Nothing matches.", "muted")
        self._lay_out()

        self._filter.textChanged.connect(lambda: self._fill_list(keep=False))
        self._filter.returnPressed.connect(self._close_and_run_selected)
        self._rows.itemClicked.connect(self._close_and_run_selected)
        actions.changed.connect(self._fill_list)
        commands.changed.connect(self._fill_list)
        commands.load()
        self._fill_list()
        self.move(frame.mapToGlobal(QPoint((frame.width() - _WIDTH) // 2, HEADER_HEIGHT + 4 * GRID)))
        self._filter.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (step := _STEPS.get(event.key())) and self._shown:
            row, last = self._rows.currentIndex().row() + step, len(self._shown) - 1
            self._select_row(row % len(self._shown) if abs(step) == 1 else min(max(row, 0), last))
        else:
            super().keyPressEvent(event)

    def _action_and_command_entries(self) -> Iterator[PaletteEntry]:
        for action in self._actions.enabled_in_order():
            if action.name != "app.palette":
                do, keys = self._actions[action.name].trigger, self._actions.keys(action.name)
                yield PaletteEntry(action.title, do, action.description, keys)
        for command in self._commands.all:
            title = f"/{command.name}"
            yield PaletteEntry(title, partial(self._frame.composer.editor.add_word, title), command.summary)

    def _fill_list(self, *, keep: bool = True) -> None:
        """Rebuild the list. With `keep` the selection stays, so an update cannot change what Enter runs."""
        before = [(each.title, each.description, each.keys) for each in self._shown]
        chosen = before[self._rows.currentIndex().row()] if before and keep else None
        self._shown = rank_entries(self._action_and_command_entries(), self._filter.text())[:_MOST_ROWS]
        rows = [(each.title, each.description, each.keys) for each in self._shown]
        if rows != before:
            self._rows.clear()
            for title, description, keys in rows:
                self._add_row(one_line(title, 48), one_line(description, 200), keys)
        self._select_row(rows.index(chosen) if chosen in rows else 0)
        self._rows.setFixedHeight(min(len(rows), _ROWS_SHOWN) * max(self._rows.sizeHintForRow(0), 0))
        self._rows.setVisible(bool(rows))
        self._no_match.setVisible(not rows)
        self._parts.activate()
        self.setFixedSize(QSize(_WIDTH, self.sizeHint().height()))

    def _add_row(self, title: str, description: str, keys: str) -> None:
        item = QTreeWidgetItem(self._rows, [title, description, keys])
        item.setTextAlignment(2, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        for aside in (1, 2):
            item.setFont(aside, self._frame.theme.small)
            item.setForeground(aside, self._rows.palette().placeholderText())

    def _select_row(self, row: int) -> None:
        self._rows.setCurrentIndex(self._rows.model().index(row, 0))

    def _close_and_run_selected(self) -> None:
        if self._shown:
            entry = self._shown[self._rows.currentIndex().row()]
            self.close()
            entry.do()

    def _lay_out(self) -> None:
        rows, header = self._rows, self._rows.header()
        rows.setAccessibleName("Actions")
        rows.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        rows.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        self._no_match.setContentsMargins(*(2 * GRID,) * 4)
        self._parts = stack(self._filter, rows, self._no_match, margins=(2 * GRID,) * 4)
        self.setLayout(self._parts)
        rows.ensurePolished()  # Rows are measured once, so their padding must be known by then.
