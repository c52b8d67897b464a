"""Typing a prompt's answer: one line, many, or a secret."""

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QLineEdit, QWidget

from longwatch.core import wording
from longwatch.core.prompts import Prompt
from longwatch.ui.forms.inputs import Lines
from longwatch.ui.kit.controls import LONGEST_LINE, label
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import stack
from longwatch.ui.kit.theme import GRID, Theme


class TextEntry(QWidget):
    def __init__(self, theme: Theme, prompt: Prompt) -> None:
        super().__init__()
        self._default = prompt.default
        self._field: Lines | QLineEdit
        if prompt.multiline:
            self._field, hint = Lines(prompt.default, least=4), "Shift+Enter breaks the line"
        elif prompt.secret:
            self._field, hint = _Secret(theme), "It goes to the plugin alone, and is not kept in the chat"
        else:
            self._field, hint = QLineEdit(prompt.default, maxLength=LONGEST_LINE), ""
            self._field.selectAll()
        self._field.setAccessibleName(wording.one_line(prompt.title, 200))
        self.setLayout(stack(self._field, *([label(hint, "muted")] if hint else []), gap=GRID))

    @property
    def edited(self) -> bool:
        return self.values() != self._default

    def values(self) -> str:
        return self._field.text()

    def take_focus(self) -> None:
        self._field.setFocus()


class _Secret(QLineEdit):
    def __init__(self, theme: Theme) -> None:
        super().__init__(maxLength=LONGEST_LINE)
        self._theme = theme
        self._reveal = self.addAction(icon(theme, "eye"), QLineEdit.ActionPosition.TrailingPosition)
        self._reveal.setCheckable(True)
        self._reveal.setShortcut(QKeySequence("Ctrl+R"))
        self._reveal.toggled.connect(self._show)
        self._show(False)

    def _show(self, shown: bool) -> None:
        self.setEchoMode(QLineEdit.EchoMode.Normal if shown else QLineEdit.EchoMode.Password)
        self._reveal.setIcon(icon(self._theme, "eye-off" if shown else "eye"))
        self._reveal.setText(f"{'Hide' if shown else 'Show'} it (Ctrl+R)")
