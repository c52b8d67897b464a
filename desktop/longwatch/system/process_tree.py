"""Finding and ending all that a child started."""

import contextlib
import io
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from typing import Final

import psutil

from longwatch.core.limits import KILL_AFTER_SECONDS
from longwatch.system.launch import TOKEN_VARIABLE

_EXITING: Final = 0x4  # Linux's PF_EXITING.
_FEW: Final = 100
_NO_PID_COMES_ROUND_SECONDS: Final = 0.25


class NewProcesses:
    """Which processes are newer than a child. Looking into all would cost more than a quick command does."""

    def __init__(self) -> None:
        self._taken_at = time.monotonic()
        self._last = _last_pid()

    def newcomers(self) -> list[int]:
        """Those that may be the child's."""
        is_recent = time.monotonic() - self._taken_at < _NO_PID_COMES_ROUND_SECONDS
        if is_recent and 0 < self._last < (last := _last_pid()) < self._last + _FEW:
            return [*filter(_is_at_work, range(self._last + 1, last + 1))]
        return psutil.pids()


def _last_pid() -> int:
    """The one that Linux gave out last, or 0."""
    try:
        return int(_read("/proc/sys/kernel/ns_last_pid"))
    except (OSError, ValueError):
        return 0


def _is_at_work(pid: int) -> bool:
    """Not a mere thread, nor exiting: taking its namespaces down may keep a process listed for a while."""
    try:
        fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    except OSError:
        return False
    flags, threads, signal_at_exit = (int(fields[place]) for place in (6, 17, 35))
    return signal_at_exit != -1 and (not flags & _EXITING or threads > 1)


def _read(path: str) -> bytes:
    with io.FileIO(path) as file:
        return file.readall()


def end_process_tree(
    token: str, leader: int | None = None, among: Callable[[], Iterable[int]] = psutil.pids
) -> None:
    kill_at = time.monotonic() + KILL_AFTER_SECONDS
    sessions = {leader} if leader else set()
    asked: set[psutil.Process] = set()
    pause = 0.001
    while family := _family(token, sessions, among()) | set(filter(is_alive, asked)):
        overdue = time.monotonic() - kill_at
        if overdue > KILL_AFTER_SECONDS:
            return  # What outlives KILL is stuck in the kernel or belongs to another user.
        for process in family:
            with contextlib.suppress(psutil.Error):
                if overdue > 0:
                    process.kill()
                elif process not in asked:
                    process.send_signal(signal.SIGTERM)
        asked |= family
        time.sleep(pause)
        pause = min(pause * 2, 0.02)


def _family(token: str, sessions: set[int], pids: Iterable[int]) -> set[psutil.Process]:
    """The token's carriers, all that share a session with one, and their descendants.

    A session holds the child's group and any that job control made. Those found are added to `sessions`.
    """
    others = {pid: _session(pid) for pid in pids if pid != os.getpid()}
    members = {pid for pid in others if _carries(pid, token)}
    sessions |= {others[pid] for pid in members} - {_session(os.getpid())}
    members |= {pid for pid, session in others.items() if session in sessions}
    family: set[psutil.Process] = set()
    for pid in members:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            family |= {process, *process.children(recursive=True)}
    return {process for process in family if process.pid != os.getpid() and is_alive(process)}


def _carries(pid: int, token: str) -> bool:
    try:
        if sys.platform == "linux":
            # This runs for every process after every command, and psutil is several times slower.
            return f"\0{TOKEN_VARIABLE}={token}".encode() in b"\0" + _read(f"/proc/{pid}/environ")
        return psutil.Process(pid).environ().get(TOKEN_VARIABLE, "").startswith(token)
    except (OSError, psutil.Error):
        return False


def _session(pid: int) -> int:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            return os.getsid(pid)
    return pid


def is_alive(process: psutil.Process) -> bool:
    try:
        # A process shows as a zombie as soon as its first thread has gone, while others may still work.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.Error:
        return False
