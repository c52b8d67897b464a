"""The window opens in two steps: a frame that can be typed in, and after its first paint all the rest."""

import gc
import importlib
import signal
import threading
from typing import Final

from PySide6.QtCore import QEventLoop, QMetaObject, Qt
from PySide6.QtWidgets import QApplication

from longwatch.system.paths import Paths
from longwatch.system.remote_host import RemoteHost
from longwatch.system.single_instance import LaunchRequest
from longwatch.ui.kit.garbage_collection import collect_when_idle
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.window_memory import WindowMemory

# None of these touches Qt, whose classes must be made on the main thread.
_SLOW_IMPORTS: Final = (
    "asyncio",
    "longwatch.rpc.reconnecting_link",
    "longwatch.rpc.attachment_upload",
    "longwatch.rpc.methods.changes",
    "longwatch.rpc.methods.crews",
    "longwatch.rpc.methods.chats",
    "longwatch.rpc.methods.mcp",
    "longwatch.rpc.methods.plugins",
    "longwatch.rpc.methods.runs",
    "longwatch.rpc.methods.sandbox",
    "longwatch.rpc.methods.settings",
    "markdown_it",
)
# These do, so keys are taken between them. A module that is left out loads later, in its `register`.
_QT_IMPORTS: Final = (
    "longwatch.ui.transcript.block_views",
    "longwatch.ui.transcript.view",
    "longwatch.ui.chats.chat_list",
    "longwatch.ui.runs.panel",
    "longwatch.ui.composer.completion",
    "longwatch.ui.composer.option_chips",
    "longwatch.ui.composer.outbox",
    "longwatch.ui.attachments.chip_strip",
    "longwatch.ui.attachments.drop_paste_pick",
    "longwatch.ui.runs.timeline_manager",
    "longwatch.ui.transcript.chat_area",
    "longwatch.ui.prompt_dialogs.cards",
    "longwatch.ui.changes.cards",
    "longwatch.ui.crews.cards",
    "longwatch.ui.crews.strip_manager",
    "longwatch.ui.mcp.status_button",
    "longwatch.ui.sandbox.restart_request",
    "longwatch.ui.sandbox.status",
    "longwatch.ui.terminals.controller",
    "longwatch.ui.window",
)


def run(application: QApplication, paths: Paths, host: RemoteHost | None, wish: LaunchRequest) -> None:
    """Show the frame, import the rest while it takes keys, and run the window until it closes."""
    application.setQuitOnLastWindowClosed(False)
    collect_when_idle(application)
    memory = WindowMemory(paths, host)
    frame = Frame(Theme(application, memory.appearance), memory)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: frame.close_for_good())
    if wish.show == "window":
        frame.show()
        _take_keys_while_importing(frame)
    if not frame.closed.is_set():
        from longwatch.ui.window import run_window

        gc.freeze()  # What is imported stays to the end, and looking through it would hold up keys.
        run_window(application, frame, paths, host, wish)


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
    for module in _QT_IMPORTS:
        if not frame.closed.is_set():
            importlib.import_module(module)
            QApplication.processEvents()
