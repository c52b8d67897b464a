"""What an outside agent is asked for, and how its driver tells what the agent does: a turn in, events out."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NamedTuple, Protocol

from pydantic import JsonValue, ValidationError

from longwatch.core.config import Agent
from longwatch.core.errors import UserError
from longwatch.core.events import PlanStep
from longwatch.core.messages import Cut, Delta
from longwatch.core.models import Capabilities, Effort
from longwatch.core.record import JsonObject
from longwatch.core.usage import Usage
from longwatch.mcp.results import FileContent


def plan_in(todos: JsonValue) -> list[PlanStep]:
    steps = []
    for todo in todos if isinstance(todos, list) else ():
        if isinstance(todo, dict):
            fields = {"text": todo.get("content"), "status": todo.get("status")}
            with contextlib.suppress(ValidationError):  # As for one that was cancelled.
                steps.append(PlanStep.model_validate(fields))
    return steps


BRIDGE: Final = "longwatch"
"""The name by which an agent knows our MCP server."""


class Image(NamedTuple):
    media_type: str
    data: bytes


@dataclass(frozen=True)
class AgentInput:
    """What is said to the agent."""

    text: str
    images: Sequence[Image] = ()


@dataclass(frozen=True)
class BridgeSpec:
    """A stdio MCP server with the tools that we lend. Their calls pass the gate when they arrive there.

    So a driver allows them at once, and tells its host nothing of them.
    """

    command: Sequence[str]
    tools: frozenset[str]


@dataclass(frozen=True)
class OutsideTurnSpec:
    agent: Agent
    folder: Path
    model: str | None
    """The agent's own name for it, or None for its default."""
    effort: Effort
    instructions: str
    """To add to its system prompt. Where that cannot be done, they go before a session's first input."""
    token: str | None
    """Of the session to go on with."""
    bridge: BridgeSpec | None
    trusted: bool
    """Whether the folder's own settings, hooks and servers may be loaded."""
    dollars: float | None = None
    """What is left of the run's cost budget."""
    has_token_budget: bool = False
    was_cut_off: bool = False
    """Whether the run has been resumed, so that the session may end in the middle of a step."""
    tools: frozenset[str] = frozenset()
    """The run's tool list. The gate keeps it, but an agent wastes no steps on what it is not offered."""
    aside: bool = False
    """Whether it is one question, such as a judge's, whose session nobody will go on with."""


@dataclass(frozen=True)
class OutsideCall:
    """A call of one of the agent's own tools, in our terms where we have a tool like it.

    Those are `shell` (command), `read`, `write` and `edit` (path), `grep` and `find` (pattern, path) and
    `fetch` (url), with any further arguments. Any other name is taken for an action that may do anything.
    """

    id: str
    """The agent's own."""
    name: str
    arguments: JsonObject
    diff: str | None = None
    """What it would change, as a unified diff."""
    revisable: bool = False
    """Whether it can be run with other arguments than the agent's."""


@dataclass(frozen=True)
class OutsideCallResult:
    text: str
    failed: bool = False
    diff: str | None = None
    images: Sequence[FileContent] = ()


class CallRefused(UserError):
    """The call may not run. The message is for the agent, and the call's result is recorded already."""

    def __init__(self, message: str, *, has_note: bool = False) -> None:
        super().__init__(message)
        self.has_note = has_note
        """Whether the user wrote a part of it."""


class StaleSession(UserError):
    """The agent cannot go on from that token, and has done nothing. It will be started again with none."""


class Process(Protocol):
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader

    async def read_line(self) -> bytes:
        """However long it is. Once the output has ended, it raises the `failure`."""

    async def failure(self) -> UserError:
        """How the program ended, with the last of its stderr."""


class DriverHost(Protocol):
    """Whatever these raise, but for Refused, must end the turn: a driver lets it through."""

    def spawn(
        self, arguments: Sequence[str] = (), environment: Mapping[str, str] | None = None
    ) -> AbstractAsyncContextManager[Process]:
        """The agent's command, with these after its own arguments and beneath its own variables.

        It runs in the sandbox if it should. Leaving the block ends all that it started.
        """

    def learn(self, capabilities: Capabilities) -> None:
        """What the running program says that it can do."""

    def opening(self, *, resumed: bool) -> AgentInput:
        """What begins the turn. For a new session, that includes the chat so far."""

    async def steering(self) -> AgentInput | None:
        """What the user has said since, to be passed on at once. Ask between the agent's steps."""

    def remember(self, token: str) -> None:
        """As soon as the session has one."""

    def write(self, delta: Delta) -> None:
        """Text or reasoning, each piece once."""

    def announce(self, call: OutsideCall) -> None:
        """A call whose arguments are known, and that may run without asking. It may still ask."""

    async def permit(self, call: OutsideCall) -> JsonObject:
        """The arguments that it may run with, or Refused. It may take days, and several may wait at once."""

    async def report(self, call: str, outcome: OutsideCallResult) -> None:
        """The end of a call that was announced or permitted. Any other is ignored."""

    def plan(self, steps: Sequence[PlanStep]) -> None: ...

    def spend(self, usage: Usage, *, context: int | None = None, window: int | None = None) -> None:
        """What was used since the last time, and how many tokens the context now holds, and can hold."""

    def total_cost(self, dollars: float) -> None:
        """What the session has cost since it began. What `spend` has not counted of that is added."""

    def cut_off(self, cut: Cut, stop_reason: str) -> None:
        """Report that the agent's last reply of the turn did not come to its end."""

    def warn(self, text: str) -> None:
        """For the user."""


class Driver(Protocol):
    """How to talk to one kind of agent. It keeps nothing from turn to turn."""

    models: Sequence[str]
    """Those to offer beside `default`."""

    def capabilities(self, agent: Agent) -> Capabilities:
        """What is assumed until the program says otherwise."""

    def program(self, agent: Agent) -> str: ...

    def login(self, agent: Agent) -> Sequence[str]:
        """Where it keeps its login and its sessions, unless the config says."""

    async def turn(self, brief: OutsideTurnSpec, host: DriverHost) -> None:
        """Return once the agent has answered and its program has ended. A stop is a cancellation.

        Whatever fails is a UserError.
        """
