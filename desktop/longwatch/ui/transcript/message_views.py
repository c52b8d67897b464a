"""The widgets around a message: its action buttons, its editor, and folded text."""

from collections.abc import Mapping
from functools import partial
from typing import Final

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QKeyEvent, QTextCursor
from PySide6.QtWidgets import QGraphicsOpacityEffect, QHBoxLayout, QPlainTextEdit, QWidget

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.messages import Reply
from longwatch.ui.kit import controls
from longwatch.ui.kit.buttons import CopyButton, SmallButton
from longwatch.ui.kit.controls import LabelLook, button, label, literal, tab_button, typed_in
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.form_drafts import FormDraft
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import beside, named_frame, shrinkable_column
from longwatch.ui.kit.theme import GRID
from longwatch.ui.transcript.row_view import RowContext, RowView
from longwatch.ui.transcript.rows import ActionsRow, EditorRow, FoldRow

UNDO_SINCE: Final = "Undo changes back to here…"
_CUT_OFF_NOTES: Final[Mapping[str, str]] = {
    "stopped": "This reply is unfinished.",
    "length": "Cut off: the reply reached the model’s length limit.",
    "context": "Cut off: the model’s context window was full.",
    "paused": "The provider paused this reply.",
    "filtered": "Refused by the provider, so none of it was acted on.",
}


def usage_line(reply: Reply) -> str:
    """The reply's model, tokens and cost, on one line."""
    usage = reply.usage
    amounts = [wording.tokens(usage.tokens), wording.cost(usage.cost)] if usage.tokens else []
    return " · ".join([reply.model, *amounts])


class ActionsView(RowView[ActionsRow]):
    """Copy, Retry and the other buttons of a message, visible while it is hovered or they have focus."""

    def __init__(self, parent: QWidget, context: RowContext, row: ActionsRow) -> None:
        super().__init__(parent, context, row)
        theme, conversation, message, number = context.theme, context.conversation, row.message, row.key.event
        self._buttons = [
            CopyButton(theme, "Copy message", lambda: message.text),
            SmallButton(theme, "rotate-ccw", "Retry", lambda: conversation.retry(number)),
        ]
        layout, line = shrinkable_column(self, top=2), QHBoxLayout()
        self._bar = QWidget()
        bar = controls.row(self._bar)
        if isinstance(message, Reply):
            if message.cut:
                look: LabelLook = "muted" if message.cut == "stopped" else "attention"
                layout.addSpacing(GRID)
                explained = message.cut == "filtered" and message.stop_reason
                said = f" It said: {message.stop_reason}" if explained else ""
                layout.addWidget(label(_CUT_OFF_NOTES[message.cut] + said, look, wrap=True))
            elif not message.text.strip():
                layout.addSpacing(2 * GRID)
                layout.addWidget(label("The model’s reply was empty.", "muted"))
            usage = label(usage_line(message), "muted", wrap=True)
            usage.setIndent(2 * GRID)
            bar.addWidget(usage, 1)
            line.addWidget(self._bar)
        else:
            if conversation.can_fork:
                edit = partial(conversation.open_editor_for, number)
                self._buttons.append(SmallButton(theme, "pencil", "Edit into a new chat", edit))
            self._buttons.append(SmallButton(theme, "undo-2", UNDO_SINCE, lambda: context.undo_since(number)))
            line.addStretch()
            line.addWidget(self._bar)
            if message.retry_of is not None:
                line.addWidget(label("Retried", "muted"))
        for place, each in enumerate(self._buttons):
            each.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            each.installEventFilter(self)
            bar.insertWidget(place, each)
        layout.addLayout(line)
        # Faded, not hidden, so that Tab still reaches the buttons.
        self._fade = QGraphicsOpacityEffect(self._bar, opacity=0)
        self._bar.setGraphicsEffect(self._fade)
        context.hover_changed.connect(self._update_visibility)
        self._update_visibility()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.FocusIn, QEvent.Type.FocusOut):
            self._update_visibility()
        return False

    def _update_visibility(self) -> None:
        wanted = self.context.hovered == self.row.key.event or any(each.hasFocus() for each in self._buttons)
        self._fade.setEnabled(not wanted)


class EditorView(RowView[EditorRow]):
    holds_input = True

    def __init__(self, parent: QWidget, context: RowContext, row: EditorRow) -> None:
        super().__init__(parent, context, row)
        self._editor = named(QPlainTextEdit(row.text, tabChangesFocus=True), "Edited message")
        lines = min(max(row.text.count("\n") + 2, 4), 12)
        self._editor.setFixedHeight(self.fontMetrics().height() * lines + 16)
        self._editor.moveCursor(QTextCursor.MoveOperation.End)
        self._editor.installEventFilter(self)
        self._editor.textChanged.connect(self._update_send_button)
        self._send = button("Send in a new chat", self._start_fork, "primary")
        self._draft = FormDraft(self._editor, context.drafts, (context.conversation.chat, row.key.event))
        layout = shrinkable_column(self, top=3 * GRID, bottom=GRID, spacing=2 * GRID)
        layout.addWidget(self._editor)
        layout.addLayout(beside(None, button("Cancel", self._discard_edit), self._send))
        self._editor.setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            return False
        composing = self._editor.textCursor().block().layout().preeditAreaText()
        if composing or event.key() not in (Qt.Key.Key_Escape, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            return False
        event.accept()  # Of a shortcut override, this keeps Esc from stopping the turn.
        if event.type() == QEvent.Type.KeyPress:
            (self._close_editor if event.key() == Qt.Key.Key_Escape else self._send.click)()
        return True

    def _update_send_button(self) -> None:
        self._send.setEnabled(bool(typed_in(self._editor).strip()) or self.row.has_files)

    def _discard_edit(self) -> None:
        self._draft.forget()
        self._close_editor()

    def _close_editor(self) -> None:
        self.context.conversation.close_editor_for(self.row.key.event)

    def _start_fork(self) -> None:
        self._editor.setFocus()
        self._send.setEnabled(False)
        self.context.conversation.tasks.start(self._send_fork())

    async def _send_fork(self) -> None:
        try:
            await self.context.conversation.fork(self.row.key.event, typed_in(self._editor))
        except UserError:
            self._update_send_button()
            raise
        self._draft.forget()


class FoldView(RowView[FoldRow]):
    def __init__(self, parent: QWidget, context: RowContext, row: FoldRow) -> None:
        super().__init__(parent, context, row)
        self._fold = tab_button("", self._toggle_fold, "quiet")
        self._fold.setObjectName("foldLine")
        self._fold.setIconSize(QSize(14, 14))
        line = QHBoxLayout()
        line.addWidget(self._fold)
        if row.divides:
            line.insertWidget(0, named_frame("divider"), 1)
            line.addWidget(named_frame("divider"), 1)
        else:
            line.addStretch()
        shrinkable_column(self, top=(4 if row.divides else 2) * GRID).addLayout(line)
        self.update_row(row)

    def update_row(self, row: FoldRow) -> bool:
        if row.divides != self.row.divides:
            return False
        self.row = row
        self._fold.setAccessibleName(row.title)
        self._fold.setIcon(icon(self.context.theme, "chevron-down" if row.unfolded else "chevron-right"))
        return True

    def measure(self, width: int) -> int:
        self._fold.ensurePolished()
        room = width - 9 * GRID
        title = self._fold.fontMetrics().elidedText(self.row.title, Qt.TextElideMode.ElideRight, room)
        self._fold.setText(literal(f" {title}"))  # Qt has no setting for the gap after an icon.
        return super().measure(width)

    def _toggle_fold(self) -> None:
        self.context.unfolding.emit()
        self.context.conversation.toggle_fold(self.row.key.event)
