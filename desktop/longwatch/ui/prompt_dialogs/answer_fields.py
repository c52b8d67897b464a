"""The fields that answer a prompt: typed text or a secret, and a filtered list of options."""

from dataclasses import dataclass
from typing import Final

from pydantic import JsonValue
from PySide6.QtCore import QEvent, QObject, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QKeyEvent, QKeySequence, QPainter, QResizeEvent
from PySide6.QtWidgets import QApplication, QLineEdit, QSizePolicy, QWidget

from longwatch.core import wording
from longwatch.core.forms import Option
from longwatch.core.prompts import Prompt
from longwatch.ui.kit.controls import LONGEST_LINE, label
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.form_inputs import GrowingTextEdit
from longwatch.ui.kit.icons import icon, paint_icon
from longwatch.ui.kit.layout import stack
from longwatch.ui.kit.painted_list import PaintedList, paint_text
from longwatch.ui.kit.theme import GRID, ICON, Theme

_ROWS_SHOWN: Final = 8
_MOVES: Final = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class TextEntry(QWidget):
    def __init__(self, theme: Theme, prompt: Prompt) -> None:
        super().__init__()
        self._default = prompt.default
        self._field: GrowingTextEdit | QLineEdit
        if prompt.multiline:
            self._field, hint = GrowingTextEdit(prompt.default, least=4), "Shift+Enter breaks the line"
        elif prompt.secret:
            self._field = _SecretField(theme)
            hint = "It goes to the plugin alone, and is not kept in the chat"
        else:
            self._field, hint = QLineEdit(prompt.default, maxLength=LONGEST_LINE), ""
            self._field.selectAll()
        self._field.setAccessibleName(wording.one_line(prompt.title, 200))
        self.setLayout(stack(self._field, *([label(hint, "muted")] if hint else []), gap=GRID))

    @property
    def is_edited(self) -> bool:
        return self.values() != self._default

    def values(self) -> str:
        return self._field.text()

    def take_focus(self) -> None:
        self._field.setFocus()


class _SecretField(QLineEdit):
    def __init__(self, theme: Theme) -> None:
        super().__init__(maxLength=LONGEST_LINE)
        self._theme = theme
        self._reveal = self.addAction(icon(theme, "eye"), QLineEdit.ActionPosition.TrailingPosition)
        self._reveal.setCheckable(True)
        self._reveal.setShortcut(QKeySequence("Ctrl+R"))
        self._reveal.toggled.connect(self._set_revealed)
        self._set_revealed(False)

    def _set_revealed(self, shown: bool) -> None:
        self.setEchoMode(QLineEdit.EchoMode.Normal if shown else QLineEdit.EchoMode.Password)
        self._reveal.setIcon(icon(self._theme, "eye-off" if shown else "eye"))
        self._reveal.setText(f"{'Hide' if shown else 'Show'} it (Ctrl+R)")


class OptionPicker(QWidget):
    """Chooses one or several of a prompt's options. The list's keys also work from the filter."""

    submitted = Signal()

    def __init__(self, theme: Theme, prompt: Prompt) -> None:
        super().__init__()
        self._theme, self._prompt = theme, prompt
        self._matching = list(prompt.options)
        self._ticked: set[str] = set()
        self._typing = False
        """Whether the last key went into the filter. Space then does too, and otherwise it ticks."""
        self._filter = named(QLineEdit(placeholderText="Type to filter"), "Filter")
        self._filter.addAction(icon(theme, "search"), QLineEdit.ActionPosition.LeadingPosition)
        self._list = _OptionList(theme, prompt)
        self._count = label(look="muted")
        self.setLayout(stack(self._filter, self._list, self._count))
        self._filter.installEventFilter(self)
        self._filter.textChanged.connect(self._apply_filter)
        self._list.selectionModel().currentChanged.connect(self._update_list)
        self._list.chosen.connect(self._toggle_current)
        if not prompt.many:
            self._list.doubleClicked.connect(self.submitted)
        self._apply_filter("")

    @property
    def is_edited(self) -> bool:
        return bool(self._ticked)

    def values(self) -> JsonValue:
        """The chosen value or values, or None if the filter leaves nothing to choose."""
        if self._prompt.many:
            return [option.value for option in self._prompt.options if option.value in self._ticked]
        return self._current_option.value if self._current_option else None

    def take_focus(self) -> None:
        self._filter.setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress):
            return False
        if event.key() in _MOVES:
            self._typing = False
            QApplication.sendEvent(self._list, event)
            event.accept()
        elif event.key() == Qt.Key.Key_Space and not self._typing:
            self._toggle_current()
        else:
            return False
        return True

    @property
    def _current_option(self) -> Option | None:
        row = self._list.currentIndex().row()
        return self._matching[row] if 0 <= row < len(self._matching) else None

    def _apply_filter(self, text: str) -> None:
        words = text.casefold().split()

        def has_words(haystack: str) -> bool:
            return all(word in haystack.casefold() for word in words)

        found = (each for each in self._prompt.options if has_words(f"{each.label} {each.description}"))
        # Enter takes the first, which should be the one that was named.
        self._matching = sorted(
            found, key=lambda each: (each.label.casefold().split() != words, not has_words(each.label))
        )
        self._typing = bool(words)
        self._update_list()
        self._list.setCurrentIndex(self._list.model().index(0, 0))

    def _toggle_current(self) -> None:
        if self._prompt.many and self._current_option:
            self._ticked ^= {self._current_option.value}
            self._update_list()

    def _update_list(self) -> None:
        many, current, total = self._prompt.many, self._current_option, len(self._prompt.options)
        rows = [
            _OptionRow(self._theme, each, each is current, each.value in self._ticked if many else None)
            for each in self._matching
        ]
        self._list.show_rows(rows)
        shown = len(self._matching)
        counts = [wording.count(total, "option") if shown == total else f"{shown or 'None'} of {total} match"]
        if many:
            counts += [f"{len(self._ticked)} ticked", "↑ ↓ move, Space ticks"]
        self._count.setText(" · ".join(counts))
        self._filter.setAccessibleDescription(current.label if current else "No option matches")


class _OptionList(PaintedList):
    def __init__(self, theme: Theme, prompt: Prompt) -> None:
        described = any(option.description for option in prompt.options)
        row = QFontMetrics(theme.body).height() + described * QFontMetrics(theme.small).height() + 3 * GRID
        super().__init__("Options", row)
        self.setObjectName("options")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self._row, self._count = row, len(prompt.options)

    def sizeHint(self) -> QSize:
        return QSize(0, min(self._count, _ROWS_SHOWN) * self._row)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, min(self._count, 4) * self._row)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.setColumnWidth(0, self.viewport().width())


@dataclass(frozen=True)
class _OptionRow:
    theme: Theme
    option: Option
    current: bool
    ticked: bool | None
    """None where only one can be chosen."""

    @property
    def accessible_text(self) -> str:
        parts = (self.option.label, self.option.description, "Ticked" if self.ticked else "")
        return "\n".join(wording.one_line(part, 1000) for part in parts if part)

    def paint(self, painter: QPainter, area: QRect, *, hovered: bool, focused: bool) -> None:
        theme, colours = self.theme, self.theme.colours
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(
            QColor(colours.selection if self.current else colours.hover if hovered else "transparent")
        )
        painter.drawRoundedRect(area.adjusted(0, 1, 0, -1), 6, 6)
        text = area.adjusted(2 * GRID, 6, -2 * GRID, -6)
        mark = QRect(text.left(), area.center().y() - ICON // 2 + 1, ICON, ICON)
        if self.ticked is not None:
            painter.setPen(QColor(colours.accent if self.ticked else colours.muted))
            painter.setBrush(QColor(colours.accent if self.ticked else colours.card))
            painter.drawRoundedRect(mark.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), GRID, GRID)
        if self.ticked or (self.ticked is None and self.current):
            tick = colours.on_accent if self.ticked else colours.accent
            paint_icon(painter, mark.adjusted(1, 1, -1, -1), "check", tick)
        text.adjust(ICON + 2 * GRID, 0, 0, 0)
        if self.option.description:
            below = text.adjusted(0, QFontMetrics(theme.body).height(), 0, 0)
            description = wording.one_line(self.option.description, 400)
            paint_text(painter, below, description, theme.small, colours.muted)
            text.setBottom(below.top() - 1)
        paint_text(painter, text, wording.one_line(self.option.label, 400), theme.body, colours.text)
