"""Shows and hides each chat's terminal pane. Only the front one is attached, and hiding never ends it."""

from typing import TYPE_CHECKING, Final

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QCheckBox, QWidget

from longwatch.core.runs import Run
from longwatch.core.terminals import TerminalCommand, parse_terminal_command
from longwatch.rpc.attachment_upload import Pasted
from longwatch.rpc.methods.chats import Send
from longwatch.rpc.methods.runs import RunAgain
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.attachments.drop_paste_pick import FileInput
from longwatch.ui.composer.editor import Editor
from longwatch.ui.kit.controls import Line, tooltip
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Stretch, beside, dispose
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.actions import Actions
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import TabOptions
from longwatch.ui.shell.tabs import Tabs

if TYPE_CHECKING:
    from longwatch.ui.terminals.pane import TerminalPane

_WINDOW_KEYS: Final = ("tab.next", "tab.previous", "tab.right", "tab.left", "tab.close", "terminal.toggle")


class ShellCommandHint(QWidget):
    """A line above the composer that says a `!` draft is a shell command, and offers the sandbox."""

    def __init__(self, theme: Theme, editor: Editor, link: Link) -> None:
        super().__init__()
        self.setObjectName("terminalOffer")
        self._editor, self._link = editor, link
        self._words = Line(look="muted")
        self._sandbox = QCheckBox("In the sandbox")
        self._sandbox.setObjectName("choice")
        self._sandbox.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._sandbox.setToolTip(tooltip("The same as starting with !!"))
        self._sandbox.clicked.connect(self._set_sandbox_prefix)
        parts = (Glyph(theme, "terminal", size=14), Stretch(self._words), self._sandbox)
        self.setLayout(beside(*parts, margins=(4 * GRID, 0, 3 * GRID, 0)))

    def show_command(self, wanted: TerminalCommand) -> None:
        """Say where the typed command would run, and set the sandbox checkbox to match."""
        what = "Runs" if wanted.command else "Opens a shell"
        where = "in the sandbox" if wanted.sandboxed else self._link.with_host_name("on this computer")
        self._words.setText(f"{what} {where}. The model does not see its output.")
        self._sandbox.setChecked(wanted.sandboxed)

    def _set_sandbox_prefix(self, sandboxed: bool) -> None:
        start = QTextCursor(self._editor.document())
        if sandboxed:
            start.insertText("!")
        else:
            start.deleteChar()
        self._editor.setFocus()


class TerminalController(QObject):
    def __init__(
        self, frame: Frame, state: State, tabs: Tabs, options: TabOptions, actions: Actions, intake: FileInput
    ) -> None:
        super().__init__(frame)
        self._frame, self._state, self._tabs = frame, state, tabs
        self._options, self._actions, self._intake = options, actions, intake
        self._tasks = Tasks(self, frame.composer.show_error)
        self._chosen: dict[str, Run] = {}
        self._hidden: set[str] = set()
        self._left_with_focus: set[str] = set()
        """Terminals that regain the focus on return, so that keys for a program do not go to the model."""
        self._hint: ShellCommandHint | None = None
        self.pane: TerminalPane | None = None
        tabs.changed.connect(self._sync_pane)
        frame.composer.editor.textChanged.connect(self._update_shell_hint)
        frame.shown_or_hidden.connect(self._sync_pane)
        self._update_shell_hint()

    def open(self, run: Run) -> None:
        self._tabs.open(run.chat)
        self.show_run(run)

    def run_again(self, run: Run) -> None:
        self._tasks.start(self._run_again(run))

    def new_shell(self, *, sandboxed: bool = False) -> None:
        self._tasks.start(self._new_shell("!!" if sandboxed else "!"))

    def toggle(self) -> None:
        """Focus the chat's terminal, or hide it if it has the focus. A chat that has none gets a shell."""
        chat = self._tabs.current.chat
        live = (run for run in reversed(self._state.runs.values()) if run.terminal and run.is_live)
        if self._has_focus:
            self._hide()
        elif run := self._chosen.get(chat) or next((run for run in live if run.chat == chat), None):
            self.show_run(run, chat)
        else:
            self.new_shell()

    @property
    def _has_focus(self) -> bool:
        return self._frame.terminal.isAncestorOf(self._frame.focusWidget())

    async def _run_again(self, run: Run) -> None:
        self.open((await self._state.link.call(RunAgain(run=run.id))).run)

    async def _new_shell(self, text: str) -> None:
        tab = self._tabs.current
        if tab.chat:
            sent = await self._state.link.call(Send(text=text, chat=tab.chat))
        else:
            sent = await self._state.link.call(Send(text=text, options=self._options.for_first_message(tab)))
            self._tabs.assign_chat(tab, sent.chat.id)
        self.show_run(sent.run)

    def show_run(self, run: Run, chat: str | None = None) -> None:
        """Make `run` its chat's terminal, and focus it if that chat is the current one."""
        self._chosen[chat := chat or run.chat] = run
        self._hidden.discard(chat)
        self._sync_pane()
        if self.pane and self.pane.run.id == run.id:
            self.pane.setFocus()

    def _hide(self) -> None:
        self._hidden.add(self._tabs.current.chat)
        self._sync_pane()

    def _sync_pane(self) -> None:
        """Create, replace or remove the pane, so that it shows the current chat's terminal."""
        chats, chat = {tab.chat for tab in self._tabs.all}, self._tabs.current.chat
        self._chosen = {each: run for each, run in self._chosen.items() if each in chats}
        run = self._chosen.get(chat) if chat not in self._hidden and self._frame.isVisible() else None
        if (run and run.id) == (self.pane and self.pane.run.id):
            return
        if self.pane:
            if self._has_focus:
                self._left_with_focus.add(self.pane.run.id)
                self._frame.composer.setFocus()
            dispose(self.pane)
        self.pane = self._make_pane(self._state.runs.get(run.id, run)) if run else None
        self._frame.terminal.setVisible(run is not None)
        if self.pane and self.pane.run.id in self._left_with_focus:
            self._left_with_focus.remove(self.pane.run.id)
            if self.pane.run.is_live:
                self.pane.setFocus()

    def _make_pane(self, run: Run) -> "TerminalPane":
        from longwatch.ui.terminals.pane import TerminalPane

        frame, actions = self._frame, self._actions
        reserved = [keys for name in _WINDOW_KEYS for keys in actions[name].shortcuts()]
        reserved.append(actions["chat.new"].shortcuts()[-1])  # Not Ctrl+N: shells use it for history.
        pane = TerminalPane(frame, self._state, run, reserved)
        pane.dismissed.connect(self._hide)
        pane.rerun_requested.connect(self.run_again)
        pane.attach_output_requested.connect(self._attach_output)
        frame.terminal.append_widget(pane)
        return pane

    def _attach_output(self, text: str) -> None:
        self._intake.attach([Pasted("Terminal output.txt", text.encode(errors="replace"))])

    def _update_shell_hint(self) -> None:
        composer = self._frame.composer
        document = composer.editor.document()
        wanted = parse_terminal_command(composer.editor.text()) if document.characterAt(0) == "!" else None
        if wanted and not self._hint:
            self._hint = ShellCommandHint(self._frame.theme, composer.editor, self._state.link)
            composer.add_widget_above(self._hint)
        if self._hint:
            self._hint.setVisible(wanted is not None)
            if wanted:
                self._hint.show_command(wanted)
