"""Messages that wait in a run: the list above the composer, its rows, and the steer/queue/send-now menu."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Final, NamedTuple

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QMenu, QScrollArea, QWidget

from longwatch.core.runs import Delivery, QueuedMessage
from longwatch.core.terminals import parse_terminal_command
from longwatch.core.wording import one_line
from longwatch.rpc.methods.chats import Send
from longwatch.rpc.methods.runs import CancelQueued, EditQueued
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.composer.box import Composer
from longwatch.ui.composer.editor import Editor
from longwatch.ui.kit import controls
from longwatch.ui.kit.controls import (
    Line,
    column,
    has_focus_within,
    label,
    set_tab_order,
    tab_button,
    tab_stops,
    tooltip,
)
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.layout import beside, boxed, stack
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID

_LINES_SHOWN: Final = 8


class DeliveryLabel(NamedTuple):
    name: str
    effect: str
    keys: str


DELIVERY_LABELS: Final[Mapping[Delivery, DeliveryLabel]] = {
    Delivery.STEER: DeliveryLabel("Steer", "the agent reads it at its next step", "Enter"),
    Delivery.QUEUE: DeliveryLabel("Queue", "starts a turn once this run is done", "Alt+Enter"),
    Delivery.INTERRUPT: DeliveryLabel("Send now", "stops this run and goes first", "Ctrl+Enter"),
}
_WITHOUT_STEERING: Final[Mapping[Delivery, DeliveryLabel]] = {
    Delivery.QUEUE: DELIVERY_LABELS[Delivery.QUEUE]._replace(keys="Enter"),
    Delivery.INTERRUPT: DELIVERY_LABELS[Delivery.INTERRUPT],
}


def show_delivery_menu(
    opener: QWidget, choose: Callable[[Delivery], object], current: Delivery | None = None, *, steering: bool
) -> None:
    """Open the menu above a button. It ticks a queued message's `current` delivery, or else shows keys."""
    menu = QMenu(opener)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for delivery, way in (DELIVERY_LABELS if steering else _WITHOUT_STEERING).items():
        keys = "" if current else f"\t{way.keys}"
        action = menu.addAction(f"{way.name}: {way.effect}{keys}", partial(choose, delivery))
        action.setCheckable(current is not None)
        action.setChecked(delivery == current)
    size = menu.sizeHint()
    left = 0 if current else opener.width() - size.width()
    menu.popup(opener.mapToGlobal(QPoint(left, -size.height() - GRID)))


class QueuedMessageRow(QFrame):
    layout_changed = Signal()
    focus_released = Signal()
    """The focus should go back to the composer."""

    def __init__(self, link: Link, tasks: Tasks, chat: str, message: QueuedMessage) -> None:
        super().__init__()
        self.setObjectName("waitingRow")
        self.chat, self.message = chat, message
        self.is_queued = True
        """False once the message is delivered or cancelled. The row then stays only while it is edited."""
        self.steering = True
        self._link, self._tasks = link, tasks
        self._saving = False
        self._delivery_button = tab_button("", self._show_delivery_menu, "quiet")
        self._delivery_button.setObjectName("way")
        self._text = Line()
        self._files = Line(look="muted")
        actions = tab_button("Edit", self.edit, "quiet"), tab_button("Cancel", self._cancel_message, "quiet")
        summary = beside(self._delivery_button, self._text, self._files, *actions, gap=GRID)
        summary.setStretchFactor(self._text, 1)
        self._summary = boxed(summary)
        self._editor = named(Editor(most_lines=3), "Waiting message")
        question = "The original no longer waits. Send this as a new message?"
        self._too_late = label(question, "attention", wrap=True)
        self._save = tab_button("Save", self._submit_edit, "primary")
        foot = controls.row(spacing=GRID)
        foot.addWidget(self._too_late, 1)
        foot.addStretch()
        foot.addWidget(tab_button("Discard edit", self._close_editor, "quiet"))
        foot.addWidget(self._save)
        self._form = boxed(stack(self._editor, foot, gap=GRID, margins=(GRID,) * 4))
        self.setLayout(stack(self._summary, self._form, gap=0))
        self._form.hide()
        self._editor.entered.connect(lambda _: self._save.click())
        self._editor.textChanged.connect(self._update_save_button)
        self.show_message(message)

    @property
    def is_being_edited(self) -> bool:
        return not self._form.isHidden()

    def show_message(self, message: QueuedMessage | None) -> None:
        self.is_queued, self.message = message is not None, message or self.message
        way = DELIVERY_LABELS[self.message.delivery]
        self._delivery_button.setText(f"{way.name} ▾")
        self._delivery_button.setAccessibleName(way.name)
        self._delivery_button.setToolTip(tooltip(f"{way.name}: {way.effect}"))
        self._delivery_button.setAccessibleDescription(way.effect)
        self._text.setText(one_line(self.message.text, 200))
        self._text.setToolTip(tooltip(one_line(self.message.text, 1000)))
        names = [one_line(each.name, 40) for each in self.message.attachments]
        more = f" and {len(names) - 1} more" if len(names) > 1 else ""
        self._files.setText(f"with {names[0]}{more}" if names else "")
        self._files.setToolTip(tooltip("\n".join(names)))
        self.setAccessibleName(f"{way.name}: {self._text.text()} {self._files.text()}".strip())
        self._too_late.setVisible(not self.is_queued)
        self._save.setText("Save" if self.is_queued else "Send")

    def edit(self) -> None:
        if not self.is_being_edited:
            self._editor.set_text(self.message.text)
            self._form.show()
        self._editor.setFocus()
        self._summary.hide()
        self.layout_changed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Close the editor on Escape, or only release the focus if the text was changed."""
        # Left alone, Esc would go on to stop the run.
        if event.key() != Qt.Key.Key_Escape:
            event.ignore()
        elif self.is_being_edited and self._editor.text() != self.message.text:
            self.focus_released.emit()  # The focus leaves, and the edit stays open.
        else:
            self._close_editor()

    def _update_save_button(self) -> None:
        has_files = self.is_queued and self.message.attachments
        self._save.setEnabled(bool(self._editor.text().strip() or has_files))

    def _show_delivery_menu(self) -> None:
        show_delivery_menu(
            self._delivery_button, self._change_delivery, self.message.delivery, steering=self.steering
        )

    def _change_delivery(self, delivery: Delivery) -> None:
        change = EditQueued(chat=self.chat, message=self.message.id, delivery=delivery)
        self._tasks.start(self._link.call(change))

    def _cancel_message(self) -> None:
        self._tasks.start(self._link.call(CancelQueued(chat=self.chat, message=self.message.id)))

    def _submit_edit(self) -> None:
        if not self._saving:
            self._saving = True
            self._tasks.start(self._save_edit_or_send_as_new(self._editor.text()))

    async def _save_edit_or_send_as_new(self, text: str) -> None:
        try:
            if self.is_queued:
                await self._link.call(EditQueued(chat=self.chat, message=self.message.id, text=text))
            else:
                # Someone else may have written this text; a leading space stops it running as a command.
                as_message = f" {text}" if parse_terminal_command(text) else text
                await self._link.call(Send(chat=self.chat, text=as_message))
        finally:
            self._saving = False
        if self.is_being_edited:
            self._close_editor()

    def _close_editor(self) -> None:
        self.focus_released.emit()
        self._form.hide()
        self._summary.show()
        self.layout_changed.emit()


class QueuedMessageList(QScrollArea):
    def __init__(self, link: Link, composer: Composer) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Waiting messages")
        self.setObjectName("waitingList")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._link, self._composer = link, composer
        self._tasks = Tasks(self, composer.show_error)
        self._chat = ""
        self._rows: dict[str, QueuedMessageRow] = {}
        """By message id. The rows of a chat with an edit under way stay while another chat is in front."""
        self._content = QWidget()
        self._column = column(self._content, margins=(GRID, GRID, GRID, GRID))
        self.setWidget(self._content)
        self._content.setAutoFillBackground(False)
        composer.add_widget_above(self)
        composer.editor.amend_requested.connect(self._edit_last)

    def show_messages(self, chat: str, messages: Sequence[QueuedMessage]) -> None:
        self._chat = chat
        waiting = {message.id: message for message in messages}
        added = [self._add_row(message) for message in messages if message.id not in self._rows]
        for key, row in self._rows.items():
            if row.chat == chat:
                row.steering = self._composer.state.steering
                row.show_message(waiting.get(key))
        self._prune_rows_and_fit_height()
        if added and not any(row.is_being_edited and row.chat == chat for row in self._rows.values()):
            self.ensureWidgetVisible(added[-1], 0, GRID)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Fit the height to the rows when their layout changes."""
        if event.type() == QEvent.Type.LayoutRequest:
            self._fit_height()
        return super().eventFilter(watched, event)

    def _add_row(self, message: QueuedMessage) -> QueuedMessageRow:
        row = self._rows[message.id] = QueuedMessageRow(self._link, self._tasks, self._chat, message)
        row.layout_changed.connect(self._prune_rows_and_fit_height)
        row.focus_released.connect(partial(self._release_focus, message.id))
        self._column.addWidget(row)
        # Qt can only put a widget after another, so the editor goes first, and then last.
        editor = self._composer.editor
        set_tab_order([editor, *tab_stops(self._content), editor])
        return row

    def _prune_rows_and_fit_height(self) -> None:
        kept = {self._chat, *(row.chat for row in self._rows.values() if row.is_being_edited)}
        for key, row in list(self._rows.items()):
            wanted = row.chat in kept and (row.is_queued or row.is_being_edited)
            shown = wanted and row.chat == self._chat
            if not shown:
                self._release_focus(key)
            row.setVisible(shown)
            if not wanted:
                self._rows.pop(key).deleteLater()
        self.setVisible(any(row.chat == self._chat for row in self._rows.values()))
        self._fit_height()

    def _fit_height(self) -> None:
        width, most = self.viewport().width(), _LINES_SHOWN * self.fontMetrics().height() + 2 * GRID
        wraps = self._column.hasHeightForWidth()
        wanted = self._column.totalHeightForWidth(width) if wraps else self._column.totalSizeHint().height()
        self._content.resize(width, wanted)
        self._column.activate()
        self.setFixedHeight(min(wanted, most) + 2 * self.frameWidth())
        for row in self._rows.values():
            if row.is_being_edited and has_focus_within(row):
                self.ensureWidgetVisible(row, 0, 0)

    def _release_focus(self, key: str) -> None:
        """Move a row's focus to the composer. Qt would pick the next button, perhaps another Cancel."""
        if has_focus_within(self._rows[key]):
            self._composer.setFocus()

    def _edit_last(self) -> None:
        if rows := [row for row in self._rows.values() if row.chat == self._chat]:
            rows[-1].edit()
