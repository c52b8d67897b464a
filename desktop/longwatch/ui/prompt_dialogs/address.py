"""A web address, shown whole."""

import re
from typing import Final

from PySide6.QtGui import QColor, QFont, QTextCharFormat, QTextCursor

from longwatch.core.invisible import revealed
from longwatch.ui.kit.theme import Theme
from longwatch.ui.transcript.boxes import TextBox
from longwatch.ui.transcript.typeset import qt_length

_HOST: Final = re.compile(r"[A-Za-z][\w+.-]*://(?:[^/?#]*@)?([^/?#]*)")
"""What stands before an `@` only looks like a host."""


class AddressBox(TextBox):
    """Its host stands out."""

    def __init__(self, theme: Theme, address: str) -> None:
        super().__init__(revealed(address), "Address")
        self._theme = theme
        self._stress()
        theme.changed.connect(self._stress)

    def _stress(self) -> None:
        if host := _HOST.match(text := self.toPlainText()):
            cursor, look = QTextCursor(self.document()), QTextCharFormat()
            start, end = host.span(1)
            cursor.setPosition(qt_length(text[:start]))
            cursor.setPosition(qt_length(text[:end]), QTextCursor.MoveMode.KeepAnchor)
            look.setFontWeight(QFont.Weight.Bold)
            look.setBackground(QColor(self._theme.colours.selection))
            cursor.setCharFormat(look)
