"""What a driver is handed for a turn of a chat."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from longwatch.agent.outside.calls import Calls
from longwatch.agent.outside.history_prompt import told, unseen
from longwatch.agent.outside.recorder import Recorder
from longwatch.agent.run_limits import EffectiveLimits
from longwatch.agent.run_log import RunLog
from longwatch.backends.outside.agents import Agents
from longwatch.backends.outside.contract import Brief, Call, Input, Outcome, Process
from longwatch.backends.outside.programs import Programs
from longwatch.core.events import Note, Planned, PlanStep
from longwatch.core.messages import Cut, Delta, UserMessage
from longwatch.core.models import Capabilities, split_model
from longwatch.core.record import JsonObject
from longwatch.core.usage import Usage


class TurnHost:
    def __init__(
        self,
        log: RunLog,
        limits: EffectiveLimits,
        agents: Agents,
        programs: Programs,
        recorder: Recorder,
        calls: Calls,
        brief: Brief,
        bridge: Path | None,
        catch_up: Callable[[], Awaitable[None]],
    ) -> None:
        self._limits = limits
        self._agents = agents
        self._programs = programs
        self._log = log
        self._recorder = recorder
        self._calls = calls
        self._brief = brief
        self._bridge = bridge
        self._catch_up = catch_up
        self._told = len(log.history.messages)
        self._name = split_model(recorder.model)[0]

    def spawn(
        self, arguments: Sequence[str] = (), environment: Mapping[str, str] | None = None
    ) -> AbstractAsyncContextManager[Process]:
        agent, folder = self._brief.agent, self._brief.folder
        return self._programs.spawn(
            self._name, agent, folder, arguments, environment, self._bridge, self._log.chat_id
        )

    def learn(self, capabilities: Capabilities) -> None:
        self._agents.learn(self._name, capabilities)

    def opening(self, *, resumed: bool) -> Input:
        messages, session = self._log.history.messages, self._recorder.session
        if resumed and session:
            messages = unseen(messages[session.messages :], self._name)
        said = told(messages, self._log.read_blob)
        if said.images and not self._agents.capabilities(self._name).images:
            self.warn(f"{self._name} takes no images, so it got only the text.")
            return Input(said.text)
        return said

    async def steering(self) -> Input | None:
        log = self._log
        self._limits.check_budget(self._recorder.model)
        if log.history.pending:
            return None
        await self._catch_up()
        new = [each for each in log.history.messages[self._told :] if isinstance(each, UserMessage)]
        self._told = len(log.history.messages)
        return told(new, log.read_blob) if new else None

    def remember(self, token: str) -> None:
        self._recorder.remember(token)

    def write(self, delta: Delta) -> None:
        self._log.stream(delta)

    def announce(self, call: Call) -> None:
        self._calls.announce(call)

    async def permit(self, call: Call) -> JsonObject:
        return await self._calls.permit(call)

    async def report(self, call: str, outcome: Outcome) -> None:
        await self._calls.report(call, outcome)

    def plan(self, steps: Sequence[PlanStep]) -> None:
        self._log.record(Planned(steps=tuple(steps)))

    def spend(self, usage: Usage, *, context: int | None = None, window: int | None = None) -> None:
        self._recorder.spend(usage, context, window)

    def total_cost(self, dollars: float) -> None:
        self._recorder.total_cost(dollars)

    def cut_off(self, cut: Cut, stop_reason: str) -> None:
        self._recorder.cut_off(cut, stop_reason)

    def warn(self, text: str) -> None:
        self._log.record(Note(text=self._log.store.masked(text), level="warning"))
