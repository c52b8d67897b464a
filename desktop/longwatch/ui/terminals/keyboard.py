"""A terminal's keys: which go to the program, and as what xterm codes, and which copy, paste or stay ours."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QClipboard, QGuiApplication, QInputMethodEvent, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMenu

from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.terminals.screen import TerminalScreen
from longwatch.ui.terminals.screen_feed import ScreenFeed, cursor_key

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
_SHIFTED: Final = CONTROL | Qt.KeyboardModifier.ShiftModifier
_BACKSPACE: Final = "\x7f"
_TAKEN_BY_TABS: Final = {"Ctrl+W": "\x17", "Ctrl+T": "\x14"}


def encode_key(event: QKeyEvent, *, application: bool) -> str:
    """What xterm sends for a key, or the empty string if the key means nothing to a terminal."""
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


class Keyboard(QObject):
    left = Signal()
    """Esc or Enter was pressed in a terminal that has ended."""

    def __init__(
        self,
        screen: TerminalScreen,
        feed: ScreenFeed,
        reserved: Sequence[QKeySequence],
        show_error: Callable[[str], None],
    ) -> None:
        super().__init__(screen)
        self.in_mid_line = False
        """Whether what is typed next may be the rest of a password."""
        self._screen, self._feed, self._reserved = screen, feed, reserved
        self._tasks = Tasks(self, show_error)
        screen.installEventFilter(self)
        screen.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        screen.customContextMenuRequested.connect(self._show_context_menu)
        if QGuiApplication.clipboard().supportsSelection():
            screen.mouse_selection_ended.connect(partial(self._copy, QClipboard.Mode.Selection))
            screen.middle_clicked.connect(partial(self._paste, QClipboard.Mode.Selection))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QInputMethodEvent):
            self._screen.show_uncommitted_ime_text(event.preeditString())
            self._send_keys(event.commitString())
            return True
        if not isinstance(event, QKeyEvent) or not (act := self._action_for_key(event)):
            return False
        if event.type() == QEvent.Type.KeyPress:
            act()
        event.accept()  # For a key that is a shortcut too, that overrides it.
        return True

    def _action_for_key(self, event: QKeyEvent) -> Callable[[], object] | None:
        screen, view, chord = self._screen, self._feed.view, QKeySequence(event.keyCombination())
        match chord.toString():
            case _ if chord in self._reserved:
                return None
            case "Ctrl+Shift+C" | "Ctrl+Ins":
                return self._copy
            case "Ctrl+Shift+V" | "Shift+Ins":
                return self._paste
            case "Ctrl+Shift+A":
                return screen.select_all
            case "Shift+PgUp" | "Shift+PgDown" as name:
                page = screen.verticalScrollBar().pageStep()
                return partial(screen.scroll_by, -page if name == "Shift+PgUp" else page)
        keys = encode_key(event, application=bool(view and view.application_keys))
        if event.matches(QKeySequence.StandardKey.Copy) and not (keys and self._feed.is_live):
            return self._copy
        if event.matches(QKeySequence.StandardKey.Paste) and not keys:
            return self._paste
        if not self._feed.is_live:
            # The window would put the text in the composer, and stop the chat's turn at Esc.
            return self.left.emit if keys in ("\x1b", "\r") else (lambda: None) if _is_text(keys) else None
        is_window_shortcut = event.modifiers() == _SHIFTED and Qt.Key.Key_A <= event.key() <= Qt.Key.Key_Z
        return partial(self._send_keys, keys) if keys and not is_window_shortcut else None

    def _send_keys(self, keys: str, *, pasted: bool = False) -> None:
        if keys and self._feed.is_live:
            goes_on = _is_text(keys) or keys == _BACKSPACE
            self.in_mid_line = goes_on and not (self._feed.view and self._feed.view.full_screen)
            self._screen.select_nothing()
            self._screen.horizontalScrollBar().setValue(0)
            self._feed.type(keys, pasted=pasted)

    def _copy(self, to: QClipboard.Mode = QClipboard.Mode.Clipboard) -> None:
        async def copy() -> None:
            if selection := self._screen.selection:
                QGuiApplication.clipboard().setText(await self._feed.fetch_text(*selection), to)

        self._tasks.start(copy())

    def _paste(self, source: QClipboard.Mode = QClipboard.Mode.Clipboard) -> None:
        self._send_keys(QGuiApplication.clipboard().text(source), pasted=True)

    def _show_context_menu(self, where: QPoint) -> None:
        menu, live = QMenu(self._screen), self._feed.is_live
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Copy\tCtrl+Shift+C", lambda: self._copy()).setEnabled(bool(self._screen.selection))
        menu.addAction("Paste\tCtrl+Shift+V", lambda: self._paste()).setEnabled(live)
        menu.addAction("Select all\tCtrl+Shift+A", self._screen.select_all)
        menu.addSeparator()
        for name, keys in _TAKEN_BY_TABS.items():
            menu.addAction(f"Send {name}", partial(self._send_keys, keys)).setEnabled(live)
        menu.popup(self._screen.viewport().mapToGlobal(where))


def _is_text(keys: str) -> bool:
    return bool(keys) and keys.isprintable()
