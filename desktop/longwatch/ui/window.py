"""Builds the main window from the shell and an ordered list of features, and runs it on an asyncio loop."""

import asyncio
import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import qasync
from PySide6.QtWidgets import QApplication, QSystemTrayIcon

from longwatch.system.paths import Paths
from longwatch.system.remote_host import RemoteHost, window_paths
from longwatch.system.single_instance import LaunchRequest
from longwatch.ui import (
    attachments,
    changes,
    chats,
    composer,
    crews,
    doctor,
    hosts,
    library,
    mcp,
    models,
    outside_agents,
    palette,
    permissions,
    plugins,
    prompt_dialogs,
    run_forms,
    runs,
    sandbox,
    schedules,
    settings,
    terminals,
    transcript,
    tray,
    usage,
)
from longwatch.ui.hosts.connect import ask_ssh_question
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State
from longwatch.ui.shell.window import Shell
from longwatch.ui.tray.menu import TrayMenu
from longwatch.ui.tray.notifier import DesktopNotifier
from longwatch.ui.tray.tray_icon import TrayIcon


class MainWindow(Shell):
    """The shell with every feature registered.

    A feature comes after those whose parts or actions it uses. Banners and status items show in this order.
    Each `register` imports its own widgets, so importing one module of a feature does not load the rest.
    """

    def __init__(self, frame: Frame, paths: Paths, host: RemoteHost | None = None) -> None:
        super().__init__(frame, State(paths, host, partial(ask_ssh_question, frame)))
        hosts.register(self)
        self.composer = composer.register(self)
        outbox = self.composer.outbox
        self.chat_area = transcript.register(self, self.composer.choices.browse_for_folder, outbox.sent)
        open_settings = settings.register(self, self.chat_area)
        self.intake = attachments.register(self, self.chat_area, self.composer.drafts)
        palette.register(self, self.composer.commands)
        run_forms.register(self)
        self.runs = runs.register(self, outbox)
        self.terminals = terminals.register(self, self.chat_area, outbox, self.intake)
        self.prompt_dialogs = prompt_dialogs.register(self, self.chat_area)
        crews.register(self, self.chat_area)
        changes.register(self, self.chat_area, self.prompt_dialogs)
        plugins.register(self)
        mcp.register(self, open_settings)
        sandbox.register(self, self.chat_area, self.prompt_dialogs)
        models.register(self)
        outside_agents.register(self, self.chat_area)
        permissions.register(self)
        library.register(self)
        schedules.register(self)
        usage.register(self)
        doctor.register(self)
        self.chats = chats.register(self)
        self.background = tray.register(self)
        self.assemble()

    def make_tray_menu(self) -> TrayMenu:
        return TrayMenu(self.frame, self.state, self.actions, self.navigator, self.background)

    def make_notifier(self, icon: QSystemTrayIcon) -> DesktopNotifier:
        return DesktopNotifier(
            self.frame, self.state, self.toasts, self.navigator, self.background, self.prompt_dialogs, icon
        )

    async def close(self) -> None:
        """Finish sending messages, save tabs and drafts, and disconnect from the runtime."""
        await self.composer.outbox.wait_for_messages_in_flight()
        self.frame.memory.save_now_and_wait()
        await self.state.link.close()


def run_window(
    application: QApplication, frame: Frame, paths: Paths, host: RemoteHost | None, wish: LaunchRequest
) -> None:
    """Build the window in `frame`, and run Qt's and asyncio's loop until it closes."""
    with qasync.QEventLoop(application) as loop:
        asyncio.set_event_loop(loop)
        loop.set_default_executor(ThreadPoolExecutor())  # qasync's own starts ten threads at once.
        for number in (signal.SIGINT, signal.SIGTERM):
            with contextlib.suppress(NotImplementedError):  # Windows has no such handlers.
                loop.add_signal_handler(number, frame.close_for_good)
        running = loop.create_task(_run_until_closed(frame, paths, host, wish))
        running.add_done_callback(lambda _: loop.stop())
        # Quitting from the Dock, or logging out, ends Qt's loop with the task still waiting.
        loop.run_forever()
        if not running.done():
            frame.close_for_good()
        loop.run_until_complete(running)


async def _run_until_closed(frame: Frame, paths: Paths, host: RemoteHost | None, wish: LaunchRequest) -> None:
    window = MainWindow(frame, paths, host)
    icon = QSystemTrayIcon(window)
    menu, notifier, own_paths = window.make_tray_menu(), window.make_notifier(icon), window_paths(paths, host)
    presence = TrayIcon(
        frame, window.state, window.actions, window.background, window.intake, icon, menu, notifier, own_paths
    )
    presence.handle_first_launch(wish)
    await frame.closed.wait()
    await asyncio.gather(presence.close(), window.close())
