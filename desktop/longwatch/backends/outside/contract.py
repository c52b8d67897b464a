"""The interface between a driver, which talks to an outside agent, and the host, which records its turn."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NamedTuple, Protocol

from pydantic import JsonValue, ValidationError

from longwatch.backends.json_values import as_list, as_object
from longwatch.core.config import Agent
from longwatch.core.errors import UserError
from longwatch.core.events import PlanStep
from longwatch.core.messages import Cut, Delta
from longwatch.core.models import Capabilities, Effort
from longwatch.core.record import JsonObject
from longwatch.core.usage import Usage
from longwatch.mcp.results import ResultFile


def parse_todos(todos: JsonValue) -> list[PlanStep]:
    """Convert a to-do list, as Claude Code and opencode both write it, into plan steps."""
    steps = []
    for todo in map(as_object, as_list(todos)):
        with contextlib.suppress(ValidationError):  # As for one that was cancelled.
            steps.append(PlanStep.model_validate({"text": todo.get("content"), "status": todo.get("status")}))
    return steps


BRIDGE: Final = "longwatch"
"""The name by which an agent knows our MCP server."""


class Image(NamedTuple):
    media_type: str
    data: bytes


@dataclass(frozen=True)
class AgentInput:
    text: str
    images: Sequence[Image] = ()


@dataclass(frozen=True)
class BridgeSpec:
    """The stdio MCP server through which the agent calls Longwatch's own tools.

    Those calls pass the gate when they arrive there, so a driver allows them at once and does not report
    them.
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
    """Text to add to its system prompt, or where that cannot be done, before a session's first input."""
    token: str | None
    """The id of the session to resume."""
    bridge: BridgeSpec | None
    trusted: bool
    """Whether the folder's own settings, hooks and servers may be loaded."""
    dollars: float | None = None
    """What is left of the run's cost budget."""
    has_token_budget: bool = False
    was_cut_off: bool = False
    """Whether the run has been resumed, so that the session may end in the middle of a step."""
    tools: frozenset[str] = frozenset()
    """The run's tool list. The gate enforces it, but an agent wastes no steps on tools it never sees."""
    aside: bool = False
    """Whether this is a one-off question, such as a judge's, whose session is never resumed."""


@dataclass(frozen=True)
class OutsideCall:
    """A call of one of the agent's own tools, in our terms where we have a tool like it.

    Those are `shell` (command), `read`, `write` and `edit` (path), `grep` and `find` (pattern, path) and
    `fetch` (url), with any further arguments. Any other name is taken for an action that may do anything.
    """

    id: str
    """The agent's own id for the call."""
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
    images: Sequence[ResultFile] = ()


class CallRefused(UserError):
    """The call may not run. The message is for the agent, and the call's result is recorded already."""

    def __init__(self, message: str, *, has_note: bool = False) -> None:
        super().__init__(message)
        self.has_note = has_note
        """Whether the user wrote a part of it."""


class StaleSession(UserError):
    """The agent cannot resume that session, and has done nothing. It will be started again with a new one."""


class Process(Protocol):
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader

    async def read_line(self) -> bytes:
        """Read a line of any length. Once the output has ended, raise the `failure`."""

    async def failure(self) -> UserError:
        """Return an error that says how the program ended, with the last of its stderr."""


class DriverHost(Protocol):
    """Receives a turn's events. A driver lets all that these raise end the turn, except CallRefused."""

    def spawn(
        self, arguments: Sequence[str] = (), environment: Mapping[str, str] | None = None
    ) -> AbstractAsyncContextManager[Process]:
        """Start the agent's command, in the sandbox if it should be, with more arguments and variables.

        The agent's own variables win. Leaving the block ends all that it started.
        """

    def record_capabilities(self, capabilities: Capabilities) -> None:
        """Record what the running program says that it can do."""

    def first_input(self, *, resumed: bool) -> AgentInput:
        """Return the turn's first input. For a new session, that includes the chat so far."""

    async def take_steering(self) -> AgentInput | None:
        """Return what the user has said since, to be passed on at once. Call it between the agent's steps."""

    def save_session_id(self, token: str) -> None:
        """Save the session's id. Call it as soon as the session has one."""

    def add_delta(self, delta: Delta) -> None:
        """Add a piece of text or reasoning to the reply. Pass each piece once."""

    def announce_call(self, call: OutsideCall) -> None:
        """Record a call whose arguments are known, and that may run without asking. It may still ask."""

    async def permit_call(self, call: OutsideCall) -> JsonObject:
        """Return the arguments to run a call with, or raise CallRefused. Several calls may wait, for days."""

    async def report_result(self, call: str, outcome: OutsideCallResult) -> None:
        """Record the result of a call that was announced or permitted. Any other is ignored."""

    def set_plan(self, steps: Sequence[PlanStep]) -> None: ...

    def add_usage(self, usage: Usage, *, context: int | None = None, window: int | None = None) -> None:
        """Add the usage since the last time, and note how many tokens the context holds and can hold."""

    def set_total_cost(self, dollars: float) -> None:
        """Set what the session has cost since it began. The part that was not yet counted is added."""

    def mark_cut_off(self, cut: Cut, stop_reason: str) -> None:
        """Report that the agent's last reply of the turn did not come to its end."""

    def warn(self, text: str) -> None:
        """Show the user a warning."""


class Driver(Protocol):
    """Talks to one kind of agent. It keeps nothing from turn to turn."""

    models: Sequence[str]
    """The models to offer beside `default`."""

    def capabilities(self, agent: Agent) -> Capabilities:
        """Return the capabilities to assume until the program says otherwise."""

    def login_paths(self, agent: Agent) -> Sequence[str]:
        """Return the paths that hold the agent's login and sessions, unless the config names others."""

    async def turn(self, spec: OutsideTurnSpec, host: DriverHost) -> None:
        """Run one turn, until the agent has answered and its program has ended.

        A stop is a cancellation, and any failure is a UserError.
        """
