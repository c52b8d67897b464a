"""File locks that give a data folder one runtime and one window. The system frees one whose holder dies.

This runs before the first paint. A later launch leaves its request as a file in a private folder that the
window watches, and waits until that file is taken or the lock comes free. A crash leaves nothing in the way.
"""

import contextlib
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Final, Literal, NamedTuple, TypeAlias

from longwatch.core.errors import UserError
from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

LaunchTarget: TypeAlias = Literal["window", "quick", "tray"]

_LAUNCH_TIMEOUT_SECONDS: Final = 30


def try_lock(paths: Paths, role: Literal["runtime", "window"] = "runtime") -> IO[bytes] | None:
    """Return a file that holds the lock until it is closed, or None if another process has the lock."""
    make_private_folder(paths.data)
    file = (paths.data / f"{role}.lock").open("ab")
    try:
        if sys.platform == "win32":
            file.seek(0)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        file.close()
        return None
    return file


def is_locked(paths: Paths) -> bool:
    """Whether a runtime holds the lock on this data folder."""
    if not paths.data.is_dir():
        return False
    if lock := try_lock(paths):
        lock.close()
    return lock is None


def record_runtime_pid(paths: Paths) -> None:
    """Write our pid, for error messages only: the lock says whether a runtime lives."""
    with contextlib.suppress(OSError):
        (paths.data / "runtime.pid").write_text(str(os.getpid()))


def mark_stopped(paths: Paths) -> None:
    """Record a deliberate stop, so that a disconnected client or a loading runtime does not undo it."""
    with contextlib.suppress(OSError):
        (paths.data / "runtime.stopped").touch()


def clear_stop_mark(paths: Paths) -> None:
    """Remove the record of a stop, before deliberately starting a runtime."""
    if was_stopped(paths):
        (paths.data / "runtime.stopped").unlink(missing_ok=True)


def was_stopped(paths: Paths) -> bool:
    return os.path.lexists(paths.data / "runtime.stopped")


def unresponsive_runtime_error(paths: Paths) -> UserError:
    try:
        who = f"The runtime, process {int((paths.data / 'runtime.pid').read_text())},"
    except (OSError, ValueError):
        who = "The runtime"
    advice = f"End it and try again: its runs will resume. See {paths.log_file}."
    return UserError(f"{who} does not answer. {advice}")


class LaunchRequest(NamedTuple):
    """What a launch of the app asks the window to show."""

    show: LaunchTarget = "window"
    files: tuple[str, ...] = ()
    focus_token: str = ""


def launch_requests_folder(paths: Paths) -> Path:
    return paths.data / "launches"


def claim_window(paths: Paths, request: LaunchRequest) -> IO[bytes] | None:
    """Return the window's lock, or None once the window that holds it has taken the request."""
    make_private_folder(paths.data)
    make_private_folder(launch_requests_folder(paths))
    if lock := try_lock(paths, "window"):
        return lock
    request_file = launch_requests_folder(paths) / f"{time.time_ns()}-{os.getpid()}.json"
    draft = request_file.with_suffix(".draft")
    deadline = time.monotonic() + _LAUNCH_TIMEOUT_SECONDS
    try:
        draft.write_text(json.dumps(request))
        draft.replace(request_file)
        while request_file.exists():
            if lock := try_lock(paths, "window"):
                return lock
            if time.monotonic() > deadline:
                raise UserError("Longwatch is open already, but does not answer. End it and try again.")
            time.sleep(0.02)
        return None
    finally:
        for each in (draft, request_file):
            each.unlink(missing_ok=True)


def take_launch_requests(paths: Paths) -> Iterator[LaunchRequest]:
    """Yield and delete the requests, oldest first. Those whose launch has timed out are dropped."""
    for request_file in sorted(launch_requests_folder(paths).glob("*.json")):
        with contextlib.suppress(OSError, ValueError, TypeError):
            content, age = request_file.read_bytes(), time.time() - request_file.stat().st_mtime
            request_file.unlink()
            show, files, token = json.loads(content)
            if age < _LAUNCH_TIMEOUT_SECONDS:
                yield LaunchRequest(show, tuple(files), token)
