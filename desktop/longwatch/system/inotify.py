"""Asks Linux which folders have gained or lost an entry. Other systems watch nothing."""

import contextlib
import ctypes
import os
import select
import struct
import sys
import weakref
from pathlib import Path
from typing import Final

_ATTRIB, _MOVE, _CREATE, _DELETE, _DELETE_SELF, _MOVE_SELF = 0x4, 0xC0, 0x100, 0x200, 0x400, 0x800
_ONLYDIR, _DONT_FOLLOW, _ONESHOT = 0x1000000, 0x2000000, 0x80000000
_MASK: Final = (
    _ATTRIB | _MOVE | _CREATE | _DELETE | _DELETE_SELF | _MOVE_SELF | _ONLYDIR | _DONT_FOLLOW | _ONESHOT
)
_EVENT: Final = struct.Struct("iIII")
_OVERFLOW: Final = -1


def watch_limit() -> int:
    """Return how many watches all of this user's programs may have together."""
    try:
        return int(Path("/proc/sys/fs/inotify/max_user_watches").read_bytes())
    except OSError:
        return 0


class Inotify:
    """Watches folders. A watch fires only once, so a thousand new files in a folder cost one event."""

    def __init__(self) -> None:
        self._descriptor = -1
        if sys.platform == "linux":
            self._libc = ctypes.CDLL(None)
            self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor >= 0:
            weakref.finalize(self, os.close, self._descriptor)

    def add(self, folder: str) -> int | None:
        """Watch a folder and return the watch's number, or None if the system refuses."""
        if sys.platform == "linux" and self._descriptor >= 0:
            watch: int = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _MASK)
            return watch if watch >= 0 else None
        return None

    def remove(self, watch: int) -> None:
        if sys.platform == "linux":
            self._libc.inotify_rm_watch(self._descriptor, watch)

    def is_quiet(self) -> bool:
        """Say whether no watch has fired, without taking any event."""
        if sys.platform == "linux":
            (events := select.poll()).register(self._descriptor, select.POLLIN)
            return not events.poll(0)
        return False

    def take_fired(self) -> set[int] | None:
        """Return the watches that have fired since the last call, or None if too many did to tell."""
        watches = set()
        with contextlib.suppress(BlockingIOError):
            while self._descriptor >= 0:
                events, offset = os.read(self._descriptor, 1 << 16), 0
                while offset < len(events):
                    watch, _, _, name_length = _EVENT.unpack_from(events, offset)
                    watches.add(watch)
                    offset += _EVENT.size + name_length
        return None if _OVERFLOW in watches else watches
