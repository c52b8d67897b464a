"""Connects to the runtime's socket, and starts a runtime if there is none."""

import asyncio
import tempfile
import threading
import time
from typing import Final, Literal, TypeAlias

from longwatch.core.errors import UserError
from longwatch.system.launch import launch_runtime
from longwatch.system.paths import Paths
from longwatch.system.remote_host import RemoteHost, RuntimeLocation, SshAsker
from longwatch.system.single_instance import (
    clear_stop_mark,
    is_locked,
    unresponsive_runtime_error,
    was_stopped,
)
from longwatch.system.sockets import Streams, connect_to_runtime

Start: TypeAlias = Literal["always", "unless-stopped", "never"]
"""When to start a runtime, if there is none."""

NOT_RUNNING: Final = 3
"""The exit status of `longwatch rpc` when there is no runtime and it was not to start one."""

_PATIENCE_SECONDS: Final = 60.0


class Unreachable(UserError):
    """The host cannot be reached now, and may be later."""


async def open_streams(
    place: RuntimeLocation, start: Start = "never", ask: SshAsker | None = None
) -> Streams | None:
    """Connect to a local or remote runtime. Give None if there is none, and none was to be started."""
    try:
        if isinstance(place, RemoteHost):
            from longwatch.rpc.remote_host import connect_to_host

            return await connect_to_host(place, start, ask)
        streams = None if start == "always" else await _connect_if_running(place)
        if streams or start == "never" or (start == "unless-stopped" and was_stopped(place)):
            return streams
        return await connect_or_start(place)
    except OSError as error:
        about = f": {error.filename}" if error.filename else ""
        raise UserError(f"The runtime cannot be reached: {error.strerror or error}{about}.") from error


async def _connect_if_running(paths: Paths) -> Streams | None:
    """Connect to the socket, and wait for a runtime that holds the lock but is not listening yet."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return await connect_to_runtime(paths)
        except OSError:
            if not is_locked(paths):
                return None
        if time.monotonic() > deadline:
            raise unresponsive_runtime_error(paths)
        await asyncio.sleep(0.02)


async def connect_or_start(paths: Paths) -> Streams:
    """Connect, and start a runtime if needed. If clients race, all runtimes but the lock's holder exit."""
    try:
        while (streams := await _connect_if_running(paths)) is None:
            await _start_runtime(paths)
    except OSError as error:
        raise UserError(f"The runtime cannot start: {error.strerror}: {error.filename}.") from error
    return streams


async def _start_runtime(paths: Paths) -> None:
    """Launch a runtime, and return once it listens or has exited."""
    clear_stop_mark(paths)
    with tempfile.TemporaryFile() as complaints:
        process = launch_runtime(paths, complaints)
        # Reap it, or it would look alive for as long as this process runs.
        threading.Thread(target=process.wait, daemon=True).start()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while process.returncode is None:
            try:
                _, probe = await connect_to_runtime(paths)
            except OSError:
                if time.monotonic() > deadline:
                    raise UserError(f"The runtime did not start in time. See {paths.log_file}.") from None
                await asyncio.sleep(0.02)
            else:
                probe.close()
                return
        if process.returncode:
            complaints.seek(0)
            said = complaints.read().decode(errors="replace").strip().splitlines()
            raise UserError(said[-1] if said else f"The runtime could not start. See {paths.log_file}.")
