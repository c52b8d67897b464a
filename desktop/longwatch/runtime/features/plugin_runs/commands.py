"""The plugins' slash commands, as entries of the runtime's table."""

from collections.abc import Iterator
from functools import partial

from longwatch.core.plugins import Routine
from longwatch.rpc.methods.chats import Sent
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.plugins.contents import ReadyCommand
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.features.plugins.signatures import description_of
from longwatch.runtime.features.runs.launcher import Launcher, RunSpec
from longwatch.runtime.kernel.commands import CommandCall, CommandEntry
from longwatch.store.store import Store


class PluginCommands:
    def __init__(self, host: PluginHost, store: Store, chats: ChatService, launcher: Launcher) -> None:
        self._host = host
        self._store = store
        self._chats = chats
        self._launcher = launcher

    def entries(self) -> Iterator[CommandEntry]:
        for _, command in self._host.index.commands.values():
            complete = command.line.complete if command.line else None
            yield CommandEntry(
                command.shown, partial(self._start, command), complete, check=command.arguments
            )

    def _start(self, command: ReadyCommand, call: CommandCall) -> str | Sent:
        if command.line and command.line.wants_help(call.argument):
            return f"{description_of(command.function)}\n\n{command.line.help()}".strip()
        command.arguments(call.argument)  # A mistake is refused before there is a run.
        routine = Routine(kind="command", name=command.shown.name, text=call.argument)
        spec = RunSpec.of_plugin(routine, routine.typed)
        if not self._store.runs.unended_in(call.chat.id):
            return self._launcher.launch(call.chat, spec, call.limits)
        run = self._launcher.launch(self._chats.like(call.chat).but(title=call.title), spec, call.limits).run
        return f"This chat is busy, so it runs as {run.id} in a chat of its own."
