"""The slash commands that start and control runs."""

import re
from typing import Final, NamedTuple

from longwatch.core import tool_lists
from longwatch.core.access import Level
from longwatch.core.chats import Chat, ChatOptions, Command
from longwatch.core.errors import UserError
from longwatch.core.messages import UserMessage
from longwatch.core.options import Option
from longwatch.core.runs import DEFAULT_ITERATIONS, MOST_ITERATIONS
from longwatch.library.library import Library
from longwatch.rpc.methods.chats import Sent
from longwatch.rpc.methods.runs import UpdateRun
from longwatch.rpc.methods.schedules import SaveSchedule
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.runs.launcher import Launcher, RunSpec
from longwatch.runtime.features.runs.methods import RunMethods
from longwatch.runtime.features.schedules.methods import ScheduleMethods
from longwatch.runtime.kernel.commands import CommandCall, CommandHandler, Commands
from longwatch.store.store import Store


class RunCommands:
    def __init__(
        self,
        store: Store,
        chats: ChatService,
        launcher: Launcher,
        runs: RunMethods,
        schedules: ScheduleMethods,
        library: Library,
    ) -> None:
        self._store = store
        self._chats = chats
        self._launcher = launcher
        self._runs = runs
        self._schedules = schedules
        self._library = library

    def add_to(self, commands: Commands) -> None:
        checks = {"task": _read_task, "loop": read_loop}
        for name, argument, summary, handler in (
            ("task", "TEXT", "Do this in the background", self._task),
            ("loop", LOOP_USAGE, "Repeat this in the background", self._loop),
            ("schedule", "CRON TEXT", "Do this at set times", self._schedule),
            ("tools", "LIST", "Show or change the run's tools", self._tools),
            ("compact", "", "Summarise the history for the model", self._compact),
        ):
            needs = Level.TRUSTED if name in ("schedule", "tools") else Level.MEMBER
            command = Command(name=name, argument=argument, summary=summary, needs=needs)
            commands.add(command, handler, checks.get(name))
        workflow = Command(
            name="workflow", argument="NAME TEXT", summary="Have a workflow do this", completes=True
        )
        commands.add_prepared(workflow, self._after_reading, self._complete_workflow)

    async def _after_reading(self, argument: str) -> CommandHandler:
        await self._library.reload()
        return self._workflow

    def _workflow(self, call: CommandCall) -> str | Sent:
        name, *text = call.argument.split(maxsplit=1) or [""]
        if not text:
            names = ", ".join(each.name for each in self._library.stock.workflows)
            raise UserError(f"Say which, and what to do: /workflow NAME TEXT. There are: {names}.")
        return self._start(call, self._launcher.workflow(name, UserMessage(text=text[0])))

    def _complete_workflow(self, typed: str) -> tuple[int, list[Option], str]:
        named = (each for each in self._library.stock.workflows if each.name.startswith(typed.lower()))
        options = [
            Option(value=f"{each.name} ", label=each.name, description=each.description) for each in named
        ]
        return len(typed), options, "NAME TEXT"

    def _task(self, call: CommandCall) -> str | Sent:
        return self._start(call, RunSpec.background(_read_task(call.argument)))

    def _loop(self, call: CommandCall) -> str | Sent:
        return self._start(call, RunSpec.background(*read_loop(call.argument)))

    def _start(self, call: CommandCall, order: RunSpec) -> str | Sent:
        """In a chat of its own, which is this one if nothing has been said here yet."""
        if not (call.chat.titled or call.chat.type):
            return self._launcher.launch(call.chat, order, call.terms)
        run = self._launcher.launch(self._chats.like(call.chat), order, call.terms).run
        return f"Started the {run.kind} {run.id}, in a chat of its own."

    def _schedule(self, call: CommandCall) -> str:
        cron, text = read_schedule(call.argument)
        options, (access, tools, budget, _) = _options(call.chat), call.terms
        request = SaveSchedule(text=text, cron=cron, options=options, tools=tools, budget=budget)
        schedule = self._schedules.add(request, access)
        return f"Scheduled as {schedule.id}: {schedule.when} ({schedule.zone})."

    def _tools(self, call: CommandCall) -> str:
        run = self._store.runs.unended_in(call.chat.id)
        if run is None:
            raise UserError("A tool list belongs to a run, and this chat has none that is live or suspended.")
        run = self._runs.update(UpdateRun(run=run.id, tools=tool_lists.split(call.argument) or None))
        return f"Tools: {tool_lists.in_words(run.tools)}"

    def _compact(self, call: CommandCall) -> Sent:
        if not call.chat.titled or call.chat.type:
            raise UserError("There is nothing to summarise yet.")
        return self._launcher.launch(
            call.chat, RunSpec("compaction", f"Summarise {call.chat.title}"), call.terms
        )


def _read_task(argument: str) -> str:
    if not argument:
        raise UserError("Say what to do: /task TEXT")
    return argument


def _options(chat: Chat) -> ChatOptions:
    return ChatOptions(
        folder="" if chat.scratch else chat.own_folder,
        isolated=chat.isolated or None,
        model=chat.model,
        mode=chat.mode,
        effort=chat.effort,
        role=chat.role,
    )


LOOP_USAGE: Final = "TEXT [--until GOAL] [--iterations N]"

_LOOP_OPTION: Final = re.compile(r"(?<!\S)--(until|iterations)(?:[\s=]+|$)")
_QUOTED: Final = re.compile(r"""(["'])(.+?)\1(?:\s+(.*))?""", re.DOTALL)
_COUNT: Final = re.compile(r"([0-9]{1,5})(?:\s+(.*))?", re.DOTALL)
_SCHEDULE: Final = re.compile(r"""(?:(@\w+)|"([^"]+)"|'([^']+)'|(\S+(?:\s+\S+){4}))\s+(\S.*)""", re.DOTALL)


class LoopArguments(NamedTuple):
    text: str
    until: str | None
    iterations: int


def read_loop(argument: str) -> LoopArguments:
    """Words after a number, or after a goal in quotes, belong to the text."""
    misspelt = UserError(f"Write it as /loop {LOOP_USAGE}, with N from 1 to {MOST_ITERATIONS:,}.")
    first, *rest = (piece.strip() for piece in _LOOP_OPTION.split(argument))
    names, values = rest[::2], rest[1::2]
    if len(set(names)) < len(names) or not all(values):
        raise misspelt
    pieces, goal, iterations = [first], None, DEFAULT_ITERATIONS
    for name, value in zip(names, values, strict=True):
        if name == "until":
            quoted = _QUOTED.fullmatch(value)
            goal, more = quoted.group(2, 3) if quoted else (value, None)
        elif count := _COUNT.fullmatch(value):
            iterations, more = int(count[1]), count[2]
        else:
            raise misspelt
        pieces.append(more)
    text = " ".join(filter(None, pieces))
    if not (text and 1 <= iterations <= MOST_ITERATIONS):
        raise misspelt
    return LoopArguments(text, goal, iterations)


def read_schedule(argument: str) -> tuple[str, str]:
    """The cron expression and the text."""
    found = _SCHEDULE.fullmatch(argument)
    if found is None:
        raise UserError(
            "Write it as /schedule CRON TEXT, as in: /schedule 30 9 * * mon-fri Triage the tickets"
        )
    return next(filter(None, found.groups())), found[5]
