"""Holds each system call that can write, move, delete or chmod a file until a listener has seen it.

See Linux's seccomp_unotify(2). This is no security boundary: a path can change after it has been read.
"""

import contextlib
import ctypes
import errno
import os
import platform
import struct
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Final, NamedTuple

# The columns of _NUMBERS: the kernel's AUDIT_ARCH values for x86-64, i386 and AArch64.
_ARCHITECTURES: Final = (0xC000003E, 0x40000003, 0xC00000B7)
_NUMBERS: Final[Mapping[str, tuple[int | None, int | None, int | None]]] = {
    "openat": (257, 295, 56),
    "open": (2, 5, None),
    "openat2": (437, 437, 437),
    "creat": (85, 8, None),
    "truncate": (76, 92, 45),
    "truncate64": (None, 193, None),
    "unlink": (87, 10, None),
    "unlinkat": (263, 301, 35),
    "rmdir": (84, 40, None),
    "rename": (82, 38, None),
    "renameat": (264, 302, 38),
    "renameat2": (316, 353, 276),
    "mkdir": (83, 39, None),
    "mkdirat": (258, 296, 34),
    "mknod": (133, 14, None),
    "mknodat": (259, 297, 33),
    "symlink": (88, 83, None),
    "symlinkat": (266, 304, 36),
    "link": (86, 9, None),
    "linkat": (265, 303, 37),
    "chmod": (90, 15, None),
    "fchmod": (91, 94, 52),
    "fchmodat": (268, 306, 53),
    "fchmodat2": (452, 452, 452),
}
_NAMES: Final = {
    (architecture, number): name
    for name, numbers in _NUMBERS.items()
    for architecture, number in zip(_ARCHITECTURES, numbers, strict=True)
}
_SECCOMP_NUMBER: Final = {"x86_64": 317, "aarch64": 277}
_FLAGS_ARGUMENT: Final = {"open": 1, "openat": 2}
_IO_URING_SETUP: Final = 425
_FIRST_X32_NUMBER: Final = 0x40000000
AT_FDCWD: Final = -100
WRITING_FLAGS: Final = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _NOTIFY, _UNSUPPORTED = 0x7FFF0000, 0x7FC00000, 0x00050000 | errno.ENOSYS
_PR_SET_NO_NEW_PRIVS: Final = 38
_SET_MODE_FILTER: Final = 1
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 1 << 2, 1 << 3, 1 << 5
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_CONTINUE = _SYNC_WAKE_UP = 1
_NOTIFICATION: Final = struct.Struct("=QI4xiI8x6Q")
_NO_NOTIFICATION: Final = bytes(_NOTIFICATION.size)
_OPENAT: Final = struct.Struct("=8xI4xQ8xi4xQ")
"""Of a notification: the thread, the call's number and architecture as one, and two arguments."""
_OPENAT_KINDS: Final = {
    architecture << 32 | number
    for architecture, number in zip(_ARCHITECTURES, _NUMBERS["openat"], strict=True)
    if number
}
_RESPONSE: Final = struct.Struct("=QqiI")
_GO_ON: Final = _RESPONSE.pack(0, 0, 0, _CONTINUE)[8:]
"""What follows a call's id in the response that lets it go on."""
_USUAL_PATH, _PATH_MAX = 256, 4096
_OPENS_OF_A_BUSY_THREAD: Final = 8
"""More than a child makes between `vfork` and `exec`, while its memory is still its parent's."""
_MOST_THREADS: Final = 64
_FILE_NAMES, _ANY_BYTES = sys.getfilesystemencoding(), "surrogateescape"
_O_CLOEXEC: Final[int] = getattr(os, "O_CLOEXEC", 0)


class HeldCall(NamedTuple):
    id: int
    thread: int
    name: str
    arguments: Sequence[int]


def is_supported() -> bool:
    return sys.platform == "linux" and sys.maxsize > 2**32 and platform.machine() in _SECCOMP_NUMBER


class _ThreadFiles(NamedTuple):
    """Descriptors of a thread's folder in /proc, and of its memory."""

    proc: int
    memory: int


class _BusyThreads:
    """Keeps the files in /proc open for the threads that open many files, since that reads paths quicker."""

    def __init__(self) -> None:
        self.files: dict[int, _ThreadFiles] = {}
        self._opens = Counter[int]()

    def count_open(self, thread: int) -> _ThreadFiles | None:
        """Count one `openat` of a thread, and return its files if that makes it a busy one."""
        if len(self._opens) > _MOST_THREADS:
            self.forget_all()
        self._opens[thread] += 1
        if self._opens[thread] == _OPENS_OF_A_BUSY_THREAD:
            with contextlib.suppress(OSError), contextlib.ExitStack() as unless_both_open:
                unless_both_open.callback(os.close, proc := os.open(f"/proc/{thread}", os.O_RDONLY))
                self.files[thread] = _ThreadFiles(proc, os.open("mem", os.O_RDONLY, dir_fd=proc))
                unless_both_open.pop_all()
        return self.files.get(thread)

    def forget_all(self) -> None:
        while self.files:
            for descriptor in self.files.popitem()[1]:
                os.close(descriptor)
        self._opens.clear()


class Filter:
    """A filter on the thread that creates it, and on every process which that thread starts afterwards.

    Once it is closed, or this process has died, the calls that it would hold fail.
    """

    def __init__(self) -> None:
        self._ioctl = _import_ioctl()
        self._descriptor = _install()
        self._busy_threads = _BusyThreads()
        self._is_stopped = False
        self._stopping = threading.Event()
        threading.Thread(target=self._wake_at_the_end, name="writes-end", daemon=True).start()
        # Wakes the listener on the caller's processor, which is several times faster. Linux 6.6 has it.
        with contextlib.suppress(OSError):
            self._ioctl(self._descriptor, _SET_FLAGS, _SYNC_WAKE_UP)
        self._memory = ctypes.create_string_buffer(_PATH_MAX)
        self._ours = (ctypes.c_size_t * 2)(ctypes.addressof(self._memory), _PATH_MAX)
        self._theirs = (ctypes.c_size_t * 2)()

    def calls(self, allows_open: Callable[[int, str], bool]) -> Iterator[HeldCall]:
        """Yield each held call, until `stop`. Each needs an `answer`.

        When a thread opens many files, `allows_open` first gets the thread and the absolute path, and may let
        the call go on at once. That part is inlined: just after a switch between processes, each call of a
        Python function takes a microsecond or two.
        """
        if sys.platform != "linux":
            return
        ioctl, descriptor, busy = self._ioctl, self._descriptor, self._busy_threads
        while not self._is_stopped:
            try:  # A signal can interrupt a call until it is received. So this waits here, not in `poll`.
                received = ioctl(descriptor, _RECEIVE, _NO_NOTIFICATION)
            except (InterruptedError, FileNotFoundError):  # The second: its caller was interrupted.
                continue
            thread, kind, folder, address = _OPENAT.unpack_from(received)
            if kind in _OPENAT_KINDS and (files := busy.files.get(thread) or busy.count_open(thread)):
                try:
                    text = os.pread(files.memory, _USUAL_PATH, address)
                    path = text[: text.index(0)].decode(_FILE_NAMES, _ANY_BYTES)
                    if path[:1] != "/":
                        start = "cwd" if folder == AT_FDCWD else f"fd/{folder}"
                        path = f"{os.readlink(start, dir_fd=files.proc)}/{path}"
                    if allows_open(thread, path):
                        ioctl(descriptor, _SEND, received[:8] + _GO_ON)
                        continue
                except (OSError, ValueError, OverflowError):  # Such as a long path, or an `exec` since.
                    busy.forget_all()
            if not self._is_stopped:
                call, thread, number, architecture, *arguments = _NOTIFICATION.unpack(received)
                yield HeldCall(call, thread, _NAMES[architecture, number], arguments)

    def answer(self, call: HeldCall, error: int = 0, result: int | None = None) -> None:
        """Let the call go on, or make it fail with an errno, or return a result without happening.

        Only the first answer counts.
        """
        flags = 0 if error or result is not None else _CONTINUE
        try:
            self._ioctl(self._descriptor, _SEND, _RESPONSE.pack(call.id, result or 0, -error, flags))
        except OSError:
            return  # It has its answer, or its caller has been killed.

    def answer_with_descriptor(self, call: HeldCall, descriptor: int, flags: int) -> None:
        """Make an `open` return a copy of this descriptor. It needs Linux 5.9."""
        request = bytearray(struct.pack("=Q4I", call.id, 0, descriptor, 0, flags & _O_CLOEXEC))
        self.answer(call, result=self._ioctl(self._descriptor, _ADD_DESCRIPTOR, request))

    def read(self, call: HeldCall, address: int, size: int) -> bytes:
        """Up to `size` bytes of the caller's memory: fewer where its mapping ends."""
        self._theirs[0], self._theirs[1] = address, size
        if (got := _libc().process_vm_readv(call.thread, self._ours, 1, self._theirs, 1, 0)) < 0:
            raise _last_error()
        return self._memory[:got]  # type: ignore[return-value]

    def read_path(self, call: HeldCall, address: int) -> str:
        """Return the string at an address in the caller's memory."""
        path, is_whole, _ = self.read(call, address, _USUAL_PATH).partition(b"\0")
        if not is_whole:
            path, is_whole, _ = self.read(call, address, _PATH_MAX).partition(b"\0")
        if not is_whole:
            raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))
        return path.decode(_FILE_NAMES, _ANY_BYTES)

    def stop(self) -> None:
        """End `calls`, from another thread."""
        self._is_stopped = True
        self._stopping.set()

    def close(self) -> None:
        os.close(self._descriptor)
        self._busy_threads.forget_all()

    def _wake_at_the_end(self) -> None:
        """Make a harmless call for `calls` to receive. Nothing else ends its wait on every kernel."""
        self._stopping.wait()
        with contextlib.suppress(OSError):
            os.rmdir("")  # noqa: PTH106 - pathlib would make it "."


class ReturnProbe:
    """Tells when a thread has come back from the call that it was allowed to make."""

    def __init__(self, thread: int) -> None:
        self._files = Path(f"/proc/{thread}")
        self._first_ticks: int | None = None

    def has_returned(self) -> bool:
        """It has if it is gone, if it waits in another kind of call, or if it has run its own code since."""
        try:
            with contextlib.suppress(PermissionError, ValueError):  # The file may say "running".
                waits_in = int((self._files / "syscall").read_bytes().split()[0])
                return (_ARCHITECTURES[0 if platform.machine() == "x86_64" else 2], waits_in) not in _NAMES
            ticks = int((self._files / "stat").read_bytes().rpartition(b")")[2].split()[11])
        except (FileNotFoundError, ProcessLookupError):
            return True
        if self._first_ticks is None:
            self._first_ticks = ticks
        return ticks > self._first_ticks + 1


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    long, pointer = ctypes.c_ulong, ctypes.c_void_p
    libc.process_vm_readv.argtypes = (ctypes.c_int, pointer, long, pointer, long, long)
    return libc


def _import_ioctl() -> Callable[..., Any]:
    """Import `fcntl` late, since Windows has none."""
    if sys.platform != "linux":
        raise NotImplementedError("Only Linux holds a command's writes.")
    import fcntl

    return fcntl.ioctl


def _last_error() -> OSError:
    return OSError(number := ctypes.get_errno(), os.strerror(number))


def _install() -> int:
    """Put the filter on this thread, and return the listener's descriptor."""
    libc, long, code = _libc(), ctypes.c_long, ctypes.create_string_buffer(_program())
    program = struct.pack("HP", len(_program()) // 8, ctypes.addressof(code))
    libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(long, (1, 0, 0, 0)))
    # With WAIT_KILLABLE_RECV, from Linux 5.19, a signal does not interrupt a call while its file is saved.
    for flags in (_SPEC_ALLOW | _NEW_LISTENER | _WAIT_KILLABLE_RECV, _SPEC_ALLOW | _NEW_LISTENER):
        numbers = map(long, (_SECCOMP_NUMBER[platform.machine()], _SET_MODE_FILTER, flags))
        if (descriptor := int(libc.syscall(*numbers, program))) >= 0:
            return descriptor
    raise _last_error()


@cache
def _program() -> bytes:
    """The filter in classic BPF. What could write unseen, io_uring and other instruction sets, is refused."""

    def step(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
        return struct.pack("=HBBI", code, if_true, if_false, value)

    def only_if(test: int, value: int, *steps: bytes) -> list[bytes]:
        return [step(test, value, if_false=len(steps)), *steps]

    allow, notify, refuse = (step(_RETURN, action) for action in (_ALLOW, _NOTIFY, _UNSUPPORTED))
    program = [step(_LOAD, 4)]  # struct seccomp_data has the number at 0, the architecture at 4.
    for column, architecture in enumerate(_ARCHITECTURES):
        rules = [step(_LOAD, 0), *only_if(_IF_AT_LEAST, _FIRST_X32_NUMBER, refuse)]
        rules += only_if(_IF_EQUAL, _IO_URING_SETUP, refuse)
        for name, numbers in _NUMBERS.items():
            verdict = [notify]
            if name in _FLAGS_ARGUMENT:
                flags = step(_LOAD, 16 + 8 * _FLAGS_ARGUMENT[name])
                verdict = [flags, *only_if(_IF_ANY_BIT, WRITING_FLAGS, notify), allow]
            if (number := numbers[column]) is not None:
                rules += only_if(_IF_EQUAL, number, *verdict)
        program += only_if(_IF_EQUAL, architecture, *rules, allow)
    return b"".join([*program, refuse])
