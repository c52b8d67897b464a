"""Actions that work with the window closed. Each reports by a notification, which is seen either way."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from PySide6.QtGui import QGuiApplication

from longwatch.core.runs import Status
from longwatch.rpc.methods.runs import SuspendRun
from longwatch.rpc.methods.sandbox import RestartSandbox, WaitForRestart
from longwatch.rpc.requests import Request
from longwatch.ui.attachments.draft_files import can_attach
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.prompt_dialogs.dialog_queue import has_dialog
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import TabOptions
from longwatch.ui.shell.tabs import Tabs
from longwatch.ui.shell.toasts import Toasts

if TYPE_CHECKING:
    from longwatch.ui.tray.quick_ask import QuickAsk


@dataclass(eq=False)
class BackgroundActions:
    _frame: Frame
    _state: State
    _tabs: Tabs
    _options: TabOptions
    _toasts: Toasts
    _navigator: Navigator

    def __post_init__(self) -> None:
        self._tasks = Tasks(self._frame, lambda error: self._toasts.notify(error, "error"))
        self._quick: QuickAsk | None = None

    def quick_ask(self, *, about_clipboard: bool = False) -> None:
        """Open the Quick ask popup, or paste into a new chat if asked about a copied picture or file."""
        from longwatch.ui.tray.quick_ask import QuickAsk

        frame = self._frame
        # Only the window's own composer can take pictures and files.
        if about_clipboard and (copied := QGuiApplication.clipboard().mimeData()) and can_attach(copied):
            self._show_blank_chat()
            frame.composer.editor.paste()
            return
        if not self._quick:
            self._quick = QuickAsk(frame.theme, frame.memory)
            self._quick.asked.connect(self._send_in_new_chat)
            self._quick.finished.connect(self._close_window_if_hidden)
            frame.destroyed.connect(self._quick.deleteLater)
        shown = self._options.with_defaults(frame.memory.new_tab())
        place = self._state.short_path(shown.folder) if shown.folder else ""
        about = " · ".join(filter(None, ("New chat", shown.model, place)))
        self._quick.present(about, about_clipboard=about_clipboard)

    def show_prompt(self, name: str) -> None:
        """Bring up a prompt: its dialog alone if it has one, or else its card in the window."""
        prompt = self._state.prompts.get(name)
        if prompt and has_dialog(prompt):
            self._navigator.open_prompt_dialog(name)
        elif prompt:
            self._frame.show_and_activate()
            self._navigator.review_prompt(name)

    def send(self, request: Request[Any]) -> None:
        """Send a request to the runtime without waiting for its answer."""
        self._tasks.start(self._state.link.call(request))

    def suspend_all(self) -> None:
        """Suspend all runs but plugins', which cannot resume. Queued ones go first, or they would start."""
        for run in sorted(self._state.live_runs(), key=lambda run: run.status is not Status.QUEUED):
            if not run.routine:
                self.send(SuspendRun(run=run.id))

    def restart_container(self) -> None:
        self._tasks.start(self._restart_container())

    async def _restart_container(self) -> None:
        """Restart the current chat's container, or the latest chat's if the tab has no folder yet."""
        restart = await self._state.link.call(RestartSandbox(folder=self._options.folder or None))
        if restart.has_ended:
            self._toasts.notify(restart.detail)
            return
        place = self._state.short_path(restart.folder)
        self._toasts.notify(f"Restarting the container of {place}…")
        restart = await self._state.link.call(WaitForRestart(restart=restart.id))
        if not restart.was_cancelled:
            self._toasts.notify(restart.detail, "success" if restart.stage == "done" else "error")

    def _send_in_new_chat(self, text: str) -> None:
        self._show_blank_chat()
        composer = self._frame.composer
        composer.editor.set_text(text)
        composer.submit()

    def _show_blank_chat(self) -> None:
        before = self._tabs.current
        self._frame.show_and_activate()
        self._navigator.new_chat(None)
        if before.is_blank:
            self._tabs.close(before)

    def _close_window_if_hidden(self) -> None:
        if self._frame.isHidden():
            self._frame.close()
