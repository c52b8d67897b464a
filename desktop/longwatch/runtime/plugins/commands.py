"""The plugins' slash commands, as entries of the runtime's table."""

from collections.abc import Iterator
from functools import partial

from longwatch.core.plugins import Routine
from longwatch.rpc.methods.chats import Sent
from longwatch.runtime.chats import Chats
from longwatch.runtime.commands import Entry, Invocation
from longwatch.runtime.launcher import Launcher, Order
from longwatch.runtime.plugins.contents import ReadyCommand
from longwatch.runtime.plugins.host import PluginHost
from longwatch.runtime.plugins.signatures import description_of
from longwatch.store.store import Store


class PluginCommands:
    def __init__(self, host: PluginHost, store: Store, chats: Chats, launcher: Launcher) -> None:
        self._host = host
        self._store = store
        self._chats = chats
        self._launcher = launcher

    def entries(self) -> Iterator[Entry]:
        for _, command in self._host.index.commands.values():
            complete = command.line.complete if command.line else None
            yield Entry(command.shown, partial(self._start, command), complete, check=command.arguments)

    def _start(self, command: ReadyCommand, call: Invocation) -> str | Sent:
        if command.line and command.line.wants_help(call.argument):
            return f"{description_of(command.function)}\n\n{command.line.help()}".strip()
        command.arguments(call.argument)  # A mistake is refused before there is a run.
        routine = Routine(kind="command", name=command.shown.name, text=call.argument)
        order = Order("plugin", routine.typed, routine=routine)
        if not self._store.runs.unended_in(call.chat.id):
            return self._launcher.launch(call.chat, order, call.terms)
        run = self._launcher.launch(self._chats.like(call.chat).but(title=call.title), order, call.terms).run
        return f"This chat is busy, so it runs as {run.id} in a chat of its own."
