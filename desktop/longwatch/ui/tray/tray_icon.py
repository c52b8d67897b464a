"""Keeps Longwatch within reach while its window is closed: by the tray's icon, and by launching it again."""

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
from longwatch.system.display import take_focus_with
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
_LOOK_MS: Final = 1000
_LOOKS_FOR_A_TRAY: Final = 10
"""At login the panel may start after us, and at any time it may restart."""


class TrayStatus(NamedTuple):
    prompts: int
    working: int
    trouble: str

    @classmethod
    def of(cls, state: State) -> "TrayStatus":
        if state.link_state is LinkState.DOWN:
            return cls(
                0,
                0,
                "not connected" if state.link.host and not state.link.stopped else "the runtime is stopped",
            )
        working = sum(mark_of(run) is not NEEDS_YOU for run in state.live_runs())
        return cls(len(state.prompts), working, "")

    @property
    def words(self) -> str:
        said = []
        if self.prompts:
            said.append(f"{wording.count(self.prompts, 'prompt')} waiting for you")
        if self.working:
            said.append(f"{wording.count(self.working, 'run')} working")
        return ", ".join(said) or self.trouble or "idle"

    @property
    def icon(self) -> QIcon:
        if self.prompts:
            return application_icon(partial(_count, str(self.prompts) if self.prompts < 10 else "9+"))
        return application_icon(_play) if self.working else application_icon()


def _disc(painter: QPainter, area: QRectF, colour: str) -> None:
    """With a gap cut around it, which sets it off on a panel of any colour."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
    painter.drawEllipse(area.adjusted(-3, -3, 3, 3))
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceOver)
    painter.drawEllipse(area)
    painter.setBrush(QColor(_INK))


def _play(painter: QPainter) -> None:
    _disc(painter, _DOT, _WORKING)
    painter.drawPolygon(QPolygonF([QPointF(43, 39), QPointF(57, 48), QPointF(43, 57)]))


def _count(text: str, painter: QPainter) -> None:
    _disc(painter, _BADGE, _NEEDS_YOU)
    font = QFont()
    font.setBold(True)
    font.setPixelSize(36 if len(text) == 1 else 24)
    digits = QPainterPath()
    digits.addText(0, 0, font, text)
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
        self._sign: TrayStatus | None = None
        self._menu = menu
        self._icon = icon
        self._icon.setContextMenu(self._menu)
        self._icon.activated.connect(self._clicked)
        self._herald = notifier
        self._looks_in_vain = 0

        self._soon = QTimer(self, singleShot=True, interval=_REFRESH_MS)
        self._soon.timeout.connect(self._refresh)
        for changed in (
            *(state.runs_changed, state.prompts_changed, state.chats_changed, state.link_changed),
            *(actions.changed, self._menu.aboutToHide),
        ):
            changed.connect(self._refresh_soon)
        state.prompt_opened.connect(self._open_if_called_for)
        self._frame.stays = self._stay_in_tray
        background.quick_ask_closed.connect(self._leave_if_out_of_sight)

        self._looking = QTimer(self, interval=_LOOK_MS)
        self._looking.timeout.connect(self._look_for_tray)
        watcher = QFileSystemWatcher(self)
        watcher.directoryChanged.connect(self._take_wishes)
        if not watcher.addPath(str(launch_requests_folder(paths))):  # The system's watches can be used up.
            polling = QTimer(self, interval=_LOOK_MS)
            polling.timeout.connect(self._take_wishes)
            polling.start()
        self._refresh()
        self._icon.show()

    def begin(self, wish: LaunchRequest) -> None:
        """With the wish of our own launch. Others may have come while the window was being made."""
        if wish.show == "tray":
            self._looking.start()
        elif wish.show == "quick" or wish.files:
            self._grant(wish)
        self._take_wishes()

    async def close(self) -> None:
        self._icon.hide()
        await self._herald.close()

    def _take_wishes(self) -> None:
        if not self._frame.closed.is_set():  # Or else the launch gets the lock, in a moment.
            for wish in take_launch_requests(self._paths):
                self._grant(wish)

    def _grant(self, wish: LaunchRequest) -> None:
        take_focus_with(wish.focus_token)
        if wish.show == "quick":
            self._background.quick_ask()
        elif wish.show == "window":
            self._frame.come_forward()
        if wish.files:
            self._intake.take([Path(path) for path in wish.files])

    def _stay_in_tray(self) -> bool:
        if not QSystemTrayIcon.isSystemTrayAvailable():
            return False
        self._looking.start()
        if not self._frame.memory.habits.knows_tray:
            self._frame.memory.habits.knows_tray = True
            self._frame.memory.changed()
            QTimer.singleShot(0, self, self._point_to_tray)
        return True

    def _point_to_tray(self) -> None:
        text = "Runs go on. Quit is in the icon’s menu."
        self._herald.announce("tray", "Longwatch is still in the tray", text, self._frame.come_forward)

    def _look_for_tray(self) -> None:
        """A closed window comes back, rather than wait behind an icon that nobody can see."""
        self._looks_in_vain = 0 if QSystemTrayIcon.isSystemTrayAvailable() else self._looks_in_vain + 1
        if self._frame.isVisible():
            self._looks_in_vain = 0
            self._looking.stop()
        elif self._looks_in_vain >= _LOOKS_FOR_A_TRAY:
            self._frame.show()

    def _leave_if_out_of_sight(self) -> None:
        if self._frame.isHidden():
            self._frame.close()

    def _open_if_called_for(self, prompt: Prompt) -> None:
        """What an action asks, when it was chosen in the tray."""
        called = prompt.from_plugin and not prompt.chat and prompt.origin in self._state.acting
        if called and not self._frame.isVisible():
            self._background.answer(prompt.id)

    def _clicked(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        # On macOS any click opens the menu.
        if reason == QSystemTrayIcon.ActivationReason.Trigger and sys.platform != "darwin":
            self._frame.come_forward()

    def _refresh_soon(self) -> None:
        if not self._soon.isActive():
            self._soon.start()

    def _refresh(self) -> None:
        self._menu.refresh()
        if (sign := TrayStatus.of(self._state)) != self._sign:
            self._sign = sign
            self._icon.setIcon(sign.icon)
            self._icon.setToolTip(f"{self._state.title}: {sign.words}")
