"""Editable rows of names and values: environment variables or HTTP headers."""

import contextlib
import json
import re
from collections.abc import Mapping
from functools import partial

from PySide6.QtWidgets import QLineEdit, QWidget

from longwatch.core.config_variables import looks_like_secret_name, variables_in
from longwatch.core.limits import KIB
from longwatch.ui.kit.controls import button, icon_button
from longwatch.ui.kit.fields import code_field, refuse
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import Stretch, beside, dispose, stack
from longwatch.ui.kit.theme import GRID, Theme


class SecretField(QLineEdit):
    """A field that masks a secret, but not a reference to one such as `${secret:NAME}`."""

    def __init__(self, text: str) -> None:
        super().__init__(maxLength=256 * KIB)
        self.setText(text)
        self.setCursorPosition(0)
        self.setProperty("setup", "code")
        self.textChanged.connect(self._update_masking)
        self.set_secret(True)

    def set_secret(self, secret: bool) -> None:
        """Set whether the text is masked. Text that refers to a variable always shows."""
        self._secret = secret
        self._update_masking()

    def _update_masking(self) -> None:
        hidden = self._secret and not any(variables_in(self.text()))
        self.setEchoMode(QLineEdit.EchoMode.Password if hidden else QLineEdit.EchoMode.Normal)


class KeyValueFields(QWidget):
    """A row for each pair. Lines such as `NAME=value` can be typed or pasted into a name's field."""

    def __init__(self, theme: Theme, noun: str, separator: str, pairs: Mapping[str, str]) -> None:
        super().__init__()
        self._theme, self._noun, self._separator = theme, noun, separator
        self._rows: list[_PairRow] = []
        self._column = stack(gap=GRID)
        self._add = button(f"Add a {noun}", lambda: self._add_row("", "").name.setFocus())
        self.setLayout(stack(self._column, beside(self._add, None), gap=GRID))
        for name, value in pairs.items():
            self._add_row(name, value)

    def read(self) -> dict[str, str]:
        pairs: dict[str, str] = {}
        for row in self._rows:
            name, value = row.name.text().strip(), row.value.text()
            if name in pairs:
                refuse(row.name, f"The {self._noun} {name} is there twice. Remove one.")
            if len(name.split()) != 1 and (name or value):
                refuse(row.name, f"Give the {self._noun} a name, with no spaces in it.")
            if name:
                pairs[name] = value.strip() if row.value.isModified() else value
        return pairs

    def draft_value(self) -> object:
        rows = ((row.name.text(), row.value.text(), row.value.isModified()) for row in self._rows)
        return [(name, value, typed) for name, value, typed in rows if name or value]

    def restore_draft(self, value: object) -> None:
        assert isinstance(value, list)
        for row in [*self._rows]:
            self._remove_row(row)
        for name, text, typed in value:
            self._add_row(name, text).value.setModified(typed)

    def _add_row(self, name: str, value: str) -> "_PairRow":
        def remove() -> None:
            self._add.setFocus()
            self._remove_row(row)

        row = _PairRow(name, value, icon_button(icon(self._theme, "x"), f"Remove this {self._noun}", remove))
        row.name.textEdited.connect(partial(self._split_typed_pairs, row))
        row.name.setAccessibleName(f"Name of a {self._noun}")
        self._rows.append(row)
        self._column.addWidget(row)
        row.show()
        return row

    def _remove_row(self, row: "_PairRow") -> None:
        self._rows.remove(row)
        dispose(row)

    def _split_typed_pairs(self, row: "_PairRow", text: str) -> None:
        if pairs := read_pairs(text, self._separator):
            (name, value), *others = pairs
            row.name.setText(name)
            row.value.setText(value or row.value.text())
            row.value.setFocus()
            for other in others:
                self._add_row(*other)


class _PairRow(QWidget):
    def __init__(self, name: str, value: str, remove: QWidget) -> None:
        super().__init__()
        self.name, self.value = code_field(name, "Name"), SecretField(value)
        self.value.setPlaceholderText("Value")
        self.setLayout(beside(Stretch(self.name, 2), Stretch(self.value, 3), remove, gap=GRID))
        self.name.textChanged.connect(self._on_name_changed)
        self._on_name_changed()

    def _on_name_changed(self) -> None:
        name = self.name.text()
        self.value.set_secret(looks_like_secret_name(name))
        self.value.setAccessibleName(f"Value of {name}")


def read_pairs(text: str, separator: str) -> list[tuple[str, str]]:
    """Parse .env lines or HTTP headers. The result is empty unless every line is a pair or a comment."""
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    found = [re.fullmatch(rf"(?:export\s+)?([\w.-]+)\s*{separator}(.*)", line) for line in lines]
    pairs = [(each[1], _unquoted(each[2].strip())) for each in found if each]
    return pairs if len(pairs) == len(lines) else []


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] != value[-1] or value[0] not in "'\"":
        return value
    with contextlib.suppress(ValueError):
        return str(json.loads(value))
    return value[1:-1]
