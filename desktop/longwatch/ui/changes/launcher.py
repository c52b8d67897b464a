"""Opens the review window and the undo and redo dialogs, for every button and action that asks."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt

from longwatch.core.changes import Scope
from longwatch.core.errors import UserError
from longwatch.ui.kit.dialogs import run_dialog
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.navigator import ChangesVerb
from longwatch.ui.shell.state import State
from longwatch.ui.transcript.chat_area import ChatArea
from longwatch.ui.transcript.conversation import Conversation

if TYPE_CHECKING:
    from longwatch.ui.changes.review_window import ChangesView


class Reviews(QObject):
    def __init__(self, frame: Frame, state: State, pages: ChatArea) -> None:
        super().__init__(frame)
        self._frame, self._state, self._pages = frame, state, pages
        self._tasks = Tasks(self, frame.composer.show_error)
        self._views: dict[Scope, ChangesView] = {}

    def open(self, verb: ChangesVerb, scope: Scope) -> None:
        """Open the review window, or the dialog that confirms an undo or a redo."""
        from longwatch.ui.changes.undo_dialog import UndoDialog

        if verb == "review":
            self._show_review_window(scope)
        else:
            frame = self._frame
            self._tasks.start(run_dialog(UndoDialog(frame.theme, self._state.link, frame, verb, scope)))

    def open_for_chat(self, verb: ChangesVerb) -> None:
        self.open(verb, Scope(chat=self._frame.memory.current.chat))

    def ask_to_undo_last(self) -> None:
        if transcript := self._pages.transcript:
            self._tasks.start(self._open_undo_dialog_for_last_run(transcript.conversation))

    async def _open_undo_dialog_for_last_run(self, conversation: Conversation) -> None:
        await conversation.load_older_until(lambda: conversation.model.last_changing_run)
        if conversation.model.last_changing_run is None:
            raise UserError("No finished run of this chat has changed a file.")
        self.open("undo", Scope(chat=conversation.chat, run=conversation.model.last_changing_run))

    def _show_review_window(self, scope: Scope) -> None:
        """Show a scope's window. It is not modal, so that a run can be steered and answered meanwhile."""
        from longwatch.ui.changes.review_window import ChangesView

        if scope not in self._views:
            view = self._views[scope] = ChangesView(self._frame.theme, self._state, scope, self._frame)
            view.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            view.finished.connect(lambda: self._views.pop(scope, None))
        view = self._views[scope]
        view.show()
        view.raise_()
        view.activateWindow()
