"""The transcript's connection to one chat: loads pages, follows live events, and sends retries and forks."""

import asyncio
import contextlib
import sys
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, Final

from PySide6.QtCore import QObject, Signal

from longwatch.core.errors import UserError
from longwatch.core.events import Entry
from longwatch.core.messages import Delta
from longwatch.core.runs import Run
from longwatch.rpc.client import Disconnected
from longwatch.rpc.methods.chats import Fork, ReadChat, Retry
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.runs import GetRun
from longwatch.rpc.reconnecting_link import Link, LinkState
from longwatch.rpc.requests import Request
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.transcript.model import TranscriptModel

_RETRY_SECONDS: Final = 0.25
_PAGE_EVENTS: Final = 100
"""Events that fill a screen even if all are about tool calls, and become rows within a frame."""


class Conversation(QObject):
    changed = Signal()
    progressed = Signal()
    """The run or its tool call reported progress, which changes no row."""
    runs_changed = Signal(object)
    """Carries all the runs that the window knows, by id."""
    files_changed = Signal(str)
    """Carries the id of the run that changed files, or the empty string for any run."""
    failed = Signal(str)
    forked = Signal(object)
    retried = Signal()

    def __init__(self, parent: QObject, link: Link, chat: str) -> None:
        super().__init__(parent)
        self.link = link
        self.chat = chat
        self.model = TranscriptModel()
        self.tasks = Tasks(self, self.failed.emit)
        self.loaded = asyncio.Event()
        self.can_fork = True
        self._paging = asyncio.Lock()
        self._following = False
        self._fetching_run: asyncio.Task[object] | None = None
        self._starting: asyncio.Task[object] | None = None
        self._opening = self.tasks.start(self._load_when_connected())
        self._reading_older: asyncio.Task[object] | None = None

    def apply_entry(self, entry: Entry) -> None:
        self.model.apply_entry(entry)
        self._fetch_run_if_stale()
        self._emit_if_following()

    def apply_run(self, run: Run) -> None:
        before = self.model.progress.run
        if self.model.apply_run(run):
            self._emit_if_following()
        if (run.progress or (before and before.progress)) and self._following:
            self.progressed.emit()

    def apply_output(self, call: str, text: str) -> None:
        self.model.apply_output(call, text)
        self._emit_if_following()

    def apply_delta(self, delta: Delta) -> None:
        self.model.apply_delta(delta)
        self._emit_if_following()

    def drop_deltas(self) -> None:
        """Discard the reply that was being streamed."""
        self.model.drop_deltas()
        self._fetch_run_if_stale()  # The last fetch may have failed when the connection dropped.
        self._emit_if_following()

    def release(self) -> None:
        """Stop following the chat, before the transcript is deleted."""
        self._opening.cancel()
        if self._following:
            self._following = False
            # Not one of our tasks, which end with the widget that is about to be deleted.
            self._unfollowing = asyncio.ensure_future(self.link.unfollow(self.chat))

    async def last_message(self) -> str | None:
        """The text that the user last typed in this chat, loading older pages to find it."""
        await self.load_older_until(lambda: self.model.message_before(sys.maxsize, typed=True))
        number = self.model.message_before(sys.maxsize, typed=True)
        return None if number is None else self.model.messages[number].text

    def load_older_page(self) -> None:
        """Load one more page of history, unless there is none or one is being loaded."""
        idle = self._reading_older is None or self._reading_older.done()
        if (first := self.model.first) > 1 and idle and self.link.state is LinkState.CONNECTED:
            self._reading_older = self.tasks.start(self.load_older_until(lambda: self.model.first < first))

    async def load_older_until(self, far_enough: Callable[[], object]) -> None:
        await self.loaded.wait()
        async with self._paging:
            while self.model.first > 1 and not far_enough():
                request = ReadChat(chat=self.chat, before=self.model.first, limit=_PAGE_EVENTS)
                self.model.prepend_entries((await self.link.call(request)).entries)
                self.changed.emit()

    async def load_until_prompt(self, prompt: str) -> None:
        """Load history until the prompt has its row, or is known to be closed."""
        await self.loaded.wait()
        if prompt not in self.model.prompts:
            still_open = any(each.id == prompt for each in await self.link.call(ListPrompts()))
            await self.load_older_until(lambda: not still_open or prompt in self.model.prompts)

    def retry(self, number: int) -> None:
        """Send again the message with that number, or the one that led to that reply."""
        self._start_run(partial(self._resend_message, number))

    def send_run_request_once(self, request: Request[Any]) -> None:
        self._start_run(partial(self.link.call, request))

    async def fork(self, number: int, text: str) -> None:
        sent = await self.link.call(Fork(chat=self.chat, message=number, text=text))
        self.close_editor_for(number)
        self.forked.emit(sent)

    def open_editor_for(self, number: int) -> None:
        self.model.replace_message_with_editor(number)
        self.changed.emit()

    def close_editor_for(self, number: int) -> None:
        self.model.show_message(number)
        self.changed.emit()

    def toggle_fold(self, number: int) -> None:
        self.model.toggle_fold(number)
        self.changed.emit()

    def _start_run(self, ask: Callable[[], Coroutine[object, object, object]]) -> None:
        """Run `ask`, unless an earlier one is unanswered: a double click must not start two runs."""
        if self._starting is None or self._starting.done():
            self._starting = self.tasks.start(ask())

    def _emit_if_following(self) -> None:
        # Notices can still come between `release` and the link's letting go, when the widget may be gone.
        if self._following:
            self.changed.emit()

    def _fetch_run_if_stale(self) -> None:
        idle = self._fetching_run is None or self._fetching_run.done()
        if self._following and idle and self.model.progress.stale:
            self._fetching_run = self.tasks.start(self._fetch_run())

    async def _fetch_run(self) -> None:
        progress = self.model.progress
        with contextlib.suppress(UserError):  # The chat or the runtime has gone, which the window says.
            while progress.run_id and progress.stale:
                run = await self.link.call(GetRun(run=progress.run_id))
                if progress.stale:  # Otherwise an update, perhaps a newer one, arrived during the call.
                    self.apply_run(run)

    async def _resend_message(self, number: int) -> None:
        await self.load_older_until(lambda: self.model.message_before(number))
        await self.link.call(Retry(chat=self.chat, message=self.model.message_before(number)))
        self.retried.emit()

    async def _load_when_connected(self) -> None:
        while not self.loaded.is_set():
            try:
                await self._load_and_follow()
            except UserError as error:
                if self.link.state is LinkState.CONNECTED and not isinstance(error, Disconnected):
                    raise
                # The window says that the runtime is down and offers to start it.
                await asyncio.sleep(_RETRY_SECONDS)
                while self.link.state is LinkState.DOWN:
                    await asyncio.sleep(_RETRY_SECONDS)

    async def _load_and_follow(self) -> None:
        if not self.model.last:
            page = await self.link.call(ReadChat(chat=self.chat, limit=_PAGE_EVENTS))
            self.can_fork = page.chat.worker is None
            for entry in page.entries:
                self.model.apply_entry(entry)
        self._following = True
        await self.link.follow(self.chat, self.model.last, self)
        self._fetch_run_if_stale()
        self.loaded.set()
        self.changed.emit()
