"""Carries out the sandbox restarts that were accepted.

The new sandbox is built, started and checked beside the old one, and one commit puts it in force. So a
failure leaves nothing to roll back, and after a crash a restart simply begins again.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Final

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.record import FieldValue
from longwatch.core.runs import Reason, Run, Status
from longwatch.core.sandbox import CANCELLED, FolderSandbox, Restart, RestartStage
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
    def __init__(self, store: Store, supervisor: Supervisor, config: Configuration) -> None:
        self._store = store
        self._supervisor = supervisor
        self._config = config
        self._holding: set[str] = set()
        self._pausing: set[asyncio.Task[None]] = set()

    async def pause_runs(
        self, folder: str, runs: list[Run], after_late_pause: Callable[[], Awaitable[object]]
    ) -> None:
        """Suspend runs between steps. A long step is not waited for: it finishes in the old container."""

        async def pause(run: Run) -> None:
            with contextlib.suppress(UserError):
                await self._supervisor.suspend(run, Reason.SANDBOX_RESTART)
                if folder not in self._holding:
                    self.resume_runs(folder)
                    await after_late_pause()

        self._holding.add(folder)
        tasks = [asyncio.create_task(pause(run)) for run in runs]
        for task in tasks:
            self._pausing.add(task)
            task.add_done_callback(self._pausing.discard)
        if tasks:
            await asyncio.wait(tasks, timeout=_PATIENCE_SECONDS)

    async def end_terminals(self, folder: str) -> None:
        """End the sandboxed terminals, which cannot pause and would keep the old grants alive."""
        inside = sandboxed_terminals(self._store, folder)
        await asyncio.gather(*(self._supervisor.suspend(run, Reason.SANDBOX_RESTART) for run in inside))

    def resume_runs(self, folder: str) -> None:
        self._holding.discard(folder)
        for run in runs_in(self._store, folder):
            if run.reason is Reason.SANDBOX_RESTART:
                self.resume_if_possible(run)

    def resume_if_possible(self, run: Run) -> None:
        if run.status is Status.SUSPENDED and self._config.settings().problem is None:
            self._supervisor.resume(run)

    def close(self) -> None:
        for task in self._pausing:
            task.cancel()


@dataclass(eq=False)
class RestartRunner:
    _store: Store
    _sandboxes: Sandboxes
    _pauses: RunPauses
    _config: Configuration
    _on_change: Callable[[Path], None]

    def __post_init__(self) -> None:
        self._records = self._store.sandboxes
        self._workers: dict[str, asyncio.Task[None]] = {}
        self._attempts: dict[str, asyncio.Task[None]] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._workers)

    def start(self) -> None:
        """Carry out the restarts that the last runtime left, and from now on each that is accepted."""
        self._records.listeners.append(self._start_workers)
        self._start_workers()
        for run in self._store.runs.unended():
            if run.reason is Reason.SANDBOX_RESTART:
                with contextlib.suppress(UserError):
                    if self._store.chats.get(run.chat).folder not in self._workers:
                        self._pauses.resume_if_possible(run)

    def cancel(self, restart: Restart) -> Restart:
        """Cancel a restart. Others in the same attempt are tried again."""
        if not restart.can_cancel:
            raise UserError("It is too late to cancel that restart.")
        if restart.stage != "waiting" and (attempt := self._attempts.get(restart.folder)):
            self._store.after_commit(attempt.cancel)
        self._record_outcome([restart], "failed", f"The sandbox is as it was. {CANCELLED}")
        return self._records.get_restart(restart.id)

    async def close(self) -> None:
        self._records.listeners.remove(self._start_workers)
        self._pauses.close()
        if tasks := [task for task in (*self._workers.values(), *self._attempts.values()) if task.cancel()]:
            await asyncio.wait(tasks)

    def _start_workers(self) -> None:
        for folder in {each.folder for each in self._records.unended_restarts()} - self._workers.keys():
            self._workers[folder] = asyncio.create_task(self._run_pending(folder))

    def _pending_in(self, folder: str) -> list[Restart]:
        return [each for each in self._records.unended_restarts() if each.folder == folder]

    async def _run_pending(self, folder: str) -> None:
        """Attempt a folder's restarts together, and if that fails singly, so a bad one spoils no other."""
        singly = False
        while waiting := self._pending_in(folder):
            batch = waiting[:1] if singly else waiting
            attempt = asyncio.create_task(self._attempt_batch(batch, takes_more=not singly))
            self._attempts[folder] = attempt
            await asyncio.wait([attempt])
            try:
                if not attempt.cancelled() and (error := attempt.exception()):
                    singly = singly or len(batch) > 1
                    self._requeue_or_fail(batch, error)
                self._pauses.resume_runs(folder)
            except CannotSave:
                await asyncio.sleep(_DISK_SECONDS)
            await self._remove_old_containers(folder)
        del self._workers[folder], self._attempts[folder]

    async def _attempt_batch(self, batch: list[Restart], *, takes_more: bool) -> None:
        """Build and test the new sandbox, swap it in if needed, and commit the batch's grants."""
        self._config.checked()
        folder = batch[0].folder
        before = self._records.of(folder)
        after = before.after(batch)
        check_grant_limits(after.grants)
        if after.grants == before.grants and all(each.add or each.remove for each in batch):
            text = "The sandbox has that already, so nothing was restarted."
            return self._commit_grants(batch, after, text)
        engine = await self._sandboxes.engine_of(after)
        swaps = engine.needs_restart or before.grants.container
        after = after.but(restarts=after.restarts + swaps)
        detail = "Preparing the new container" if swaps else "Preparing the sandbox"
        self._set_stage(batch, "building", detail)
        runner = (await self._sandboxes.open(Path(folder), proposed=after)).runner
        self._set_stage(batch, "checking", "Checking that commands run in it")
        await _check_commands_run(runner, Path(folder))
        if takes_more and len(self._pending_in(folder)) > len(batch):
            return None
        if swaps:
            runs = runs_to_pause(self._store, folder)
            if runs:
                self._set_stage(batch, "pausing", f"Letting {wording.count(len(runs), 'run')} finish a step")
            await self._pauses.pause_runs(folder, runs, partial(self._remove_old_containers_if_idle, folder))
            self._set_stage(batch, "swapping", "Removing the old container")
            await self._pauses.end_terminals(folder)
            await self._sandboxes.remove_outdated(after)
        elif before.grants - after.grants:
            await self._pauses.end_terminals(folder)
        return self._commit_grants(batch, after, _describe_change(before, after, engine), swaps=swaps)

    async def _remove_old_containers(self, folder: str) -> None:
        await self._sandboxes.remove_outdated(self._records.of(folder))

    async def _remove_old_containers_if_idle(self, folder: str) -> None:
        if folder not in self._workers:  # Or the next restart's new container would go too.
            await self._remove_old_containers(folder)

    def _commit_grants(
        self, batch: list[Restart], after: FolderSandbox, text: str, *, swaps: bool = False
    ) -> None:
        with self._store.transaction():
            for run in runs_in(self._store, after.folder) if swaps else ():
                news = f"[{text} Any background processes from before are gone. Carry on.]"
                self._store.runs.update(run.id, news=news)
            self._records.put(after)
            self._record_outcome(batch, "done", text)
            self._store.after_commit(partial(self._on_change, Path(after.folder)))

    def _requeue_or_fail(self, batch: list[Restart], error: BaseException) -> None:
        if not isinstance(error, UserError):
            log.error("A restart failed", exc_info=error)
        if len(batch) > 1:
            self._set_stage(batch, "waiting", "")
        else:
            cause = str(error) if isinstance(error, UserError) else f"Longwatch hit a fault: {error!r}"
            text = f"The restart failed, and the sandbox is as it was. {cause}"
            self._record_outcome(batch, "failed", text)

    def _record_outcome(self, batch: list[Restart], stage: RestartStage, text: str) -> None:
        """End the batch's restarts, note that in their chats, and resume the runs that asked."""
        with self._store.transaction():
            self._set_stage(batch, stage, text, ended_at=time.time())
            for restart in batch:
                runs = self._store.runs
                asker = runs.get(restart.run) if restart.run and not runs.has_ended(restart.run) else None
                if restart.chat and (asker is None or stage == "failed"):
                    with contextlib.suppress(UserError):  # Its chat may have been deleted.
                        chat = self._store.chats.get(restart.chat).id
                        is_bad = stage == "failed" and not text.endswith(CANCELLED)
                        note = Note(text=text, level="error" if is_bad else "info")
                        self._store.journal.append(chat, restart.run, note)
                if asker and asker.resume_by:  # Even if that deadline has passed.
                    self._pauses.resume_if_possible(asker)

    def _set_stage(
        self, batch: Sequence[Restart], stage: RestartStage, detail: str, **changes: FieldValue[Restart]
    ) -> None:
        with self._store.transaction():
            for restart in batch:
                if not self._records.get_restart(restart.id).has_ended:
                    self._records.put_restart(restart.but(stage=stage, detail=detail, **changes))


async def _check_commands_run(runner: CommandRunner, folder: Path) -> None:
    text = bytearray()
    try:
        async with asyncio.timeout(_CHECK_SECONDS):
            status = await run_line(runner, "ls . >/dev/null", folder, {}, text.extend)
    except TimeoutError:
        raise UserError(f"A command in the new sandbox did not finish within {_CHECK_SECONDS} s.") from None
    if status:
        output = wording.one_line(text.decode(errors="replace"), 600)
        raise UserError(f"A command in the new sandbox ended with status {status}. {output}".strip())


def _describe_change(before: FolderSandbox, after: FolderSandbox, engine: SandboxEngine) -> str:
    added, withdrawn = after.grants - before.grants, before.grants - after.grants
    in_container = engine.has_own_programs
    if added.container:
        text = ["Commands now run in a container, with its image's programs."]
    elif withdrawn.container and not in_container:
        text = ["Commands no longer run in a container."]
    else:
        text = ["The container was restarted and is back." if in_container else "The sandbox was changed."]
    for verb, grants in (("Added", added), ("Withdrawn", withdrawn)):
        if lines := grants.but(container=False).lines:
            text.append(f"{verb}: {'; '.join(lines)}.")
    return " ".join(text if added or withdrawn else [*text, "Its grants are the same."])
