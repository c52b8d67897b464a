"""The runtime's side of one call of a plugin's code: its questions, its progress and its end."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.plugins import Segment, Tone
from longwatch.core.prompts import Prompt
from longwatch.core.runs import Progress, Run
from longwatch.mcp.requester import Requester
from longwatch.plugin import Message, PluginError
from longwatch.rpc.notices import Notice, Notification
from longwatch.runtime.features.crews.service import CrewService
from longwatch.runtime.features.plugins.status_segments import StatusSegments
from longwatch.runtime.features.restarts.grant_requests import RestartRequests
from longwatch.runtime.kernel.inbox import Inbox
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.database import CannotSave
from longwatch.store.store import Store
from longwatch.system.children import Children
from longwatch.system.keys import KeyChain
from longwatch.system.paths import Paths
from longwatch.system.timeouts import IdleTimeouts

T = TypeVar("T")


@dataclass(frozen=True)
class PluginServices:
    """The parts of the runtime that a plugin reaches through its `ctx`."""

    store: Store
    inbox: Inbox
    keys: KeyChain
    paths: Paths
    children: Children
    sandboxes: Sandboxes
    restarter: RestartRequests
    crews: CrewService
    segments: StatusSegments
    publish: Callable[[Notice], None]


@dataclass(frozen=True)
class CallContext:
    """The chat and the run that a call of a plugin's code is about."""

    chat: Chat | None = None
    run: Run | None = None
    requester: Requester | None = None
    """The run that questions and progress belong to. With none, they stand alone."""
    needs: Level = Level.TRUSTED
    """Of whoever answers a question."""
    gone: str | None = None
    """The id of a chat that was deleted."""
    steering: Callable[[], list[Message]] = list


class Invocation:
    def __init__(self, plugin: str, services: PluginServices, call_context: CallContext) -> None:
        self.plugin = plugin
        self.services = services
        self.call_context = call_context
        self.timeouts = IdleTimeouts()
        self.is_asking = False
        """Whether a question is open, or the last one was closed with no answer."""
        self._loop = asyncio.get_running_loop()
        self._under_way: set[asyncio.Task[object]] = set()
        self._closed = False

    async def run_in_runtime(self, work: Callable[[], Awaitable[T]]) -> T:
        """From the plugin's loop, run a coroutine on the runtime's loop and return its result."""
        try:
            future = asyncio.run_coroutine_threadsafe(self._run_tracked(work), self._loop)
            return await asyncio.wrap_future(future)
        except UserError as error:
            raise PluginError(str(error)) from None

    async def get_from_runtime(self, work: Callable[[], T]) -> T:
        """From the plugin's loop, call a function on the runtime's loop and return its result."""

        async def call() -> T:
            return work()

        return await self.run_in_runtime(call)

    def call_in_runtime(self, work: Callable[[], None]) -> None:
        """From any thread, have the runtime's loop call a function, without waiting for it."""
        with contextlib.suppress(RuntimeError):  # The runtime is exiting.
            self._loop.call_soon_threadsafe(work)

    async def ask(self, prompt: Prompt, timeout: float | None) -> Prompt:
        """Open a prompt, and return it once it is answered, dismissed or withdrawn after `timeout`."""
        if self._closed:
            return prompt
        prompt = prompt.but(
            needs=prompt.needs if prompt.wish else self.call_context.needs,
            closes_at=None if timeout is None else time.time() + timeout,
        )
        timer = timeout is not None and self._loop.call_later(
            timeout, self.services.inbox.withdraw, prompt.id, "It timed out."
        )
        self.is_asking = True
        try:
            with self.timeouts.paused():
                prompt = await (self.call_context.requester or self.services.inbox).ask(prompt)
        finally:
            if timer:
                timer.cancel()
        self.is_asking = prompt.state != "answered"
        return prompt

    def report_progress(self, progress: Progress) -> None:
        """Show progress through the requester, or else as a status segment."""
        if self._closed:
            return
        if self.call_context.requester:
            self.call_context.requester.report(progress)
            return
        amount = f"{progress.done / progress.total:.0%}" if progress.total else f"{progress.done:g}"
        text = f"{wording.one_line(progress.message, 40) or self.plugin} {amount}"
        self.services.segments.set(self, Segment(plugin=self.plugin, key="progress", text=text, priority=100))

    def notify(self, text: str, tone: Tone) -> None:
        """Show a notification. In a run it is also noted in the chat, for a window that was closed."""
        text, run = self.services.keys.mask(text), self.call_context.run
        chat = run.chat if run and self.call_context.requester and not self._closed else None
        self.services.publish(Notification(plugin=self.plugin, text=text, level=tone, chat=chat))
        if run and chat:
            with contextlib.suppress(CannotSave):
                note = Note(text=f"{self.plugin}: {text}", level=tone)
                self.services.store.journal.append(chat, run.id, note)

    async def close(self) -> None:
        """Clear the call's progress, cancel its questions and programs, and wait until they end."""
        self._closed = True
        self.services.segments.clear(self)
        if under_way := [task for task in self._under_way if task.cancel()]:
            await asyncio.wait(under_way)

    async def _run_tracked(self, work: Callable[[], Awaitable[T]]) -> T:
        task = asyncio.current_task()
        assert task
        self._under_way.add(task)
        try:
            return await work()
        finally:
            self._under_way.discard(task)
