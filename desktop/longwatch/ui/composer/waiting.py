"""The list of the messages that wait in the run of the chat in front."""

from collections.abc import Sequence
from functools import partial
from typing import Final

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QScrollArea, QWidget

from longwatch.core.runs import QueuedMessage
from longwatch.rpc.link import Link
from longwatch.ui.composer.box import Composer
from longwatch.ui.composer.waiting_row import WaitingRow
from longwatch.ui.kit.controls import column, set_tab_order, tab_stops
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID

_LINES_SHOWN: Final = 8


class WaitingList(QScrollArea):
    def __init__(self, link: Link, composer: Composer) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Waiting messages")
        self.setObjectName("waitingList")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._link, self._composer = link, composer
        self._tasks = Tasks(self, composer.show_error)
        self._chat = ""
        self._rows: dict[str, WaitingRow] = {}
        """By message. Those of a chat with an edit under way stay while another chat is in front."""
        self._content = QWidget()
        self._column = column(self._content, margins=(GRID, GRID, GRID, GRID))
        self.setWidget(self._content)
        self._content.setAutoFillBackground(False)
        composer.add_waiting(self)
        composer.editor.amend_wanted.connect(self._edit_last)

    def show_messages(self, chat: str, messages: Sequence[QueuedMessage]) -> None:
        self._chat = chat
        waiting = {message.id: message for message in messages}
        added = [self._add(message) for message in messages if message.id not in self._rows]
        for key, row in self._rows.items():
            if row.chat == chat:
                row.steering = self._composer.situation.steering
                row.show_message(waiting.get(key))
        self._tidy()
        if added and not any(row.editing and row.chat == chat for row in self._rows.values()):
            self.ensureWidgetVisible(added[-1], 0, GRID)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self._fit()
        return super().eventFilter(watched, event)

    def _add(self, message: QueuedMessage) -> WaitingRow:
        row = self._rows[message.id] = WaitingRow(self._link, self._tasks, self._chat, message)
        row.reshaped.connect(self._tidy)
        row.done.connect(partial(self._leave, message.id))
        self._column.addWidget(row)
        # Qt can only put a widget after another, so the editor goes first, and then last.
        editor = self._composer.editor
        set_tab_order([editor, *tab_stops(self._content), editor])
        return row

    def _tidy(self) -> None:
        kept = {self._chat, *(row.chat for row in self._rows.values() if row.editing)}
        for key, row in list(self._rows.items()):
            wanted = row.chat in kept and (row.waits or row.editing)
            shown = wanted and row.chat == self._chat
            if not shown:
                self._leave(key)
            row.setVisible(shown)
            if not wanted:
                self._rows.pop(key).deleteLater()
        self.setVisible(any(row.chat == self._chat for row in self._rows.values()))
        self._fit()

    def _fit(self) -> None:
        width, most = self.viewport().width(), _LINES_SHOWN * self.fontMetrics().height() + 2 * GRID
        wraps = self._column.hasHeightForWidth()
        wanted = self._column.totalHeightForWidth(width) if wraps else self._column.totalSizeHint().height()
        self._content.resize(width, wanted)
        self._column.activate()
        self.setFixedHeight(min(wanted, most) + 2 * self.frameWidth())
        for row in self._rows.values():
            if row.editing and self._has_focus(row):
                self.ensureWidgetVisible(row, 0, 0)

    def _leave(self, key: str) -> None:
        """Qt would hand the focus to the next button, which may cancel another message."""
        if self._has_focus(self._rows[key]):
            self._composer.setFocus()

    def _has_focus(self, row: WaitingRow) -> bool:
        focused = self.window().focusWidget()
        return focused is not None and row.isAncestorOf(focused)

    def _edit_last(self) -> None:
        if rows := [row for row in self._rows.values() if row.chat == self._chat]:
            rows[-1].edit()
