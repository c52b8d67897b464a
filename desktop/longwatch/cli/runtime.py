"""`longwatch runtime` and `longwatch rpc`."""

import asyncio
import contextlib
import json
import sys
import time
from typing import IO, Final, get_args

import click

from longwatch.cli.invocation import (
    async_command,
    async_json_command,
    call,
    host,
    lowered_access,
    runtime_location,
    show,
    ssh_asker,
)
from longwatch.cli.rpc_pipe import pipe_stdio
from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.rpc import framing
from longwatch.rpc.client import Disconnected, RpcClient
from longwatch.rpc.connect import NOT_RUNNING, Start, open_streams
from longwatch.rpc.methods.models import UnlockKeyring
from longwatch.rpc.methods.runtime import Greeting, Hello, StopRuntime
from longwatch.system.launch import become_runtime
from longwatch.system.paths import Paths
from longwatch.system.single_instance import try_lock, unresponsive_runtime_error
from longwatch.system.sockets import Streams

_TIMEOUT_SECONDS: Final = 10


@click.group()
def runtime() -> None:
    """Start, stop or check the background process that does the work."""


@runtime.command()
@click.option(
    "--foreground", is_flag=True, help="Be the runtime, until it is stopped. For a service manager."
)
@async_json_command
async def start(foreground: bool) -> None:
    """Start the runtime, unless it is running."""
    if not foreground:
        _show_status(await call(Hello()))
    elif host() or lowered_access() or sys.platform == "win32":
        raise click.UsageError(
            "--foreground works on Linux and macOS, and takes neither --host nor --access."
        )
    else:
        paths = Paths.from_environment()
        become_runtime(paths, try_lock(paths) or await _take_over(paths))


@runtime.command()
@async_json_command
async def stop() -> None:
    """Suspend the live runs and stop the runtime."""
    await _stop_and_wait(restart=False)
    _show_status(None)


@runtime.command()
@async_json_command
async def restart() -> None:
    """Replace the runtime. Live runs carry on in the new one."""
    await _stop_and_wait(restart=True)
    _show_status(await call(Hello()))


@runtime.command()
@async_json_command
async def status() -> None:
    """Say whether the runtime is running. This starts nothing."""
    greeting = None
    if streams := await _connect_to_runtime():
        with contextlib.closing(RpcClient(streams)) as client, contextlib.suppress(Disconnected):
            greeting = await _greet(client)
    _show_status(greeting)


@runtime.command()
@async_command
async def unlock() -> None:
    """Show the dialog that unlocks the system's keyring, and wait for it."""
    await call(UnlockKeyring())
    click.echo("The keyring is unlocked.")


@click.command()
@click.option(
    "--start",
    "when",
    type=click.Choice(get_args(Start)),
    default="always",
    help=f"When to start a runtime if there is none. With none to join, it exits with {NOT_RUNNING}.",
)
@async_command
async def rpc(when: Start) -> None:
    """Join stdin and stdout to the runtime's socket: JSON-RPC 2.0, one message a line."""
    if (streams := await _connect_to_runtime(when)) and (access := lowered_access()):
        await _lower_access(access, *streams)
    await pipe_stdio(streams)


async def _lower_access(access: Level, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Lower the connection's access, and wait for the runtime to confirm before anything is piped."""
    writer.write(framing.encode(id=0, method=Hello.method, params={"access": access}))
    if json.loads(await reader.readline() or "{}").get("result", {}).get("access") != access:
        raise UserError("The runtime did not take that access. Run `longwatch runtime restart`.")


async def _connect_to_runtime(start: Start = "never") -> Streams | None:
    return await open_streams(runtime_location(), start, ssh_asker())


async def _greet(client: RpcClient) -> Greeting:
    """Say hello under a time limit, since the system accepts connections even for a frozen runtime."""
    try:
        return await asyncio.wait_for(client.call(Hello(access=lowered_access())), _TIMEOUT_SECONDS)
    except TimeoutError:
        if named := host():
            raise UserError(f"The runtime on {named.target} does not answer. Try again.") from None
        raise unresponsive_runtime_error(Paths.from_environment()) from None


async def _stop_and_wait(*, restart: bool) -> None:
    # Connecting again waits until the old runtime has released its lock.
    if await _request_stop(restart=restart) and (successor := await _connect_to_runtime()):
        successor[1].close()


async def _request_stop(*, restart: bool) -> bool:
    """Ask the runtime to stop, and wait until its work is suspended. False if none was running."""
    if streams := await _connect_to_runtime():
        with contextlib.closing(RpcClient(streams)) as client, contextlib.suppress(Disconnected):
            await _greet(client)
            await client.call(StopRuntime(restart=restart))
            await client.wait_until_closed()
    return streams is not None


async def _take_over(paths: Paths) -> IO[bytes]:
    """Stop the running runtime and take its lock. Its runs then resume in ours."""
    await _request_stop(restart=True)
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not (lock := try_lock(paths)):
        if time.monotonic() > deadline:
            raise UserError("Another runtime is in the foreground. Run `longwatch runtime stop` first.")
        await asyncio.sleep(0.005)  # Sooner than any client can start one.
    return lock


def _show_status(greeting: Greeting | None) -> None:
    where = f" on {named.target}" if (named := host()) else ""
    if greeting is None:
        show({"running": False, "pid": None}, f"The runtime is not running{where}.")
    else:
        state = {"running": True, "pid": greeting.pid, "version": greeting.version}
        show(state, f"The runtime is running{where}, as process {greeting.pid}.")
