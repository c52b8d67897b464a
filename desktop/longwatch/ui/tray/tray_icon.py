"""The tray icon and its badge, closing to the tray, and the requests of a second launch."""

import sys
from functools import partial
from pathlib import Path
from typing import Final, NamedTuple

from PySide6.QtCore import QFileSystemWatcher, QObject, QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QFont, QIcon, QPainter, QPainterPath, QPolygonF
from PySide6.QtWidgets import QSystemTrayIcon

from longwatch.core import wording
from longwatch.core.prompts import Prompt
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.system.display import set_focus_token
from longwatch.system.paths import Paths
from longwatch.system.single_instance import LaunchRequest, launch_requests_folder, take_launch_requests
from longwatch.ui.attachments.drop_paste_pick import FileInput
from longwatch.ui.kit.icons import application_icon
from longwatch.ui.shell.actions import Actions
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.run_marks import NEEDS_YOU, mark_of
from longwatch.ui.shell.state import State
from longwatch.ui.tray.background_actions import BackgroundActions
from longwatch.ui.tray.menu import TrayMenu
from longwatch.ui.tray.notifier import DesktopNotifier

# The icon sits on the desktop's panel, so it follows no theme of ours.
_NEEDS_YOU: Final = "#fbbf24"
_WORKING: Final = "#4ade80"
_INK: Final = "#1b1f24"
_BADGE: Final = QRectF(24, 24, 40, 40)
_DOT: Final = QRectF(32, 32, 32, 32)
_REFRESH_MS: Final = 100
_POLL_MS: Final = 1000
_MAX_TRAY_CHECKS: Final = 10
"""At login the panel may start after us, and at any time it may restart."""


class TrayStatus(NamedTuple):
    """What the tray icon shows: idle, working, or how many prompts need the user."""

    prompts: int
    working: int
    trouble: str

    @classmethod
    def of(cls, state: State) -> "TrayStatus":
        if state.link.state is LinkState.DOWN:
            is_unreachable = state.link.host and not state.link.stopped
            return cls(0, 0, "not connected" if is_unreachable else "the runtime is stopped")
        working = sum(mark_of(run) is not NEEDS_YOU for run in state.live_runs())
        return cls(len(state.prompts), working, "")

    @property
    def summary(self) -> str:
        parts = []
        if self.prompts:
            parts.append(f"{wording.count(self.prompts, 'prompt')} waiting for you")
        if self.working:
            parts.append(f"{wording.count(self.working, 'run')} working")
        return ", ".join(parts) or self.trouble or "idle"

    @property
    def icon(self) -> QIcon:
        if self.prompts:
            return application_icon(partial(_paint_count_badge, self.prompts))
        return application_icon(_paint_working_badge) if self.working else application_icon()


def _paint_disc(painter: QPainter, area: QRectF, colour: str) -> None:
    """Paint a badge's disc with a gap cut around it, which sets it off on a panel of any colour."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
    painter.drawEllipse(area.adjusted(-3, -3, 3, 3))
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceOver)
    painter.drawEllipse(area)
    painter.setBrush(QColor(_INK))


def _paint_working_badge(painter: QPainter) -> None:
    _paint_disc(painter, _DOT, _WORKING)
    painter.drawPolygon(QPolygonF([QPointF(43, 39), QPointF(57, 48), QPointF(43, 57)]))


def _paint_count_badge(count: int, painter: QPainter) -> None:
    _paint_disc(painter, _BADGE, _NEEDS_YOU)
    font = QFont()
    font.setBold(True)
    font.setPixelSize(36 if count < 10 else 24)
    digits = QPainterPath()
    digits.addText(0, 0, font, str(count) if count < 10 else "9+")
    painter.drawPath(digits.translated(_BADGE.center() - digits.boundingRect().center()))


class TrayIcon(QObject):
    def __init__(
        self,
        frame: Frame,
        state: State,
        actions: Actions,
        background: BackgroundActions,
        intake: FileInput,
        icon: QSystemTrayIcon,
        menu: TrayMenu,
        notifier: DesktopNotifier,
        paths: Paths,
    ) -> None:
        super().__init__(frame)
        self._frame, self._state, self._paths = frame, state, paths
        self._background, self._intake = background, intake
        self._icon, self._menu, self._notifier = icon, menu, notifier
        self._status: TrayStatus | None = None
        self._failed_checks = 0
        icon.setContextMenu(menu)
        icon.activated.connect(self._raise_window_on_click)

        self._refresh_timer = QTimer(self, singleShot=True, interval=_REFRESH_MS)
        self._refresh_timer.timeout.connect(self._refresh)
        news = (state.runs_changed, state.prompts_changed, state.chats_changed, state.link_changed)
        for changed in (*news, actions.changed, menu.aboutToHide):
            changed.connect(self._refresh_soon)
        state.prompt_opened.connect(self._open_plugin_action_prompt)
        self._frame.stays = self._stay_in_tray

        self._tray_check_timer = QTimer(self, interval=_POLL_MS)
        self._tray_check_timer.timeout.connect(self._check_tray_exists)
        watcher = QFileSystemWatcher(self)
        watcher.directoryChanged.connect(self._handle_launch_requests)
        if not watcher.addPath(str(launch_requests_folder(paths))):  # The system's watches can be used up.
            polling = QTimer(self, interval=_POLL_MS)
            polling.timeout.connect(self._handle_launch_requests)
            polling.start()
        self._refresh()
        self._icon.show()

    def handle_first_launch(self, wish: LaunchRequest) -> None:
        """Handle this launch's request, and any that came from other launches while the window was made."""
        if wish.show == "tray":
            self._tray_check_timer.start()
        elif wish.show == "quick" or wish.files:
            self._handle_launch_request(wish)
        self._handle_launch_requests()

    async def close(self) -> None:
        self._icon.hide()
        await self._notifier.close()

    def _handle_launch_requests(self) -> None:
        if not self._frame.closed.is_set():  # If closing, leave them: the new process gets the lock soon.
            for wish in take_launch_requests(self._paths):
                self._handle_launch_request(wish)

    def _handle_launch_request(self, wish: LaunchRequest) -> None:
        set_focus_token(wish.focus_token)
        if wish.show == "quick":
            self._background.quick_ask()
        elif wish.show == "window":
            self._frame.show_and_activate()
        if wish.files:
            self._intake.attach([Path(path) for path in wish.files])

    def _stay_in_tray(self) -> bool:
        """Return whether a tray exists to keep the closed window in. The first time, tell the user so."""
        if not QSystemTrayIcon.isSystemTrayAvailable():
            return False
        self._tray_check_timer.start()
        if not self._frame.memory.habits.knows_tray:
            self._frame.memory.habits.knows_tray = True
            self._frame.memory.save_soon()
            QTimer.singleShot(0, self, self._announce_still_in_tray)
        return True

    def _announce_still_in_tray(self) -> None:
        text = "Runs go on. Quit is in the icon’s menu."
        self._notifier.announce("tray", "Longwatch is still in the tray", text, self._frame.show_and_activate)

    def _check_tray_exists(self) -> None:
        """Show the window again if the desktop has had no tray for a while, as the icon cannot be seen."""
        self._failed_checks = 0 if QSystemTrayIcon.isSystemTrayAvailable() else self._failed_checks + 1
        if self._frame.isVisible():
            self._failed_checks = 0
            self._tray_check_timer.stop()
        elif self._failed_checks >= _MAX_TRAY_CHECKS:
            self._frame.show()

    def _open_plugin_action_prompt(self, prompt: Prompt) -> None:
        called = prompt.from_plugin and not prompt.chat and prompt.origin in self._state.acting
        if called and not self._frame.isVisible():
            self._background.show_prompt(prompt.id)

    def _raise_window_on_click(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        # On macOS any click opens the menu.
        if reason == QSystemTrayIcon.ActivationReason.Trigger and sys.platform != "darwin":
            self._frame.show_and_activate()

    def _refresh_soon(self) -> None:
        if not self._refresh_timer.isActive():
            self._refresh_timer.start()

    def _refresh(self) -> None:
        self._menu.refresh()
        if (status := TrayStatus.of(self._state)) != self._status:
            self._status = status
            self._icon.setIcon(status.icon)
            self._icon.setToolTip(f"{self._state.title}: {status.summary}")
