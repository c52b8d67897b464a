"""Carrying out the restarts that were accepted.

The new sandbox is built, started and checked beside the old one, and one commit puts it in force. So a
failure leaves nothing to roll back, and after a crash a restart simply begins again.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Final

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.runs import Reason, Run, Status
from longwatch.core.sandbox import CANCELLED, FolderSandbox, Restart
from longwatch.runtime.features.restarts.grant_requests import (
    check_grant_limits,
    runs_in,
    runs_to_pause,
    sandboxed_terminals,
)
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.supervisor import Supervisor
from longwatch.sandbox.command import run_line
from longwatch.sandbox.engines.protocol import CommandRunner, SandboxEngine
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.database import CannotSave
from longwatch.store.store import Store

log = logging.getLogger(__name__)

_CHECK_SECONDS: Final = 60
_DISK_SECONDS: Final = 5
_PATIENCE_SECONDS: Final = 10


class RunPauses:
    def __init__(self, store: Store, supervisor: Supervisor, configuration: Configuration) -> None:
        self._store = store
        self._supervisor = supervisor
        self._configuration = configuration
        self._holding: set[str] = set()
        self._pausing: set[asyncio.Task[None]] = set()

    async def hold(
        self, folder: str, runs: list[Run], after_a_late_one: Callable[[], Awaitable[object]]
    ) -> None:
        """A long step is neither cut nor waited for: it finishes in the old container."""

        async def pause(run: Run) -> None:
            with contextlib.suppress(UserError):
                await self._supervisor.suspend(run, Reason.SANDBOX_RESTART)
                if folder not in self._holding:
                    self.release(folder)
                    await after_a_late_one()

        self._holding.add(folder)
        tasks = [asyncio.create_task(pause(run)) for run in runs]
        for task in tasks:
            self._pausing.add(task)
            task.add_done_callback(self._pausing.discard)
        if tasks:
            await asyncio.wait(tasks, timeout=_PATIENCE_SECONDS)

    async def end_terminals(self, folder: str) -> None:
        """They cannot pause, and would keep the old sandbox alive with all that it was granted."""
        inside = sandboxed_terminals(self._store, folder)
        await asyncio.gather(*(self._supervisor.suspend(run, Reason.SANDBOX_RESTART) for run in inside))

    def release(self, folder: str) -> None:
        self._holding.discard(folder)
        for run in runs_in(self._store, folder):
            if run.reason is Reason.SANDBOX_RESTART:
                self.resume(run)

    def resume(self, run: Run) -> None:
        if run.status is Status.SUSPENDED and self._configuration.settings().problem is None:
            self._supervisor.resume(run)

    def close(self) -> None:
        for task in self._pausing:
            task.cancel()


class RestartRunner:
    def __init__(
        self,
        store: Store,
        sandboxes: Sandboxes,
        pauses: RunPauses,
        configuration: Configuration,
        on_change: Callable[[Path], None],
    ) -> None:
        self._on_change = on_change
        self._store = store
        self._records = store.sandboxes
        self._sandboxes = sandboxes
        self._pauses = pauses
        self._configuration = configuration
        self._workers: dict[str, asyncio.Task[None]] = {}
        self._attempts: dict[str, asyncio.Task[None]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._workers)

    def start(self) -> None:
        """Take up what the last runtime left, and from now on whatever is accepted."""
        self._records.listeners.append(self._wake)
        self._wake()
        for run in self._store.runs.unended():
            if run.reason is Reason.SANDBOX_RESTART:
                with contextlib.suppress(UserError):
                    if self._store.chats.get(run.chat).folder not in self._workers:
                        self._pauses.resume(run)

    def cancel(self, restart: Restart) -> Restart:
        """Those that shared its attempt get another."""
        if not restart.can_cancel:
            raise UserError("It is too late to cancel that restart.")
        if restart.stage != "waiting" and (attempt := self._attempts.get(restart.folder)):
            self._store.after_commit(attempt.cancel)
        self._end([restart], "failed", f"The sandbox is as it was. {CANCELLED}")
        return self._records.restart(restart.id)

    async def close(self) -> None:
        self._records.listeners.remove(self._wake)
        self._pauses.close()
        if tasks := [task for task in (*self._workers.values(), *self._attempts.values()) if task.cancel()]:
            await asyncio.wait(tasks)

    def _wake(self) -> None:
        for folder in {each.folder for each in self._records.unended_restarts()} - self._workers.keys():
            self._workers[folder] = asyncio.create_task(self._work(folder))

    def _waiting(self, folder: str) -> list[Restart]:
        return [each for each in self._records.unended_restarts() if each.folder == folder]

    async def _work(self, folder: str) -> None:
        """All that wait go together. If that fails they go one by one, so that a bad one spoils no other."""
        singly = False
        while waiting := self._waiting(folder):
            batch = waiting[:1] if singly else waiting
            attempt = self._attempts[folder] = asyncio.create_task(
                self._attempt(batch, takes_more=not singly)
            )
            await asyncio.wait([attempt])
            try:
                if not attempt.cancelled() and (error := attempt.exception()):
                    singly = singly or len(batch) > 1
                    self._note_failure(batch, error)
                self._pauses.release(folder)
            except CannotSave:
                await asyncio.sleep(_DISK_SECONDS)
            await self._retire(folder)
        del self._workers[folder], self._attempts[folder]

    async def _attempt(self, batch: list[Restart], *, takes_more: bool) -> None:
        self._configuration.checked()
        folder = batch[0].folder
        before = self._records.of(folder)
        after = before.after(batch)
        check_grant_limits(after.grants)
        if after.grants == before.grants and all(each.add or each.remove for each in batch):
            return self._finish(batch, after, "The sandbox has that already, so nothing was restarted.")
        engine = await self._sandboxes.engine_of(after)
        swaps = engine.needs_restart or before.grants.container
        after = after.but(restarts=after.restarts + swaps)
        self._move(batch, "building", "Preparing the new container" if swaps else "Preparing the sandbox")
        runner = (await self._sandboxes.open_as(after)).runner
        self._move(batch, "checking", "Checking that commands run in it")
        await _check(runner, Path(folder))
        if takes_more and len(self._waiting(folder)) > len(batch):
            return None
        if swaps:
            runs = runs_to_pause(self._store, folder)
            if runs:
                self._move(batch, "pausing", f"Letting {wording.count(len(runs), 'run')} finish a step")
            await self._pauses.hold(folder, runs, partial(self._retire_late, folder))
            self._move(batch, "swapping", "Removing the old container")
            await self._pauses.end_terminals(folder)
            await self._sandboxes.remove_outdated(after)
        elif before.grants - after.grants:
            await self._pauses.end_terminals(folder)
        return self._finish(batch, after, _what_changed(before, after, engine), swaps=swaps)

    async def _retire(self, folder: str) -> None:
        await self._sandboxes.remove_outdated(self._records.of(folder))

    async def _retire_late(self, folder: str) -> None:
        if folder not in self._workers:  # Or the next restart's new container would go too.
            await self._retire(folder)

    def _finish(self, batch: list[Restart], after: FolderSandbox, said: str, *, swaps: bool = False) -> None:
        with self._store.transaction():
            for run in runs_in(self._store, after.folder) if swaps else ():
                news = f"[{said} Any background processes from before are gone. Carry on.]"
                self._store.runs.update(run.id, news=news)
            self._records.put(after)
            self._end(batch, "done", said)
            self._store.after_commit(partial(self._on_change, Path(after.folder)))

    def _note_failure(self, batch: list[Restart], error: BaseException) -> None:
        if not isinstance(error, UserError):
            log.error("A restart failed", exc_info=error)
        if len(batch) > 1:
            self._move(batch, "waiting", "")
        else:
            self._fail(
                batch, str(error) if isinstance(error, UserError) else f"Longwatch hit a fault: {error!r}"
            )

    def _fail(self, batch: list[Restart], cause: str) -> None:
        self._end(batch, "failed", f"The restart failed, and the sandbox is as it was. {cause}")

    def _end(self, batch: list[Restart], stage: str, said: str) -> None:
        with self._store.transaction():
            self._move(batch, stage, said, ended_at=time.time())
            for restart in batch:
                asker = (
                    None
                    if not restart.run or self._store.runs.has_ended(restart.run)
                    else self._store.runs.get(restart.run)
                )
                if restart.chat and (asker is None or stage == "failed"):
                    with contextlib.suppress(UserError):  # Its chat may have been deleted.
                        chat = self._store.chats.get(restart.chat).id
                        is_bad = stage == "failed" and not said.endswith(CANCELLED)
                        self._store.journal.append(
                            chat, restart.run, Note(text=said, level="error" if is_bad else "info")
                        )
                if asker and asker.resume_by:  # However long ago the runtime went.
                    self._pauses.resume(asker)

    def _move(self, batch: Sequence[Restart], stage: str, detail: str, **changes: object) -> None:
        with self._store.transaction():
            for restart in batch:
                if not self._records.restart(restart.id).ended:
                    self._records.put_restart(restart.but(stage=stage, detail=detail, **changes))


async def _check(runner: CommandRunner, folder: Path) -> None:
    said = bytearray()
    try:
        async with asyncio.timeout(_CHECK_SECONDS):
            status = await run_line(runner, "ls . >/dev/null", folder, {}, said.extend)
    except TimeoutError:
        raise UserError(f"A command in the new sandbox did not finish within {_CHECK_SECONDS} s.") from None
    if status:
        output = wording.one_line(said.decode(errors="replace"), 600)
        raise UserError(f"A command in the new sandbox ended with status {status}. {output}".strip())


def _what_changed(before: FolderSandbox, after: FolderSandbox, engine: SandboxEngine) -> str:
    added, withdrawn = after.grants - before.grants, before.grants - after.grants
    in_container = engine.has_own_programs
    if added.container:
        said = ["Commands now run in a container, with its image's programs."]
    elif withdrawn.container and not in_container:
        said = ["Commands no longer run in a container."]
    else:
        said = ["The container was restarted and is back." if in_container else "The sandbox was changed."]
    for verb, grants in (("Added", added), ("Withdrawn", withdrawn)):
        if lines := grants.but(container=False).lines:
            said.append(f"{verb}: {'; '.join(lines)}.")
    return " ".join(said if added or withdrawn else [*said, "Its grants are the same."])
