"""Which keys go to a terminal's program, which copy and paste, and which stay the window's."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QClipboard, QGuiApplication, QInputMethodEvent, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMenu

from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.terminals.feed import Feed
from longwatch.ui.terminals.keys import CONTROL, encoded
from longwatch.ui.terminals.screen import Screen

_SHIFTED: Final = CONTROL | Qt.KeyboardModifier.ShiftModifier
_BACKSPACE: Final = "\x7f"
_TAKEN_BY_TABS: Final = {"Ctrl+W": "\x17", "Ctrl+T": "\x14"}


class Keyboard(QObject):
    left = Signal()
    """Esc or Enter was pressed in a terminal that has ended."""

    def __init__(
        self, screen: Screen, feed: Feed, reserved: Sequence[QKeySequence], show_error: Callable[[str], None]
    ) -> None:
        super().__init__(screen)
        self.in_mid_line = False
        """Whether what is typed next may be the rest of a password."""
        self._screen, self._feed, self._reserved = screen, feed, reserved
        self._tasks = Tasks(self, show_error)
        screen.installEventFilter(self)
        screen.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        screen.customContextMenuRequested.connect(self._offer_menu)
        if QGuiApplication.clipboard().supportsSelection():
            screen.selected.connect(partial(self._copy, QClipboard.Mode.Selection))
            screen.middle_clicked.connect(partial(self._paste, QClipboard.Mode.Selection))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QInputMethodEvent):
            self._screen.show_composing(event.preeditString())
            self._type(event.commitString())
            return True
        if not isinstance(event, QKeyEvent) or not (act := self._meaning(event)):
            return False
        if event.type() == QEvent.Type.KeyPress:
            act()
        event.accept()  # For a key that is a shortcut too, that overrides it.
        return True

    def _meaning(self, event: QKeyEvent) -> Callable[[], object] | None:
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
        keys = encoded(event, application=bool(view and view.application_keys))
        if event.matches(QKeySequence.StandardKey.Copy) and not (keys and self._feed.is_live):
            return self._copy
        if event.matches(QKeySequence.StandardKey.Paste) and not keys:
            return self._paste
        if not self._feed.is_live:
            # The window would put the text in the composer, and stop the chat's turn at Esc.
            return self.left.emit if keys in ("\x1b", "\r") else (lambda: None) if _is_text(keys) else None
        is_the_windows = event.modifiers() == _SHIFTED and Qt.Key.Key_A <= event.key() <= Qt.Key.Key_Z
        return partial(self._type, keys) if keys and not is_the_windows else None

    def _type(self, keys: str, *, pasted: bool = False) -> None:
        if keys and self._feed.is_live:
            goes_on = _is_text(keys) or keys == _BACKSPACE
            self.in_mid_line = goes_on and not (self._feed.view and self._feed.view.full_screen)
            self._screen.select_nothing()
            self._screen.horizontalScrollBar().setValue(0)
            self._feed.type(keys, pasted=pasted)

    def _copy(self, to: QClipboard.Mode = QClipboard.Mode.Clipboard) -> None:
        async def copy() -> None:
            if selection := self._screen.selection:
                QGuiApplication.clipboard().setText(await self._feed.read(*selection), to)

        self._tasks.start(copy())

    def _paste(self, source: QClipboard.Mode = QClipboard.Mode.Clipboard) -> None:
        self._type(QGuiApplication.clipboard().text(source), pasted=True)

    def _offer_menu(self, where: QPoint) -> None:
        menu, live = QMenu(self._screen), self._feed.is_live
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Copy\tCtrl+Shift+C", lambda: self._copy()).setEnabled(
            self._screen.selection is not None
        )
        menu.addAction("Paste\tCtrl+Shift+V", lambda: self._paste()).setEnabled(live)
        menu.addAction("Select all\tCtrl+Shift+A", self._screen.select_all)
        menu.addSeparator()
        for name, keys in _TAKEN_BY_TABS.items():
            menu.addAction(f"Send {name}", partial(self._type, keys)).setEnabled(live)
        menu.popup(self._screen.viewport().mapToGlobal(where))


def _is_text(keys: str) -> bool:
    return bool(keys) and keys.isprintable()
