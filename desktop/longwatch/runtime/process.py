"""The runtime as a process: its lock, its log and its signals."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO, Final

from longwatch.core.errors import UserError
from longwatch.core.limits import MIB
from longwatch.runtime.app import build
from longwatch.runtime.kernel import Kernel
from longwatch.system.files import make_all_private, make_private_folder
from longwatch.system.keys import KeyChain
from longwatch.system.launch import become_runtime
from longwatch.system.paths import Paths
from longwatch.system.single_instance import (
    clear_stop_mark,
    mark_stopped,
    record_runtime_pid,
    try_lock,
    was_stopped,
)

_MOST_THREADS: Final = 64


def serve(held: int | None = None) -> int:
    """Serve until told to stop. Why it could not start is the last line on stderr.

    A runtime in the foreground is handed its lock, `held`. It never idles out, and restarts in place.
    """
    paths = Paths.from_environment()
    try:
        lock = try_lock(paths) if held is None else _open_inherited_lock(held)
        if lock is None:
            return 0
        with lock:
            if held is not None:
                clear_stop_mark(paths)
            elif was_stopped(paths):  # Another won the race to start, and was stopped while we loaded.
                return 0
            record_runtime_pid(paths)
            make_all_private(paths)
            keys = KeyChain(paths)
            keys.conceal_filed_keys()
            _start_log(paths, keys.mask)
            kernel = asyncio.run(_serve(paths, keys, may_idle_out=held is None))
            if kernel.lifecycle.stopped:
                mark_stopped(paths)
            kernel.close()
            if held is not None and not kernel.lifecycle.stopped:
                become_runtime(paths, lock)
    except (UserError, OSError) as error:
        why = error if isinstance(error, UserError) else f"The runtime cannot start: {error}."
        print(why, file=sys.stderr)
        return 1
    return 0


def _open_inherited_lock(descriptor: int) -> IO[bytes]:
    os.set_inheritable(descriptor, False)  # A child that outlived us would keep the lock.
    return os.fdopen(descriptor, "ab")


async def _serve(paths: Paths, keys: KeyChain, *, may_idle_out: bool) -> Kernel:
    kernel = build(paths, keys)
    kernel.lifecycle.may_idle_out = may_idle_out
    loop = asyncio.get_running_loop()
    # Ending a child can hold a thread for seconds, and with asyncio's few, all other work would wait for it.
    loop.set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(kernel.lifecycle.terminate))
    logging.getLogger(__name__).info("Runtime %d started", os.getpid())
    await kernel.run()
    return kernel


class _PrivateLog(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        Path(self.baseFilename).touch(0o600)
        return super()._open()


class _Masking(logging.Formatter):
    def __init__(self, mask: Callable[[str], str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._mask = mask

    def format(self, record: logging.LogRecord) -> str:
        if record.name.partition(".")[0] in ("mcp", "client") and record.exc_info:
            # The MCP SDK logs a traceback for each fault of a server's, and those are not faults of ours.
            record.msg, record.args = f"{record.getMessage()}: {record.exc_info[1]!r:.500}", None
            record.exc_info = None
        return self._mask(super().format(record))


def _start_log(paths: Paths, mask: Callable[[str], str]) -> None:
    make_private_folder(paths.logs)
    handler = _PrivateLog(paths.log_file, maxBytes=5 * MIB, backupCount=1, encoding="utf-8")
    handler.setFormatter(_Masking(mask))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("longwatch").setLevel(logging.INFO)
    logging.captureWarnings(capture=True)
