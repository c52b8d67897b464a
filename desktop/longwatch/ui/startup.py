"""The window opens in two steps: a frame that can be typed in, and after its first paint all the rest."""

import importlib
import signal
import threading
from typing import Final

from PySide6.QtCore import QEventLoop, QMetaObject, Qt
from PySide6.QtWidgets import QApplication

from longwatch.system.hosts import Host
from longwatch.system.instance import Wish
from longwatch.system.paths import Paths
from longwatch.ui.frame import Frame
from longwatch.ui.garbage import collect_when_idle
from longwatch.ui.memory import Memory
from longwatch.ui.theme import Theme

# None of these touches Qt, whose classes must be made on the main thread.
_SLOW_IMPORTS: Final = (
    "asyncio",
    "longwatch.rpc.link",
    "longwatch.rpc.mcp_methods",
    "longwatch.rpc.setup_methods",
    "markdown_it",
)


def run(application: QApplication, paths: Paths, host: Host | None, wish: Wish) -> None:
    application.setQuitOnLastWindowClosed(False)
    collect_when_idle(application)
    memory = Memory(paths, host)
    frame = Frame(Theme(application, memory.appearance), memory)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: frame.leave())
    if wish.show == "window":
        frame.show()
        _take_keys_while_importing(frame)
    if not frame.closed.is_set():
        from longwatch.ui.life import live

        live(application, frame, paths, host, wish)


def _take_keys_while_importing(frame: Frame) -> None:
    loop = QEventLoop(frame)

    def load() -> None:
        try:
            for module in _SLOW_IMPORTS:
                importlib.import_module(module)
        finally:
            QMetaObject.invokeMethod(loop, "quit", Qt.ConnectionType.QueuedConnection)

    frame.painted.then(threading.Thread(target=load).start)
    frame.closed.then(loop.quit)
    if not frame.closed.is_set():
        loop.exec()
