"""What the chat area shows for the tab in front: its transcript, the empty chat or the welcome page."""

from collections.abc import Callable
from typing import Concatenate, Final, ParamSpec

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from longwatch.core.prompts import Prompt
from longwatch.core.wording import one_line
from longwatch.rpc.notices import OutputNotice
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.kit.controls import Line, button, column, label, row
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import beside
from longwatch.ui.kit.theme import GRID, GUTTER, Theme
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import ChatPlugin, TabOptions
from longwatch.ui.shell.tabs import Tabs
from longwatch.ui.shell.window_memory import Tab
from longwatch.ui.transcript.prompt_cards import ClosedCard, PromptCard
from longwatch.ui.transcript.row_view import R, RowView
from longwatch.ui.transcript.rows import PromptRow
from longwatch.ui.transcript.view import RowCard, Transcript

P = ParamSpec("P")
_FULL_HEIGHT: Final = 56 * GRID


class EmptyChat(QWidget):
    def __init__(self, theme: Theme, browse: Callable[[], None], suggest: Callable[[str], None]) -> None:
        super().__init__()
        self._glyph = Glyph(theme, "message-square", "accent", 8 * GRID)
        self._heading = Line(look="heading")
        self._about = label(wrap=True)
        self._about.setObjectName("about")
        self._about.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._about.setMaximumWidth(115 * GRID)
        self._browse = button("Choose a folder…", browse)
        self._explore = button("Explain this folder", lambda: suggest("Explain what is in this folder."))
        about = row()
        about.addStretch()
        about.addWidget(self._about, 1)
        about.addStretch()
        commands = button("See the commands", lambda: suggest("/"))
        steps = beside(None, self._browse, self._explore, commands, None)
        steps.setContentsMargins(0, 2 * GRID, 0, 0)
        parts = column(self, margins=(GUTTER, 0, GUTTER, 0), spacing=3 * GRID)
        parts.addStretch()
        parts.addWidget(self._glyph, 0, Qt.AlignmentFlag.AlignHCenter)
        parts.addWidget(self._heading, 0, Qt.AlignmentFlag.AlignHCenter)
        parts.addLayout(about)
        parts.addLayout(steps)
        parts.addStretch()

    def minimumSizeHint(self) -> QSize:
        """Allow any height, to make room for a composer that is full of files."""
        return QSize(super().minimumSizeHint().width(), 0)

    def heightForWidth(self, width: int) -> int:
        return 0

    def resizeEvent(self, event: QResizeEvent) -> None:
        for part in (self._glyph, self._about):
            part.setVisible(self.height() >= _FULL_HEIGHT)

    def show_folder_or_plugin(self, folder: str | None, plugin: ChatPlugin | None) -> None:
        self._glyph.set_icon("puzzle" if plugin else "message-square", "accent")
        self._heading.setText(plugin.title if plugin else "What shall we work on?")
        self._browse.setVisible(folder is None and not plugin)
        self._explore.setVisible(folder is not None and not plugin)
        if plugin:
            self._about.setText(f"{one_line(plugin.type.description, 400)}\n{plugin.status_text}".strip())
            return
        where = f"in {one_line(folder, 60)}" if folder else "in a folder that you choose"
        self._about.setText(
            f"The agent can read and edit files {where}, run commands and call your MCP servers. "
            "You decide what it may do without asking."
        )


class ChatArea(QObject):
    """A transcript is made when its tab first comes to the front, and kept until the tab closes."""

    def __init__(
        self,
        frame: Frame,
        state: State,
        tabs: Tabs,
        options: TabOptions,
        navigator: Navigator,
        empty: EmptyChat,
    ) -> None:
        super().__init__(frame)
        self._frame, self._state, self._tabs, self._options = frame, state, tabs, options
        self._navigator = navigator
        self._cards: list[RowCard] = []
        self._transcripts: dict[str, tuple[Tab, Transcript]] = {}
        self._blank, self._empty = QWidget(), empty
        self._welcome: QWidget | None = None
        self.make_welcome: Callable[[], QWidget] = QWidget
        """Makes the page that a new tab shows until a model is set up."""
        frame.pages.addWidget(self._blank)
        for signal in (tabs.changed, options.changed):
            signal.connect(self.refresh)
        for signal in (state.settings_changed, state.plugins_changed, state.link_changed):
            signal.connect(self.refresh)
        state.runs_changed.connect(self._forward_runs)
        state.files_changed.connect(self._forward_file_changes)
        state.output_received.connect(self._forward_output)
        frame.memory.saving.connect(self._record_scroll_positions)

    @property
    def transcript(self) -> Transcript | None:
        _, transcript = self._transcripts.get(self._tabs.current.chat, (None, None))
        return transcript

    def add_card(
        self, kind: type[R], view: type[RowView[R]], shows: Callable[[R], object] = lambda row: True
    ) -> None:
        """Draw the rows of that kind for which `shows` is true with `view`. The last card added wins."""
        self._cards.insert(0, RowCard(kind, view, shows))

    def add_prompt_cards(
        self, shows: Callable[[Prompt], object], live: type[PromptCard], closed: type[ClosedCard] = ClosedCard
    ) -> None:
        """Draw the prompts for which `shows` is true with `live` while they are open, then with `closed`."""
        self.add_card(PromptRow, closed, lambda row: shows(row.prompt))
        self.add_card(PromptRow, live, lambda row: row.prompt.state == "open" and shows(row.prompt))

    def on_current(self, method: Callable[Concatenate[Transcript, P], object]) -> Callable[P, object]:
        """Return a function that calls `method` on the current tab's transcript, if it has one."""
        return lambda *args, **kwargs: self.transcript and method(self.transcript, *args, **kwargs)

    def show_prompt(self, prompt: str) -> None:
        """Open the prompt's chat, if it has one, and go to its card."""
        if (known := self._state.prompts.get(prompt)) and known.chat:
            self._navigator.open_chat(known.chat)
            if self.transcript:
                self.transcript.show_prompt(prompt)

    def recall_last_message(self) -> None:
        """Put the user's last message of this chat in the composer, if that is still empty."""

        async def recall(transcript: Transcript) -> None:
            last, editor = await transcript.conversation.last_message(), self._frame.composer.editor
            if last and transcript is self.transcript and not editor.text():
                editor.set_text(last)

        if self.transcript:
            self.transcript.conversation.tasks.start(recall(self.transcript))

    def refresh(self) -> None:
        """Show the current tab's page, and discard the transcripts of closed tabs."""
        self._record_scroll_positions()
        for chat in self._transcripts.keys() - {tab.chat for tab in self._tabs.all}:
            _, transcript = self._transcripts.pop(chat)
            transcript.conversation.release()
            self._discard_page(transcript)
        page = self._page_for(self._tabs.current)
        if page is not self._frame.pages.currentWidget():
            self._frame.take_focus_from(self._frame.pages)
            self._frame.pages.setCurrentWidget(page)
        if self._welcome and page is self._empty:
            self._discard_page(self._welcome)
            self._welcome = None

    def _page_for(self, tab: Tab) -> QWidget:
        if tab.chat:
            if not self.transcript and self._state.link.state is LinkState.CONNECTED:
                self._open_transcript(tab)
            return self.transcript or self._blank
        if self._state.settings is None:
            return self._blank
        if self._options.needs_setup:
            if not self._welcome:
                self._welcome = self.make_welcome()
                self._frame.pages.addWidget(self._welcome)
            return self._welcome
        folder, plugin = self._options.in_force().folder, self._options.chat_plugin()
        self._empty.show_folder_or_plugin(folder and self._state.short_path(folder), plugin)
        return self._empty

    def _open_transcript(self, tab: Tab) -> None:
        position = (tab.position[0], tab.position[1]) if tab.position else None
        theme, link, drafts = self._frame.theme, self._state.link, self._state.form_drafts
        transcript = Transcript(theme, link, tab.chat, self._navigator, self._cards, position, drafts)
        transcript.conversation.failed.connect(self._frame.composer.show_error)
        transcript.conversation.forked.connect(lambda sent: self._navigator.open_chat(sent.chat.id))
        transcript.scroller.laid_out.connect(self._save_if_scrolled)
        self._transcripts[tab.chat] = (tab, transcript)
        self._frame.pages.addWidget(transcript)

    def _forward_runs(self) -> None:
        """Pass run records to the transcripts. A new budget or an unsaved suspension has no event."""
        for _, transcript in self._transcripts.values():
            progress = transcript.conversation.model.progress
            run = self._state.runs.get(progress.run_id or "")
            if run and run is not progress.run:
                transcript.conversation.apply_run(run)
            transcript.conversation.runs_changed.emit(self._state.runs)

    def _forward_output(self, notice: OutputNotice) -> None:
        if notice.chat in self._transcripts:
            self._transcripts[notice.chat][1].conversation.apply_output(notice.call, notice.text)

    def _forward_file_changes(self, chat: str, run: str) -> None:
        for tab, transcript in self._transcripts.values():
            if chat in ("", tab.chat):
                transcript.conversation.files_changed.emit(run)

    def _discard_page(self, page: QWidget) -> None:
        self._frame.take_focus_from(page)
        self._frame.pages.removeWidget(page)
        page.deleteLater()

    def _save_if_scrolled(self) -> None:
        if self.transcript and list(self.transcript.scroll_position() or ()) != self._tabs.current.position:
            self._frame.memory.save_soon()

    def _record_scroll_positions(self) -> None:
        for chat, (tab, transcript) in self._transcripts.items():
            if tab.chat == chat:
                tab.position = list(transcript.scroll_position() or ())
