"""A chat's transcript: a model that turns events into rows, and a view that lays out the visible ones."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import SignalInstance

from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Shell

if TYPE_CHECKING:
    from longwatch.ui.transcript.chat_area import ChatArea


def register(shell: Shell, browse_for_folder: Callable[[], None], sent: SignalInstance) -> "ChatArea":
    from longwatch.ui.transcript.chat_area import ChatArea, EmptyChat
    from longwatch.ui.transcript.view import Transcript

    editor, has_chat = shell.frame.composer.editor, shell.tabs.has_chat

    def suggest(text: str) -> None:
        editor.selectAll()
        editor.insertPlainText(text)  # Unlike set_text, this can be undone.
        editor.setFocus()

    shell.add_widget("centre", empty := EmptyChat(shell.theme, browse_for_folder, suggest))
    area = ChatArea(shell.frame, shell.state, shell.tabs, shell.options, shell.navigator, empty)
    find, focus = area.on_current(Transcript.open_find_bar), area.on_current(Transcript.setFocus)
    shell.actions.add(
        WindowAction("chat.find", 30, "Find in this chat", find, ("Ctrl+F",), has_chat),
        WindowAction("view.transcript", 40, "Go to the transcript", focus, ("F6",), has_chat),
    )
    shell.navigator.show_event.add_handler(area.on_current(Transcript.show_event))
    shell.navigator.show_match.add_handler(area.on_current(Transcript.highlight_in_message))
    shell.navigator.review_prompt.add_handler(area.show_prompt)
    sent.connect(area.on_current(Transcript.scroll_to_end))
    editor.recall_requested.connect(area.recall_last_message)
    return area
