"""Chats: making, changing, searching and deleting them."""

from longwatch.backends.contract import Backend
from longwatch.library.library import Library
from longwatch.runtime.features.chats.commands import ChatCommands
from longwatch.runtime.features.chats.deletion import DeletedChatFiles
from longwatch.runtime.features.chats.service import ChatSearch, ChatService
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.kernel import Kernel


def setup(kernel: Kernel, backend: Backend, library: Library, plugins: PluginHost) -> ChatService:
    store, config, scratch = kernel.store, kernel.config, kernel.paths.scratch
    files = DeletedChatFiles(store, kernel.paths, config.current)
    chats = ChatService(store, config, kernel.runs, kernel.tools, backend, library, plugins, files, scratch)
    kernel.router.add(chats, ChatSearch(store))
    ChatCommands(chats, library).add_to(kernel.commands)
    kernel.events.listeners.append(files.retry_removals_on_run_end)
    kernel.lifecycle.background_tasks.append(files.finish_removals_forever)
    return chats
