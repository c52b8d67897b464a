"""The locks that give a data folder one runtime and one window. The system frees one whose holder dies."""

import contextlib
import os
import sys
from typing import IO, Literal

from longwatch.core.errors import UserError
from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths

if sys.platform == "win32":
    import msvcrt

    def _take(file: IO[bytes]) -> None:
        file.seek(0)
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _take(file: IO[bytes]) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def try_lock(paths: Paths, role: Literal["runtime", "window"] = "runtime") -> IO[bytes] | None:
    """A file that holds the lock until it is closed, or None if another process has it."""
    make_private_folder(paths.data)
    file = (paths.data / f"{role}.lock").open("ab")
    try:
        _take(file)
    except (BlockingIOError, PermissionError):
        file.close()
        return None
    return file


def is_locked(paths: Paths) -> bool:
    if not paths.data.is_dir():
        return False
    if lock := try_lock(paths):
        lock.close()
    return lock is None


def note_holder(paths: Paths) -> None:
    """Only for messages: the lock, not this number, says whether a runtime lives."""
    with contextlib.suppress(OSError):
        (paths.data / "runtime.pid").write_text(str(os.getpid()))


def note_stopped(paths: Paths) -> None:
    """For those who missed the stop and must not undo it: a client out of reach, a runtime still loading."""
    with contextlib.suppress(OSError):
        (paths.data / "runtime.stopped").touch()


def forget_stop(paths: Paths) -> None:
    """For whoever decides to start a runtime."""
    if was_stopped(paths):
        (paths.data / "runtime.stopped").unlink(missing_ok=True)


def was_stopped(paths: Paths) -> bool:
    return os.path.lexists(paths.data / "runtime.stopped")


def silent_holder(paths: Paths) -> UserError:
    try:
        who = f"The runtime, process {int((paths.data / 'runtime.pid').read_text())},"
    except (OSError, ValueError):
        who = "The runtime"
    return UserError(
        f"{who} does not answer. End it and try again: its runs will resume. See {paths.log_file}."
    )
