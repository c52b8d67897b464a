"""Plugins' notifications, stacked in a corner. None ever takes the focus."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QFrame

from longwatch.core import wording
from longwatch.core.plugins import Tone
from longwatch.rpc.notices import Notification
from longwatch.ui.kit.controls import Line, icon_button, tab_button, tooltip
from longwatch.ui.kit.icons import Glyph, icon
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, dispose, stack
from longwatch.ui.kit.painted_list import OPENING_KEYS
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.run_marks import TONES
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tabs import Tabs

_WIDTH: Final = 80 * GRID
_MARGIN: Final = 3 * GRID
_MOST_SHOWN: Final = 3
_MOST_KEPT: Final = 50
_SHOWN_MS: Final = 6000
TOAST_CHARACTERS: Final = 160
_TOOLTIP_CHARACTERS: Final = 2000


class Toasts(QObject):
    """Shows the newest notifications. An error that they push out comes back when there is room."""

    added = Signal(object)

    def __init__(self, frame: Frame, state: State, tabs: Tabs, navigator: Navigator) -> None:
        super().__init__(frame)
        self._frame, self._tabs, self._navigator = frame, tabs, navigator
        self._notices: list[Notification] = []
        """Oldest first."""
        self._shown: dict[Notification, Toast] = {}
        self._viewers: dict[Notification, Callable[[], object]] = {}
        # The timer batches a burst of notices into one redraw.
        self._drawing = QTimer(self, singleShot=True, interval=0)
        self._drawing.timeout.connect(self._sync_widgets)
        state.notified.connect(self.add)
        tabs.changed.connect(self._drawing.start)
        frame.pages.installEventFilter(self)

    def add(self, notice: Notification) -> None:
        """Emit `added`, and show the notice as a toast unless it is for the current chat."""
        self.added.emit(notice)
        notices = [*(each for each in self._notices if each != notice), notice]
        if not self._is_for_current_chat(notice):
            errors = [each for each in notices[:-_MOST_SHOWN] if each.level == "error"]
            self._notices = [*errors, *notices[-_MOST_SHOWN:]][-_MOST_KEPT:]
            self._drawing.start()

    def notify(self, text: str, level: Tone = "info") -> None:
        """Show a notification from Longwatch itself."""
        self.add(Notification(plugin="Longwatch", text=text, level=level))

    def add_result(self, notice: Notification, view: Callable[[], object]) -> None:
        """Show a notification with a View result button. It stays until it is closed or pushed out."""
        self._viewers[notice] = view
        self.add(notice)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Move) and self._shown:
            self._drawing.start()
        return False

    def _is_for_current_chat(self, notice: Notification) -> bool:
        """Whether the notification is about the current chat, whose transcript already shows it."""
        return notice.chat == self._tabs.current.chat

    def _close_and_open_viewer(self, notice: Notification) -> None:
        if view := self._viewers.get(notice):
            self._close(notice)
            view()

    def _close(self, notice: Notification) -> None:
        self._notices = [each for each in self._notices if each != notice]
        self._drawing.start()

    def _sync_widgets(self) -> None:
        frame = self._frame
        self._notices = [each for each in self._notices if not self._is_for_current_chat(each)]
        newest = self._notices[-_MOST_SHOWN:]
        self._viewers = {notice: view for notice, view in self._viewers.items() if notice in newest}
        for notice in self._shown.keys() - newest:
            gone = self._shown.pop(notice)
            frame.take_focus_from(gone)
            dispose(gone)
        for notice in newest:
            if notice not in self._shown:
                view = partial(self._close_and_open_viewer, notice) if notice in self._viewers else None
                self._shown[notice] = Toast(
                    frame, self._navigator, notice, view, partial(self._close, notice)
                )
        self._position([self._shown[notice] for notice in newest])

    def _position(self, toasts: Sequence["Toast"]) -> None:
        """Stack the toasts where they hide least: at the foot of the Runs panel, or else atop the chat."""
        frame = self._frame
        beneath = frame.runs if frame.runs.isVisible() else frame.pages
        width = min(_WIDTH, beneath.width() - 2 * _MARGIN)
        for toast in toasts:
            toast.ensurePolished()
            toast.resize(width, toast.heightForWidth(width))
        height = sum(toast.height() + 2 * GRID for toast in toasts)
        top = beneath.height() - height - GRID if beneath is frame.runs else _MARGIN
        corner = beneath.mapTo(frame, QPoint(beneath.width() - width - _MARGIN, top))
        for toast in toasts:
            toast.move(corner)
            toast.show()
            corner += QPoint(0, toast.height() + 2 * GRID)


class Toast(QFrame):
    def __init__(
        self,
        frame: Frame,
        navigator: Navigator,
        notice: Notification,
        show_result: Callable[[], object] | None,
        close: Callable[[], object],
    ) -> None:
        super().__init__(frame)
        self._navigator, self._notice, self._close, theme = navigator, notice, close, frame.theme
        tone, text = TONES[notice.level], wording.one_line(notice.text, TOAST_CHARACTERS)
        self.setObjectName("toast")
        self.setProperty("tone", tone.token)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName(f"{tone.meaning} from {notice.plugin}: {text}")
        if text != notice.text:
            self.setToolTip(tooltip(notice.text[:_TOOLTIP_CHARACTERS]))
        if notice.chat:
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        sign = Glyph(theme, tone.icon, tone.token)
        cross = icon_button(icon(theme, "x"), "Close the notification", close)
        cross.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        body = stack(Line(notice.plugin, "section"), WrappedText(text), gap=2)
        if show_result:
            view = tab_button("View result", show_result)
            body.addSpacing(GRID)
            body.addLayout(beside(view, None))
        line = beside(sign, Stretch(body), cross, margins=(3 * GRID, 2 * GRID, GRID, 3 * GRID))
        for part in (sign, cross):
            line.setAlignment(part, Qt.AlignmentFlag.AlignTop)
        self.setLayout(line)
        if notice.level != "error" and not show_result:
            lifetime = QTimer(self, interval=_SHOWN_MS)
            lifetime.timeout.connect(self._close_unless_hovered_or_focused)
            lifetime.start()
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, self.accessibleName()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._open_chat()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in OPENING_KEYS:
            self._open_chat()
        elif event.key() == Qt.Key.Key_Escape:
            self._close()
        else:
            super().keyPressEvent(event)

    def _open_chat(self) -> None:
        if self._notice.chat:
            self._navigator.open_chat(self._notice.chat)

    def _close_unless_hovered_or_focused(self) -> None:
        if not (self.underMouse() or self.hasFocus()):
            self._close()
