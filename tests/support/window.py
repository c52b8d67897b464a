"""What every test of the window needs: Qt without a display, an asyncio loop on it, and strict checks."""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TypeVar

import pytest
import qasync
from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QCheckBox, QLabel, QWidget

from longwatch.ui.kit.garbage_collection import collect_when_idle
from longwatch.ui.kit.theme import Theme

W = TypeVar("W", bound=QWidget)


def application() -> QApplication:
    if not QApplication.instance():
        QApplication(["longwatch", "-platform", "offscreen"]).setQuitOnLastWindowClosed(False)
        collect_when_idle(QApplication.instance())
    return QApplication.instance()


def pytest_itemcollected(item: pytest.Item) -> None:
    # The offscreen platform warns of each thing that it would have asked of a window manager.
    item.add_marker(pytest.mark.qt_log_ignore("This plugin does not support", extend=True))


class QtLoop(qasync.QEventLoop):
    """Qt's timers also fire between a test and its fixtures, where asyncio sees no running loop."""

    def __init__(self) -> None:
        super().__init__(application())

    def call_later(self, delay, callback, *args, context=None):
        return super().call_later(delay, self._as_running, callback, args, context=context)

    def _as_running(self, callback, args) -> None:
        before = asyncio._get_running_loop()
        asyncio._set_running_loop(self)
        try:
            callback(*args)
        finally:
            asyncio._set_running_loop(before)


class _Errors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.seen: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.seen.append(self.format(record))


@pytest.fixture
def theme(qtlog) -> Iterator[Theme]:
    """The light theme. A test that uses it fails if it logs an error or leaves a window behind."""
    errors = _Errors()
    logging.root.addHandler(errors)
    theme = Theme(application(), "light")
    yield theme
    leaked = _delete_leaked_windows()
    theme.deleteLater()
    _delete_now()
    logging.root.removeHandler(errors)
    assert not errors.seen, "\n".join(errors.seen)
    assert not leaked, f"Windows were left behind: {leaked}. Open them with the `show` fixture."


@pytest.fixture
async def show(theme: Theme) -> AsyncIterator[Callable[[W], W]]:
    """Shows a widget as the active window, and deletes it after the test."""
    shown: list[QWidget] = []

    def show(widget: W) -> W:
        shown.append(widget)
        widget.show()
        widget.activateWindow()
        return widget

    yield show
    for widget in _windows():
        if widget in shown:
            widget.close()
            widget.deleteLater()
    _delete_now()
    await asyncio.sleep(0)  # Their tasks end now that they are cancelled.


def _windows() -> list[QWidget]:
    return [
        widget
        for widget in QApplication.topLevelWidgets()
        if widget.parent() is None and widget.windowType() != Qt.WindowType.ToolTip
    ]


def _delete_now() -> None:
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def _delete_leaked_windows() -> list[str]:
    _delete_now()
    if _windows():
        gc.collect()
    leaked = _windows()
    for widget in leaked:
        widget.deleteLater()
    return [type(widget).__name__ for widget in leaked]


def buttons(root: QWidget, name: str) -> list[QAbstractButton]:
    """The visible buttons with that text or accessible name."""
    return [
        button
        for button in root.findChildren(QAbstractButton)
        if button.isVisible() and name in (button.text(), button.accessibleName())
    ]


def click(root: QWidget, name: str) -> None:
    """Click a button as it would be painted."""
    (button,) = buttons(root, name)
    # A new widget has no room until Qt has laid out each of its ancestors, one for each round of events.
    ancestor = button
    while button.rect().isEmpty() and (ancestor := ancestor.parentWidget()):
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
    assert not button.rect().isEmpty(), f"{name!r} has no room, so a click would miss it."
    is_box = isinstance(button, QCheckBox)
    # A box takes clicks on its mark and its words, but not on the room beside them.
    x = (min(button.width(), button.sizeHint().width()) if is_box else button.width()) // 2
    QTest.mouseClick(button, Qt.MouseButton.LeftButton, pos=QPoint(x, button.rect().center().y()))


def words(root: QWidget) -> str:
    """What the visible labels and buttons say, a line each."""
    widgets = (*root.findChildren(QLabel), *root.findChildren(QAbstractButton))
    return "\n".join(widget.text() for widget in widgets if widget.isVisible() and widget.text())
