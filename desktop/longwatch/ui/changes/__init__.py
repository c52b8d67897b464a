"""Reviewing and undoing what runs changed, and merging or discarding a worktree."""

from functools import partial
from typing import TYPE_CHECKING

from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Shell

if TYPE_CHECKING:
    from longwatch.ui.changes.worktree_dialog import WorktreeDialog
    from longwatch.ui.prompt_dialogs.dialog_queue import DialogQueue
    from longwatch.ui.transcript.chat_area import ChatArea


def _load_dialog() -> "type[WorktreeDialog]":
    from longwatch.ui.changes.worktree_dialog import WorktreeDialog

    return WorktreeDialog


def register(shell: Shell, chat_area: "ChatArea", dialogs: "DialogQueue") -> None:
    from longwatch.ui.changes.cards import ChangesSummaryView, WorktreeCard
    from longwatch.ui.changes.launcher import Reviews
    from longwatch.ui.transcript.rows import ChangesRow

    reviews, has_chat = Reviews(shell.frame, shell.state, chat_area), shell.tabs.has_chat
    review, redo = partial(reviews.open_for_chat, "review"), partial(reviews.open_for_chat, "redo")
    shell.navigator.open_changes.add_handler(reviews.open)
    shell.actions.add(
        WindowAction("chat.changes", 40, "Review changes", review, ("Ctrl+Shift+D",), has_chat),
        WindowAction("chat.undo", 50, "Undo the last run’s changes…", reviews.ask_to_undo_last, (), has_chat),
        WindowAction("chat.redo", 60, "Redo undone changes…", redo, (), has_chat),
    )
    shell.add_widget("header", button := shell.actions.button("chat.changes", "file-diff"))
    shell.actions["chat.changes"].enabledChanged.connect(button.setVisible)
    chat_area.add_card(ChangesRow, ChangesSummaryView)
    chat_area.add_prompt_cards(lambda prompt: prompt.about_worktree, WorktreeCard)
    dialogs.add_kind(lambda prompt: prompt.about_worktree, _load_dialog)
