"""The agent loop. Its next step always comes from the journal, so resuming is starting again."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Final

from longwatch.agent import unfinished_replies
from longwatch.agent.attachments import Attacher
from longwatch.agent.compaction import Compactor
from longwatch.agent.gate import Gate
from longwatch.agent.history import without_rejected_content
from longwatch.agent.hooks import Hooks, PromptInbox
from longwatch.agent.model_retry import THINKING, ModelCaller
from longwatch.agent.outside.turn import OutsideTurn
from longwatch.agent.repetition import check_for_repetition
from longwatch.agent.requester import Requesters
from longwatch.agent.run_limits import EffectiveLimits
from longwatch.agent.run_log import RunLog
from longwatch.agent.system_prompt import RequestBuilder
from longwatch.agent.worker_supervision import check_worker, remind_to_report
from longwatch.backends.contract import Backend, Query, Rejected, TooLong
from longwatch.core.events import Retrying, Withheld
from longwatch.core.messages import Message, Reply
from longwatch.core.models import ModelInfo
from longwatch.tools.tool import Toolbox

_REJECTED_SECONDS: Final = 0.5


@dataclass
class Turn:
    """Asks the model and runs its calls, step after step, until it has answered."""

    log: RunLog
    limits: EffectiveLimits
    request: RequestBuilder
    caller: ModelCaller
    gate: Gate
    toolbox: Toolbox
    attacher: Attacher
    compactor: Compactor
    requesters: Requesters
    backend: Backend
    inbox: PromptInbox
    hooks: Hooks
    wait_for_workers: Callable[[str, Callable[[], object]], Awaitable[None]]
    """Has a run wait, with no slot, until a condition about other agents holds."""
    outside_turn: Callable[[], OutsideTurn | None]
    """Gives the turn for an outside agent, if the chat's model is one now."""

    async def run(self) -> str:
        """Work until the model has answered and has no worker left, and return that answer."""
        while True:
            answer = await self._run_until_answer()
            await self.wait_until_workers_end(or_mail=True)
            check_worker(self.log, self.limits)
            if self.log.has_undelivered_messages:
                continue
            if not self.log.current.assignment:
                return answer
            await remind_to_report(self.log, self.inbox, answer)

    async def wait_until_workers_end(self, *, or_mail: bool = False) -> None:
        """Wait for the run's workers, none of which may outlive it, or with `or_mail` for a message."""
        run, count = self.log.run, self.log.store.runs.count_unended_workers_of
        await self.wait_for_workers(
            run, lambda: not count(run) or (or_mail and self.log.has_undelivered_messages)
        )

    async def _run_until_answer(self) -> str:
        while True:
            await self.gate.run_pending_calls()
            check_worker(self.log, self.limits)
            if (last := self.log.history.last_reply) and not (last.is_finished or last.cut):
                # The model may have nothing to say until its workers report.
                await self.wait_until_workers_end(or_mail=True)
            self.log.deliver_steering()
            if answer := self.log.history.answer:
                return answer
            self.log.check_folder()
            await self._follow_up_unfinished_reply()
            await self.attacher.attach_mentions()
            await self.attacher.fit_to_model()
            if outside_turn := self.outside_turn():
                await outside_turn.run(*await self.request.prompt_and_tools(outside_turn.model))
                continue
            await check_for_repetition(self.log, self.inbox)
            await self.compactor.compact_if_nearly_full()
            await self._get_reply_compacting()

    async def _follow_up_unfinished_reply(self) -> None:
        """After a reply that was cut off, refused or empty, prepare to ask again, or fail the run."""
        history = self.log.history
        attempts, last = len(history.unfinished), history.last_reply
        unfinished_replies.raise_if_too_many(history.unfinished)
        if last and last.cut != "filtered":
            self.log.tell_model(unfinished_replies.continuation_message(last))
        if attempts and history.unfinished[-1].cut == "context":
            await self.compactor.compact(keep_newest=attempts == 1)

    async def _get_reply_compacting(self) -> None:
        """Get a reply. If the history is too long, summarise its older part and retry, then all of it."""
        for keep_newest in (True, False):
            try:
                return await self._get_reply()
            except TooLong:
                if not await self.compactor.compact(keep_newest=keep_newest):
                    raise
        return await self._get_reply()

    async def _get_reply(self) -> None:
        """Ask the model and record its reply, recovering from long attachments and from a rejection."""
        self.log.deliver_steering()
        await self.attacher.attach_mentions()
        await self.attacher.fit_to_model()
        self.log.deliver_news()
        try:
            self._record_reply(*await self._ask_twice_if_rejected(self.log.history.messages))
        except TooLong:
            if not await self.attacher.shrink():
                raise
            await self._get_reply()
        except Rejected as rejection:
            await self._ask_without_rejected_content(rejection)

    def _record_reply(self, reply: Reply, model: ModelInfo) -> None:
        with self.log.store.transaction():
            self.log.record_reply(reply.map_calls(self.toolbox.for_journal), model)
            if result := unfinished_replies.result_of_cut_call(reply):
                self.log.record(result)

    async def _ask_twice_if_rejected(self, messages: Sequence[Message]) -> tuple[Reply, ModelInfo]:
        """Retry a rejected request unchanged, so that content is not blamed for a passing fault."""
        try:
            return await self._ask_model(messages)
        except Rejected as rejection:
            self.log.record_and_clear_draft(
                Retrying(cause=str(rejection), attempt=2, attempts=2, seconds=_REJECTED_SECONDS)
            )
        await asyncio.sleep(_REJECTED_SECONDS)
        return await self._ask_model(messages)

    async def _ask_without_rejected_content(self, rejection: Rejected) -> None:
        """Retry with more and more content left out, and journal that only once it has helped."""
        tried = messages = self.log.history.messages
        for scope in ("newest", "all"):
            if (without := without_rejected_content(messages, scope)) != tried:
                tried = without
                with contextlib.suppress(Rejected):
                    reply, model = await self._ask_model(without)
                    with self.log.store.transaction():
                        self.log.record(Withheld(scope=scope, cause=str(rejection)))
                        self._record_reply(reply, model)
                    return
        raise rejection

    async def _ask_model(self, messages: Sequence[Message]) -> tuple[Reply, ModelInfo]:
        async def ask(model: ModelInfo) -> tuple[Reply, ModelInfo]:
            chat = self.log.chat
            system, tools = await self.request.prompt_and_tools(model)
            query = Query(
                chat=chat.id,
                model=model.id,
                effort=chat.effort,
                system=system,
                history=messages,
                tools=tools if model.tools else [],
                read_blob=self.log.read_blob,
            )
            return await self.backend.reply(query, self.log.add_to_draft), model

        return await self.caller.call_with_retries(THINKING, ask)
