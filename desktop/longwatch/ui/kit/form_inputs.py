"""An input widget for each kind of form field."""

from collections.abc import Callable
from typing import Final, NamedTuple

from pydantic import JsonValue
from PySide6.QtCore import QDate, QPoint, Qt, SignalInstance
from PySide6.QtGui import QKeyEvent, QKeySequence, QResizeEvent, QTextCharFormat
from PySide6.QtWidgets import (
    QButtonGroup,
    QCalendarWidget,
    QCheckBox,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QSizePolicy,
    QWidget,
    QWidgetAction,
)

from longwatch.core.form_text import format_as_typed, parse_value
from longwatch.core.forms import FORMATS, FormField
from longwatch.ui.kit.buttons import wrap_text
from longwatch.ui.kit.controls import LONGEST_LINE, typed_in
from longwatch.ui.kit.fields import Dropdown, SegmentedControl
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import stack
from longwatch.ui.kit.theme import GRID, Theme

_MOST_LINES: Final = 10
_NOT_SET: Final = "Not set"


class FieldInput(NamedTuple):
    widget: QWidget
    value: Callable[[], JsonValue]
    """None if the field is left out. Raises UserError for text that does not fit."""
    changed: SignalInstance


def input_for(theme: Theme, field: FormField) -> FieldInput:
    match field.kind:
        case "boolean":
            return _boolean_input(field)
        case "choice":
            return _choice_input(field)
        case "choices":
            ticks = _CheckBoxes(field)
            return FieldInput(ticks, ticks.value, ticks.group.buttonToggled)
        case "json" | "text" if not field.format:
            code = field.kind == "json"
            lines = GrowingTextEdit(format_as_typed(field, field.default), least=3 if code else 1, code=code)
            lines.setPlaceholderText(_placeholder(field))
            return FieldInput(lines, lambda: _parse_text(field, lines.text()), lines.textChanged)
        case _:
            line = QLineEdit(placeholderText=_placeholder(field), maxLength=LONGEST_LINE)
            line.setText(format_as_typed(field, field.default))
            if field.format == "password":
                line.setEchoMode(QLineEdit.EchoMode.Password)
            elif field.format in ("date", "date-time"):
                _add_date_picker(theme, line, with_time=field.format == "date-time")
            return FieldInput(line, lambda: _parse_text(field, line.text()), line.textChanged)


def _may_be_cleared(field: FormField) -> bool:
    """Whether clearing the field means empty text. Otherwise it means the default."""
    return field.kind == "text" and field.default is not None and not field.fault("")


def _parse_text(field: FormField, text: str) -> JsonValue:
    return text if not text.strip() and _may_be_cleared(field) else parse_value(field, text)


def _placeholder(field: FormField) -> str:
    if field.default is None and field.format in FORMATS:
        return f"Such as {FORMATS[field.format].example}"
    return (
        "" if _may_be_cleared(field) or field.format == "password" else format_as_typed(field, field.default)
    )


def _boolean_input(field: FormField) -> FieldInput:
    options: dict[bool | None, str] = {True: "Yes", False: "No"}
    if field.default is None:
        options = {None: _NOT_SET} | options
    segments = SegmentedControl(options, None if field.default is None else bool(field.default))
    segments.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
    return FieldInput(segments, lambda: segments.value, segments.changed)


def _choice_input(field: FormField) -> FieldInput:
    options: dict[str | None, str] = {option.value: option.label for option in field.options}
    if field.default is None:
        options = {None: "Choose…" if field.required else _NOT_SET} | options
    choice = Dropdown(options)
    choice.select(field.default if isinstance(field.default, str) else None)
    return FieldInput(choice, lambda: choice.value, choice.currentIndexChanged)


def _add_date_picker(theme: Theme, line: QLineEdit, *, with_time: bool) -> None:
    def pick(day: QDate) -> None:
        midnight = day.startOfDay()
        zoned = midnight.toOffsetFromUtc(midnight.offsetFromUtc()).toString(Qt.DateFormat.ISODate)
        date, time = zoned.split("T")
        line.setText(f"{date}T{line.text().partition('T')[2] or time}" if with_time else date)

    def show() -> None:
        menu, calendar = QMenu(line), QCalendarWidget()
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        calendar.setVerticalHeaderFormat(QCalendarWidget.VerticalHeaderFormat.NoVerticalHeader)
        for weekend in (Qt.DayOfWeek.Saturday, Qt.DayOfWeek.Sunday):
            calendar.setWeekdayTextFormat(weekend, QTextCharFormat())  # Qt has them in red.
        calendar.setSelectedDate(QDate.fromString(line.text()[:10], Qt.DateFormat.ISODate))
        for picked in (calendar.clicked, calendar.activated):
            picked.connect(pick)
            picked.connect(menu.close)
        holder = QWidgetAction(menu)
        holder.setDefaultWidget(calendar)
        menu.addAction(holder)
        menu.popup(line.mapToGlobal(QPoint(line.width() - menu.sizeHint().width(), line.height())))
        calendar.setFocus()

    action = line.addAction(icon(theme, "calendar-clock"), QLineEdit.ActionPosition.TrailingPosition)
    action.setText("Pick a day (Alt+Down)")
    action.setShortcut(QKeySequence("Alt+Down"))
    action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
    action.triggered.connect(show)


class GrowingTextEdit(QPlainTextEdit):
    """A text field that grows with its text. Shift+Enter breaks the line, and Enter is left to the form."""

    def __init__(self, text: str, *, least: int, code: bool = False) -> None:
        super().__init__(text)
        self._least = least
        if code:
            self.setProperty("setup", "code")
        self.setTabChangesFocus(True)
        self.document().setDocumentMargin(2)
        self.moveCursor(self.textCursor().MoveOperation.End)
        self.document().documentLayout().documentSizeChanged.connect(self._fit_height)
        self._fit_height()

    def text(self) -> str:
        return typed_in(self)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_submit_key(event):
            event.ignore()
        else:
            super().keyPressEvent(event)

    def _fit_height(self) -> None:
        self.ensurePolished()
        lines, edges = int(self.document().size().height()), self.contentsMargins()
        shown = min(max(lines, self._least), _MOST_LINES)
        margins = edges.top() + edges.bottom() + GRID
        self.setFixedHeight(shown * (self.fontMetrics().lineSpacing() + 1) + margins)
        policy = Qt.ScrollBarPolicy
        scrolling = policy.ScrollBarAlwaysOn if lines > shown else policy.ScrollBarAlwaysOff
        self.setVerticalScrollBarPolicy(scrolling)


class _CheckBoxes(QWidget):
    def __init__(self, field: FormField) -> None:
        super().__init__()
        self._field = field
        self._boxes = {QCheckBox(): option for option in field.options}
        self.group = QButtonGroup(self, exclusive=False)
        for box, option in self._boxes.items():
            box.setObjectName("choice")
            box.setAccessibleName(option.label)
            box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            box.setChecked(isinstance(field.default, list) and option.value in field.default)
            self.group.addButton(box)
        self.setLayout(stack(*self._boxes, gap=GRID))

    def value(self) -> JsonValue:
        ticked: list[JsonValue] = [option.value for box, option in self._boxes.items() if box.isChecked()]
        return ticked if ticked or self._field.required or self._field.default is not None else None

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            for box, option in self._boxes.items():
                wrap_text(box, option.label, self.width())


def is_submit_key(event: QKeyEvent) -> bool:
    """Whether the key is Enter without Shift."""
    enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
    return enter and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier
