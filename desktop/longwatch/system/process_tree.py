"""Finds and ends all the processes that a child started."""

import contextlib
import io
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from typing import Final

import psutil
from psutil import STATUS_ZOMBIE

from longwatch.core.limits import KILL_AFTER_SECONDS
from longwatch.system.launch import TOKEN_VARIABLE

_EXITING: Final = 0x4  # Linux's PF_EXITING.
_MOST_PIDS_PROBED: Final = 100
_NO_PID_REUSE_SECONDS: Final = 0.25


class NewProcesses:
    """Lists the processes started after a given moment, which is faster than inspecting all of them."""

    def __init__(self) -> None:
        self._created_at = time.monotonic()
        self._last = _last_assigned_pid()

    def pids(self) -> list[int]:
        """Return the pids that may be new. If that cannot be told, return every pid."""
        is_recent = time.monotonic() - self._created_at < _NO_PID_REUSE_SECONDS
        if is_recent and 0 < self._last < (last := _last_assigned_pid()) < self._last + _MOST_PIDS_PROBED:
            return [*filter(_is_live_process, range(self._last + 1, last + 1))]
        return psutil.pids()


def _last_assigned_pid() -> int:
    try:
        return int(_read_proc_file("/proc/sys/kernel/ns_last_pid"))
    except (OSError, ValueError):
        return 0


def _is_live_process(pid: int) -> bool:
    """Whether the pid is neither a thread nor exiting. Namespace teardown can keep one listed for a while."""
    try:
        fields = _read_proc_file(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    except OSError:
        return False
    flags, threads, signal_at_exit = (int(fields[place]) for place in (6, 17, 35))
    return signal_at_exit != -1 and (not flags & _EXITING or threads > 1)


def _read_proc_file(path: str) -> bytes:
    with io.FileIO(path) as file:
        return file.readall()


def end_process_tree(
    token: str, leader: int | None = None, among: Callable[[], Iterable[int]] = psutil.pids
) -> None:
    """Send TERM, and later KILL, to the token's processes and their descendants, until none is left."""
    kill_at = time.monotonic() + KILL_AFTER_SECONDS
    sessions = {leader} if leader else set()
    terminated: set[psutil.Process] = set()
    pause = 0.001
    while tree := _find_tree(token, sessions, among()) | set(filter(is_alive, terminated)):
        overdue = time.monotonic() - kill_at
        if overdue > KILL_AFTER_SECONDS:
            return  # What outlives KILL is stuck in the kernel or belongs to another user.
        for process in tree:
            with contextlib.suppress(psutil.Error):
                if overdue > 0:
                    process.kill()
                elif process not in terminated:
                    process.send_signal(signal.SIGTERM)
        terminated |= tree
        time.sleep(pause)
        pause = min(pause * 2, 0.02)


def _find_tree(token: str, sessions: set[int], pids: Iterable[int]) -> set[psutil.Process]:
    """Find the processes with the token, all that share a session with one, and their descendants.

    A session holds the child's group and any that job control made. Those found are added to `sessions`.
    """
    others = {pid: _session_id(pid) for pid in pids if pid != os.getpid()}
    members = {pid for pid in others if _has_token(pid, token)}
    sessions |= {others[pid] for pid in members} - {_session_id(os.getpid())}
    members |= {pid for pid, session in others.items() if session in sessions}
    tree: set[psutil.Process] = set()
    for pid in members:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            tree |= {process, *process.children(recursive=True)}
    return {process for process in tree if process.pid != os.getpid() and is_alive(process)}


def _has_token(pid: int, token: str) -> bool:
    try:
        if sys.platform == "linux":
            # This runs for every process after every command, and psutil is several times slower.
            return f"\0{TOKEN_VARIABLE}={token}".encode() in b"\0" + _read_proc_file(f"/proc/{pid}/environ")
        return psutil.Process(pid).environ().get(TOKEN_VARIABLE, "").startswith(token)
    except (OSError, psutil.Error):
        return False


def _session_id(pid: int) -> int:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            return os.getsid(pid)
    return pid


def is_alive(process: psutil.Process) -> bool:
    try:
        # A process shows as a zombie as soon as its first thread has gone, while others may still work.
        return process.is_running() and (process.status() != STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.Error:
        return False
