"""The base class of the widgets that show a row, and the state that they share."""

from typing import Generic, TypeVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QEnterEvent
from PySide6.QtWidgets import QFrame, QWidget

from longwatch.core.changes import Scope
from longwatch.ui.kit.form_drafts import FormDrafts
from longwatch.ui.kit.layout import named_frame, shrinkable_column
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.transcript.conversation import Conversation
from longwatch.ui.transcript.rows import RowKey, TranscriptRow
from longwatch.ui.transcript.selection import Selection

R = TypeVar("R", bound=TranscriptRow)


class RowContext(QObject):
    """The state that one transcript's row widgets share, and that outlives them when they scroll away."""

    hover_changed = Signal()
    unfolding = Signal()
    """The user is opening or closing something, which should stay under the pointer."""
    focus_given = Signal()
    """A row put the focus in a field that may be out of sight."""

    def __init__(
        self,
        parent: QObject,
        theme: Theme,
        conversation: Conversation,
        navigator: Navigator,
        drafts: FormDrafts,
    ) -> None:
        super().__init__(parent)
        self.theme = theme
        self.conversation = conversation
        self.navigator = navigator
        self.drafts = drafts
        self.selection: Selection | None = None
        self.found: dict[RowKey, list[range]] = {}
        self.unfolded: dict[RowKey, bool] = {}
        self.hovered: int | None = None
        """The number of the event under the pointer."""

    def undo_since(self, message: int) -> None:
        """Open the dialog that undoes the file changes made since that message."""
        self.navigator.open_changes("undo", Scope(chat=self.conversation.chat, since=message))

    def set_hovered_event(self, event: int | None) -> None:
        if event != self.hovered:
            self.hovered = event
            self.hover_changed.emit()


class RowView(QWidget, Generic[R]):
    holds_input = False
    """Whether the widget is kept when it scrolls away, because the user may have typed in it."""

    def __init__(self, parent: QWidget, context: RowContext, row: R) -> None:
        super().__init__(parent)
        self.context = context
        self.row = row

    def add_box(self, name: str, top: int = 2 * GRID) -> QFrame:
        """Fill the row with a box, whose look has that name in transcript.qss."""
        shrinkable_column(self, top=top).addWidget(box := named_frame(name))
        return box

    def update_row(self, row: R) -> bool:
        """Show a changed row, or return False to have a new widget made for it."""
        return False

    def measure(self, width: int) -> int:
        """Return the row's height at that width. Subclasses also lay out their content here."""
        layout = self.layout()
        assert layout
        if layout.hasHeightForWidth():
            return layout.totalHeightForWidth(width)
        return layout.totalSizeHint().height()

    def enterEvent(self, event: QEnterEvent) -> None:
        self.context.set_hovered_event(self.row.key.event)
