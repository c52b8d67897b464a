"""When a prompt's dialog opens. One shows at a time."""

from typing import TYPE_CHECKING, Final

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QLineEdit, QPlainTextEdit, QWidget

from longwatch.core.prompts import Prompt
from longwatch.core.runs import Run
from longwatch.ui.prompt_dialogs.texts import has_dialog
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tabs import Tabs
from longwatch.ui.shell.window_memory import Tab

if TYPE_CHECKING:
    from longwatch.ui.prompt_dialogs.dialog import PromptDialog

_SEQUEL_MS: Final = 1500


class DialogQueue(QObject):
    def __init__(self, frame: Frame, state: State, tabs: Tabs) -> None:
        super().__init__(frame)
        self._frame, self._state, self._tabs = frame, state, tabs
        self._dialogs: dict[str, PromptDialog] = {}
        """Kept while their prompts are open, for what was typed in them."""
        self._shown: PromptDialog | None = None
        self._in_line: list[str] = []
        """The prompts whose dialogs are to open by themselves."""
        self._typed_in: dict[str, Tab] = {}
        """For each running command, where it was typed. It may run in another chat, or in a brand-new one."""
        self._awaited: tuple[str, str | None] = ("", None)
        """The plugin and the run that the user has just answered or set to work."""
        self._awaiting = QTimer(self, singleShot=True, interval=_SEQUEL_MS)
        frame.composer.editor.textChanged.connect(self._awaiting.stop)
        state.action_called.connect(self._await)
        state.run_began.connect(self._note_command)
        state.run_ended.connect(self._forget_command)
        state.prompt_opened.connect(self._opened)
        state.prompt_closed.connect(self._closed)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusWindowChanged.connect(self._offer, Qt.ConnectionType.QueuedConnection)

    def show(self, name: str, *, unbidden: bool = False) -> None:
        """Open the prompt's dialog, if it has one. One that is open already comes forward instead."""
        from longwatch.ui.changes.worktree_dialog import WorktreeDialog
        from longwatch.ui.prompt_dialogs.dialog import PromptDialog

        prompt = self._state.prompts.get(name)
        if not (prompt and has_dialog(prompt)):
            return
        if self._shown:
            if not unbidden:  # It may lie behind another program's window.
                self._shown.raise_()
                self._shown.activateWindow()
            return
        if name not in self._dialogs:
            kind = WorktreeDialog if prompt.about_worktree else PromptDialog
            dialog = self._dialogs[name] = kind(self._frame.theme, self._state, prompt, self._frame)
            dialog.finished.connect(self._put_away)
            dialog.interrupted.connect(self._give_way)
        self._in_line = [each for each in self._in_line if each != name]
        self._shown = self._dialogs[name]
        self._shown.present(QApplication.activeModalWidget() or self._frame, unbidden=unbidden)

    def is_showing(self, name: str) -> bool:
        return self._shown is not None and self._shown.prompt.id == name

    def _opened(self, prompt: Prompt) -> None:
        if self._is_expected(prompt):
            self._in_line.append(prompt.id)
            self._offer()

    def _closed(self, prompt: Prompt) -> None:
        if dialog := self._dialogs.pop(prompt.id, None):
            if dialog is self._shown:
                dialog.withdraw(prompt)
            else:
                dialog.deleteLater()

    def _note_command(self, run: Run) -> None:
        tab = self._tabs.current
        if run.routine and tab.outbox and tab.outbox[0].text.split()[:1] == [f"/{run.routine.name}"]:
            self._typed_in[run.id] = tab

    def _forget_command(self, run: Run) -> None:
        self._typed_in.pop(run.id, None)

    def _await(self, plugin: str, run: str | None = None) -> None:
        self._awaited = plugin, run
        self._awaiting.start()

    def _is_sequel(self, prompt: Prompt) -> bool:
        """Whether it follows straight on what the user did, so that the keys are meant for it."""
        return (
            self._awaiting.isActive() and prompt.from_plugin and (prompt.origin, prompt.run) == self._awaited
        )

    def _is_expected(self, prompt: Prompt) -> bool:
        """Whether it comes of what the user is looking at."""
        tab = self._tabs.current
        if prompt.about_worktree:  # It follows each turn, and the next message may be the answer.
            return False
        if self._is_sequel(prompt) or self._typed_in.get(prompt.run or "") is tab:
            return has_dialog(prompt)
        if prompt.from_plugin and not prompt.chat:
            return prompt.origin in self._state.acting
        return has_dialog(prompt) and not prompt.sign_in and prompt.chat in (None, tab.chat)

    def _offer(self) -> None:
        # No window of ours is active in the moment after a dialog has closed, so a sequel waits for none.
        waiting = (self._state.prompts[name] for name in self._in_line if name in self._state.prompts)
        sequel = next(filter(self._is_sequel, waiting), None)
        if sequel and not (self._shown or QApplication.activePopupWidget()):
            self.show(sequel.id)
        while self._in_line and QApplication.activeWindow() and not self._shown:
            prompt = self._state.prompts.get(self._in_line.pop(0))
            if prompt and self._is_expected(prompt) and not self._would_intrude(prompt):
                self.show(prompt.id, unbidden=True)

    def _would_intrude(self, prompt: Prompt) -> bool:
        if QApplication.activePopupWidget():
            return True
        if QApplication.activeModalWidget():  # Calls by hand are made from Settings.
            return prompt.chat is not None
        focus = self._frame.focusWidget()
        return _holds_typing(focus) or self._frame.terminal.isAncestorOf(focus)

    def _give_way(self, key: QKeyEvent) -> None:
        assert self._shown
        beneath = self._shown.parentWidget() or self._frame
        self._in_line.clear()
        self._shown.reject()
        QApplication.sendEvent(beneath.focusWidget() or beneath, key)

    def _put_away(self, answered: int) -> None:
        if (dialog := self._shown) and dialog is self.sender():
            self._shown = None
            if answered:
                self._await(dialog.prompt.origin, dialog.prompt.run)
            else:
                self._awaiting.stop()
            # What it was over may be deleted before it opens again.
            dialog.stand_over(self._frame)
            if dialog.prompt.id not in self._dialogs:
                dialog.deleteLater()
            QTimer.singleShot(0, self, self._offer)


def _holds_typing(focus: QWidget | None) -> bool:
    if isinstance(focus, QPlainTextEdit):
        return not (focus.isReadOnly() or focus.document().isEmpty())
    return isinstance(focus, QLineEdit) and bool(focus.text())
