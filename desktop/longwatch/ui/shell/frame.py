"""The window's outline: places for its parts, and a composer that works from the first paint."""

from collections.abc import Callable
from typing import Final

from PySide6.QtCore import QByteArray, QEvent, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QHideEvent, QKeyEvent, QPaintEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QDialog, QFrame, QSplitter, QStackedWidget, QWidget

from longwatch.ui.composer.box import Composer
from longwatch.ui.kit.controls import column, row
from longwatch.ui.kit.theme import COLUMN, GRID, GUTTER, Theme
from longwatch.ui.shell.window_memory import PanelState, WindowMemory


class Latch:
    """An event that happens once. It can be used before asyncio has been imported."""

    def __init__(self) -> None:
        self._waiting: list[Callable[[], object]] | None = []

    def is_set(self) -> bool:
        return self._waiting is None

    def set(self) -> None:
        waiting, self._waiting = self._waiting, None
        for callback in waiting or ():
            callback()

    def then(self, callback: Callable[[], object]) -> None:
        """Call `callback` when the latch is set, or now if it already is."""
        if self._waiting is None:
            callback()
        else:
            self._waiting.append(callback)

    async def wait(self) -> None:
        import asyncio

        happened = asyncio.Event()
        self.then(happened.set)
        await happened.wait()


HEADER_HEIGHT: Final = 10 * GRID + 1

_FIRST_SIZE: Final = QSize(1360, 820)
_LEAST_SIZE: Final = QSize(800, 560)
_ROOM_FOR_CHAT: Final = 600
"""A side panel that would leave the chat less than this gives way, unless it was just asked for."""


class Placeholder(QFrame):
    """Room for a part that arrives after the first paint."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setObjectName(name)
        self._column = column(self)

    def append_widget(self, part: QWidget) -> None:
        self._column.addWidget(part)


class SidePanel(Placeholder):
    def __init__(self, saved: PanelState, least: int, usual: int, most: int) -> None:
        super().__init__("side")
        self.saved = saved
        saved.width = min(max(saved.width or usual, least), most)
        self.setMinimumWidth(least)
        self.setMaximumWidth(most)


class Frame(QWidget):
    """The top-level widget: two side panels, a header, the chat area, the composer and the status bar."""

    activated = Signal()
    escaped = Signal()
    """Esc was pressed, and nothing that had the focus had a use for it."""
    arranged = Signal()
    shown_or_hidden = Signal()

    def __init__(self, theme: Theme, memory: WindowMemory) -> None:
        super().__init__(windowTitle="Longwatch", minimumSize=_LEAST_SIZE)
        self.theme, self.memory = theme, memory
        memory.setParent(self)
        self.painted, self.closed = Latch(), Latch()
        self.stays: Callable[[], bool] = lambda: False
        """Says whether closing only hides the window in the tray, so that `closed` is not set."""
        self.chats = SidePanel(memory.chats_panel, 180, 248, 340)
        self.runs = SidePanel(memory.runs_panel, 260, 320, 480)
        self.header, self.banner = Placeholder("header"), Placeholder("banners")
        self.status, self.timeline = Placeholder("status"), Placeholder("timelines")
        self.timeline.hide()
        self.header.setFixedHeight(HEADER_HEIGHT)
        self.status.setMinimumHeight(7 * GRID)
        self.pages = QStackedWidget()
        self.terminal = Placeholder("terminal")
        self.composer = Composer(memory)
        self._just_toggled: SidePanel | None = None

        self._splitter = QSplitter(childrenCollapsible=False, handleWidth=1)
        for part in (self.chats, self._make_centre(), self.runs):
            self._splitter.addWidget(part)
        self._splitter.setStretchFactor(1, 1)
        self._splitter.splitterMoved.connect(self._remember_widths)
        whole = column(self)
        whole.addWidget(self._splitter, 1)
        whole.addWidget(self.status)

        if not self.restoreGeometry(QByteArray.fromBase64(memory.habits.geometry.encode(errors="replace"))):
            self.resize(_FIRST_SIZE.boundedTo(self.screen().availableSize() * 0.95))
        memory.saving.connect(self._remember_theme_and_geometry)
        theme.changed.connect(memory.save_soon)
        self.composer.setFocus()

    def toggle(self, panel: SidePanel) -> None:
        """Show or hide a side panel."""
        panel.saved.open = panel.isHidden()
        self._just_toggled = panel
        self._fit_panels()

    def ensure_panel_shown(self, panel: SidePanel) -> None:
        if panel.isHidden():
            self.toggle(panel)

    def take_focus_from(self, part: QWidget) -> None:
        """Move the focus to the composer if it is in `part`. Qt might give it to an approval instead."""
        if part.isAncestorOf(self.focusWidget()):
            self.composer.setFocus()

    def show_and_activate(self) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.show()
        self.raise_()
        self.activateWindow()

    def close_for_good(self) -> None:
        """Close for good: not to the tray, and even while a dialog is open."""
        self.stays = lambda: False
        self.close_with_dialogs()
        self.closed.set()  # Qt sends no close event to a window that was closed to the tray before.

    def close_with_dialogs(self) -> None:
        for dialog in self.findChildren(QDialog):
            dialog.reject()
        self.close()

    def _make_centre(self) -> QWidget:
        self.composer.setMaximumWidth(COLUMN)
        foot = row(margins=(GUTTER, GRID, GUTTER, 5 * GRID))
        foot.addStretch()
        foot.addWidget(self.composer, 1)
        foot.addStretch()
        centre = QWidget(minimumWidth=110 * GRID)
        parts = column(centre)
        parts.addWidget(self.header)
        parts.addWidget(self.banner)
        parts.addWidget(self.timeline)
        split = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=1)
        for part in (self.pages, self.terminal):
            split.addWidget(part)
        split.setSizes([_FIRST_SIZE.height() * share for share in (2, 3)])
        self.terminal.hide()
        parts.addWidget(split, 1)
        parts.addLayout(foot)
        return centre

    def _fit_panels(self) -> None:
        """Show the open side panels that there is room for, at their saved widths."""
        room = self.width() - _ROOM_FOR_CHAT
        for panel in sorted((self.chats, self.runs), key=lambda each: each is not self._just_toggled):
            shown = panel.saved.open and (panel.saved.width <= room or panel is self._just_toggled)
            if not shown:
                self.take_focus_from(panel)
            panel.setVisible(shown)
            room -= panel.saved.width if shown else 0
        left, right = (0 if panel.isHidden() else panel.saved.width for panel in (self.chats, self.runs))
        self._splitter.setSizes([left, self.width() - left - right - bool(left) - bool(right), right])
        self.memory.save_soon()
        self.arranged.emit()

    def _remember_widths(self) -> None:
        for panel in (self.chats, self.runs):
            if panel.isVisible():
                panel.saved.width = panel.width()
        self.memory.save_soon()

    def _remember_theme_and_geometry(self) -> None:
        self.memory.appearance = self.theme.appearance
        self.memory.habits.geometry = bytes(self.saveGeometry().toBase64().data()).decode()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._just_toggled = None
        self._fit_panels()

    def paintEvent(self, event: QPaintEvent) -> None:
        self.painted.set()

    def showEvent(self, event: QShowEvent) -> None:
        self.shown_or_hidden.emit()

    def hideEvent(self, event: QHideEvent) -> None:
        self.shown_or_hidden.emit()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.activated.emit()
        super().changeEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Emit `escaped` for Esc, and send stray typing to the composer."""
        if event.key() == Qt.Key.Key_Escape and not event.isAutoRepeat():
            self.escaped.emit()
        elif is_typing(event):
            self.composer.setFocus()
            self.composer.editor.insertPlainText(event.text())
        else:
            super().keyPressEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        """Save tabs and drafts, and set `closed` unless the app stays in the tray."""
        self.memory.save_now_and_wait()
        if not self.stays():
            self.closed.set()


def is_typing(event: QKeyEvent) -> bool:
    """Whether a key press is a printable character, and no shortcut."""
    keys = Qt.KeyboardModifier
    chord = event.modifiers() & (keys.ControlModifier | keys.AltModifier | keys.MetaModifier)
    return bool(event.text().strip()) and event.text().isprintable() and not chord
