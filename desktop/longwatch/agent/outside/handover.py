"""Handing a turn to an outside agent, and leaving a sound history however it ends."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final

from longwatch.agent.attaching import Attacher
from longwatch.agent.gate import Gate
from longwatch.agent.halt import Halt
from longwatch.agent.model_retry import THINKING
from longwatch.agent.outside.bridge import BridgeServer
from longwatch.agent.outside.calls import Calls, either
from longwatch.agent.outside.host import TurnHost
from longwatch.agent.outside.recorder import Recorder
from longwatch.agent.repetition import check_for_repetition
from longwatch.agent.run_log import RunLog
from longwatch.agent.services import Services
from longwatch.agent.worker import oversee
from longwatch.backends.outside.agents import driver_of, model_of
from longwatch.backends.outside.contract import Bridge, Brief, Stale
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.limits import KILL_AFTER_SECONDS
from longwatch.core.messages import ToolSpec
from longwatch.core.models import AgentInfo, split_model
from longwatch.core.runs import Activity
from longwatch.sandbox.advice import Situation
from longwatch.sandbox.guest import bridge_command
from longwatch.store.database import CannotSave
from longwatch.system.children import to_the_end

_ITS_OWN: Final = frozenset({"write", "edit", "fetch"})
# A restart could not reach the sandbox that an agent's own commands are in.
_FOR_COMMANDS: Final = frozenset({"shell", "background", "request_restart"})


def situation_of(agent: AgentInfo, situation: Situation) -> Situation:
    """That of its commands."""
    if not agent.capabilities.own_shell:
        return situation
    return replace(situation, engine="none") if agent.grants is None else replace(situation, network=True)


class Handover:
    def __init__(self, services: Services, log: RunLog, gate: Gate, attacher: Attacher, model: str) -> None:
        self._services = services
        self._log = log
        self._gate = gate
        self._attacher = attacher
        self._scribe = Recorder(services.store, log, model)
        self._name = split_model(model)[0]
        self._agent = services.agents.get(self._name)
        self._folder = Path(log.chat.folder)

    async def run(self, instructions: str, tools: Sequence[ToolSpec]) -> None:
        """Return once the agent's answer is the last message."""
        log = self._log
        log.allowance.check_budget(self._scribe.model)
        log.deliver_news()
        log.doing(Activity.THINKING, THINKING)
        try:
            try:
                await self._attempt(instructions, tools)
            except Stale:
                self._scribe.session = None
                log.record(Note(text=f"{self._name} cannot resume this chat, so it is told the transcript."))
                await self._attempt(instructions, tools)
        except CannotSave:
            raise
        except Halt:
            log.tidy_for_pause()  # A worker that has reported is not tidied up after.
            raise
        except UserError:
            await self._give_up_calls()
            log.tidy_for_pause()
            log.allowance.check_budget(self._scribe.model)  # That may be why it ended.
            raise
        await self._give_up_calls()
        self._scribe.answer()

    async def _attempt(self, instructions: str, tools: Sequence[ToolSpec]) -> None:
        services, log = self._services, self._log
        engine = await services.programs.engine(self._agent, self._folder)
        confined = engine != "none"
        unconfined = services.sandboxes.confines and not confined
        calls = Calls(services, log, self._gate, self._scribe, unconfined=unconfined)
        lent = [each for each in tools if self._lends(each.name, confined=confined)]
        server = BridgeServer(lent, services.toolbox, calls, log.read_blob)
        async with contextlib.AsyncExitStack() as stack:
            if self._agent.kind == "acp":
                await stack.enter_async_context(
                    services.changes.recording_between_calls(log.current, self._folder)
                )
            socket = bridge = None
            if lent and services.agents.capabilities(self._name).mcp:
                socket = Path(await stack.enter_async_context(server.serving(services.paths)))
                bridge = Bridge(bridge_command(engine, socket), frozenset(each.name for each in lent))
            brief = self._brief(instructions, bridge)
            host = TurnHost(services, log, self._scribe, calls, brief, socket, self._catch_up)
            driving = asyncio.create_task(driver_of(self._agent).turn(brief, host))
            try:
                await either(driving, calls.fault)
            finally:
                await to_the_end(asyncio.ensure_future(_end(driving, calls)))
        if calls.fault.done():
            raise calls.fault.result()
        driving.result()
        if bridge and not server.was_listed:
            host.warn(
                f"{self._name} did not load Longwatch's MCP server, so it had none of your MCP servers."
            )

    def _lends(self, tool: str, *, confined: bool) -> bool:
        if tool in _FOR_COMMANDS:
            return not self._services.agents.capabilities(self._name).own_shell
        # From inside the sandbox, only our `read` reaches attachments and whole results.
        return confined if tool == "read" else tool not in _ITS_OWN

    async def _catch_up(self) -> None:
        """What comes between a model's steps."""
        if self._log.current.has_reported:
            return  # It is left to end its turn, since only then does it say what that cost.
        oversee(self._services, self._log)
        self._log.deliver_steering()
        await self._attacher.attach()
        await self._attacher.fit()
        await check_for_repetition(self._services, self._log)
        self._log.deliver_news()

    def _brief(self, instructions: str, bridge: Bridge | None) -> Brief:
        chat, session = self._log.chat, self._scribe.session
        return Brief(
            agent=self._agent,
            folder=self._folder,
            model=model_of(self._scribe.model),
            effort=chat.effort,
            instructions=instructions,
            token=session.token if session else None,
            bridge=bridge,
            trusted=self._services.agents.trusts(self._log.chats[0].own_folder),
            dollars=self._log.allowance.dollars_left,
            has_token_budget=self._log.allowance.has_token_budget,
            was_cut_off=self._log.current.resumes > 0,
            tools=self._log.allowance.tool_list().names,
        )

    async def _give_up_calls(self) -> None:
        if pending := self._log.history.pending:
            for call in pending:
                self._log.give_up(call)
            await self._services.inbox.go_on(self._log.run)


async def _end(driving: asyncio.Task[None], calls: Calls) -> None:
    """The program first, so that the snapshot after a call holds all that the call did."""
    while driving.cancel():
        await asyncio.wait([driving], timeout=KILL_AFTER_SECONDS)
    if not driving.cancelled():
        driving.exception()  # After a stop, nobody else asks for it.
    await calls.close()
