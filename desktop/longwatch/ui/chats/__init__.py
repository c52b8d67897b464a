"""The list of chats, on the left."""

from typing import TYPE_CHECKING, Literal

from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Shell

if TYPE_CHECKING:
    from longwatch.ui.chats.chat_list import ChatList


def register(shell: Shell) -> "ChatList":
    from longwatch.ui.chats.chat_list import ChatList

    frame, tabs = shell.frame, shell.tabs

    def start_search() -> None:
        frame.ensure_panel_shown(frame.chats)
        chats.search.setFocus()
        chats.search.selectAll()

    def export(ending: Literal[".md", ".json"]) -> None:
        chats.export(tabs.current.chat, ending)

    def can_delete() -> bool:
        return tabs.has_chat() and not shell.options.worker

    # Before the list is made, since it has buttons for actions.
    shell.actions.add(
        WindowAction("chat.search", 20, "Search chats", start_search, ("Ctrl+K",)),
        WindowAction(
            "chat.rename", 70, "Rename chat…", lambda: chats.rename(tabs.current.chat), ("F2",), tabs.has_chat
        ),
        WindowAction("chat.md", 80, "Export as Markdown…", lambda: export(".md"), (), tabs.has_chat),
        WindowAction("chat.json", 90, "Export as JSON…", lambda: export(".json"), (), tabs.has_chat),
        WindowAction(
            "chat.delete", 100, "Delete chat…", lambda: chats.delete(tabs.current.chat), (), can_delete
        ),
    )
    chats: ChatList = ChatList(
        shell.theme, shell.state, tabs, shell.actions, shell.navigator, shell.show_error
    )
    chats.exported.connect(shell.toasts.notify)
    chats.escape_pressed.connect(frame.composer.editor.setFocus)
    frame.activated.connect(chats.refresh)  # "Today" may have become yesterday.
    shell.add_widget("left", chats)
    return chats
