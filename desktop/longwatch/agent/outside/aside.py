"""A question on the side for an outside agent, such as a judge's: a session of its own, and no tools."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from longwatch.agent.outside.history_prompt import told
from longwatch.agent.run_log import RunLog
from longwatch.backends.contract import Query
from longwatch.backends.outside.agents import Agents, driver_of, model_of
from longwatch.backends.outside.contract import Brief, Call, Input, Outcome, Process, Refused
from longwatch.backends.outside.programs import Programs
from longwatch.core.events import PlanStep
from longwatch.core.messages import Cut, Delta, Reply, Text
from longwatch.core.models import Capabilities, split_model
from longwatch.core.record import JsonObject
from longwatch.core.usage import Usage


async def reply_aside(agents: Agents, programs: Programs, query: Query, log: RunLog) -> Reply:
    agent = agents.get(split_model(query.model)[0])
    brief = Brief(
        agent,
        Path(log.chat.folder),
        model_of(query.model),
        query.effort,
        query.system,
        None,
        None,
        trusted=agents.trusts(log.chats[0].own_folder),
        aside=True,
    )
    host = _AsideHost(programs, query, brief)
    await driver_of(agent).turn(brief, host)
    parts = (Text(text=host.text),)
    return Reply(model=query.model, parts=parts, usage=host.usage, cut=host.cut, stop_reason=host.stop_reason)


class _AsideHost:
    """It keeps the answer and its price, and nothing else."""

    def __init__(self, programs: Programs, query: Query, brief: Brief) -> None:
        self.text = ""
        self.usage = Usage()
        self.cut: Cut | None = None
        self.stop_reason = ""
        self._programs = programs
        self._query = query
        self._brief = brief
        self._name = split_model(query.model)[0]

    def spawn(
        self, arguments: Sequence[str] = (), environment: Mapping[str, str] | None = None
    ) -> AbstractAsyncContextManager[Process]:
        agent, folder = self._brief.agent, self._brief.folder
        return self._programs.spawn(self._name, agent, folder, arguments, environment)

    def opening(self, *, resumed: bool) -> Input:
        return told(self._query.history, self._query.read_blob)

    def write(self, delta: Delta) -> None:
        self.text += delta.text if delta.kind == "text" else ""

    async def permit(self, call: Call) -> JsonObject:
        raise Refused("Answer without tools.")

    def spend(self, usage: Usage, *, context: int | None = None, window: int | None = None) -> None:
        self.usage += usage

    def total_cost(self, dollars: float) -> None:
        self.usage = self.usage.but(cost=dollars)

    def cut_off(self, cut: Cut, stop_reason: str) -> None:
        self.cut, self.stop_reason = cut, stop_reason

    async def steering(self) -> Input | None:
        return None

    def learn(self, capabilities: Capabilities) -> None: ...

    def remember(self, token: str) -> None: ...

    def announce(self, call: Call) -> None: ...

    async def report(self, call: str, outcome: Outcome) -> None: ...

    def plan(self, steps: Sequence[PlanStep]) -> None: ...

    def warn(self, text: str) -> None: ...
