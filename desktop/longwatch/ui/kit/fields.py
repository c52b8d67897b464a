"""Form fields, the form that lays them out, and helpers that validate them."""

import shlex
from collections.abc import Callable, Container, Iterable, Mapping
from itertools import count
from typing import Final, Generic, NoReturn, TypeVar

from pydantic import TypeAdapter, ValidationError
from PySide6.QtCore import QCoreApplication, QPoint, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QCheckBox,
    QComboBox,
    QFrame,
    QGridLayout,
    QLineEdit,
    QRadioButton,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionComboBox,
    QStylePainter,
    QTreeWidget,
    QWidget,
)

from longwatch.core.config import Name
from longwatch.core.errors import UserError
from longwatch.core.record import explain
from longwatch.ui.kit.controls import label
from longwatch.ui.kit.layout import Part, WrappedText, beside, boxed, reveal, stack
from longwatch.ui.kit.theme import GRID, Colours, Theme

SWITCH: Final = QSize(40, 26)
"""With room for the focus ring."""


class Switch(QCheckBox):
    """An on/off switch. A click only calls `ask`, so that it never shows what could not be saved."""

    def __init__(self, theme: Theme, name: str, ask: Callable[[bool], object]) -> None:
        super().__init__()
        self._theme, self._ask = theme, ask
        self.setAccessibleName(name)
        self.setFixedSize(SWITCH)

    def nextCheckState(self) -> None:
        self._ask(not self.isChecked())

    def hitButton(self, position: QPoint) -> bool:
        return self.rect().contains(position)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_switch(painter, QRectF(self.rect()), self._theme.colours, on=self.isChecked())
            if self.hasFocus():
                painter.setPen(QColor(self._theme.colours.accent))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRoundedRect(QRectF(self.rect()).adjusted(1.5, 1.5, -1.5, -1.5), 11.5, 11.5)


def paint_switch(painter: QPainter, area: QRectF, colours: Colours, *, on: bool) -> None:
    track = QRectF(0, 0, 31, 17)
    track.moveCenter(area.center())
    radius = track.height() / 2
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(colours.accent if on else colours.muted)))
    painter.setBrush(QColor(colours.accent if on else colours.card))
    painter.drawRoundedRect(track, radius, radius)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colours.on_accent if on else colours.muted))
    knob = QPointF(track.right() - radius if on else track.left() + radius, track.center().y())
    painter.drawEllipse(knob, *(radius - (2 if on else 3.5),) * 2)


T = TypeVar("T")
W = TypeVar("W", bound=QWidget)


class Dropdown(QComboBox, Generic[T]):
    """A drop-down list whose entries stand for values of any type."""

    def __init__(self, options: Mapping[T, str]) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(12)
        self.setItemDelegate(QStyledItemDelegate(self))  # The usual one ignores the style sheet.
        self.set_options(options)

    def set_options(self, options: Mapping[T, str]) -> None:
        self._values = list(options)
        self.clear()
        self.addItems(list(options.values()))

    @property
    def value(self) -> T:
        return self._values[self.currentIndex()]

    def select(self, value: T) -> None:
        if value in self._values:
            self.setCurrentIndex(self._values.index(value))

    def draft_value(self) -> object:
        """The shown text, with the value if that is text too: other values may not outlive the form."""
        value = self.value if self.count() and not self.isEditable() else None
        return self.currentText(), value if isinstance(value, str) else None

    def restore_draft(self, value: object) -> None:
        assert isinstance(value, tuple)
        words, chosen = value
        if chosen is not None and chosen not in self._values:  # It came from a picker.
            self._values.append(chosen)
            self.addItem(words)
        index = self.findText(words) if chosen is None else self._values.index(chosen)
        if self.isEditable():
            self.setEditText(words)
        elif index >= 0:
            self.setCurrentIndex(index)
            self.activated.emit(index)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Shorten a long value in the middle. Qt would cut off its end, which matters most in a path."""
        option, box = QStyleOptionComboBox(), QStyle.ComplexControl.CC_ComboBox
        self.initStyleOption(option)
        room = self.style().subControlRect(box, option, QStyle.SubControl.SC_ComboBoxEditField, self).width()
        elided = self.fontMetrics().elidedText(self.currentText(), Qt.TextElideMode.ElideMiddle, room)
        option.currentText = elided
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(box, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling the page must not change a setting on the way.


class SegmentedControl(QFrame, Generic[T]):
    """A few options side by side. Tab stops at the chosen one, and arrows reach the rest."""

    changed = Signal()

    def __init__(self, options: Mapping[T, str], chosen: T) -> None:
        super().__init__()
        self.setProperty("setup", "segments")
        self._radios = {value: QRadioButton(text) for value, text in options.items()}
        self.setLayout(beside(*self._radios.values(), gap=0, margins=(GRID // 2,) * 4))
        for radio in self._radios.values():
            radio.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
            radio.toggled.connect(self._move_tab_stop_and_emit_changed)
        self._radios[chosen].setChecked(True)

    @property
    def value(self) -> T:
        return next(value for value, radio in self._radios.items() if radio.isChecked())

    def _move_tab_stop_and_emit_changed(self, on: bool) -> None:
        tab_to_checked(self._radios.values())
        if on:
            self.changed.emit()


class RadioCard(QFrame, Generic[T]):
    """A card of radio buttons. Each option has a name, and a sentence that explains it."""

    def __init__(self, options: Mapping[T, tuple[str, str]], choose: Callable[[T], object], gap: int) -> None:
        super().__init__()
        self.setProperty("setup", "card")
        self.setLayout(rows := stack(gap=gap, margins=(3 * GRID,) * 4))
        self.radios: dict[T, QRadioButton] = {}
        for value, (name, sentence) in options.items():
            radio = self.radios[value] = QRadioButton(name)
            radio.setAccessibleDescription(sentence)
            radio.clicked.connect(lambda _=False, value=value: choose(value))
            meaning = WrappedText(sentence, "muted")
            meaning.setContentsMargins(7 * GRID, 0, 0, 0)
            rows.addLayout(stack(radio, meaning, gap=GRID // 2))


def tab_to_checked(radios: Iterable[QRadioButton]) -> None:
    """Make Tab stop only at the checked radio button. Arrows reach the rest."""
    for radio in radios:
        radio.setFocusPolicy(Qt.FocusPolicy.StrongFocus if radio.isChecked() else Qt.FocusPolicy.ClickFocus)


class ListFilterField(QLineEdit):
    """A field whose Up and Down keys move through a list."""

    def __init__(self, results: QAbstractItemView) -> None:
        super().__init__()
        self._results = results

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            QCoreApplication.sendEvent(self._results, event)
        else:
            super().keyPressEvent(event)


class Form(QWidget):
    """Fields with their captions to the left and a hint below."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[QWidget, tuple[QWidget, QWidget]] = {}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(3 * GRID)
        self._grid.setColumnMinimumWidth(0, 28 * GRID)
        self._grid.setColumnStretch(1, 1)

    def add(self, caption: str, field: QWidget, hint: str = "", *, within: Part = None) -> WrappedText:
        """Add a row, and return its hint. `within` is a layout that holds the field among others."""
        name, note = label(caption), WrappedText(hint, "muted")
        name.setBuddy(field)
        name.setContentsMargins(0, 2 * GRID, 0, 0)
        field.setAccessibleName(field.accessibleName() or caption)
        field.setAccessibleDescription(hint)
        cell = boxed(stack(within or field, note, gap=GRID))
        self._grid.addWidget(name, len(self._rows), 0, Qt.AlignmentFlag.AlignTop)
        self._grid.addWidget(cell, len(self._rows), 1)
        self._rows[field] = name, cell
        return note

    def stretch_row(self, field: QWidget) -> None:
        self._grid.setRowStretch(list(self._rows).index(field), 1)

    def show_row(self, field: QWidget, shown: bool) -> None:
        for part in self._rows[field]:
            part.setVisible(shown)


def named(widget: W, name: str) -> W:
    """Give the widget a name for screen readers, and return it."""
    widget.setAccessibleName(name)
    return widget


def code_field(text: str, placeholder: str = "") -> QLineEdit:
    """Make a field in the code font that shows the start of its text."""
    field = QLineEdit(text, placeholderText=placeholder)
    field.setProperty("setup", "code")
    field.setCursorPosition(0)
    return field


def column_list(columns: int) -> QTreeWidget:
    """Make a flat list that has columns and no header."""
    tree = QTreeWidget(columnCount=columns)
    tree.setHeaderHidden(True)
    tree.setRootIsDecorated(False)
    tree.setUniformRowHeights(True)
    return tree


def refuse(field: QWidget, reason: str) -> NoReturn:
    """Put the focus in an invalid field, and raise `reason` as a UserError."""
    field.setFocus()
    reveal(field)
    raise UserError(reason)


def read(field: QLineEdit, parse: Callable[[str], T]) -> T:
    """Parse a field's text. If that raises UserError, focus the field and raise it again."""
    try:
        return parse(field.text())
    except UserError as error:
        refuse(field, str(error))


def free_name(wanted: str, taken: Container[str]) -> str:
    """`wanted`, or if that is taken, the first free one of `wanted-2`, `wanted-3` and so on."""
    names = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def new_name(field: QLineEdit, taken: Container[str]) -> str:
    """Read a name from a field. Raises UserError if it is empty, taken, or unfit for config.toml."""
    name = field.text().strip()
    if not name:
        refuse(field, "Give it a name.")
    if name in taken:
        refuse(field, f"The name {name} is taken. Choose another.")
    try:
        return TypeAdapter[str](Name).validate_python(name)
    except ValidationError as error:
        refuse(field, f"{explain(error).capitalize()}.")


def read_words(line: str, home: str) -> list[str]:
    """Split a line as a shell would, or raise UserError. On Windows a backslash escapes nothing."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if not home.startswith("/"):
        lexer.escape = ""
    try:
        return list(lexer)
    except ValueError:
        raise UserError("The line has a quote that is not closed, or ends in a backslash.") from None
