"""Filling in the variables and secrets of a server's config."""

import asyncio
import os
import shlex
from collections.abc import Mapping

from longwatch.core.config import McpServer, web_address
from longwatch.core.config_variables import (
    Variable,
    expand_variables,
    is_secret_name,
    map_server_texts,
    variables_of,
)
from longwatch.mcp.failures import ServerFailure
from longwatch.mcp.surroundings import Surroundings


async def resolved(config: McpServer, surroundings: Surroundings) -> McpServer:
    values = {variable: await _value(variable, surroundings) for variable in variables_of(config)}
    if missing := tuple(dict.fromkeys(each.name for each, value in values.items() if value is None)):
        raise ServerFailure(
            "needs_value", f"It needs a value for {', '.join(missing)}.", _how(values), missing
        )
    written = config.env
    config = map_server_texts(
        config, lambda text: expand_variables(_with_home(text), lambda each: values[each] or "")
    )
    # `${NAME:-}` passes a variable on if it is set. Many programs tell an empty one from none.
    config = config.but(env={name: value for name, value in config.env.items() if value or not written[name]})
    for name, value in (config.env | config.headers).items():
        if is_secret_name(name) and not os.path.isabs(value):  # noqa: PTH117 - it need not be a path at all
            surroundings.keys.conceal(value.removeprefix("Bearer "))
    if config.url is not None:
        try:
            web_address(config.url)
        except ValueError as error:
            raise ServerFailure(
                "other", f"With its variables filled in, its url is wrong: {error}."
            ) from None
    return config


async def _value(variable: Variable, surroundings: Surroundings) -> str | None:
    """A variable that is not set may be given a value in the secret store instead."""
    if not variable.secret and (value := await surroundings.login_shell.variable(variable.name)):
        if is_secret_name(variable.name):
            surroundings.keys.conceal(value)
        return value
    return await asyncio.to_thread(surroundings.keys.secret, variable.name) or variable.default


def _how(values: Mapping[Variable, str | None]) -> str:
    first = next(variable.name for variable, value in values.items() if value is None)
    fix = f"Enter it under MCP servers in Settings, or with `longwatch mcp secret {shlex.quote(first)}`."
    if any(value is None and not variable.secret for variable, value in values.items()):
        fix += " Or export it in your shell's profile, and restart the server."
    return fix


def _with_home(word: str) -> str:
    """`~` as a shell reads it. pathlib would also drop the `./` that tells a file from a name on the PATH."""
    return os.path.expanduser(word) if "\0" not in word else word  # noqa: PTH111
