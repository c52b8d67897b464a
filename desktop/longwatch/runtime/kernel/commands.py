"""Slash commands: the table of them, and running one."""

import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.chats import Chat, Command, as_command
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.events import CommandRan
from longwatch.core.mentions import as_prompt_use, prompt_arguments, prompt_command, usage
from longwatch.core.messages import checked_text
from longwatch.core.options import Option
from longwatch.core.record import new_id
from longwatch.core.runs import RUN_TITLE_CHARACTERS, Reason, Run, RunLimits, Status
from longwatch.mcp.servers import Servers
from longwatch.rpc.methods.chats import ListCommands, Sent
from longwatch.store.database import CannotSave
from longwatch.store.store import Store


@dataclass(frozen=True)
class CommandCall:
    chat: Chat
    title: str
    argument: str
    terms: RunLimits
    """For any run that the command starts."""


CommandHandler: TypeAlias = Callable[[CommandCall], str | Sent]
"""Returns what to tell the user, or the run that it started in the same chat."""


Completer: TypeAlias = Callable[[str], tuple[int, list[Option], str]]
"""Returns how many of the argument's last characters an option replaces, the options, and a hint."""


class CommandEntry(NamedTuple):
    command: Command
    handler: CommandHandler | None = None
    complete: Completer | None = None
    slow: Callable[[str], Awaitable[CommandHandler]] | None = None
    """Gives the handler. It runs before anything is saved, so it must be harmless to run twice."""
    message: Callable[[str], str] | None = None
    """In place of a handler, for a command that only stands for a message."""
    check: Callable[[str], object] | None = None
    """Raises for an argument that could never work, and does nothing else."""


class Commands:
    def __init__(self, store: Store, servers: Servers, ready: Callable[[], Awaitable[object]]) -> None:
        """`ready` returns once the commands of the sources are known."""
        self.own: dict[str, CommandEntry] = {}
        self._store = store
        self._servers = servers
        self.ready = ready
        self._sources: list[Callable[[], Iterable[CommandEntry]]] = []
        self.add(Command(name="help", summary="List the commands"), self._help)

    def add(
        self, command: Command, handler: CommandHandler, check: Callable[[str], object] | None = None
    ) -> None:
        self.own[command.name] = CommandEntry(command, handler, check=check)

    def add_slow(self, command: Command, work: Callable[[str], Awaitable[str]]) -> None:
        async def prepare(argument: str) -> CommandHandler:
            output = await work(argument)
            return lambda _: output

        self.add_prepared(command, prepare)

    def add_prepared(
        self,
        command: Command,
        prepare: Callable[[str], Awaitable[CommandHandler]],
        complete: Completer | None = None,
    ) -> None:
        self.own[command.name] = CommandEntry(command, complete=complete, slow=prepare)

    def add_source(self, source: Callable[[], Iterable[CommandEntry]]) -> None:
        """Commands that come and go. Of two with one name, the one that was added first counts."""
        self._sources.append(source)

    @property
    def table(self) -> dict[str, CommandEntry]:
        table = dict(self.own)
        for entry in (entry for source in self._sources for entry in source()):
            table.setdefault(entry.command.name, entry)
        return table

    async def list(self, request: ListCommands, access: Level) -> tuple[Command, ...]:
        await self.ready()
        return self._listed(access)

    def check_prompt_use(self, chat: Chat, text: str) -> None:
        """The turn gets a server's prompt. A mistake that shows already is refused before that."""
        use = as_prompt_use(text)
        if use and use.server in (server.name for server in self._servers.all):
            server = self._servers.get_in(Path(chat.folder), use.server)
            if server.state.status == "connected":
                prompt_arguments(use, server.catalogue.prompt(use.name))

    def find(self, text: str, access: Level) -> CommandEntry | None:
        """None if the text is no command. An unknown one is an error."""
        command = as_command(text)
        if command is None:
            return None
        name = wording.one_line(command[0], 60)
        if name not in (table := self.table):
            hint = did_you_mean(f"/{name}", (f"/{known}" for known in table))
            raise UserError(
                f"There is no command /{name}.{hint} /help lists them. A plugin's commands need it to be on, "
                "and /reload finds new ones. To send this as a message, start it with a space."
            )
        access.require(table[name].command.needs, f"/{name}")
        return table[name]

    def checked(self, text: str, access: Level) -> CommandEntry | None:
        """As `find`, for a command that is to run later, when nobody is there to mend a mistake."""
        entry = self.find(text, access)
        self.spelled_out(text)
        if entry and entry.check:
            entry.check(_argument(text))
        return entry

    async def prepare(self, text: str, access: Level) -> CommandHandler | None:
        """Do whatever has to be waited for. What is left can share a transaction."""
        if as_command(text):
            await self.ready()
        entry = self.find(text, access)
        self.spelled_out(text)  # A missing argument is refused like any mistake in a command.
        if entry is None or entry.slow is None:
            return entry and entry.handler
        return await entry.slow(_argument(text))

    def spelled_out(self, text: str) -> str:
        """The message that a command stands for. Any other text stays as it is."""
        command = as_command(text)
        entry = self.table.get(command[0]) if command else None
        return checked_text(entry.message(_argument(text))) if entry and entry.message else text

    def run(self, chat: Chat, text: str, handler: CommandHandler, terms: RunLimits) -> Sent:
        """A mistake is raised for the user to mend. From a schedule, it is saved as a failed run instead."""
        now, title = time.time(), wording.one_line(self._store.masked(text), RUN_TITLE_CHARACTERS)
        after = self._store.journal.last_number(chat.id)
        chat = self._store.chats.put(
            chat.but(updated_at=now, title=chat.title if chat.titled or after else title)
        )
        run = Run(id=new_id(), chat=chat.id, kind="command", title=title, started_at=now, ended_at=now)
        try:
            output = handler(CommandCall(chat, title, _argument(text), terms))
            if isinstance(output, Sent):
                return output
            run = run.but(status=Status.COMPLETED, reason=Reason.FINISHED, outcome="done", result=output)
        except UserError as error:
            if terms.schedule is None or isinstance(error, CannotSave):
                raise
            output = str(error)
            run = run.but(status=Status.FAILED, reason=Reason.ERROR, detail=output)
        run = self._store.runs.add(run.but(schedule=terms.schedule, access=terms.access))
        self._store.journal.append(chat.id, run.id, CommandRan(text=text, output=output))
        return Sent(chat=self._store.chats.get(chat.id), run=run, after=after)

    def _listed(self, access: Level) -> tuple[Command, ...]:
        prompts = (
            Command(
                name=prompt_command(server.name, prompt.name),
                argument=usage(prompt),
                summary=wording.one_line(prompt.description, 120),
                completes=True,
            )
            for server in self._servers.all
            for prompt in server.catalogue.offer.prompts
        )
        return (
            *(each.command for each in self.table.values() if access.covers(each.command.needs)),
            *prompts,
        )

    def _help(self, invocation: CommandCall) -> str:
        listed = self._listed(invocation.terms.access)
        return wording.columns([(f"/{each.name} {each.argument}", each.summary) for each in listed])


def _argument(text: str) -> str:
    return (as_command(text) or ("", ""))[1]
