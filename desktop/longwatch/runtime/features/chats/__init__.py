"""Chats: making, changing, searching and deleting them."""

from longwatch.backends.contract import Backend
from longwatch.library.library import Library
from longwatch.runtime.features.chats.commands import ChatCommands
from longwatch.runtime.features.chats.deletion import DeletedChatFiles
from longwatch.runtime.features.chats.service import ChatSearch, ChatService
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.kernel import Kernel


def setup(kernel: Kernel, backend: Backend, library: Library, plugins: PluginHost) -> ChatService:
    store, files = kernel.store, DeletedChatFiles(kernel.store, kernel.paths, kernel.config.current)
    chats = ChatService(
        store,
        kernel.config,
        kernel.runs,
        kernel.tools,
        backend,
        library,
        plugins,
        files,
        kernel.paths.scratch,
    )
    kernel.router.add(chats, ChatSearch(store))
    ChatCommands(chats, library).add_to(kernel.commands)
    kernel.events.listeners.append(files.on_notice)
    kernel.lifecycle.background_tasks.append(files.run)
    return chats
