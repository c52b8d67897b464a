"""The table of slash commands: parsing a message as one, and running it."""

import time
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple, TypeAlias

from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.chats import Chat, Command, parse_command
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.events import CommandRan
from longwatch.core.forms import Option
from longwatch.core.messages import checked_text
from longwatch.core.record import new_id
from longwatch.core.runs import RUN_TITLE_CHARACTERS, Reason, Run, RunLimits, Status
from longwatch.rpc.methods.chats import ListCommands, Sent
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.store.database import CannotSave
from longwatch.store.store import Store


class CommandCall(NamedTuple):
    chat: Chat
    title: str
    argument: str
    limits: RunLimits
    """For any run that the command starts."""


CommandHandler: TypeAlias = Callable[[CommandCall], str | Sent]
"""Returns what to tell the user, or the run that it started in the same chat."""


Completer: TypeAlias = Callable[[str], tuple[int, list[Option], str]]
"""Returns how many of the argument's last characters an option replaces, the options, and a hint."""


class CommandEntry(NamedTuple):
    """A command and what carries it out: a `handler`, or `prepare`, or `expand`."""

    command: Command
    handler: CommandHandler | None = None
    complete: Completer | None = None
    prepare: Callable[[str], Awaitable[CommandHandler]] | None = None
    """Waits for what the handler needs, and returns it. Nothing is saved yet, so it may run twice."""
    expand: Callable[[str], str] | None = None
    """Returns the message that the command stands for, as a template does."""
    check: Callable[[str], object] | None = None
    """Raises for an argument that could never work, and does nothing else."""
    order: int = 0
    """Where a built-in command is listed, whichever feature adds it."""


class PreparedCommand(NamedTuple):
    """A command as it was typed, ready to run in a transaction."""

    text: str
    argument: str
    handler: CommandHandler


class CommandTable:
    def __init__(self, store: Store, loaded: Callable[[], Awaitable[object]]) -> None:
        """`loaded` returns once the sources know their commands."""
        self.built_in: dict[str, CommandEntry] = {}
        self.sources: list[Callable[[], Iterable[CommandEntry]]] = []
        """Each lists commands that can change, such as plugins'. A built-in one with the same name wins."""
        self.fallback_sources: list[Callable[[], Iterable[CommandEntry]]] = []
        """Each lists commands that count only if no other has their name, such as templates."""
        self.hints: list[Callable[[], Iterable[Command]]] = []
        """Each lists commands that are sent as messages for the turn to resolve: MCP servers' prompts."""
        self._store = store
        self.loaded = loaded
        self.add(0, Command(name="help", summary="List the commands"), self._help_text)

    def add(
        self,
        order: int,
        command: Command,
        handler: CommandHandler,
        check: Callable[[str], object] | None = None,
    ) -> None:
        self.built_in[command.name] = CommandEntry(command, handler, check=check, order=order)

    def add_report(self, order: int, command: Command, report: Callable[[str], Awaitable[str]]) -> None:
        """Add a command whose async function returns the text to show."""

        async def prepare(argument: str) -> CommandHandler:
            output = await report(argument)
            return lambda _: output

        self.add_prepared(order, command, prepare)

    def add_prepared(
        self,
        order: int,
        command: Command,
        prepare: Callable[[str], Awaitable[CommandHandler]],
        complete: Completer | None = None,
    ) -> None:
        """Add a command that has to wait for something before its handler can run."""
        self.built_in[command.name] = CommandEntry(command, complete=complete, prepare=prepare, order=order)

    def taken_names(self) -> set[str]:
        """Return the names that a fallback source cannot have."""
        return {*self.built_in, *(entry.command.name for source in self.sources for entry in source())}

    @property
    def table(self) -> dict[str, CommandEntry]:
        table = dict(sorted(self.built_in.items(), key=lambda item: item[1].order))
        for entry in (entry for source in (*self.sources, *self.fallback_sources) for entry in source()):
            table.setdefault(entry.command.name, entry)
        return table

    @endpoint(Transaction.NONE)
    async def list(self, request: ListCommands, access: Level) -> tuple[Command, ...]:
        await self.loaded()
        return self._listed_for(access)

    async def parse(
        self, text: str, access: Level, *, has_attachments: bool = False
    ) -> PreparedCommand | str:
        """Return the command that a text calls, or else the message. An unknown command is an error."""
        if (typed := parse_command(text)) is None:
            return text
        await self.loaded()
        entry, argument = self._require_permitted(typed[0], access), typed[1]
        if has_attachments:
            raise UserError("A command takes no attachments. Remove them, or send them in a message.")
        if entry.expand:
            return checked_text(entry.expand(argument))
        handler = await entry.prepare(argument) if entry.prepare else entry.handler
        assert handler
        return PreparedCommand(text, argument, handler)

    def check(self, text: str, access: Level) -> bool:
        """Say whether a text is a command, without running it. Raises UserError if it could never run."""
        if (typed := parse_command(text)) is None:
            return False
        entry = self._require_permitted(typed[0], access)
        if entry.expand:
            checked_text(entry.expand(typed[1]))
        if entry.check:
            entry.check(typed[1])
        return True

    def expand(self, text: str) -> str:
        """Return the message that a template's command stands for. Any other text stays as it is."""
        name, argument = parse_command(text) or ("", "")
        entry = self.table.get(name)
        return checked_text(entry.expand(argument)) if entry and entry.expand else text

    def _require_permitted(self, name: str, access: Level) -> CommandEntry:
        name = wording.one_line(name, 60)
        if name not in (table := self.table):
            hint = did_you_mean(f"/{name}", (f"/{known}" for known in table))
            raise UserError(
                f"There is no command /{name}.{hint} /help lists them. A plugin's commands need it to be on, "
                "and /reload finds new ones. To send this as a message, start it with a space."
            )
        access.require(table[name].command.needs, f"/{name}")
        return table[name]

    def run(self, chat: Chat, command: PreparedCommand, limits: RunLimits) -> Sent:
        """Run a command in a chat. A mistake is raised, or from a schedule, saved as a failed run."""
        text, argument, handler = command
        now, title = time.time(), wording.one_line(self._store.masked(text), RUN_TITLE_CHARACTERS)
        after = self._store.journal.last_number(chat.id)
        chat = self._store.chats.put(
            chat.but(updated_at=now, title=chat.title if chat.titled or after else title)
        )
        run = Run(id=new_id(), chat=chat.id, kind="command", title=title, started_at=now, ended_at=now)
        try:
            output = handler(CommandCall(chat, title, argument, limits))
            if isinstance(output, Sent):
                return output
            run = run.but(status=Status.COMPLETED, reason=Reason.FINISHED, outcome="done", result=output)
        except UserError as error:
            if limits.schedule is None or isinstance(error, CannotSave):
                raise
            output = str(error)
            run = run.but(status=Status.FAILED, reason=Reason.ERROR, detail=output)
        run = self._store.runs.add(run.but(schedule=limits.schedule, access=limits.access))
        self._store.journal.append(chat.id, run.id, CommandRan(text=text, output=output))
        return Sent(chat=self._store.chats.get(chat.id), run=run, after=after)

    def _listed_for(self, access: Level) -> tuple[Command, ...]:
        allowed = (each.command for each in self.table.values() if access.is_at_least(each.command.needs))
        return (*allowed, *(command for source in self.hints for command in source()))

    def _help_text(self, call: CommandCall) -> str:
        listed = self._listed_for(call.limits.access)
        return wording.columns([(f"/{each.name} {each.argument}", each.summary) for each in listed])
