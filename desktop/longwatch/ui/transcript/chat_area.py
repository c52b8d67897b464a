"""What the chat area shows for the tab in front: its transcript, the empty chat or the welcome page."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from longwatch.rpc.methods.chats import Sent
from longwatch.rpc.notices import OutputNotice
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import Options
from longwatch.ui.shell.tabs import Tabs
from longwatch.ui.shell.window_memory import Tab
from longwatch.ui.transcript.empty_chat import EmptyChat
from longwatch.ui.transcript.view import Transcript


class Pages(QObject):
    """A transcript is made when its tab first comes to the front, and kept until the tab closes."""

    chat_wanted = Signal(str)
    settings_wanted = Signal()
    import_wanted = Signal()
    limits_wanted = Signal(str)
    dialog_wanted = Signal(str)
    changes_wanted = Signal(str, object)
    terminal_wanted = Signal(object)

    def __init__(self, frame: Frame, state: State, tabs: Tabs, options: Options, empty: EmptyChat) -> None:
        super().__init__(frame)
        self._frame, self._state, self._tabs, self._options = frame, state, tabs, options
        self._transcripts: dict[str, tuple[Tab, Transcript]] = {}
        self._nothing, self._empty = QWidget(), empty
        self._welcome: QWidget | None = None
        for page in (self._nothing, self._empty):
            frame.pages.addWidget(page)
        for signal in (tabs.changed, state.settings_changed, state.plugins_changed, state.link_changed):
            signal.connect(self.refresh)
        state.runs_changed.connect(self._pass_runs_on)
        state.files_changed.connect(self._pass_changes_on)
        state.output_came.connect(self._pass_output_on)
        frame.memory.saving.connect(self._note_positions)

    @property
    def transcript(self) -> Transcript | None:
        _, transcript = self._transcripts.get(self._tabs.current.chat, (None, None))
        return transcript

    def focus(self) -> None:
        if self.transcript:
            self.transcript.setFocus()

    def show_event(self, number: int) -> None:
        if self.transcript:
            self.transcript.show_event(number)

    def point_out(self, number: int, text: str) -> None:
        if self.transcript:
            self.transcript.point_out(number, text)

    def start_finding(self) -> None:
        if self.transcript:
            self.transcript.start_finding()

    def refresh(self) -> None:
        self._note_positions()
        for chat in self._transcripts.keys() - {tab.chat for tab in self._tabs.all}:
            _, transcript = self._transcripts.pop(chat)
            transcript.release()
            self._discard(transcript)
        page = self._page(self._tabs.current)
        if page is not self._frame.pages.currentWidget():
            self._give_up_focus(self._frame.pages)
            self._frame.pages.setCurrentWidget(page)
        if self._welcome and page is self._empty:
            self._discard(self._welcome)
            self._welcome = None

    def _page(self, tab: Tab) -> QWidget:
        if tab.chat:
            if not self.transcript and self._state.link_state is LinkState.CONNECTED:
                self._load(tab)
            return self.transcript or self._nothing
        if self._state.settings is None:
            return self._nothing
        if self._options.needs_setup:
            return self._welcome or self._make_welcome()
        folder = self._options.shown().folder
        self._empty.describe(folder and self._state.short_path(folder), self._options.answerer())
        return self._empty

    def _load(self, tab: Tab) -> None:
        position = (tab.position[0], tab.position[1]) if tab.position else None
        transcript = Transcript(
            self._frame.theme, self._state.link, tab.chat, position, self._state.form_drafts
        )
        transcript.failed.connect(self._frame.composer.show_error)
        transcript.forked.connect(self._open_fork)
        transcript.settings_wanted.connect(self.settings_wanted)
        transcript.limits_wanted.connect(self.limits_wanted)
        transcript.dialog_wanted.connect(self.dialog_wanted)
        transcript.changes_wanted.connect(self.changes_wanted)
        transcript.terminal_wanted.connect(self.terminal_wanted)
        transcript.chat_wanted.connect(self.chat_wanted)
        transcript.scroller.laid_out.connect(self._scrolled)
        self._transcripts[tab.chat] = (tab, transcript)
        self._frame.pages.addWidget(transcript)

    def _pass_runs_on(self) -> None:
        """Some changes have no event: a new budget, and a suspension that could not be saved."""
        for _, transcript in self._transcripts.values():
            progress = transcript.conversation.model.progress
            run = self._state.runs.get(progress.run_id or "")
            if run and run is not progress.run:
                transcript.conversation.take_run(run)
            transcript.conversation.runs_changed.emit(self._state.runs)

    def _pass_output_on(self, notice: OutputNotice) -> None:
        if notice.chat in self._transcripts:
            self._transcripts[notice.chat][1].conversation.take_output(notice.call, notice.text)

    def _pass_changes_on(self, chat: str, run: str) -> None:
        for tab, transcript in self._transcripts.values():
            if chat in ("", tab.chat):
                transcript.conversation.files_changed.emit(run)

    def _make_welcome(self) -> QWidget:
        from longwatch.ui.settings.welcome import Welcome

        self._welcome = welcome = Welcome(self._frame.theme, self._state)
        welcome.import_wanted.connect(self.import_wanted)
        self._frame.pages.addWidget(welcome)
        return welcome

    def _open_fork(self, sent: Sent) -> None:
        self.chat_wanted.emit(sent.chat.id)

    def _discard(self, page: QWidget) -> None:
        self._give_up_focus(page)
        self._frame.pages.removeWidget(page)
        page.deleteLater()

    def _give_up_focus(self, part: QWidget) -> None:
        """Qt would hand it to the next page's first control, which might be an approval's."""
        if part.isAncestorOf(self._frame.focusWidget()):
            self._frame.composer.setFocus()

    def _scrolled(self) -> None:
        if self.transcript and list(self.transcript.position() or ()) != self._tabs.current.position:
            self._frame.memory.changed()

    def _note_positions(self) -> None:
        for chat, (tab, transcript) in self._transcripts.items():
            if tab.chat == chat:
                tab.position = list(transcript.position() or ())
