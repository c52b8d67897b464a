"""Desktop notifications, for what happens while the window is not in front."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Final

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QApplication, QSystemTrayIcon

from longwatch.core.prompts import Prompt
from longwatch.core.runs import BUDGET_REASONS, Reason, Run, Status
from longwatch.core.sandbox import Restart
from longwatch.core.wording import one_line
from longwatch.rpc.notices import Notification
from longwatch.system.display import set_focus_token
from longwatch.system.notifications import NoNotifications, notify
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.prompt_dialogs.dialog_queue import DialogQueue
from longwatch.ui.runs.card_content import card_content
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.run_marks import mark_of
from longwatch.ui.shell.state import State
from longwatch.ui.shell.toasts import Toasts
from longwatch.ui.tray.background_actions import BackgroundActions

_MOST_SHOWN: Final = 5
_STUCK: Final = BUDGET_REASONS | {
    Reason.TOOLS_INVALID,
    Reason.REPEATING,
    Reason.DISK_FULL,
    Reason.FOLDER_GONE,
}

log = logging.getLogger(__name__)


class DesktopNotifier(QObject):
    def __init__(
        self,
        frame: Frame,
        state: State,
        toasts: Toasts,
        navigator: Navigator,
        background: BackgroundActions,
        dialogs: DialogQueue,
        tray: QSystemTrayIcon,
    ) -> None:
        super().__init__(frame)
        self._frame, self._state, self._tray = frame, state, tray
        self._navigator, self._background, self._dialogs = navigator, background, dialogs
        self._tasks = Tasks(self, log.warning)
        self._shown: dict[str, asyncio.Task[object]] = {}
        """By subject, oldest first."""
        self._stuck: set[str] = set()
        self._unended_runs = _unended_run_ids(self._state)
        """Kept so as to announce an end once: an ended run is reported again when its workers spend more."""
        self._on_balloon_click: Callable[[], object] = frame.show_and_activate
        tray.messageClicked.connect(self._balloon_clicked)
        self._state.run_ended.connect(self._announce_ended_run)
        self._state.runs_changed.connect(self._announce_stuck_runs)
        self._state.prompt_opened.connect(self._announce_prompt)
        self._state.prompt_closed.connect(lambda prompt: self._withdraw(prompt.id))
        self._state.restart_ended.connect(self._announce_failed_restart)
        toasts.added.connect(self._announce_plugin_notice)
        frame.activated.connect(self._withdraw_all)

    def announce(self, subject: str, title: str, text: str, on_click: Callable[[], object]) -> None:
        """Show a notification in place of the last on that subject, unless the window is in front."""
        if self._frame.isVisible() and QApplication.activeWindow():
            return
        self._withdraw(subject)
        self._shown[subject] = self._tasks.start(
            self._show(one_line(title, 80), one_line(text, 240), on_click)
        )
        for old in list(self._shown)[:-_MOST_SHOWN]:
            self._withdraw(old)

    async def close(self) -> None:
        """Withdraw all notifications, since a click on one that outlived this process would do nothing."""
        shown = list(self._shown.values())
        self._withdraw_all()
        await asyncio.gather(*shown, return_exceptions=True)

    async def _show(self, title: str, text: str, on_click: Callable[[], object]) -> None:
        def clicked(token: str) -> None:
            set_focus_token(token)
            on_click()

        try:
            await notify(title, text, clicked)
        except NoNotifications:
            self._on_balloon_click = on_click
            self._tray.showMessage(title, text, QApplication.windowIcon())

    def _balloon_clicked(self) -> None:
        # On X11, Qt counts any press on the icon as a click on its balloon, also one that opens the menu.
        if not QApplication.mouseButtons() & Qt.MouseButton.RightButton:
            self._on_balloon_click()

    def _withdraw(self, subject: str) -> None:
        if shown := self._shown.pop(subject, None):
            shown.cancel()

    def _withdraw_all(self) -> None:
        for subject in list(self._shown):
            self._withdraw(subject)

    def _announce_ended_run(self, run: Run) -> None:
        is_news = run.id in self._unended_runs and not run.parent and run.status is not Status.STOPPED
        if is_news and run.kind not in ("command", "terminal"):
            outcome = run.result if run.status is Status.COMPLETED else run.detail
            self._announce_run(run, mark_of(run).meaning, outcome or run.detail)

    def _announce_stuck_runs(self) -> None:
        runs, self._unended_runs = self._state.runs, _unended_run_ids(self._state)
        stuck = {run.id for run in runs.values() if run.status is Status.SUSPENDED and run.reason in _STUCK}
        for run in (runs[name] for name in stuck - self._stuck):
            if run.parent not in stuck:
                self._announce_run(run, "Needs you", run.detail)
        self._stuck = stuck

    def _announce_run(self, run: Run, news: str, text: str) -> None:
        self.announce(run.chat, f"{news}: {run.title}", text, partial(self._show_chat, run.chat))

    def _announce_prompt(self, prompt: Prompt) -> None:
        if not self._dialogs.is_showing(prompt.id):
            facts = card_content(self._state, prompt, 0)
            title, text = f"Needs you: {facts.title}", f"{facts.detail} {facts.request_text}"
            self.announce(prompt.id, title, text, partial(self._background.show_prompt, prompt.id))

    def _announce_failed_restart(self, restart: Restart) -> None:
        """Announce a restart that failed, unless a person asked for it: they are told where they asked."""
        if restart.origin and restart.stage == "failed" and not restart.was_cancelled:
            show_chat = partial(self._show_chat, restart.chat)
            self.announce(restart.id, "The restart failed", restart.detail, show_chat)

    def _announce_plugin_notice(self, notice: Notification) -> None:
        self.announce(notice.plugin, notice.plugin, notice.text, partial(self._show_chat, notice.chat))

    def _show_chat(self, chat: str | None) -> None:
        self._frame.show_and_activate()
        if chat:
            self._navigator.open_chat(chat)


def _unended_run_ids(state: State) -> set[str]:
    return {run.id for run in state.runs.values() if not run.has_ended}
