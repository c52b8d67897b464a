"""Starts and ends terminals, the user's and the agent's."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.agent.halt import Halt
from longwatch.changes.tracker import ChangeTracker
from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.events import CommandRan
from longwatch.core.limits import TERMINALS, TERMINALS_OF_THE_AGENT
from longwatch.core.record import new_id
from longwatch.core.runs import RUN_TITLE_CHARACTERS, Reason, Run, Status
from longwatch.core.terminals import Point, Reading, Sheet, Terminal, TerminalCommand
from longwatch.rpc.methods.chats import Sent
from longwatch.rpc.notices import LastLines, Notice
from longwatch.runtime.features.terminals.job import TerminalJob
from longwatch.runtime.features.terminals.session import TerminalSession
from longwatch.runtime.kernel.folders import make_scratch_folder
from longwatch.runtime.kernel.supervisor import RunHandler, Supervisor
from longwatch.sandbox.command import prelude_in_variable
from longwatch.sandbox.engines.protocol import Launch
from longwatch.sandbox.sandboxes import OpenSandbox, Sandboxes
from longwatch.sandbox.writes import NoObserver, WriteListener
from longwatch.store.store import Store
from longwatch.system.keys import mask_texts
from longwatch.system.launch import users_shell_command
from longwatch.system.login_shell import LoginShell
from longwatch.system.pty import require_ptys

_ENVIRONMENT: Final = {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
_PLAIN: Final = {"TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat"}
_LAST_LINE_CHARACTERS: Final = 200
_WHY_CUT_OFF: Final[Mapping[Reason, str]] = {
    Reason.RUNTIME_STOP: "Longwatch was stopped while it ran.",
    Reason.RUNTIME_RESTART: "Longwatch was shut down while it ran.",
    Reason.CRASH: "Longwatch was cut off while it ran.",
    Reason.SANDBOX_RESTART: "Its sandbox was restarted while it ran.",
}


class _Start(NamedTuple):
    """What a terminal needs in order to start, and the journal must not hold, since it may have keys."""

    unmasked: Run
    chat: Chat
    environment: Mapping[str, str]
    prelude: str
    hidden: Sequence[str]


@dataclass(eq=False)
class TerminalService(RunHandler):
    _store: Store
    _supervisor: Supervisor
    _sandboxes: Sandboxes
    _changes: ChangeTracker
    _login_shell: LoginShell
    _publish: Callable[[Notice], None]

    def __post_init__(self) -> None:
        self.size = (80, 24)
        """Of the next to start, in columns and rows."""
        self.last_lines: dict[str, str] = {}
        self._starting: dict[str, _Start] = {}
        self._jobs: dict[str, TerminalJob] = {}

    def session(self, run: str) -> TerminalSession | None:
        return job.session if (job := self._jobs.get(run)) else None

    def open_for_user(
        self,
        chat: Chat,
        wanted: TerminalCommand,
        access: Level,
        parent: Run | None = None,
        *,
        plain: bool = False,
    ) -> Sent:
        """Open a terminal that a client asked for. `plain` tells its programs to use no colours or pager."""
        access.require(Level.OWNER, "Running a command in a terminal")
        after = self._store.journal.last_number(chat.id)
        chat = self._store.chats.put(chat.but(updated_at=time.time()))
        run = self.open(chat, wanted, parent, _PLAIN if plain else {})
        if not (chat.titled or after):
            chat = self._store.chats.put(chat.but(title=run.title))
        return Sent(chat=chat, run=run, after=after)

    def open(
        self,
        chat: Chat,
        wanted: TerminalCommand,
        parent: Run | None,
        environment: Mapping[str, str],
        *,
        prelude: str = "",
        hidden: Sequence[str] = (),
    ) -> Run:
        """Store a terminal's run and start it after the commit. With a parent, it is the agent's."""
        self._check_can_open(chat, wanted, parent)
        terminal = Terminal(command=wanted.command, sandboxed=wanted.sandboxed, folder=chat.folder)
        run = Run(
            id=new_id(),
            chat=chat.id,
            parent=parent.id if parent else None,
            kind="terminal",
            terminal=terminal,
            title=wording.one_line(self._store.masked(terminal.title), RUN_TITLE_CHARACTERS),
            status=Status.STARTING,
            started_at=time.time(),
        )
        with self._store.transaction():
            start = _Start(run, chat, environment, prelude, hidden)
            self._store.after_commit(partial(self._starting.__setitem__, run.id, start))
            typed = CommandRan(text=terminal.typed, output="", terminal=True)
            return self._supervisor.create(run.but(access=parent.access) if parent else run, typed)

    def read(self, run: str, start: Point | None) -> Reading:
        job, session = self._jobs.get(run), self.session(run)
        sheet = job.sheet().masked(self._store.masked) if job else self.saved_sheet(run)
        text = sheet.text(start)
        if session is None:
            return Reading(text=text, version=0, going_on=None, settled=len(text))
        going_on = max(session.unfinished_from, start or Point(0))
        settled = sheet.text(start, going_on)
        text = text if len(text) > len(settled) else settled
        return Reading(text=text, version=session.version, going_on=going_on, settled=len(settled))

    def saved_sheet(self, run: str) -> Sheet:
        if self.get_run(run).kind != "terminal":
            raise UserError(f"Run {run} is not a terminal.")
        return self._store.sheets.get(run)

    def get_run(self, run: str) -> Run:
        return self._store.runs.get(run)

    async def wait_for_end_or_timeout(self, run: str, seconds: float) -> None:
        if job := self._jobs.get(run):
            await job.wait_until_halted(seconds)

    async def stop(self, run: str, detail: str = "") -> Run:
        return await self._supervisor.stop(self.get_run(run), Reason.USER, detail)

    def cannot_resume(self, run: Run) -> Halt:
        return Halt(Status.INTERRUPTED, run.reason, _WHY_CUT_OFF.get(run.reason, run.detail))

    def _check_can_open(self, chat: Chat, wanted: TerminalCommand, parent: Run | None) -> None:
        require_ptys()
        if "\0" in wanted.command:
            raise UserError("A command cannot hold a NUL character.")
        if len(self._jobs) >= TERMINALS:
            raise UserError(f"{TERMINALS} terminals are running, which is the limit. Stop one first.")
        agents = [job.run.id for job in self._jobs.values() if job.run.parent and job.run.chat == chat.id]
        if parent and len(agents) >= TERMINALS_OF_THE_AGENT:
            raise UserError(f"Too many commands are in the background: {', '.join(agents)}. Stop one first.")

    def start(self, run: Run, on_halt: Callable[[Halt], None]) -> TerminalJob:
        run, chat, environment, prelude, hidden = self._starting.pop(run.id)
        session = TerminalSession(*self.size)
        prepare = partial(self._prepare_launch, run, chat, session, environment, prelude)
        on_tick, on_end = partial(self._publish_last_line, run.id), partial(self._remove_job, run.id)
        guard, mask = self._sandboxes.git, partial(mask_texts, hidden)
        job = TerminalJob(self._store, guard, run, session, prepare, on_tick, on_end, on_halt, mask)
        self._jobs[run.id] = job
        return job

    @contextlib.asynccontextmanager
    async def _prepare_launch(
        self, run: Run, chat: Chat, session: TerminalSession, environment: Mapping[str, str], prelude: str
    ) -> AsyncIterator[tuple[OpenSandbox, Launch]]:
        assert run.terminal
        terminal, folder, pty = run.terminal, Path(chat.folder), session.pty
        make_scratch_folder(self._store, chat)
        if not folder.is_dir():
            raise UserError(f"The folder {folder} is gone. Run this again when it is back.")
        if terminal.sandboxed:
            await self._sandboxes.retry_if_lost()
            if not (situation := await self._sandboxes.describe(folder)).engine.confines:
                why = situation.lost or "There is no sandbox."
                raise UserError(f"{why} With a single !, the command runs without one.")
        opened = await (self._sandboxes.open(folder) if terminal.sandboxed else self._sandboxes.open_host())
        line, variables = prelude_in_variable(prelude, terminal.command or 'exec "$0" -i')
        command = opened.runner.shell(line)
        inherited: Mapping[str, str] = {}
        if not (terminal.sandboxed or run.parent):
            command, inherited = users_shell_command(terminal.command), await self._login_shell.environment()
        variables = {**inherited, **_ENVIRONMENT, **environment, **variables}
        can_watch = terminal.sandboxed and await self._sandboxes.can_watch(folder)
        async with contextlib.AsyncExitStack() as stack:
            recording = self._changes.recording_terminal(run, folder, can_watch=can_watch)
            listener = (await stack.enter_async_context(recording)).listener
            if can_watch and listener is None:  # The git guard needs one for the user's terminals too.
                listener = WriteListener(NoObserver(), opened.area.roots)
                stack.push_async_callback(asyncio.to_thread, listener.close)
            yield opened, Launch(command, folder, variables, pty.far, pty.far, pty.far, pty.device, listener)

    def _publish_last_line(self, run: str) -> None:
        job = self._jobs[run]
        line = wording.one_line(self._store.masked(job.mask(job.session.last_line)), _LAST_LINE_CHARACTERS)
        if line and line != self.last_lines.get(run):
            self.last_lines[run] = line
            self._publish(LastLines(lines=self.last_lines))

    def _remove_job(self, run: str) -> None:
        del self._jobs[run]
        self.last_lines.pop(run, None)
