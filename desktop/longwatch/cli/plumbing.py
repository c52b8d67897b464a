"""What all commands share: reaching the runtime, printing, and failing with a sentence."""

import asyncio
import functools
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from typing import Final, ParamSpec, TypeVar

import click
from pydantic_core import to_json

from longwatch.cli.output import remark, write
from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.rpc.link import Link
from longwatch.rpc.notices import Notice
from longwatch.rpc.requests import Request
from longwatch.system.paths import Paths

P = ParamSpec("P")
R = TypeVar("R")

_ACCESS: Final = "longwatch.access"
_JSON: Final = "longwatch.json"


def _note_json(context: click.Context, _: click.Parameter, value: bool) -> None:
    if value:
        context.meta[_JSON] = True


# Kept in the context, so that it works before a subcommand as well as after it.
json_option: Final = click.option(
    "--json", is_flag=True, expose_value=False, callback=_note_json, help="Print JSON."
)


def _note_access(context: click.Context, _: click.Parameter, value: str | None) -> None:
    context.meta[_ACCESS] = value and Level(value)


access_option: Final = click.option(
    "--access",
    type=click.Choice([level.value for level in Level]),
    expose_value=False,
    callback=_note_access,
    help="Act with no more than this access.",
)


def lowered_access() -> Level | None:
    access: Level | None = click.get_current_context().meta.get(_ACCESS)
    return access


def wants_json() -> bool:
    return _JSON in click.get_current_context().meta


def asynchronous(command: Callable[P, Coroutine[object, object, None]]) -> Callable[P, None]:
    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            asyncio.run(command(*args, **kwargs))
        except UserError as error:
            remark(str(error))
            sys.exit(1)
        except BrokenPipeError:
            raise  # Whoever read our output has had enough, and click leaves quietly.
        except OSError as error:
            remark(
                f"That could not be done: {error.strerror}{f': {error.filename}' if error.filename else ''}."
            )
            sys.exit(1)

    return run


@asynccontextmanager
async def connected(on_notice: Callable[[Notice], None] | None = None) -> AsyncIterator[Link]:
    link = Link(Paths.from_environment(), access=lowered_access(), on_notice=on_notice)
    try:
        yield link
    finally:
        await link.close()
        for alert in link.alerts:
            remark(f"Warning: {alert}")


async def call(request: Request[R]) -> R:
    async with connected() as link:
        return await link.call(request)


def show(value: object, text: str) -> None:
    """Print the value for `--json`, and the text otherwise."""
    write(f"{to_json(value, indent=2, ensure_ascii=True).decode() if wants_json() else text}\n")


def show_table(values: Sequence[object], rows: Sequence[Sequence[str]], *, empty: str) -> None:
    if values or wants_json():
        show(values, wording.columns(rows))
    else:
        remark(empty)
