"""What xterm sends for each key."""

import sys
from typing import Final

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

_Key, _Held = Qt.Key, Qt.KeyboardModifier

CONTROL: Final = _Held.MetaModifier if sys.platform == "darwin" else _Held.ControlModifier
"""On macOS, Qt calls Command Control."""
_COMMAND: Final = _Held.ControlModifier if sys.platform == "darwin" else _Held.MetaModifier

_CURSOR: Final[dict[int, str]] = {
    _Key.Key_Up: "A",
    _Key.Key_Down: "B",
    _Key.Key_Right: "C",
    _Key.Key_Left: "D",
    _Key.Key_Home: "H",
    _Key.Key_End: "F",
}
_FIRST_FUNCTIONS: Final = {_Key.Key_F1 + place: letter for place, letter in enumerate("PQRS")}
_NUMBERED: Final[dict[int, int]] = {
    _Key.Key_Insert: 2,
    _Key.Key_Delete: 3,
    _Key.Key_PageUp: 5,
    _Key.Key_PageDown: 6,
    **{_Key.Key_F5 + place: number for place, number in enumerate((15, 17, 18, 19, 20, 21, 23, 24))},
}
_PLAIN: Final[dict[int, str]] = {
    _Key.Key_Return: "\r",
    _Key.Key_Enter: "\r",
    _Key.Key_Backspace: "\x7f",
    _Key.Key_Escape: "\x1b",
    _Key.Key_Tab: "\t",
    _Key.Key_Backtab: "\x1b[Z",
}
_CONTROLLED: Final[dict[int, str]] = {
    **{key: chr(key % 32) for key in range(_Key.Key_At, _Key.Key_Underscore + 1)},
    _Key.Key_Space: "\0",
    _Key.Key_Slash: "\x1f",
    _Key.Key_Backspace: "\b",
}


def cursor_key(letter: str, *, application: bool) -> str:
    return f"\x1bO{letter}" if application else f"\x1b[{letter}"


def encoded(event: QKeyEvent, *, application: bool) -> str:
    """Nothing for a key that means nothing to a terminal."""
    key, held, text = event.key(), event.modifiers(), event.text()
    shift, alt, control = (bool(held & each) for each in (_Held.ShiftModifier, _Held.AltModifier, CONTROL))
    chord = shift + 2 * alt + 4 * control
    if held & _COMMAND:
        return ""
    if letter := _CURSOR.get(key) or _FIRST_FUNCTIONS.get(key):
        alone = cursor_key(letter, application=application or key in _FIRST_FUNCTIONS)
        return f"\x1b[1;{chord + 1}{letter}" if chord else alone
    if number := _NUMBERED.get(key):
        return f"\x1b[{number};{chord + 1}~" if chord else f"\x1b[{number}~"
    sent = (_CONTROLLED if control else _PLAIN).get(key, "" if control and text.isprintable() else text)
    return f"\x1b{sent}" if alt and sent else sent
