"""Getting a reply out of a model that may be busy: fallback models first, then waits that grow."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Final, TypeVar

from longwatch.agent import unfinished_replies
from longwatch.agent.run_limits import EffectiveLimits
from longwatch.agent.run_log import RunLog
from longwatch.backends.contract import (
    Aborted,
    Backend,
    Query,
    Rejected,
    TooLong,
    ToolsRefused,
    TransientError,
)
from longwatch.core import wording
from longwatch.core.config import Config
from longwatch.core.errors import UserError
from longwatch.core.events import Retrying
from longwatch.core.messages import Reply, UserMessage
from longwatch.core.models import Effort, ModelInfo
from longwatch.core.runs import Activity
from longwatch.core.usage import Usage
from longwatch.mcp.requester import Sampling
from longwatch.store.database import CannotSave

T = TypeVar("T")

THINKING: Final = "Thinking"

_ATTEMPTS: Final = 8
_FIRST_WAIT_SECONDS: Final = 0.5
_LONGEST_WAIT_SECONDS: Final = 600
_PREFER_FALLBACK_SECONDS: Final = 300
_BE_BRIEF: Final = "Your last answer was cut off by the output limit. Answer in far fewer words."


def sampling_query(sampling: Sampling, chat: str, model: str) -> Query:
    return Query(
        chat=chat,
        model=model,
        effort=Effort.DEFAULT,
        system=sampling.system or "Answer as you are asked to.",
        history=sampling.messages,
        tools=[],
        read_blob=sampling.read_blob,
        max_tokens=sampling.max_tokens,
    )


@dataclass(eq=False)
class ModelCaller:
    _log: RunLog
    _limits: EffectiveLimits
    _backend: Backend
    _config: Callable[[], Config]
    _ask_outside_agent: Callable[[Query, RunLog], Awaitable[Reply]]

    def __post_init__(self) -> None:
        self._preferred_fallback = ("", 0.0)
        """The fallback that last answered, and until when it is asked first."""
        self._unusable_models: set[str] = set()

    async def ask_side_question(
        self, doing: str, system: str, text: str, *, attempts: int = _ATTEMPTS
    ) -> Reply:
        """Ask the chat's model one question, with no history and no tools. The run pays for it.

        Returns a finished reply, with the usage of all attempts, or raises UserError.
        """
        query = Query(
            chat=f"{self._log.chat_id}-aside",
            model=self._log.model,
            effort=Effort.DEFAULT,
            system=system,
            history=[UserMessage(text=text)],
            tools=[],
            read_blob=self._log.read_blob,
        )
        usage = Usage()
        for _ in range(unfinished_replies.REPLY_ATTEMPTS):
            reply = await self._ask_and_add_usage(doing, query, attempts)
            usage += reply.usage
            if reply.is_finished:
                return reply.but(usage=usage)
            if reply.cut == "context":
                raise TooLong(f"The context window of {reply.model} ran out. It said: {reply.stop_reason}.")
            if reply.cut == "length":
                query = replace(query, system=f"{system}\n{_BE_BRIEF}")
        raise unfinished_replies.gave_up_error(reply)

    async def sample(self, sampling: Sampling) -> Reply:
        """Answer an MCP server's sampling request with the chat's model."""
        query = sampling_query(sampling, f"{self._log.chat_id}-aside", self._log.model)
        return await self._ask_and_add_usage(f"Answering {sampling.server}", query, _ATTEMPTS)

    async def _ask_and_add_usage(self, doing: str, query: Query, attempts: int) -> Reply:
        def ask(model: ModelInfo) -> Awaitable[Reply]:
            if model.agent:
                return self._ask_outside_agent(replace(query, model=model.id), self._log)
            return self._backend.reply(replace(query, model=model.id), lambda _: self._log.mark_active())

        reply = await self.call_with_retries(doing, ask, attempts=attempts)
        self._log.add_usage(reply.model, reply.usage)
        return reply

    async def call_with_retries(
        self, doing: str, ask: Callable[[ModelInfo], Awaitable[T]], *, attempts: int = _ATTEMPTS
    ) -> T:
        """Call `ask` with the chat's model. On a transient error try the fallbacks, then wait and retry."""
        attempt = 1
        faults: dict[str, TransientError] = {}
        while True:
            model = self._next_model(faults)
            assert model, "the chat's own model is never ruled out"
            self._limits.check_budget(model)
            self._log.set_activity(Activity.THINKING, doing)
            try:
                answer = await self._ask_again_if_tools_refused(model, ask)
            except TransientError as fault:
                faults[model], cause = fault, str(fault)
                if isinstance(fault, Aborted):
                    # An aborted reply still costs money, so allow fewer attempts.
                    attempts = min(attempts, max(attempt, unfinished_replies.REPLY_ATTEMPTS))
                    if fault.usage.tokens:
                        self._log.add_usage(model, fault.usage)
            except UserError as error:
                if isinstance(error, TooLong | CannotSave):
                    raise
                if model == self._log.model:
                    self._switch_worker_model(model, error)
                    faults = {}
                    continue
                self._unusable_models.add(model)
                cause = f"The fallback {model} cannot be used. {error}"
            else:
                await self._log.store.runs.wait_while_locked(self._log.run)
                if faults:
                    self._preferred_fallback = model, time.monotonic() + _PREFER_FALLBACK_SECONDS
                return answer
            if other := self._next_model(faults):
                switch = Retrying(cause=cause, attempt=attempt, attempts=attempts, seconds=0, model=other)
                self._log.record_and_clear_draft(switch)
            else:
                if model not in faults:
                    self._log.warn(cause)
                await self._back_off_or_give_up(faults[self._log.model], attempt, attempts)
                attempt, faults, self._preferred_fallback = attempt + 1, {}, ("", 0.0)

    async def _ask_again_if_tools_refused(self, model: str, ask: Callable[[ModelInfo], Awaitable[T]]) -> T:
        try:
            return await ask(await self._backend.describe(model))
        except ToolsRefused:
            return await ask(await self._backend.describe(model))

    def _switch_worker_model(self, model: str, error: UserError) -> None:
        """Move a worker to its role's next model, or raise `error`. Nobody chose a worker's model."""
        role = self._limits.role() if self._log.current.assignment else None
        later = role.fallback_models if role and not isinstance(error, Rejected) else ()
        later = later[later.index(model) + 1 :] if model in later else later
        if (other := next(filter(self._can_fall_back_to, later), None)) is None:
            raise error
        with self._log.store.transaction():
            self._log.store.chats.put(self._log.chat.but(model=other))
            self._log.record_and_clear_draft(
                Retrying(cause=str(error), attempt=1, attempts=1, seconds=0, model=other)
            )

    def _next_model(self, failed: dict[str, TransientError]) -> str | None:
        role = self._limits.role()
        named = (*(role.fallback_models if role else ()), *self._config().fallback_models)
        fallbacks = [model for model in named if self._can_fall_back_to(model)]
        preferred, until = self._preferred_fallback
        first = [preferred] if preferred in fallbacks and time.monotonic() < until else []
        return next((model for model in (*first, self._log.model, *fallbacks) if model not in failed), None)

    def _can_fall_back_to(self, model: str) -> bool:
        """Whether the model is usable and, if the run has a dollar budget, has a known price."""
        try:
            affordable = self._limits.dollars_left is None or self._backend.has_price(model)
        except UserError:
            return False
        return affordable and model not in self._unusable_models

    async def _back_off_or_give_up(self, fault: TransientError, attempt: int, attempts: int) -> None:
        if attempt == attempts:
            tried = wording.count(attempt, "time")
            raise UserError(f"{fault} It was tried {tried}. Try again later, or choose another model.")
        seconds = fault.retry_after
        if seconds is None:
            seconds = _FIRST_WAIT_SECONDS * 2 ** (attempt - 1) * random.uniform(0.8, 1.2)
        wait = wording.duration(seconds)
        if seconds > _LONGEST_WAIT_SECONDS:
            raise UserError(
                f"{fault} The provider asks for a wait of {wait}. Try then, or choose another model."
            )
        self._log.record_and_clear_draft(
            Retrying(cause=str(fault), attempt=attempt + 1, attempts=attempts, seconds=seconds)
        )
        self._log.set_activity(Activity.IDLE, f"Waits {wait} to try again. {fault}")
        await asyncio.sleep(seconds)
