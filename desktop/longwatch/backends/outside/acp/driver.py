"""Starts an ACP agent for one turn."""

import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from longwatch.backends.outside.acp.dialects import Dialect, dialect_of
from longwatch.backends.outside.contract import Brief, Host, Process
from longwatch.core.agent_presets import preset_of
from longwatch.core.config import Agent
from longwatch.core.errors import UserError
from longwatch.core.models import Capabilities, Effort
from longwatch.system.lazy_import import load_module
from longwatch.system.paths import real_path

if TYPE_CHECKING:
    from longwatch.backends.outside.acp.channel import Channel

Spawn: TypeAlias = Callable[[Sequence[str], Mapping[str, str]], AbstractAsyncContextManager[Process]]


class Acp:
    models: Sequence[str] = ()

    def capabilities(self, agent: Agent) -> Capabilities:
        return dialect_of(agent).capabilities

    def program(self, agent: Agent) -> str:
        assert agent.command
        return agent.command

    def login(self, agent: Agent) -> Sequence[str]:
        preset = preset_of(agent)
        return preset.login if preset else ()

    async def turn(self, brief: Brief, host: Host) -> None:
        async with _connected(brief, host.spawn) as channel:
            from longwatch.backends.outside.acp.turn import take_turn

            await take_turn(channel, brief, dialect_of(brief.agent), host)


async def survey(agent: Agent, folder: Path, spawn: Spawn, learn: Callable[[Capabilities], None]) -> None:
    """Open a session and say nothing in it, to find out what the agent offers and whether it is signed in."""
    brief = Brief(agent, folder, None, Effort.DEFAULT, "", token=None, bridge=None, trusted=False)
    async with _connected(brief, spawn) as channel:
        from longwatch.backends.outside.acp.session import open_session

        await open_session(channel, brief, dialect_of(agent), learn)


@asynccontextmanager
async def _connected(brief: Brief, spawn: Spawn) -> AsyncIterator["Channel"]:
    dialect = dialect_of(brief.agent)
    _check_folder(brief, dialect)
    async with spawn(dialect.arguments, _environment(brief, dialect)) as process:
        await load_module("longwatch.backends.outside.acp.turn")  # While the agent is starting.
        from longwatch.backends.outside.acp.channel import Channel

        async with aclosing(Channel(process, brief.agent)) as channel:
            yield channel


def _environment(brief: Brief, dialect: Dialect) -> Mapping[str, str]:
    ours = {**dialect.environment, **(dialect.trusting if brief.trusted else dialect.distrusting)}
    if taken := ours.keys() & brief.agent.env:
        raise UserError(
            f"Longwatch sets {min(taken)} itself, to keep the agent within your permissions. "
            "Remove that variable from the agent in Settings."
        )
    return ours


def _check_folder(brief: Brief, dialect: Dialect) -> None:
    if brief.trusted:
        return
    # What is in the home itself is the user's own.
    folders = (each for each in (brief.folder, *brief.folder.parents) if each != real_path(Path.home()))
    places = (folder / name for folder in folders for name in dialect.always_loads)
    if found := next(filter(os.path.lexists, places), None):
        raise UserError(
            f"This agent would load {found}, which can run commands, and the folder is not trusted. "
            "Trust it under Agents in Settings (trusted_folders in config.toml), or choose another model."
        )
