"""The main window, used as a person uses it: by keys and clicks, and judged by what it shows."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFrame, QTableView, QWidget

from longwatch import ui
from longwatch.system.paths import Paths
from longwatch.system.remote_host import RemoteHost
from longwatch.ui.kit.theme import Theme
from longwatch.ui.settings.dialog import SettingsDialog
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State
from longwatch.ui.shell.window_memory import WindowMemory
from longwatch.ui.window import MainWindow
from tests.support.waiting import until
from tests.support.window import W, buttons, click, words

WIDE = (1360, 820)


def settings_dialog(theme: Theme, state: State, page: str) -> SettingsDialog:
    """Settings with every feature's page, and no window behind it."""
    pages = [each.settings_entry for each in vars(ui).values() if hasattr(each, "settings_entry")]
    return SettingsDialog(theme, state, None, sorted(pages, key=lambda each: each.order), page)


class Driver:
    def __init__(
        self, theme: Theme, paths: Paths, size: tuple[int, int] | None = WIDE, host: RemoteHost | None = None
    ) -> None:
        """Only the frame, as at the first paint. `ready` does the rest."""
        self._paths, self._host = paths, host
        self.frame = Frame(theme, WindowMemory(paths, host))
        self.editor = self.frame.composer.editor
        if size:
            self.frame.resize(*size)
        self.frame.show()
        self.frame.activateWindow()
        self.main = None
        self.closed = False

    async def complete(self) -> None:
        await self.frame.painted.wait()
        self.main = MainWindow(self.frame, self._paths, self._host)

    async def ready(self) -> "Driver":
        await self.complete()
        await until(lambda: "Connected" in words(self.frame.status))
        return self

    async def close(self) -> None:
        if not self.closed:
            self.closed = True
            self.frame.close_for_good()
            if self.main:
                await self.main.close()
            self.frame.deleteLater()
            await asyncio.sleep(0.001)

    @property
    def focus(self) -> QWidget:
        assert self._focused, "Nothing has the focus."
        return self._focused

    @property
    def _focused(self) -> QWidget | None:
        popup = QApplication.activePopupWidget()
        return (popup.focusWidget() or popup) if popup else QApplication.focusWidget()

    async def focuses(self, is_wanted) -> None:
        """Between two windows, nothing has the focus."""
        await until(lambda: (widget := self._focused) and is_wanted(widget))

    def attach(self, paths: Sequence[str]) -> None:
        self.main.intake.attach([Path(path) for path in paths])

    def open_settings(self, page: str) -> SettingsDialog:
        self.main.navigator.open_settings(page)
        return self.frame.findChildren(SettingsDialog)[-1]

    def type(self, text: str) -> None:
        QTest.keyClicks(self.focus, text)

    def press(self, *chords: str) -> None:
        for chord in chords:
            keys = QKeySequence(chord)[0]
            QTest.keyClick(self.focus, keys.key(), keys.keyboardModifiers())

    def send(self, text: str) -> None:
        self.type(text)
        self.press("Return")

    async def sees(self, text: str, where: QWidget | None = None) -> None:
        await until(lambda: text in words(where or self.frame))

    async def click(self, name: str, where: QWidget | None = None) -> None:
        await until(lambda: [each for each in buttons(where or self.frame, name) if each.isEnabled()])
        click(where or self.frame, name)

    async def dialog(self) -> QWidget:
        return await until(
            lambda: (
                QApplication.activeModalWidget() is QApplication.activeWindow()
                and QApplication.activeWindow()
            )
        )

    async def in_front(self) -> None:
        """Without a window manager, nothing gives the window the focus back after a dialog or a menu."""
        await until(lambda: not QApplication.activeModalWidget())
        await asyncio.sleep(0.001)
        self.frame.activateWindow()
        await until(lambda: QApplication.activeWindow() is self.frame)

    @property
    def tabs(self) -> list[str]:
        strip = self.main.header.strip
        return [strip.accessibleTabName(index) for index in range(strip.count())]

    @property
    def chat_list(self) -> list[str]:
        rows = self.main.chats.view.model()
        return [rows.index(row).data(Qt.ItemDataRole.AccessibleTextRole) for row in range(rows.rowCount())]

    def click_chat(self, title: str) -> None:
        view = self.main.chats.view
        place = view.visualRect(view.model().index(self.chat_list.index(title))).center()
        QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=place)

    def rows(self, name: str) -> list[str]:
        """What a screen reader is told of the rows of a painted list."""
        view = self._painted(name)
        count = view.model().rowCount() if view else 0
        return [view.model().index(row).data(Qt.ItemDataRole.AccessibleTextRole) for row in range(count)]

    async def row(self, name: str, text: str) -> str:
        return await until(lambda: next((row for row in self.rows(name) if text in row), None))

    async def click_row(self, name: str, text: str) -> None:
        row = await self.row(name, text)
        view = self._painted(name)
        view.scrollTo(index := view.model().index(self.rows(name).index(row)))
        QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=view.visualRect(index).center())

    async def card(self, name: str) -> QWidget:
        """By its title and its mark's meaning."""
        return await until(lambda: _named(self.frame.runs, QFrame, name))

    def _painted(self, name: str) -> QTableView | None:
        return _named(self.frame, QTableView, name)

    def transcript(self) -> str:
        """All of it, by Select all and Copy."""
        transcript = self.main.chat_area.transcript
        if transcript is None:
            return ""
        QApplication.clipboard().clear()
        for key in (Qt.Key.Key_A, Qt.Key.Key_C):
            QTest.keyClick(transcript, key, Qt.KeyboardModifier.ControlModifier)
        return QApplication.clipboard().text()

    async def reads(self, text: str) -> None:
        await until(lambda: text in self.transcript())


def _named(root: QWidget, kind: type[W], name: str) -> W | None:
    shown = (each for each in root.findChildren(kind) if each.isVisible())
    return next((each for each in shown if each.accessibleName() == name), None)


@pytest.fixture
async def launch(theme, app) -> AsyncIterator[Callable[..., Awaitable[Driver]]]:
    """Opens the window on the test's home, and closes it afterwards."""
    drivers: list[Driver] = []

    async def launch(*, ready: bool = True, size: tuple[int, int] | None = WIDE, host: str = "") -> Driver:
        drivers.append(driver := Driver(theme, app.paths, size, RemoteHost(host) if host else None))
        await driver.in_front()
        return await driver.ready() if ready else driver

    yield launch
    for driver in drivers:
        await driver.close()
