"""Decides when a prompt's dialog opens by itself, and shows one dialog at a time."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QLineEdit, QPlainTextEdit, QWidget

from longwatch.core.prompts import Prompt
from longwatch.core.runs import Run
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tabs import Tabs
from longwatch.ui.shell.window_memory import Tab

if TYPE_CHECKING:
    from longwatch.ui.prompt_dialogs.dialog import PromptDialog

_FOLLOW_UP_MS: Final = 1500


def has_dialog(prompt: Prompt) -> bool:
    """Whether a prompt is answered in a dialog. The rest are answered on their cards in the transcript."""
    ours = prompt.wish or prompt.about_worktree
    return bool(prompt.kind == "form" or prompt.from_plugin or prompt.url or ours or not prompt.chat)


class DialogQueue(QObject):
    def __init__(self, frame: Frame, state: State, tabs: Tabs) -> None:
        super().__init__(frame)
        self._frame, self._state, self._tabs = frame, state, tabs
        self._dialogs: dict[str, PromptDialog] = {}
        """Dialogs are kept while their prompts are open, so that typed text is not lost."""
        self._kinds: list[tuple[Callable[[Prompt], object], Callable[[], type[PromptDialog]]]] = []
        self._shown: PromptDialog | None = None
        self._queue: list[str] = []
        """The prompts whose dialogs are to open by themselves."""
        self._typed_in: dict[str, Tab] = {}
        """For each running command, where it was typed. It may run in another chat, or in a brand-new one."""
        self._follow_up_from: tuple[str, str | None] = ("", None)
        """The plugin and the run that the user has just answered or started."""
        self._follow_up_timer = QTimer(self, singleShot=True, interval=_FOLLOW_UP_MS)
        frame.composer.editor.textChanged.connect(self._follow_up_timer.stop)
        state.action_called.connect(self._expect_follow_up)
        state.run_began.connect(self._remember_command_tab)
        state.run_ended.connect(self._forget_command_tab)
        state.prompt_opened.connect(self._enqueue_if_expected)
        state.prompt_closed.connect(self._withdraw_dialog)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusWindowChanged.connect(self._open_next, Qt.ConnectionType.QueuedConnection)

    def add_kind(self, shows: Callable[[Prompt], object], load: Callable[[], "type[PromptDialog]"]) -> None:
        """Use a feature's dialog for the prompts for which `shows` is true. `load` imports its class."""
        self._kinds.append((shows, load))

    def show(self, name: str, *, automatic: bool = False) -> None:
        """Open the prompt's dialog, if it has one. One that is open already comes forward instead."""
        from longwatch.ui.prompt_dialogs.dialog import PromptDialog

        prompt = self._state.prompts.get(name)
        if not (prompt and has_dialog(prompt)):
            return
        if self._shown:
            if not automatic:  # It may lie behind another program's window.
                self._shown.raise_()
                self._shown.activateWindow()
            return
        if name not in self._dialogs:
            kind = next((load() for shows, load in self._kinds if shows(prompt)), PromptDialog)
            dialog = self._dialogs[name] = kind(self._frame.theme, self._state, prompt, self._frame)
            dialog.finished.connect(self._release_dialog_and_open_next)
            dialog.interrupted.connect(self._close_and_forward_key)
        self._queue = [each for each in self._queue if each != name]
        self._shown = self._dialogs[name]
        self._shown.present(QApplication.activeModalWidget() or self._frame, automatic=automatic)

    def is_showing(self, name: str) -> bool:
        return self._shown is not None and self._shown.prompt.id == name

    def _enqueue_if_expected(self, prompt: Prompt) -> None:
        if self._is_expected(prompt):
            self._queue.append(prompt.id)
            self._open_next()

    def _withdraw_dialog(self, prompt: Prompt) -> None:
        if dialog := self._dialogs.pop(prompt.id, None):
            if dialog is self._shown:
                dialog.withdraw(prompt)
            else:
                dialog.deleteLater()

    def _remember_command_tab(self, run: Run) -> None:
        tab = self._tabs.current
        if run.routine and tab.outbox and tab.outbox[0].text.split()[:1] == [f"/{run.routine.name}"]:
            self._typed_in[run.id] = tab

    def _forget_command_tab(self, run: Run) -> None:
        self._typed_in.pop(run.id, None)

    def _expect_follow_up(self, plugin: str, run: str | None = None) -> None:
        self._follow_up_from = plugin, run
        self._follow_up_timer.start()

    def _is_follow_up(self, prompt: Prompt) -> bool:
        """Whether the prompt directly follows the user's last action, so that their keys are meant for it."""
        return (
            self._follow_up_timer.isActive()
            and prompt.from_plugin
            and (prompt.origin, prompt.run) == self._follow_up_from
        )

    def _is_expected(self, prompt: Prompt) -> bool:
        """Whether the prompt comes from what the user is looking at, so its dialog may open by itself."""
        tab = self._tabs.current
        if prompt.about_worktree:  # It follows each turn, and the next message may be the answer.
            return False
        if self._is_follow_up(prompt) or self._typed_in.get(prompt.run or "") is tab:
            return has_dialog(prompt)
        if prompt.from_plugin and not prompt.chat:
            return prompt.origin in self._state.acting
        return has_dialog(prompt) and not prompt.sign_in and prompt.chat in (None, tab.chat)

    def _open_next(self) -> None:
        # No window of ours is active in the moment after a dialog has closed, so a sequel waits for none.
        waiting = (self._state.prompts[name] for name in self._queue if name in self._state.prompts)
        follow_up = next(filter(self._is_follow_up, waiting), None)
        if follow_up and not (self._shown or QApplication.activePopupWidget()):
            self.show(follow_up.id)
        while self._queue and QApplication.activeWindow() and not self._shown:
            prompt = self._state.prompts.get(self._queue.pop(0))
            if prompt and self._is_expected(prompt) and not self._would_interrupt(prompt):
                self.show(prompt.id, automatic=True)

    def _would_interrupt(self, prompt: Prompt) -> bool:
        if QApplication.activePopupWidget():
            return True
        if QApplication.activeModalWidget():  # A manual tool call, made from Settings, has no chat.
            return prompt.chat is not None
        focus = self._frame.focusWidget()
        return _has_typed_text(focus) or self._frame.terminal.isAncestorOf(focus)

    def _close_and_forward_key(self, key: QKeyEvent) -> None:
        assert self._shown
        beneath = self._shown.parentWidget() or self._frame
        self._queue.clear()
        self._shown.reject()
        QApplication.sendEvent(beneath.focusWidget() or beneath, key)

    def _release_dialog_and_open_next(self, answered: int) -> None:
        if (dialog := self._shown) and dialog is self.sender():
            self._shown = None
            if answered:
                self._expect_follow_up(dialog.prompt.origin, dialog.prompt.run)
            else:
                self._follow_up_timer.stop()
            # Its parent window may be deleted before the dialog opens again.
            dialog.reparent_to(self._frame)
            if dialog.prompt.id not in self._dialogs:
                dialog.deleteLater()
            QTimer.singleShot(0, self, self._open_next)


def _has_typed_text(focus: QWidget | None) -> bool:
    if isinstance(focus, QPlainTextEdit):
        return not (focus.isReadOnly() or focus.document().isEmpty())
    return isinstance(focus, QLineEdit) and bool(focus.text())
