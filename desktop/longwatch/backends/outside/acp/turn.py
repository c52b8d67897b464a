"""One turn: what the agent says and asks goes to the host, in the order in which it was said.

The protocol has no way to speak during a prompt, or to give a reason with a denial. So a turn may take
several prompts: when there is something to say, one is cancelled between two steps, or else waited out.
"""

import asyncio
import base64
import contextlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final, Literal

from acp import schema

from longwatch.backends.outside.acp.connection import AcpConnection, AcpError, PermissionQuestion
from longwatch.backends.outside.acp.quirks import AgentQuirks
from longwatch.backends.outside.acp.session import AcpSession, open_session
from longwatch.backends.outside.acp.tool_calls import AgentCall, Update
from longwatch.backends.outside.contract import (
    BRIDGE,
    AgentInput,
    CallRefused,
    DriverHost,
    OutsideCall,
    OutsideCallResult,
    OutsideTurnSpec,
    StaleSession,
)
from longwatch.backends.stop_reasons import classify_ending
from longwatch.core.errors import UserError
from longwatch.core.events import PlanStep
from longwatch.core.messages import Delta
from longwatch.core.usage import Usage

_ARGUMENTS_SECONDS: Final = 5
_CANCEL_SECONDS: Final = 1
_CALLS_PER_COST_CHECK: Final = 10
"""An agent tells its cost only when a prompt ends. Under a cost budget, one ends after this many calls."""
_GO_ON: Final = "Longwatch paused you to count the cost. Go on."
_OUR_SHELL: Final = f"Your own shell tool is off. Where you have {BRIDGE}_shell, run commands with that."


async def take_turn(
    connection: AcpConnection, spec: OutsideTurnSpec, quirks: AgentQuirks, host: DriverHost
) -> None:
    session = await open_session(connection, spec, quirks, host.record_capabilities)
    if session.can_resume:
        host.save_session_id(session.id)
    if spec.bridge and quirks.servers_need_trust and not (spec.trusted or session.resumed):
        host.warn("This agent uses MCP servers only in a trusted folder. See Agents in Settings.")
    if spec.has_token_budget:
        host.warn("This agent tells its tokens late or only in part, so it can overrun a token budget.")
    turn = _Turn(connection, session, spec, quirks, host)
    try:
        await turn.run()
    except AcpError as error:
        # A crash can leave half a message in its record, which its provider then refuses at every turn.
        if session.resumed and spec.was_cut_off and not (turn.has_begun or error.needs_login):
            raise StaleSession(str(error)) from None
        raise


@dataclass
class _TrackedCall:
    call: AgentCall
    described: asyncio.Event = field(default_factory=asyncio.Event)
    announced: dict[str, OutsideCall] = field(default_factory=dict)
    """The calls that the host has been told of, by id."""
    asked: bool = False
    dropped: bool = False
    """Whether it will not run, though the agent may not say so."""
    over: bool = False


@dataclass(eq=False)
class _Turn:
    _connection: AcpConnection
    _session: AcpSession
    _spec: OutsideTurnSpec
    _quirks: AgentQuirks
    _host: DriverHost

    def __post_init__(self) -> None:
        self._calls: dict[str, _TrackedCall] = {}
        self._deciding: set[asyncio.Task[None]] = set()
        self._last_piece: tuple[str, str | None] | None = None
        self._priced = False
        self._unpriced_calls = 0
        self._pending_inputs: list[AgentInput] = []
        self._interrupted = False
        self._was_denied = False

    @property
    def has_begun(self) -> bool:
        return bool(self._calls or self._last_piece)

    async def run(self) -> None:
        resumed = self._session.resumed
        inputs = [self._host.first_input(resumed=resumed)]
        if not resumed:
            inputs[:0] = map(AgentInput, [self._spec.instructions, _OUR_SHELL * self._quirks.uses_our_shell])
        self._connection.listening = True
        while inputs:
            reason = await self._send_prompt(inputs)
            if self._interrupted:
                await self._collect_steering()  # Taking steering also checks the run's budget.
            inputs = self._pending_inputs or [AgentInput(_GO_ON)] * self._interrupted
            self._pending_inputs, self._interrupted, self._unpriced_calls = [], False, 0
        if reason == "cancelled" and self._was_denied:
            return  # Some agents end their turn at a denial.
        # Asking again would overrule the agent's own limit on steps, or whoever cancelled it.
        if (ending := classify_ending(reason)) == "aborted":
            raise UserError(f"The agent stopped before it had finished. It said: {reason}.")
        if ending != "finished":
            self._host.mark_cut_off(ending, reason)

    async def _send_prompt(self, inputs: Sequence[AgentInput]) -> str:
        """Send a prompt, handle all that arrives until it ends, and return its stop reason."""
        prompt = _prompt_request(self._session.id, inputs)
        answer = asyncio.create_task(
            self._connection.request("session/prompt", prompt, schema.PromptResponse)
        )
        answer.add_done_callback(self._connection.incoming.put_nowait)
        try:
            while (item := await self._connection.incoming.get()) is not answer:
                match item:
                    case schema.SessionNotification():
                        await self._handle_update(item)
                    case PermissionQuestion():
                        self._start_permission_task(item)
                    case _:
                        self._deciding.discard(item)
                        if not item.cancelled():
                            item.result()
        finally:
            await self._finish_prompt(answer)
        self._record_usage(answer.result().usage)
        for each in self._calls.values():
            each.dropped = True
        return answer.result().stop_reason

    @property
    def _may_interrupt(self) -> bool:
        is_idle = all(each.over or each.dropped for each in self._calls.values())
        return self._quirks.interruptible and is_idle and not self._interrupted

    async def _interrupt_if_needed(self) -> None:
        if self._may_interrupt:
            await self._collect_steering()
            if self._pending_inputs or (self._spec.dollars and self._unpriced_calls >= _CALLS_PER_COST_CHECK):
                await self._cancel_prompt()

    async def _collect_steering(self) -> None:
        if steering := await self._host.take_steering():
            self._pending_inputs.append(steering)

    async def _cancel_prompt(self) -> None:
        self._interrupted = True
        notice = schema.CancelNotification(session_id=self._session.id)
        await self._connection.notify("session/cancel", notice)

    async def _finish_prompt(self, answer: asyncio.Task[schema.PromptResponse]) -> None:
        """End the prompt and its open questions. A stopped agent gets a moment to save its session."""
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_CANCEL_SECONDS):
                    if not answer.done():
                        await self._cancel_prompt()
                    for task in self._deciding:
                        task.cancel()
                    await asyncio.wait([answer])
        finally:
            for each in (tasks := [answer, *self._deciding]):
                each.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        while not self._connection.incoming.empty():
            match self._connection.incoming.get_nowait():
                case schema.SessionNotification(update=schema.UsageUpdate() as usage):
                    self._record_context_and_cost(usage)
                case PermissionQuestion() as question:
                    question.answer(None)

    async def _handle_update(self, notice: schema.SessionNotification) -> None:
        match update := notice.update:
            case schema.ToolCallStart() | schema.ToolCallProgress():
                await self._report_call_progress(self._track_call(update))
            case _ if notice.session_id != self._session.id:
                pass  # Of a subagent, only the calls matter.
            case schema.AgentMessageChunk():
                self._stream_chunk("text", update)
            case schema.AgentThoughtChunk():
                self._stream_chunk("reasoning", update)
            case schema.AgentPlanUpdate():
                steps = [PlanStep(text=each.content, status=each.status) for each in update.entries]
                self._host.set_plan(steps)
            case schema.UsageUpdate():
                self._record_context_and_cost(update)

    def _record_context_and_cost(self, update: schema.UsageUpdate) -> None:
        self._host.add_usage(Usage(), context=update.used or None, window=update.size or None)
        if update.cost and update.cost.currency == "USD":
            self._priced, self._unpriced_calls = True, 0
            self._host.set_total_cost(update.cost.amount)

    def _stream_chunk(
        self, kind: Literal["text", "reasoning"], chunk: schema.AgentMessageChunk | schema.AgentThoughtChunk
    ) -> None:
        match block := chunk.content:
            case schema.TextContentBlock():
                text = block.text
            case schema.ResourceContentBlock():
                text = f"[{block.name}]({block.uri})"
            case _:
                text = f"({block.type} not shown)"
        last, self._last_piece = self._last_piece, (kind, chunk.message_id)
        is_another_message = last is not None and last[0] == kind and last != self._last_piece
        self._host.add_delta(Delta(kind=kind, text="\n\n" * is_another_message + text))

    def _track_call(self, update: Update) -> _TrackedCall:
        tracked = self._calls.get(update.tool_call_id)
        # Some models give every call the same id.
        if tracked is None or (tracked.over and not isinstance(update, schema.ToolCallProgress)):
            own = update.tool_call_id if tracked is None else f"{tracked.call.id}+"
            call = AgentCall(own, self._spec.folder, self._quirks)
            tracked = self._calls[update.tool_call_id] = _TrackedCall(call)
        if not tracked.over:
            tracked.call.apply_update(update)
            self._last_piece = None
        return tracked

    async def _report_call_progress(self, tracked: _TrackedCall) -> None:
        """Tell the host of a call's start, result or plan. After a result, interrupt the agent if needed."""
        call = tracked.call
        if tracked.over or call.status == "pending":
            return
        tracked.described.set()
        tracked.over = call.status in ("completed", "failed")
        if call.is_plan_tool:
            if call.status == "completed":
                self._host.set_plan(call.plan_steps())
        elif not (tracked.announced or tracked.asked or call.is_bridged(self._spec.bridge)):
            for each in call.as_our_calls() if call.is_described or tracked.over else ():
                tracked.announced[each.id] = each
                self._host.announce_call(each)
        if tracked.over:
            for each in [*tracked.announced.values()]:
                await self._host.report_result(each.id, call.result_of(each))
            self._unpriced_calls += 1
            await self._interrupt_if_needed()

    def _start_permission_task(self, question: PermissionQuestion) -> None:
        if self._interrupted:
            question.answer(None)
            return
        tracked = self._track_call(question.request.tool_call)
        tracked.asked = True
        self._deciding.add(task := asyncio.create_task(self._answer_permission(question, tracked)))
        task.add_done_callback(self._connection.incoming.put_nowait)
        task.add_done_callback(lambda _: question.answer(None))

    async def _answer_permission(self, question: PermissionQuestion, tracked: _TrackedCall) -> None:
        """Allow or reject a call once. After "always" the agent would stop asking, and escape our rules."""
        options = {option.kind: option.option_id for option in reversed(question.request.options)}
        if self._quirks.asks_early:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(tracked.described.wait(), _ARGUMENTS_SECONDS)
        if "allow_once" not in options:
            self._host.warn(
                "The agent asked for a permission that cannot be given just once, and was refused."
            )
        allowed = "allow_once" in options and await self._ask_gate(tracked)
        if tracked.dropped and self._pending_inputs and self._may_interrupt:
            await self._cancel_prompt()  # Before the answer, or it would ask its model without the note.
        question.answer(options.get("allow_once" if allowed else "reject_once"))

    async def _ask_gate(self, tracked: _TrackedCall) -> bool:
        """Return whether the gate permits every part of a call. A denial fails the other parts too."""
        if tracked.call.is_bridged(self._spec.bridge):
            return True
        for call in tracked.call.as_our_calls():
            tracked.announced[call.id] = call
            try:
                await self._host.permit_call(call)
            except CallRefused as refusal:
                tracked.dropped = self._was_denied = True
                if refusal.has_note:
                    note = f"About {call.name} {json.dumps(call.arguments)}: {refusal}"
                    self._pending_inputs.append(AgentInput(note))
                del tracked.announced[call.id]
                denied = OutsideCallResult("Another part of this call was denied.", failed=True)
                while tracked.announced:
                    other, _ = tracked.announced.popitem()
                    await self._host.report_result(other, denied)
                return False
        return True

    def _record_usage(self, used: schema.Usage | None) -> None:
        usage = Usage(cost=0.0 if self._priced else None)
        if used:
            read, written = used.cached_read_tokens or 0, used.cached_write_tokens or 0
            # Agents differ on whether the input includes the cache, and the output the reasoning.
            sent = max(0, min(used.input_tokens + read + written, used.total_tokens - used.output_tokens))
            usage = usage.but(
                input_tokens=sent,
                output_tokens=used.total_tokens - sent,
                cache_read_tokens=read,
                cache_write_tokens=written,
            )
        self._host.add_usage(usage)


def _prompt_request(session: str, inputs: Sequence[AgentInput]) -> schema.PromptRequest:
    text = schema.TextContentBlock(type="text", text="\n\n".join(each.text for each in inputs if each.text))
    images = (
        schema.ImageContentBlock(type="image", mime_type=kind, data=base64.b64encode(data).decode())
        for each in inputs
        for kind, data in each.images
    )
    return schema.PromptRequest(session_id=session, prompt=[text, *images])
