"""Filling in the variables and secrets of a server's config."""

import asyncio
import os
import shlex
from collections.abc import Mapping

from longwatch.core.config import McpServer, web_address
from longwatch.core.config_variables import (
    Variable,
    expand_variables,
    looks_like_secret_name,
    map_server_texts,
    variables_of,
)
from longwatch.mcp.failures import ServerFailure
from longwatch.system.keys import KeyChain
from longwatch.system.login_shell import LoginShell


async def resolve_variables(config: McpServer, login_shell: LoginShell, keys: KeyChain) -> McpServer:
    """Fill in the variables, and have secret values masked. Raises ServerFailure if one is missing."""
    values = {variable: await _look_up(variable, login_shell, keys) for variable in variables_of(config)}
    if missing := tuple(dict.fromkeys(each.name for each, value in values.items() if value is None)):
        raise ServerFailure(
            "needs_value", f"It needs a value for {', '.join(missing)}.", _how_to_supply(values), missing
        )
    written = config.env
    config = map_server_texts(
        config, lambda text: expand_variables(_expand_home(text), lambda each: values[each] or "")
    )
    # `${NAME:-}` passes a variable on if it is set. Many programs tell an empty one from none.
    config = config.but(env={name: value for name, value in config.env.items() if value or not written[name]})
    for name, value in (config.env | config.headers).items():
        if looks_like_secret_name(name) and not os.path.isabs(value):  # noqa: PTH117 - it need not be a path at all
            keys.conceal(value.removeprefix("Bearer "))
    if config.url is not None:
        try:
            web_address(config.url)
        except ValueError as error:
            cause = f"With its variables filled in, its url is wrong: {error}."
            raise ServerFailure("other", cause) from None
    return config


async def _look_up(variable: Variable, login_shell: LoginShell, keys: KeyChain) -> str | None:
    """Return a variable's value from the login shell, the secret store or its default. Secrets get masked."""
    if not variable.secret and (value := await login_shell.variable(variable.name)):
        if looks_like_secret_name(variable.name):
            keys.conceal(value)
        return value
    return await asyncio.to_thread(keys.secret, variable.name) or variable.default


def _how_to_supply(values: Mapping[Variable, str | None]) -> str:
    first = next(variable.name for variable, value in values.items() if value is None)
    fix = f"Enter it under MCP servers in Settings, or with `longwatch mcp secret {shlex.quote(first)}`."
    if any(value is None and not variable.secret for variable, value in values.items()):
        fix += " Or export it in your shell's profile, and restart the server."
    return fix


def _expand_home(word: str) -> str:
    """Expand `~` as a shell does. pathlib would drop the `./` that tells a file from a name on the PATH."""
    return os.path.expanduser(word) if "\0" not in word else word  # noqa: PTH111
