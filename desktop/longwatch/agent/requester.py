"""Lets an MCP server or a plugin that serves a run ask the user, sample the model and report progress."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Final

from longwatch.agent.hooks import PromptInbox
from longwatch.agent.model_retry import ModelCaller
from longwatch.agent.run_log import RunLog
from longwatch.core.events import InputRequested, ToolStarted
from longwatch.core.messages import Reply
from longwatch.core.prompts import Prompt
from longwatch.core.record import JsonObject, new_id
from longwatch.core.runs import Activity, Progress
from longwatch.mcp.requester import Requester, Sampling
from longwatch.store.database import CannotSave

_PROGRESS_SECONDS: Final = 0.25


class Requesters:
    """Makes the requester for each request that a run makes."""

    def __init__(self, log: RunLog, inbox: PromptInbox, caller: ModelCaller) -> None:
        self._log = log
        self._inbox = inbox
        self._caller = caller

    @contextlib.asynccontextmanager
    async def open(self, doing: str, call: str | None = None) -> AsyncIterator[Requester]:
        """Yield a requester. If it asked the user, leaving the block waits for the run's slot."""
        requester = _RunRequester(self._log, self._inbox, self._caller, doing, call)
        try:
            yield requester
        finally:
            requester.close()
            # A run gives up its slot while it asks, and a withdrawn question does not take it back.
            if requester.asked and (task := asyncio.current_task()) and not task.cancelling():
                await self._inbox.resume_after_wait(self._log.run)


class _RunRequester(Requester):
    """The requester for one request. With no `call` nothing is journalled, as a read can start again."""

    def __init__(
        self, log: RunLog, inbox: PromptInbox, caller: ModelCaller, doing: str, call: str | None
    ) -> None:
        self.folder = log.folder
        self._inbox = inbox
        self._log = log
        self._caller = caller
        self._activity_detail = doing
        self._call = call
        self._progress: Progress | None = None
        self._progress_timer: asyncio.TimerHandle | None = None
        self.asked = False
        self._done = False

    async def ask(self, prompt: Prompt) -> Prompt:
        self.asked = True
        prompt = prompt.but(run=self._log.run, chat=self._log.chat_id, call=self._call)
        try:
            return await self._inbox.ask(prompt)
        finally:
            self._restore_activity()

    async def sample(self, sampling: Sampling) -> Reply:
        try:
            return await self._caller.sample(sampling)
        finally:
            self._restore_activity()

    def report(self, progress: Progress) -> None:
        self._log.mark_active()
        self._progress = progress.but(call=self._call or "")
        if self._progress_timer is None and not self._done:
            self._save_progress()

    def unanswered_input(self) -> InputRequested | None:
        return self._log.history.paused.get(self._call or "")

    def note_input_wait(self, opaque: JsonObject) -> str | None:
        """Record that the tool call waits for input, and return that event's id."""
        if self._call is None:
            return None
        self._log.record(event := InputRequested(id=new_id(), call=self._call, opaque=opaque))
        return event.id

    def note_sending(self) -> None:
        """Record that a paused tool call has started again."""
        if self._call and self.unanswered_input():
            self._log.record(ToolStarted(call=self._call))

    def close(self) -> None:
        self._done = True
        if self._progress_timer:
            self._progress_timer.cancel()
        if self._log.current.progress:
            with contextlib.suppress(CannotSave):
                self._log.store.runs.update(self._log.run, progress=None)

    def _restore_activity(self) -> None:
        if not self._done:
            with contextlib.suppress(CannotSave):
                self._log.set_activity(Activity.USING_TOOL, self._activity_detail)

    def _save_progress(self) -> None:
        """Save the newest progress, throttled: each is a synced commit, and servers may flood us."""
        progress, self._progress, self._progress_timer = self._progress, None, None
        if progress:
            loop = asyncio.get_running_loop()
            self._progress_timer = loop.call_later(_PROGRESS_SECONDS, self._save_progress)
            with contextlib.suppress(CannotSave):
                self._log.store.runs.update(self._log.run, progress=progress, active_at=self._log.active_at)
