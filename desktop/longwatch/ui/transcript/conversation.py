"""One chat as the transcript has it: loaded by pages, followed live, and acted on."""

import asyncio
import contextlib
import sys
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Final, TypeVar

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
from longwatch.ui.crews.tracker import CrewTracker
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.transcript.model import TranscriptModel

R = TypeVar("R")

_LOOK_AGAIN_SECONDS: Final = 0.25
_PAGE: Final = 100
"""Events that fill a screen even if all are about tool calls, and become rows within a frame."""


class Conversation(QObject):
    changed = Signal()
    progressed = Signal()
    """The run or its call has got further, which changes no row."""
    runs_changed = Signal(object)
    """With all that the window knows, by id."""
    files_changed = Signal(str)
    """With the run, unless it may be any."""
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
        self._crews: dict[str, CrewTracker] = {}
        self._paging = asyncio.Lock()
        self._following = False
        self._looking_up: asyncio.Task[object] | None = None
        self._starting: asyncio.Task[object] | None = None
        self._opening = self.tasks.start(self._open())
        self._reading_older: asyncio.Task[object] | None = None

    def take_entry(self, entry: Entry) -> None:
        self.model.take_entry(entry)
        self._want_run()
        self._streamed()

    def take_run(self, run: Run) -> None:
        before = self.model.progress.run
        if self.model.take_run(run):
            self._streamed()
        if (run.progress or (before and before.progress)) and self._following:
            self.progressed.emit()

    def take_output(self, call: str, text: str) -> None:
        self.model.take_output(call, text)
        self._streamed()

    def take_delta(self, delta: Delta) -> None:
        self.model.take_delta(delta)
        self._streamed()

    def drop_deltas(self) -> None:
        self.model.drop_deltas()
        self._want_run()  # The last look may have been lost with the connection.
        self._streamed()

    def crew_of(self, run: str) -> CrewTracker:
        """Shared by the cards of that run's calls."""
        if run not in self._crews:
            self._crews[run] = CrewTracker(self, self.link, run)
            self.runs_changed.connect(self._crews[run].merge_runs)
        return self._crews[run]

    def release(self) -> None:
        self._opening.cancel()
        if self._following:
            self._following = False
            # Not one of our tasks, which end with the widget that is about to be deleted.
            self._leaving = asyncio.ensure_future(self.link.unfollow(self.chat))

    async def last_message(self) -> str | None:
        await self.read_back(lambda: self.model.message_before(sys.maxsize, typed=True))
        number = self.model.message_before(sys.maxsize, typed=True)
        return None if number is None else self.model.messages[number].text

    def want_older(self) -> None:
        """Read one more page, unless there is none or one is on its way."""
        idle = self._reading_older is None or self._reading_older.done()
        if (first := self.model.first) > 1 and idle and self.link.state is LinkState.CONNECTED:
            self._reading_older = self.tasks.start(self.read_back(lambda: self.model.first < first))

    async def read_back(self, far_enough: Callable[[], object]) -> None:
        await self.loaded.wait()
        async with self._paging:
            while self.model.first > 1 and not far_enough():
                page = await self.link.call(ReadChat(chat=self.chat, before=self.model.first, limit=_PAGE))
                self.model.take_older(page.entries)
                self.changed.emit()

    async def find_prompt(self, prompt: str) -> None:
        """Return once the prompt has its row, or is known to be closed."""
        await self.loaded.wait()
        if prompt not in self.model.prompts:
            still_open = any(each.id == prompt for each in await self.link.call(ListPrompts()))
            await self.read_back(lambda: not still_open or prompt in self.model.prompts)

    def retry(self, number: int) -> None:
        """Send again the message with that number, or the one that led to that reply."""
        self._start_run(partial(self._retry, number))

    def go_on(self, request: Request[R]) -> None:
        """Ask for a run to begin or resume."""
        self._start_run(partial(self.link.call, request))

    async def fork(self, number: int, text: str) -> None:
        sent = await self.link.call(Fork(chat=self.chat, message=number, text=text))
        self.show_message(number)
        self.forked.emit(sent)

    def edit_message(self, number: int) -> None:
        self.model.edit_message(number)
        self.changed.emit()

    def show_message(self, number: int) -> None:
        self.model.show_message(number)
        self.changed.emit()

    def toggle_fold(self, number: int) -> None:
        self.model.toggle_fold(number)
        self.changed.emit()

    def _start_run(self, ask: Callable[[], Coroutine[object, object, object]]) -> None:
        """A second click before the answer is not a wish for a second run."""
        if self._starting is None or self._starting.done():
            self._starting = self.tasks.start(ask())

    def _streamed(self) -> None:
        # Notices can still come between `release` and the link's letting go, when the widget may be gone.
        if self._following:
            self.changed.emit()

    def _want_run(self) -> None:
        idle = self._looking_up is None or self._looking_up.done()
        if self._following and idle and self.model.progress.stale:
            self._looking_up = self.tasks.start(self._look_up_run())

    async def _look_up_run(self) -> None:
        progress = self.model.progress
        with contextlib.suppress(UserError):  # The chat or the runtime has gone, which the window says.
            while progress.run_id and progress.stale:
                run = await self.link.call(GetRun(run=progress.run_id))
                if progress.stale:  # Or else the window has passed on news meanwhile, which may be newer.
                    self.take_run(run)

    async def _retry(self, number: int) -> None:
        await self.read_back(lambda: self.model.message_before(number))
        await self.link.call(Retry(chat=self.chat, message=self.model.message_before(number)))
        self.retried.emit()

    async def _open(self) -> None:
        while not self.loaded.is_set():
            try:
                await self._catch_up()
            except UserError as error:
                if self.link.state is LinkState.CONNECTED and not isinstance(error, Disconnected):
                    raise
                # The window says that the runtime is down and offers to start it.
                await asyncio.sleep(_LOOK_AGAIN_SECONDS)
                while self.link.state is LinkState.DOWN:
                    await asyncio.sleep(_LOOK_AGAIN_SECONDS)

    async def _catch_up(self) -> None:
        if not self.model.last:
            page = await self.link.call(ReadChat(chat=self.chat, limit=_PAGE))
            self.can_fork = page.chat.worker is None
            for entry in page.entries:
                self.model.take_entry(entry)
        self._following = True
        await self.link.follow(self.chat, self.model.last, self)
        self._want_run()
        self.loaded.set()
        self.changed.emit()
