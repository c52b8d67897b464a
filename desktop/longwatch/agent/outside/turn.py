"""Handing a turn to an outside agent, and leaving a sound history however it ends."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from longwatch.agent.attachments import Attacher
from longwatch.agent.gate import Gate
from longwatch.agent.halt import Halt
from longwatch.agent.hooks import PromptInbox
from longwatch.agent.model_retry import THINKING
from longwatch.agent.outside.driver_host import TurnHost
from longwatch.agent.outside.mcp_server import TurnMcpServer
from longwatch.agent.outside.recorder import OutsideRecorder
from longwatch.agent.outside.tool_calls import OutsideCalls, wait_for_any
from longwatch.agent.repetition import check_for_repetition
from longwatch.agent.run_limits import EffectiveLimits
from longwatch.agent.run_log import RunLog
from longwatch.agent.worker_supervision import check_worker
from longwatch.backends.outside.agents import Agents, driver_of, model_of
from longwatch.backends.outside.contract import BridgeSpec, OutsideTurnSpec, StaleSession
from longwatch.backends.outside.programs import Programs
from longwatch.changes.tracker import ChangeTracker
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.limits import KILL_AFTER_SECONDS
from longwatch.core.messages import ToolSpec
from longwatch.core.models import split_model
from longwatch.core.runs import Activity
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.database import CannotSave
from longwatch.system.children import wait_despite_cancel
from longwatch.tools.tool import Toolbox


@dataclass(eq=False)
class OutsideTurn:
    _log: RunLog
    _limits: EffectiveLimits
    _gate: Gate
    _attacher: Attacher
    _inbox: PromptInbox
    _toolbox: Toolbox
    _agents: Agents
    _programs: Programs
    _sandboxes: Sandboxes
    _changes: ChangeTracker

    def __post_init__(self) -> None:
        self.model = self._agents.describe(self._log.model)
        self._recorder = OutsideRecorder(self._log, self._toolbox, self.model.id)
        self._name = split_model(self.model.id)[0]
        self._agent = self._agents.get(self._name)
        self._folder = self._log.folder

    async def run(self, instructions: str, tools: Sequence[ToolSpec]) -> None:
        """Have the agent take the turn, and return once its answer is the last message."""
        log = self._log
        self._limits.check_budget(self._recorder.model)
        log.deliver_news()
        log.set_activity(Activity.THINKING, THINKING)
        try:
            try:
                await self._run_agent(instructions, tools)
            except StaleSession:
                self._recorder.session = None
                log.record(Note(text=f"{self._name} cannot resume this chat, so it is told the transcript."))
                await self._run_agent(instructions, tools)
        except CannotSave:
            raise
        except Halt:
            log.clean_up_for_pause()  # Nothing else cleans up after a worker that has reported.
            raise
        except UserError:
            await self._abandon_pending_calls()
            log.clean_up_for_pause()
            self._limits.check_budget(self._recorder.model)  # A spent budget may have caused the error.
            raise
        await self._abandon_pending_calls()
        self._recorder.record_answer()

    async def _run_agent(self, instructions: str, tools: Sequence[ToolSpec]) -> None:
        log, limits, recorder = self._log, self._limits, self._recorder
        engine = await self._programs.engine(self._agent, self._folder)
        confined = engine.confines
        unconfined = self._sandboxes.confines and not confined
        calls = OutsideCalls(log, limits, self._inbox, self._gate, self._toolbox, recorder, unconfined)
        offered = [each for each in tools if self._offers_tool(each.name, confined=confined)]
        server = TurnMcpServer(offered, self._toolbox, calls, log.read_blob)
        async with contextlib.AsyncExitStack() as stack:
            if self._agent.kind == "acp":
                recording = self._changes.recording_between_calls(log.current, self._folder)
                await stack.enter_async_context(recording)
            socket = bridge = None
            if offered and self._agents.capabilities(self._name).mcp:
                socket = Path(await stack.enter_async_context(server.serving(self._sandboxes.paths)))
                bridge = BridgeSpec(engine.bridge_command(socket), frozenset(each.name for each in offered))
            spec = self._turn_spec(instructions, bridge)
            host = TurnHost(
                log, limits, self._agents, self._programs, recorder, calls, spec, socket, self._between_steps
            )
            driving = asyncio.create_task(driver_of(self._agent).turn(spec, host))
            try:
                await wait_for_any(driving, calls.fault)
            finally:
                await wait_despite_cancel(asyncio.ensure_future(_stop_agent_and_calls(driving, calls)))
        if calls.fault.done():
            raise calls.fault.result()
        driving.result()
        if bridge and not server.was_listed:
            host.warn(
                f"{self._name} did not load Longwatch's MCP server, so it had none of your MCP servers."
            )

    def _offers_tool(self, name: str, *, confined: bool) -> bool:
        when = tool.outside if (tool := self._toolbox.find(name)) else "always"
        if when == "without_own_shell":
            return not self._agents.capabilities(self._name).own_shell
        return when == "always" or (when == "in_sandbox" and confined)

    async def _between_steps(self) -> None:
        """Check the limits and deliver new messages, as between the steps of a model."""
        if self._log.current.has_reported:
            return  # Let the agent end its turn: it reports the cost only then.
        check_worker(self._log, self._limits)
        self._log.deliver_steering()
        await self._attacher.attach_mentions()
        await self._attacher.fit_to_model()
        await check_for_repetition(self._log, self._inbox)
        self._log.deliver_news()

    def _turn_spec(self, instructions: str, bridge: BridgeSpec | None) -> OutsideTurnSpec:
        chat, session = self._log.chat, self._recorder.session
        return OutsideTurnSpec(
            agent=self._agent,
            folder=self._folder,
            model=model_of(self._recorder.model),
            effort=chat.effort,
            instructions=instructions,
            token=session.token if session else None,
            bridge=bridge,
            trusted=self._agents.trusts(self._log.chats[0].own_folder),
            dollars=self._limits.dollars_left,
            has_token_budget=self._limits.has_token_budget,
            was_cut_off=self._log.current.resumes > 0,
            tools=self._limits.tool_list().names,
        )

    async def _abandon_pending_calls(self) -> None:
        if pending := self._log.history.pending_calls:
            for call in pending:
                self._log.abandon_call(call)
            await self._inbox.resume_after_wait(self._log.run)


async def _stop_agent_and_calls(driving: asyncio.Task[None], calls: OutsideCalls) -> None:
    """Stop the program before its calls, so that the snapshot after a call holds all that it did."""
    while driving.cancel():
        await asyncio.wait([driving], timeout=KILL_AFTER_SECONDS)
    if not driving.cancelled():
        driving.exception()  # Retrieve it, or after a stop asyncio logs it as never retrieved.
    await calls.cancel_tasks()
