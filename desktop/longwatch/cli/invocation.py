"""What all commands share: the global options, the connection to the runtime, printing and error handling."""

import asyncio
import functools
import re
import shlex
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from typing import Final, ParamSpec, TypeVar

import click
from pydantic_core import to_json

from longwatch.cli.output import remark, table, write
from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.invisible_characters import reveal_in_prose
from longwatch.rpc.notices import Notice
from longwatch.rpc.reconnecting_link import Link, LinkState
from longwatch.rpc.requests import Request
from longwatch.system.paths import Paths
from longwatch.system.remote_host import RemoteHost, RuntimeLocation, SshAsker, SshQuestion
from longwatch.system.tty_input import has_terminal, read_from_terminal

P = ParamSpec("P")
R = TypeVar("R")

_ACCESS: Final = "longwatch.access"
_JSON: Final = "longwatch.json"
_HOST: Final = "longwatch.host"
_LINK: Final = "longwatch.link"
_RECONNECT_SECONDS: Final = 120
"""How long to wait for a host whose link has dropped."""


def _store_json_flag(context: click.Context, _: click.Parameter, value: bool) -> None:
    if value:
        context.meta[_JSON] = True


# Kept in the context, so that it works before a subcommand as well as after it.
json_option: Final = click.option(
    "--json", is_flag=True, expose_value=False, callback=_store_json_flag, help="Print JSON."
)


def _store_access(context: click.Context, _: click.Parameter, value: str | None) -> None:
    context.meta[_ACCESS] = value and Level(value)


access_option: Final = click.option(
    "--access",
    type=click.Choice([level.value for level in Level]),
    expose_value=False,
    callback=_store_access,
    help="Act with no more than this access.",
)


def lowered_access() -> Level | None:
    """Return the level given with `--access`, if any."""
    access: Level | None = click.get_current_context().meta.get(_ACCESS)
    return access


def _store_host(context: click.Context, _: click.Parameter, target: str | None) -> None:
    try:
        context.meta[_HOST] = None if target is None else RemoteHost(target)
    except UserError as error:
        raise click.UsageError(str(error)) from None


host_option: Final = click.option(
    "--host",
    metavar="SSH_TARGET",
    expose_value=False,
    callback=_store_host,
    help="Use the runtime on that machine, through ssh.",
)


def host() -> RemoteHost | None:
    """Return the machine given with `--host`, if any."""
    context = click.get_current_context(silent=True)
    named: RemoteHost | None = context.meta.get(_HOST) if context else None
    return named


def runtime_location() -> RuntimeLocation:
    return host() or Paths.from_environment()


def ssh_asker() -> SshAsker | None:
    """Return the function that puts ssh's prompts to the user, if there is a host and a terminal."""
    return _ask_on_terminal if host() and has_terminal() else None


async def _ask_on_terminal(question: SshQuestion) -> str | None:
    answer = await read_from_terminal(f"{reveal_in_prose(question.text)} ", echo=question.kind == "trust")
    return None if (question.kind, answer) == ("trust", "no") else answer


def command_prefix() -> str:
    """Return `longwatch`, with the `--host` that reaches the same runtime."""
    return shlex.join(["longwatch", "--host", named.target]) if (named := host()) else "longwatch"


def with_host_option(text: str) -> str:
    """Add our `--host` to each command that the text suggests."""
    return re.sub("(`|: )longwatch (?!--host)", lambda found: f"{found[1]}{command_prefix()} ", text)


def advise(text: str) -> None:
    """Print advice on stderr, with our `--host` added to the commands that it suggests."""
    remark(with_host_option(text))


def wants_json() -> bool:
    return _JSON in click.get_current_context().meta


def async_command(command: Callable[P, Coroutine[object, object, None]]) -> Callable[P, None]:
    """Make a click callback of a coroutine. A UserError or OSError is printed, with exit status 1."""

    async def run_and_disconnect(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            await command(*args, **kwargs)
        finally:
            if link := click.get_current_context().meta.pop(_LINK, None):
                await _close_and_print_alerts(link)

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            asyncio.run(run_and_disconnect(*args, **kwargs))
        except UserError as error:
            advise(str(error))
            sys.exit(1)
        except BrokenPipeError:
            raise  # Whoever read our output has had enough, and click leaves quietly.
        except OSError as error:
            place = f": {error.filename}" if error.filename else ""
            remark(f"That could not be done: {error.strerror}{place}.")
            sys.exit(1)

    return run


def async_json_command(command: Callable[P, Coroutine[object, object, None]]) -> Callable[P, None]:
    """Like `async_command`, and give the command the `--json` option."""
    return json_option(async_command(command))


def new_link(
    on_notice: Callable[[Notice], None] | None = None, on_state: Callable[[LinkState], None] = lambda _: None
) -> Link:
    """Create a link to the runtime that the command line names. It is not connected yet."""
    return Link(
        runtime_location(),
        access=lowered_access(),
        on_notice=on_notice,
        on_state=on_state,
        ask=ssh_asker(),
        patience=_RECONNECT_SECONDS,
    )


def shared_link() -> Link:
    """Return the link that a command's requests share, since on a host each link is a login."""
    meta = click.get_current_context().meta
    link = meta[_LINK] = meta.get(_LINK) or _link_reporting_drops(None)
    return link


@asynccontextmanager
async def listening(on_notice: Callable[[Notice], None]) -> AsyncIterator[Link]:
    """Yield a separate link that passes the runtime's notices to `on_notice`, and close it afterwards."""
    link = _link_reporting_drops(on_notice)
    try:
        yield link
    finally:
        await _close_and_print_alerts(link)


def _link_reporting_drops(on_notice: Callable[[Notice], None] | None) -> Link:
    def report_drop(state: LinkState) -> None:
        if link.host and state is LinkState.CONNECTING and not link.problem:
            remark(f"The connection to {link.host.target} was lost. Reconnecting…")

    link = new_link(on_notice, report_drop)
    return link


async def _close_and_print_alerts(link: Link) -> None:
    await link.close()
    for alert in link.alerts:
        remark(f"Warning: {alert}")


async def call(request: Request[R]) -> R:
    """Send one request to the runtime, and return its result."""
    return await shared_link().call(request)


def show(value: object, text: str, *, data: bool = False) -> None:
    """Print the value for `--json`, and the text otherwise. `data` is as for `write`."""
    if wants_json():
        text, data = to_json(value, indent=2, ensure_ascii=True).decode(), True
    write(f"{text}\n", data=data)


def show_table(values: Sequence[object], rows: Sequence[Sequence[str]], *, empty: str) -> None:
    """Print the values for `--json`, and otherwise the rows, or `empty` on stderr if there are none."""
    if values or wants_json():
        show(values, table(rows))
    else:
        advise(empty)
