"""A form built from a list of fields, which shows each validation error at its field."""

from collections.abc import Sequence

from pydantic import JsonValue
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from longwatch.core.errors import UserError
from longwatch.core.form_text import describe_expected
from longwatch.core.forms import FORMATS, FormField
from longwatch.core.record import JsonObject
from longwatch.ui.kit.controls import label, restyle, tab_stops
from longwatch.ui.kit.form_inputs import input_for, is_submit_key
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, reveal, stack
from longwatch.ui.kit.scroll_areas import FitContentScroll
from longwatch.ui.kit.theme import GRID, Theme


class FormView(FitContentScroll):
    submitted = Signal()
    """Enter was pressed in a field."""

    def __init__(self, theme: Theme, fields: Sequence[FormField]) -> None:
        rows = [FieldRow(theme, field) for field in fields]
        super().__init__(stack(*rows, None, gap=4 * GRID))
        self._rows = rows

    @property
    def is_edited(self) -> bool:
        return any(row.is_edited for row in self._rows)

    def values(self) -> JsonObject | None:
        """Return the values. If any is invalid, show the errors, focus the first, and return None."""
        values = {row.field.name: row.validate() for row in self._rows}
        if faulty := next((row for row in self._rows if row.fault.plain), None):
            faulty.take_focus()
            reveal(faulty)
            return None
        return {name: value for name, value in values.items() if value is not None}

    def take_focus(self) -> None:
        if self._rows:
            self._rows[0].take_focus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not is_submit_key(event):
            super().keyPressEvent(event)
        elif not event.isAutoRepeat():
            self.submitted.emit()


class FieldRow(QWidget):
    def __init__(self, theme: Theme, field: FormField) -> None:
        super().__init__()
        self.field = field
        self.is_edited = False
        self.input = input_for(theme, field)
        self.fault = WrappedText("", "bad")
        self._hint = WrappedText(_hint(field), "muted")
        title, control = WrappedText(field.title, "strong"), self.input.widget
        heading = beside(Stretch(title))
        if field.required:
            heading.addWidget(label("Required", "muted"), 0, Qt.AlignmentFlag.AlignBottom)
        self.setLayout(stack(heading, control, self.fault, self._hint, gap=GRID))
        control.setAccessibleName(field.title)
        self._show_error("")
        self.input.changed.connect(self._mark_edited)

    def validate(self) -> JsonValue:
        """Return the checked value, or show what is wrong with it and return None."""
        try:
            value = self.field.require_valid(self.input.value())
        except UserError as error:
            self._show_error(str(error))
            return None
        self._show_error("")
        return value

    def take_focus(self) -> None:
        tab_stops(self.input.widget)[0].setFocus(Qt.FocusReason.TabFocusReason)

    def _mark_edited(self) -> None:
        # A long message may have pushed the first field out of sight.
        if not self.is_edited and self.input.widget.hasFocus():
            reveal(self)
        self.is_edited = True
        # Show no new error while the user types, but clear one as soon as the value is valid.
        if self.fault.plain:
            self.validate()

    def _show_error(self, fault: str) -> None:
        self.fault.put(fault)
        restyle(self.input.widget, "faulty" if fault else "")
        parts = (fault, "Required." if self.field.required else "", self._hint.plain)
        self.input.widget.setAccessibleDescription(" ".join(filter(None, parts)))


def _hint(field: FormField) -> str:
    """A field's description, and which values are valid unless the control makes that plain."""
    fits = describe_expected(field)
    obvious = ("text", "any of these", str(FORMATS.get(field.format)))
    plain = field.kind in ("boolean", "choice") or fits in obvious
    lines = (field.description.strip(), "" if plain else fits[0].upper() + fits[1:])
    return " · ".join(filter(None, lines))
