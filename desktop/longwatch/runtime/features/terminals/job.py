"""Runs one terminal's command, and saves its screen until it ends."""

import asyncio
import contextlib
import logging
import signal
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import Final, TypeAlias

from longwatch.agent.halt import Halt
from longwatch.core.errors import UserError
from longwatch.core.limits import KIB
from longwatch.core.runs import Reason, Run, Status
from longwatch.core.terminals import Sheet
from longwatch.runtime.features.terminals.session import TerminalSession
from longwatch.runtime.kernel.supervisor import ActiveRun
from longwatch.sandbox.engines.protocol import Launch
from longwatch.sandbox.git.guard import GitGuard
from longwatch.sandbox.sandboxes import OpenSandbox
from longwatch.store.database import CannotSave
from longwatch.store.store import Store

log = logging.getLogger(__name__)

Prepare: TypeAlias = Callable[[], AbstractAsyncContextManager[tuple[OpenSandbox, Launch]]]

_TICK_SECONDS: Final = 1.0
_SAVED_BYTES_A_SECOND: Final = 64 * KIB
"""The more that is kept, the less often it is written again."""


@dataclass(eq=False, repr=False)  # Its run and its mask may hold keys.
class TerminalJob(ActiveRun):
    _store: Store
    _guard: GitGuard
    run: Run
    session: TerminalSession
    _prepare: Prepare
    _on_tick: Callable[[], None]
    _on_end: Callable[[], None]
    _on_halt: Callable[[Halt], None]
    mask: Callable[[str], str]

    def __post_init__(self) -> None:
        assert self.run.terminal
        self.terminal = self.run.terminal
        self._halt: Halt | None = None
        self._command = asyncio.create_task(self._run_command())
        self._life = asyncio.create_task(self._save_until_exit())

    def sheet(self) -> Sheet:
        """Return the terminal's output, with the texts masked that plugins asked to hide."""
        return self.session.screen.sheet().masked(self.mask)

    async def wait_until_halted(self, seconds: float | None = None) -> None:
        await asyncio.wait([self._life], timeout=seconds)

    @property
    def is_halting(self) -> bool:
        return self._halt is not None

    def stop(self, halt: Halt) -> None:
        if self._halt is None:
            self._halt = halt
            self.session.limit_drawing()
            if not self.terminal.command:
                self.session.pty.hang_up()  # A shell ignores TERM.
            self._command.cancel()

    def wind_down(self, halt: Halt) -> None:
        self.stop(halt)

    async def _run_command(self) -> int:
        async with (
            self._prepare() as (opened, launch),
            self._guard.watching(opened.area, self.run.chat, listener=launch.listener),
            opened.runner.spawn(launch) as process,
        ):
            self._store.runs.move(self.run.id, Status.RUNNING, Reason.REQUESTED)
            return await process.wait()

    async def _save_until_exit(self) -> None:
        """Save the screen periodically until the command exits, then report how it ended."""
        saved_version, saved_at = 0, 0.0
        try:
            while (await asyncio.wait([self._command], timeout=_TICK_SECONDS))[1]:
                self._on_tick()
                with contextlib.suppress(CannotSave):  # It goes on, and the next try may do better.
                    pause = self.session.screen.scrollback.kept_bytes / _SAVED_BYTES_A_SECOND
                    if self.session.version != saved_version and time.monotonic() >= saved_at + pause:
                        self._store.sheets.put(self.run.id, self.sheet())
                        saved_version, saved_at = self.session.version, time.monotonic()
            await self.session.close()
            with contextlib.suppress(CannotSave):
                self._store.sheets.put(self.run.id, self.sheet().without_trailing_empty_rows())
            self._on_halt(self._final_status())
        finally:
            self._on_end()
            self.session.mark_changed()

    def _final_status(self) -> Halt:
        if self._command.cancelled():
            return self._halt or Halt(Status.STOPPED, Reason.USER)
        match error := self._command.exception():
            case None:
                terminal = self.terminal.but(exit_status=(status := self._command.result()))
                return replace(_halt_for_exit_status(status), changes={"terminal": terminal})
            case UserError():
                cause = str(error)
            case OSError():
                cause = f"It could not start in {self.terminal.folder}: {error.strerror}."
            case _:
                log.error("A terminal failed", exc_info=error)
                cause = f"Longwatch hit a fault of its own: {error!r}."
        return Halt(Status.FAILED, Reason.ERROR, cause)


def _halt_for_exit_status(status: int) -> Halt:
    if status == 0:
        return Halt(Status.COMPLETED, Reason.FINISHED, "Exit status 0.")
    if status in (-signal.SIGINT, 128 + signal.SIGINT):
        return Halt(Status.STOPPED, Reason.USER, "Ended by Ctrl+C.")
    detail = f"Exit status {status}." if status > 0 else f"Ended by signal {-status}."
    return Halt(Status.FAILED, Reason.ERROR, detail)
