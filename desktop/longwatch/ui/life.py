"""The window from its completion until it closes, on an asyncio loop."""

import asyncio
import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import qasync
from PySide6.QtWidgets import QApplication

from longwatch.system.paths import Paths
from longwatch.system.remote_host import RemoteHost, window_paths
from longwatch.system.single_instance import LaunchRequest
from longwatch.ui.shell.frame import Frame
from longwatch.ui.tray.presence import Presence
from longwatch.ui.window import MainWindow


def live(
    application: QApplication, frame: Frame, paths: Paths, host: RemoteHost | None, wish: LaunchRequest
) -> None:
    with qasync.QEventLoop(application) as loop:
        asyncio.set_event_loop(loop)
        loop.set_default_executor(ThreadPoolExecutor())  # qasync's own starts ten threads at once.
        for number in (signal.SIGINT, signal.SIGTERM):
            with contextlib.suppress(NotImplementedError):  # Windows has no such handlers.
                loop.add_signal_handler(number, frame.leave)
        living = loop.create_task(_live(frame, paths, host, wish))
        living.add_done_callback(lambda _: loop.stop())
        # Quitting from the Dock, or logging out, ends Qt's loop with the task still waiting.
        loop.run_forever()
        if not living.done():
            frame.leave()
        loop.run_until_complete(living)


async def _live(frame: Frame, paths: Paths, host: RemoteHost | None, wish: LaunchRequest) -> None:
    window = MainWindow(frame, paths, host)
    presence = Presence(window, window_paths(paths, host))
    presence.begin(wish)
    await frame.closed.wait()
    await asyncio.gather(presence.close(), window.close())
