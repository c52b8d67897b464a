"""The runtime's way to the ledger, and which calls had company while they ran."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Final, TypeVar

from longwatch.changes.ledger import Ledger
from longwatch.changes.scan import GivenUp
from longwatch.core.config import Config
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.limits import MIB
from longwatch.core.permissions import Access, Effect
from longwatch.core.runs import Run
from longwatch.rpc.notices import ChangesNotice, ChatDeleted, Notice, PromptNotice, RunNotice
from longwatch.sandbox.boundary import secrets
from longwatch.store.snapshots import Step
from longwatch.store.store import Store
from longwatch.system.children import to_the_end
from longwatch.system.paths import Paths

log = logging.getLogger(__name__)

T = TypeVar("T")

_QUIET_SECONDS: Final = 0.5


@dataclass(eq=False)
class _Call:
    step: Step
    had_company: bool = False
    given_up: threading.Event = field(default_factory=threading.Event)


class Changes:
    def __init__(
        self, store: Store, paths: Paths, config: Callable[[], Config], publish: Callable[[Notice], None]
    ) -> None:
        self._store = store
        self._paths = paths
        self._config = config
        self._publish = publish
        self._calls: list[_Call] = []
        self._thread = ThreadPoolExecutor(1, "snapshots")

    def do(self, work: Callable[[Ledger], T]) -> asyncio.Future[T]:
        """In the order of asking."""
        return asyncio.wrap_future(self._thread.submit(lambda: work(self._ledger)))

    @contextlib.asynccontextmanager
    async def recording(self, run: Run, folder: Path, access: Access) -> AsyncIterator[None]:
        """Record what changes in the folder during the block. If that fails, the block runs all the same."""
        target = str(access.path) if access.path else None
        if access.effect is Effect.READ or access.host or (target and access.outside(folder)):
            yield
            return
        call = _Call(self.step_of(run, str(folder))._replace(target=target))
        self._meet(call)
        beginning = self.do(partial(self._begin, call))
        try:
            if not (await asyncio.wait([beginning], timeout=_QUIET_SECONDS))[0]:
                self._store.runs.update(run.id, detail="Taking a snapshot of the folder")
                await asyncio.wait([beginning])
            yield
        finally:
            call.given_up.set()
            # The call has had its effect, so its result must be saved even if the run is being stopped.
            with contextlib.suppress(asyncio.CancelledError):
                await to_the_end(asyncio.ensure_future(self._finish(call, beginning)))

    def step_of(self, run: Run, folder: str) -> Step:
        store = self._store
        step = Step(folder, run.chat, run.id, store.journal.last_number(run.chat))
        for lead in store.runs.above(run)[-1:]:
            if store.chats.get(lead.chat).folder == folder:
                number = store.journal.last_number(lead.chat)
                return step._replace(lead_chat=lead.chat, lead_run=lead.id, lead_number=number)
        return step

    async def recount(self, step: Step) -> None:
        self._count(await self.do(lambda ledger: ledger.count(step)))

    def notice(self, notice: Notice) -> None:
        match notice:
            case RunNotice(run=run) if run.terminal:
                self.disturb(run.terminal.folder)
            case PromptNotice(prompt=prompt):  # While a person is asked, they may well be editing.
                for call in self._calls:
                    call.had_company |= prompt.run == call.step.run
            case ChatDeleted(chat=chat) if self._paths.snapshots.exists():
                self._thread.submit(lambda: self._ledger.forget(chat=chat))
            case _:
                pass

    def disturb(self, folder: str, *, but_there: bool = False) -> None:
        """Something else is writing there."""
        for call in self._calls:
            if _overlap(call.step.folder, folder) and not (but_there and call.step.folder == folder):
                call.had_company = True

    def announce(self, chat: str, run: str | None = None) -> None:
        self._publish(ChangesNotice(chat=chat, run=run))

    async def recover(self) -> None:
        """Nobody knows who else wrote while there was no runtime."""
        if not self._paths.snapshots.exists():
            return
        try:
            for step, done in await self.do(lambda ledger: [*ledger.finish_rewrites()]):
                self._note(step, f"Longwatch was cut off while it rewrote files. {done.words('finish')}")
            for step in await self.do(lambda ledger: [*ledger.recorder.open]):
                self._count(await self.do(partial(self._close, _Call(step, had_company=True))))
        except (UserError, OSError) as error:
            log.warning("The snapshots could not be recovered: %s", error)

    def close(self) -> None:
        if "_ledger" in vars(self):
            self._thread.submit(self._ledger.snapshots.close)
        self._thread.shutdown()

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self._paths.snapshots, lambda folder: secrets(folder, self._paths), self._store.masked)

    def _meet(self, call: _Call) -> None:
        """Calls in one folder are told apart by the recorder, change by change."""
        folder = call.step.folder
        others = [run.terminal.folder for run in self._store.runs.unended() if run.terminal]
        others += {each.step.folder for each in self._calls} - {folder}
        call.had_company = any(_overlap(folder, other) for other in others)
        self.disturb(folder, but_there=True)
        self._calls.append(call)

    def _begin(self, call: _Call, ledger: Ledger) -> None:
        with contextlib.suppress(GivenUp):
            call.step = ledger.recorder.begin(call.step, call.given_up)

    async def _finish(self, call: _Call, beginning: asyncio.Future[None]) -> None:
        limit = self._config().changes.keep_mib * MIB
        try:
            await beginning
            if call.step.id:
                call.had_company &= call.step.target is None
                self._count(await self.do(partial(self._close, call)))
                self._thread.submit(lambda: self._ledger.prune(limit, call.step))
        except Exception as error:
            if not isinstance(error, UserError | OSError):
                log.exception("A snapshot failed")
            self._note(call.step, f"What this call changed was not recorded, and cannot be undone. {error}")
        finally:
            self._calls.remove(call)

    def _close(self, call: _Call, ledger: Ledger) -> dict[str, int]:
        changed = ledger.recorder.finish(call.step, shared=call.had_company)
        return ledger.count(call.step) if changed else {}

    def _count(self, files_by_run: dict[str, int]) -> None:
        for run, files in files_by_run.items():
            with contextlib.suppress(UserError):
                self.announce(self._store.runs.update(run, changed=files).chat, run)

    def _note(self, step: Step, text: str) -> None:
        with contextlib.suppress(UserError):
            chat = self._store.chats.get(step.chat)
            self._store.journal.append(chat.id, step.run, Note(text=text, level="warning"))


def _overlap(one: str, other: str) -> bool:
    return Path(one).is_relative_to(other) or Path(other).is_relative_to(one)
