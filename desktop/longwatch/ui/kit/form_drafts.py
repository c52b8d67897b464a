"""Keeps what was typed in a form that closes unfinished, and puts it back when the form opens again.

Drafts live in the window's memory and are never written to disk, because any field may hold a secret.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QCheckBox, QLineEdit, QPlainTextEdit, QRadioButton, QWidget

from longwatch.ui.kit.controls import typed_in

_FieldKey: TypeAlias = tuple[str, int]
"""A field's name, and how many fields of that name come before it."""


@runtime_checkable
class DraftField(Protocol):
    """A field that is not one of Qt's plain ones, such as a list of rows."""

    def draft_value(self) -> object: ...

    def restore_draft(self, value: object) -> None: ...


class _Edit(NamedTuple):
    value: object
    typed: bool
    """False for text that the form filled in, and may replace, because of another field."""


FormDrafts: TypeAlias = dict[Hashable, dict[_FieldKey, _Edit]]
"""The fields that were changed in each unfinished form."""


class FormDraft(QObject):
    """Saves the changes in `form` whenever it is hidden, and restores them whenever it is shown.

    Only changes are restored, so a field that was left alone shows what is configured now.
    """

    restored = Signal()

    def __init__(self, form: QWidget, drafts: FormDrafts, key: Hashable) -> None:
        """`form` holds the fields, or is the only one. It must have its starting values by now."""
        super().__init__(form)
        self._drafts, self._key = drafts, key
        self._fields = dict(_fields_by_key(form))
        self._start = self._current_values()
        self._saved: dict[_FieldKey, _Edit] | None = None
        form.installEventFilter(self)

    @property
    def changed_fields(self) -> list[QWidget]:
        return [self._fields[key] for key in self._current_edits()]

    def restore(self) -> None:
        """Fill in the saved draft, if there is one that this form does not show yet."""
        edits = self._drafts.get(self._key)
        if edits and edits is not self._saved:
            self._saved = edits
            self._apply_edits(edits)
            if self.changed_fields:
                self.restored.emit()

    def revert(self) -> None:
        """Put every field back to how the form began."""
        self._apply_edits({})
        self._save()

    def forget(self) -> None:
        """Drop the draft, because the form was submitted or cancelled."""
        self._start = self._current_values()
        self._save()

    @contextmanager
    def filling_in(self) -> Iterator[None]:
        """Count the changes made in this block as starting values, and not as the user's edits."""
        before = self._current_values()
        yield
        self._start |= {key: value for key, value in self._current_values().items() if value != before[key]}

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show:
            self.restore()
        elif event.type() == QEvent.Type.Hide:
            self._save()
        return False

    def _current_values(self) -> dict[_FieldKey, object]:
        return {key: _read_field(field) for key, field in self._fields.items()}

    def _current_edits(self) -> dict[_FieldKey, _Edit]:
        return {
            key: _Edit(value, isinstance(field, QLineEdit) and field.isModified())
            for key, field in self._fields.items()
            if (value := _read_field(field)) != self._start[key]
        }

    def _save(self) -> None:
        if edits := self._current_edits():
            self._drafts[self._key] = self._saved = edits
        elif self._drafts.get(self._key) is self._saved:  # Otherwise another copy of the form saved it.
            self._drafts.pop(self._key, None)

    def _apply_edits(self, edits: dict[_FieldKey, _Edit]) -> None:
        """Fill in from the top, as a person would, since one field may reset those below it."""
        for key, field in self._fields.items():
            edit = edits.get(key, _Edit(self._start[key], typed=False))
            if key in edits or _read_field(field) != edit.value:
                _write_field(field, edit)


def _fields_by_key(form: QWidget) -> Iterator[tuple[_FieldKey, QWidget]]:
    seen = Counter[str]()
    for field in _fields_in(form):
        name = "" if field is form else field.accessibleName() or _button_text(field)
        yield (name, seen[name]), field
        seen[name] += 1


def _button_text(field: QWidget) -> str:
    return field.text() if isinstance(field, QCheckBox | QRadioButton) else ""


def _fields_in(widget: QWidget) -> Iterator[QWidget]:
    if isinstance(widget, QLineEdit | QPlainTextEdit):
        if not widget.isReadOnly():
            yield widget
    elif isinstance(widget, QCheckBox | QRadioButton | DraftField):
        yield widget
    else:
        for child in widget.children():
            if isinstance(child, QWidget):
                yield from _fields_in(child)


def _read_field(field: QWidget) -> object:
    match field:
        case QLineEdit():
            return field.text()
        case QPlainTextEdit():
            return typed_in(field)
        case QCheckBox() | QRadioButton():
            return field.isChecked()
    assert isinstance(field, DraftField)
    return field.draft_value()


def _write_field(field: QWidget, edit: _Edit) -> None:
    """Set a field with the signals of a person's edit, so that the rest of the form follows."""
    match field:
        case QLineEdit():
            field.setText(str(edit.value))
            field.setModified(edit.typed)
            field.textEdited.emit(field.text())
        case QPlainTextEdit():
            field.setPlainText(str(edit.value))
            field.moveCursor(QTextCursor.MoveOperation.End)
        case QCheckBox() | QRadioButton() if not field.isEnabled():
            field.setChecked(bool(edit.value))
        case QCheckBox() | QRadioButton():
            # A radio button goes off when another of its group is clicked.
            if field.isChecked() != edit.value and (edit.value or isinstance(field, QCheckBox)):
                field.click()
        case DraftField():
            field.restore_draft(edit.value)
