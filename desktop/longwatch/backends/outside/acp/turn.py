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
from longwatch.backends.stop_reasons import ending_of
from longwatch.core.errors import UserError
from longwatch.core.events import PlanStep
from longwatch.core.messages import Delta
from longwatch.core.usage import Usage

_ARGUMENTS_SECONDS: Final = 5
_CANCEL_SECONDS: Final = 1
_CALLS_PER_RECKONING: Final = 10
"""An agent tells its cost only when a prompt ends. Under a cost budget, one ends after this many calls."""
_GO_ON: Final = "Longwatch paused you to count the cost. Go on."
_OUR_SHELL: Final = f"Your own shell tool is off. Where you have {BRIDGE}_shell, run commands with that."


async def take_turn(
    channel: AcpConnection, brief: OutsideTurnSpec, dialect: AgentQuirks, host: DriverHost
) -> None:
    session = await open_session(channel, brief, dialect, host.learn)
    if session.can_resume:
        host.remember(session.id)
    if brief.bridge and dialect.servers_need_trust and not (brief.trusted or session.resumed):
        host.warn("This agent uses MCP servers only in a trusted folder. See Agents in Settings.")
    if brief.has_token_budget:
        host.warn("This agent tells its tokens late or only in part, so it can overrun a token budget.")
    turn = _Turn(channel, session, brief, dialect, host)
    try:
        await turn.take()
    except AcpError as error:
        # A crash can leave half a message in its record, which its provider then refuses at every turn.
        if session.resumed and brief.was_cut_off and not (turn.has_begun or error.needs_login):
            raise StaleSession(str(error)) from None
        raise


@dataclass
class _Open:
    call: AgentCall
    described: asyncio.Event = field(default_factory=asyncio.Event)
    told: dict[str, OutsideCall] = field(default_factory=dict)
    """What the host has been told of it, by id."""
    asked: bool = False
    dropped: bool = False
    """Whether it will not run, though the agent may not say so."""
    over: bool = False


class _Turn:
    def __init__(
        self,
        channel: AcpConnection,
        session: AcpSession,
        brief: OutsideTurnSpec,
        dialect: AgentQuirks,
        host: DriverHost,
    ) -> None:
        self._channel, self._session, self._host = channel, session, host
        self._brief, self._dialect = brief, dialect
        self._calls: dict[str, _Open] = {}
        self._deciding: set[asyncio.Task[None]] = set()
        self._last_piece: tuple[str, str | None] | None = None
        self._priced = False
        self._unpriced_calls = 0
        self._unsaid: list[AgentInput] = []
        self._interrupted = False
        self._was_denied = False

    @property
    def has_begun(self) -> bool:
        return bool(self._calls or self._last_piece)

    async def take(self) -> None:
        resumed = self._session.resumed
        said = [self._host.opening(resumed=resumed)]
        if not resumed:
            said[:0] = map(AgentInput, [self._brief.instructions, _OUR_SHELL * self._dialect.borrows_shell])
        self._channel.listening = True
        while said:
            reason = await self._prompt(said)
            if self._interrupted:
                await self._collect_steering()  # That also holds it to its budget.
            said = self._unsaid or [AgentInput(_GO_ON)] * self._interrupted
            self._unsaid, self._interrupted, self._unpriced_calls = [], False, 0
        if reason == "cancelled" and self._was_denied:
            return  # Some agents end their turn at a denial.
        # Asking again would overrule the agent's own limit on steps, or whoever cancelled it.
        if (ending := ending_of(reason)) == "aborted":
            raise UserError(f"The agent stopped before it had finished. It said: {reason}.")
        if ending != "finished":
            self._host.cut_off(ending, reason)

    async def _prompt(self, said: Sequence[AgentInput]) -> str:
        """Why it ended."""
        request = _request(self._session.id, said)
        answer = asyncio.create_task(self._channel.ask("session/prompt", request, schema.PromptResponse))
        answer.add_done_callback(self._channel.news.put_nowait)
        try:
            while (news := await self._channel.news.get()) is not answer:
                match news:
                    case schema.SessionNotification():
                        await self._hear(news)
                    case PermissionQuestion():
                        self._consider(news)
                    case _:
                        self._deciding.discard(news)
                        if not news.cancelled():
                            news.result()
        finally:
            await self._wind_up(answer)
        self._count(answer.result().usage)
        for each in self._calls.values():
            each.dropped = True
        return answer.result().stop_reason

    @property
    def _may_interrupt(self) -> bool:
        is_idle = all(each.over or each.dropped for each in self._calls.values())
        return self._dialect.interruptible and is_idle and not self._interrupted

    async def _between_steps(self) -> None:
        if self._may_interrupt:
            await self._collect_steering()
            if self._unsaid or (self._brief.dollars and self._unpriced_calls >= _CALLS_PER_RECKONING):
                await self._cancel()

    async def _collect_steering(self) -> None:
        if steering := await self._host.steering():
            self._unsaid.append(steering)

    async def _cancel(self) -> None:
        self._interrupted = True
        await self._channel.tell("session/cancel", schema.CancelNotification(session_id=self._session.id))

    async def _wind_up(self, answer: asyncio.Task[schema.PromptResponse]) -> None:
        """An agent that is stopped gets a moment to put its own record in order."""
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_CANCEL_SECONDS):
                    if not answer.done():
                        await self._cancel()
                    for task in self._deciding:
                        task.cancel()
                    await asyncio.wait([answer])
        finally:
            for each in (tasks := [answer, *self._deciding]):
                each.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        while not self._channel.news.empty():
            match self._channel.news.get_nowait():
                case schema.SessionNotification(update=schema.UsageUpdate() as usage):
                    self._reckon(usage)
                case PermissionQuestion() as question:
                    question.answer(None)

    async def _hear(self, notice: schema.SessionNotification) -> None:
        match update := notice.update:
            case schema.ToolCallStart() | schema.ToolCallProgress():
                await self._follow(self._note(update))
            case _ if notice.session_id != self._session.id:
                pass  # Of a subagent, only the calls matter.
            case schema.AgentMessageChunk():
                self._write("text", update)
            case schema.AgentThoughtChunk():
                self._write("reasoning", update)
            case schema.AgentPlanUpdate():
                self._host.plan([PlanStep(text=each.content, status=each.status) for each in update.entries])
            case schema.UsageUpdate():
                self._reckon(update)

    def _reckon(self, update: schema.UsageUpdate) -> None:
        self._host.spend(Usage(), context=update.used or None, window=update.size or None)
        if update.cost and update.cost.currency == "USD":
            self._priced, self._unpriced_calls = True, 0
            self._host.total_cost(update.cost.amount)

    def _write(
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
        self._host.write(Delta(kind=kind, text="\n\n" * is_another_message + text))

    def _note(self, update: Update) -> _Open:
        known = self._calls.get(update.tool_call_id)
        # Some models give every call the same id.
        if known is None or (known.over and not isinstance(update, schema.ToolCallProgress)):
            own = update.tool_call_id if known is None else f"{known.call.id}+"
            known = self._calls[update.tool_call_id] = _Open(
                AgentCall(own, self._brief.folder, self._dialect)
            )
        if not known.over:
            known.call.take(update)
            self._last_piece = None
        return known

    async def _follow(self, known: _Open) -> None:
        call = known.call
        if known.over or call.status == "pending":
            return
        known.described.set()
        known.over = call.status in ("completed", "failed")
        if call.keeps_plan:
            if call.status == "completed":
                self._host.plan(call.plan())
        elif not (known.told or known.asked or call.goes_through(self._brief.bridge)):
            for each in call.in_our_terms() if call.is_described or known.over else ():
                known.told[each.id] = each
                self._host.announce(each)
        if known.over:
            for each in [*known.told.values()]:
                await self._host.report(each.id, call.outcome(each))
            self._unpriced_calls += 1
            await self._between_steps()

    def _consider(self, question: PermissionQuestion) -> None:
        if self._interrupted:
            question.answer(None)
            return
        known = self._note(question.request.tool_call)
        known.asked = True
        self._deciding.add(task := asyncio.create_task(self._decide(question, known)))
        task.add_done_callback(self._channel.news.put_nowait)
        task.add_done_callback(lambda _: question.answer(None))

    async def _decide(self, question: PermissionQuestion, known: _Open) -> None:
        """Never "always": the agent would stop asking, and our rules would no longer hold."""
        options = {option.kind: option.option_id for option in reversed(question.request.options)}
        if self._dialect.asks_early:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(known.described.wait(), _ARGUMENTS_SECONDS)
        if "allow_once" not in options:
            self._host.warn(
                "The agent asked for a permission that cannot be given just once, and was refused."
            )
        allowed = "allow_once" in options and await self._permit(known)
        if known.dropped and self._unsaid and self._may_interrupt:
            await self._cancel()  # Before the answer, or it would ask its model without the note.
        question.answer(options.get("allow_once" if allowed else "reject_once"))

    async def _permit(self, known: _Open) -> bool:
        if known.call.goes_through(self._brief.bridge):
            return True
        for call in known.call.in_our_terms():
            known.told[call.id] = call
            try:
                await self._host.permit(call)
            except CallRefused as refusal:
                known.dropped = self._was_denied = True
                if refusal.has_note:
                    self._unsaid.append(
                        AgentInput(f"About {call.name} {json.dumps(call.arguments)}: {refusal}")
                    )
                del known.told[call.id]
                while known.told:
                    other, _ = known.told.popitem()
                    await self._host.report(
                        other, OutsideCallResult("Another part of this call was denied.", failed=True)
                    )
                return False
        return True

    def _count(self, used: schema.Usage | None) -> None:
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
        self._host.spend(usage)


def _request(session: str, said: Sequence[AgentInput]) -> schema.PromptRequest:
    text = schema.TextContentBlock(type="text", text="\n\n".join(each.text for each in said if each.text))
    images = (
        schema.ImageContentBlock(type="image", mime_type=kind, data=base64.b64encode(data).decode())
        for each in said
        for kind, data in each.images
    )
    return schema.PromptRequest(session_id=session, prompt=[text, *images])
