"""The slash commands that start and control runs."""

import re
from typing import Final, NamedTuple

from longwatch.core import tool_lists
from longwatch.core.access import Level
from longwatch.core.chats import Command
from longwatch.core.errors import UserError
from longwatch.core.runs import DEFAULT_ITERATIONS, MOST_ITERATIONS
from longwatch.rpc.methods.chats import Sent
from longwatch.rpc.methods.runs import UpdateRun
from longwatch.runtime.features.runs.launcher import RunSpec
from longwatch.runtime.features.runs.methods import RunMethods
from longwatch.runtime.kernel.commands import CommandCall, CommandTable
from longwatch.store.store import Store

LOOP_USAGE: Final = "TEXT [--until GOAL] [--iterations N]"
_LOOP_OPTION: Final = re.compile(r"(?<!\S)--(until|iterations)(?:[\s=]+|$)")
_QUOTED: Final = re.compile(r"""(["'])(.+?)\1(?:\s+(.*))?""", re.DOTALL)
_COUNT: Final = re.compile(r"([0-9]{1,5})(?:\s+(.*))?", re.DOTALL)


class RunCommands:
    def __init__(self, store: Store, runs: RunMethods) -> None:
        self._store = store
        self._runs = runs

    def add_to(self, commands: CommandTable) -> None:
        task = Command(name="task", argument="TEXT", summary="Do this in the background")
        loop = Command(name="loop", argument=LOOP_USAGE, summary="Repeat this in the background")
        tools = Command(
            name="tools", argument="LIST", summary="Show or change the run's tools", needs=Level.TRUSTED
        )
        compact = Command(name="compact", summary="Summarise the history for the model")
        commands.add(10, task, self._start_task, _parse_task)
        commands.add(20, loop, self._start_loop, parse_loop)
        commands.add(40, tools, self._show_or_set_tools)
        commands.add(50, compact, self._start_compaction)

    def _start_task(self, call: CommandCall) -> str | Sent:
        return self._runs.start_in_own_chat(call, RunSpec.background(_parse_task(call.argument)))

    def _start_loop(self, call: CommandCall) -> str | Sent:
        return self._runs.start_in_own_chat(call, RunSpec.background(*parse_loop(call.argument)))

    def _show_or_set_tools(self, call: CommandCall) -> str:
        run = self._store.runs.unended_in(call.chat.id)
        if run is None:
            raise UserError("A tool list belongs to a run, and this chat has none that is live or suspended.")
        run = self._runs.update(UpdateRun(run=run.id, tools=tool_lists.split(call.argument) or None))
        return f"Tools: {tool_lists.in_words(run.tools)}"

    def _start_compaction(self, call: CommandCall) -> Sent:
        if not call.chat.titled or call.chat.type:
            raise UserError("There is nothing to summarise yet.")
        spec = RunSpec("compaction", f"Summarise {call.chat.title}")
        return self._runs.launcher.launch(call.chat, spec, call.limits)


def _parse_task(argument: str) -> str:
    if not argument:
        raise UserError("Say what to do: /task TEXT")
    return argument


class LoopArguments(NamedTuple):
    text: str
    until: str | None
    iterations: int


def parse_loop(argument: str) -> LoopArguments:
    """Parse what follows /loop. There is no shell quoting, since a prompt is full of apostrophes."""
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
