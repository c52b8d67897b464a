"""The main window: it makes the parts, puts them in the frame and wires them together."""

import asyncio
import contextlib
import signal
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Final

import qasync
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication

from longwatch.core.plugins import ChatType, PluginAction
from longwatch.core.runs import Run
from longwatch.core.wording import one_line
from longwatch.system.paths import Paths
from longwatch.system.remote_host import RemoteHost, window_paths
from longwatch.system.single_instance import LaunchRequest
from longwatch.ui.attachments.chip_strip import AttachmentStrip
from longwatch.ui.attachments.draft_files import DraftFiles
from longwatch.ui.attachments.drop_paste_pick import FileInput
from longwatch.ui.changes.launcher import Reviews
from longwatch.ui.chats.chat_list import ChatList
from longwatch.ui.composer.completion import Completion, SlashCommands
from longwatch.ui.composer.option_chips import OptionChips
from longwatch.ui.composer.outbox import Outbox
from longwatch.ui.crews.strip_manager import CrewStrips
from longwatch.ui.crews.worker_bar import WorkerBar
from longwatch.ui.hosts.connect import HostSwitch
from longwatch.ui.hosts.ssh_login import ask_for_ssh
from longwatch.ui.kit.dialogs import answer
from longwatch.ui.kit.icons import application_icon
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.mcp.folder_trust_banner import FolderOffer
from longwatch.ui.plugins.failure_banner import PluginFailureBanner
from longwatch.ui.prompt_dialogs.dialog_queue import DialogQueue
from longwatch.ui.runs.panel import RunsPanel
from longwatch.ui.runs.timeline_manager import Timelines
from longwatch.ui.sandbox.network_offer import NetworkOffer
from longwatch.ui.sandbox.status import SandboxStatusButton
from longwatch.ui.shell.actions import Actions
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.header import Header
from longwatch.ui.shell.problem_banner import Banner
from longwatch.ui.shell.state import State
from longwatch.ui.shell.status_bar import StatusBar
from longwatch.ui.shell.tab_options import Options
from longwatch.ui.shell.tabs import Tabs
from longwatch.ui.shell.toasts import Toasts
from longwatch.ui.terminals.controller import TerminalController
from longwatch.ui.transcript.chat_area import Pages
from longwatch.ui.transcript.empty_chat import EmptyChat
from longwatch.ui.transcript.view import Transcript
from longwatch.ui.tray.background_actions import BackgroundActions

if TYPE_CHECKING:
    from longwatch.ui.settings.dialog import PageName, SettingsDialog

_LAST_SEND_SECONDS: Final = 5.0


class MainWindow(QObject):
    frame: Frame
    state: State
    tabs: Tabs
    options: Options
    turns: Outbox
    intake: FileInput
    choices: OptionChips
    pages: Pages
    header: Header
    chats: ChatList
    timelines: Timelines
    crews: CrewStrips
    terminals: TerminalController
    usher: DialogQueue
    reviews: Reviews
    toasts: Toasts
    errands: BackgroundActions
    hosts: HostSwitch

    def __init__(self, frame: Frame, paths: Paths, host: RemoteHost | None = None) -> None:
        super().__init__(frame)
        theme, composer, show_error = frame.theme, frame.composer, frame.composer.show_error
        self.frame = frame
        self.state = state = State(paths, host, partial(ask_for_ssh, frame))
        state.setParent(self)
        self._tasks = Tasks(self, show_error)
        self._reviewed = ""
        self.options = options = Options(frame.memory, state)
        self.tabs = Tabs(frame.memory, state)
        self.hosts = HostSwitch(frame, state)
        self.actions = Actions(self)
        self._drafts = DraftFiles(state, self.tabs, options)
        self.intake = FileInput(frame, state.link, self.tabs, options, self._drafts)
        self.strip = AttachmentStrip(frame, state, self.tabs, self._drafts)
        self.turns = Outbox(state, self.tabs, options, self._drafts, composer)
        self._commands = SlashCommands(state, show_error)
        self.completion = Completion(theme, state, options, self._commands, composer)
        self.choices = OptionChips(theme, state, options, show_error)
        self.header = Header(frame, state, self.tabs, self.actions)
        self.banner = Banner(theme, state, show_error)
        self.offer = FolderOffer(frame, state, options, self.import_servers)
        self.chats = ChatList(theme, state, self.tabs, self.actions, show_error)
        self.runs = RunsPanel(theme, state, frame.memory, self.actions, show_error)
        self.timelines = Timelines(frame, state, self.tabs)
        self.crews = CrewStrips(frame, state, self.tabs)
        self.terminals = TerminalController(self)
        self.usher = DialogQueue(frame, state, self.tabs)
        self.errands = BackgroundActions(self)
        self.toasts = Toasts(frame, state, self.tabs)
        self.chats.exported.connect(self.toasts.tell)
        self.network_offer = NetworkOffer(frame, state, options)
        self.sandbox = SandboxStatusButton(theme, state, options, self.actions["app.sandbox"].trigger)
        self.status = StatusBar(
            theme, state, self.hosts.choose, self.actions["app.servers"].trigger, self.sandbox
        )

        # Tab goes round the parts in the order in which they join the frame.
        composer.add_choices(self.choices)
        composer.add_files(self.strip, self.actions.button("composer.attach", "paperclip"))
        frame.runs.fill(self.runs)
        frame.status.fill(self.status)
        frame.chats.fill(self.chats)
        frame.header.fill(self.header)
        frame.banner.fill(self.banner)
        frame.banner.fill(WorkerBar(theme, state, self.tabs, self.open_parent))
        frame.banner.fill(PluginFailureBanner(theme, state, self.actions["app.plugins"].trigger))
        frame.banner.fill(self.offer)
        frame.banner.fill(self.network_offer)
        empty = EmptyChat(theme, self.choices.browse, self._suggest)
        self.pages = Pages(frame, state, self.tabs, options, empty)
        self.reviews = Reviews(frame, state, self.pages)
        QApplication.setWindowIcon(application_icon())
        self._wire()
        self.tabs.changed.emit()

    def new_chat(self, chat_type: ChatType | None = None) -> None:
        self.tabs.new(chat_type)
        self.frame.composer.setFocus()

    def open_chat(self, chat: str) -> None:
        self.tabs.open(chat)
        self.frame.composer.setFocus()

    def open_parent(self) -> None:
        if worker := self.options.worker:
            self.open_chat(worker.parent)

    def attach(self, paths: Sequence[str]) -> None:
        self.intake.take([Path(path) for path in paths])

    def open_run(self, run: Run) -> None:
        self.open_chat(run.chat)
        if run.terminal:
            self.terminals.open(run)
            return
        self.crews.open(run)
        if not run.workflow:  # Its graph is its timeline.
            self.timelines.open(run)

    def new_run(self, *, workflow: bool = False) -> None:
        from longwatch.ui.run_forms.new_run import new_run

        self._tasks.start(
            new_run(self.frame.theme, self.state, self.frame, self.options.shown(), workflow=workflow)
        )

    def edit_limits(self, run: str | None = None) -> None:
        """Of the current chat's run, unless one is named."""
        from longwatch.ui.run_forms.limits_dialog import edit_limits

        known = self.state.runs.get(run) if run else self.turns.turn
        if known and not known.ended:
            self._tasks.start(edit_limits(self.frame.theme, self.state, self.frame, known))

    def open_palette(self) -> None:
        from longwatch.ui.palette.popup import Palette

        Palette(self.frame, self.actions, self._commands).show()

    def call_action(self, action: PluginAction) -> None:
        from longwatch.ui.plugins.action_calls import call_action

        chat = self.tabs.current.chat if self.frame.isVisible() else None
        self._tasks.start(call_action(self.frame, self.state, self.toasts, action, chat or None))

    def show_reload_dialog(self) -> None:
        from longwatch.ui.plugins.reload_dialog import show_reload_dialog

        self._tasks.start_afresh("reload", show_reload_dialog(self.frame.theme, self.state.link, self.frame))

    def filter_runs(self) -> None:
        self.frame.reveal(self.frame.runs)
        self.runs.start_filter()

    def search(self) -> None:
        self.frame.reveal(self.frame.chats)
        self.chats.search.setFocus()
        self.chats.search.selectAll()

    def review(self, prompt: str) -> None:
        self._reviewed = prompt
        if (known := self.state.prompts.get(prompt)) and known.chat:
            self.open_chat(known.chat)
            if transcript := self.pages.transcript:
                transcript.show_prompt(prompt)
        self.usher.show(prompt)

    def review_next(self) -> None:
        prompts = list(self.state.prompts)
        following = prompts.index(self._reviewed) + 1 if self._reviewed in prompts else 0
        self.review(prompts[following % len(prompts)])

    def open_settings(self, page: "PageName") -> "SettingsDialog":
        from longwatch.ui.settings.dialog import SettingsDialog

        dialog = SettingsDialog(self.frame.theme, self.state, self.frame, page, self.options.folder)
        dialog.wrote.connect(self.frame.composer.editor.add)
        self._tasks.start(answer(dialog))
        return dialog

    def import_servers(self, folder: str | None = None) -> None:
        from longwatch.ui.mcp.import_page import ImportPage

        dialog = self.open_settings("mcp")
        dialog.go_on_to(page := ImportPage(self.frame.theme, self.state, folder))
        if folder:
            page.left.connect(dialog.accept)

    def quit(self) -> None:
        self._tasks.start_afresh("quit", self._quit())

    async def close(self) -> None:
        await self.turns.settle(_LAST_SEND_SECONDS)
        self.frame.memory.flush()
        await self.state.close()

    async def _quit(self) -> None:
        from longwatch.ui.shell.quit_dialog import quit_longwatch

        await self.turns.settle(_LAST_SEND_SECONDS)
        await quit_longwatch(self.frame, self.state)

    def _wire(self) -> None:
        composer = self.frame.composer
        for opened in (
            self.chats.opened,
            self.toasts.chat_wanted,
            self.pages.chat_wanted,
            self.runs.chat_wanted,
            self.crews.chat_wanted,
        ):
            opened.connect(self.open_chat)
        for done in (self.chats.left, self.runs.left, self.header.strip.picked, self.choices.changed):
            done.connect(composer.editor.setFocus)
        self.choices.models_wanted.connect(lambda: self.open_settings("models"))
        self.pages.settings_wanted.connect(
            lambda: self.open_settings("agents" if self.options.agent() else "models")
        )
        for changed in (self.tabs.changed, self.state.runs_changed, self.state.prompts_changed):
            changed.connect(self.actions.refresh)
        for changed in (self.tabs.changed, self.choices.changed, self.state.chats_changed):
            for follow in (self.offer.follow_folder, self.network_offer.refresh, self.sandbox.refresh):
                changed.connect(follow)
        self.choices.plugins_wanted.connect(self.actions["app.plugins"].trigger)
        self.pages.import_wanted.connect(self.import_servers)
        self.tabs.changed.connect(self.choices.refresh)
        self.tabs.changed.connect(self._show_title)
        self.choices.changed.connect(self.pages.refresh)
        self.choices.changed.connect(self.strip.check_model)
        self.choices.changed.connect(self.turns.drop_stale_refusals)
        for wanted in (self.runs.limits_wanted, self.pages.limits_wanted):
            wanted.connect(self.edit_limits)
        self.timelines.step_chosen.connect(self.pages.show_event)
        self.chats.pointed_out.connect(self.pages.point_out)
        self.runs.opened.connect(self.open_run)
        self.runs.terminal_again_wanted.connect(self.terminals.again)
        self.pages.terminal_wanted.connect(self.terminals.open_here)
        self.runs.review_wanted.connect(self.review)
        self.runs.changes_wanted.connect(self.reviews.open)
        self.pages.dialog_wanted.connect(self.usher.show)
        self.turns.sent.connect(self._scroll_to_end)
        composer.editor.recall_wanted.connect(self._recall)
        self.frame.activated.connect(self.banner.look_at_config)
        self.frame.activated.connect(self.chats.refresh)  # "Today" may have become yesterday.

    def _show_title(self) -> None:
        tab = self.tabs.current
        title = one_line(tab.title, 80).replace("[*]", "[*][*]")  # Qt's own placeholder, escaped.
        self.frame.setWindowTitle(f"{title} - {self.state.title}" if tab.chat else self.state.title)

    def _scroll_to_end(self) -> None:
        if transcript := self.pages.transcript:
            transcript.scroll_to_end()

    def _recall(self) -> None:
        if transcript := self.pages.transcript:
            transcript.conversation.tasks.start(self._recall_from(transcript))

    async def _recall_from(self, transcript: Transcript) -> None:
        last, editor = await transcript.conversation.last_message(), self.frame.composer.editor
        if last and transcript is self.pages.transcript and not editor.text():
            editor.set_text(last)

    def _suggest(self, text: str) -> None:
        editor = self.frame.composer.editor
        editor.selectAll()
        editor.insertPlainText(text)  # Unlike set_text, this can be undone.
        editor.setFocus()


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
    from longwatch.ui.tray.tray_icon import TrayIcon

    window = MainWindow(frame, paths, host)
    presence = TrayIcon(window, window_paths(paths, host))
    presence.begin(wish)
    await frame.closed.wait()
    await asyncio.gather(presence.close(), window.close())
