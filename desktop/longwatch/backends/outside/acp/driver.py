"""Starts an ACP agent for one turn."""

import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from longwatch.backends.outside.acp.quirks import AgentQuirks, quirks_of
from longwatch.backends.outside.contract import DriverHost, OutsideTurnSpec, Process
from longwatch.core.agent_presets import preset_of
from longwatch.core.config import Agent
from longwatch.core.errors import UserError
from longwatch.core.models import Capabilities, Effort
from longwatch.system.lazy_import import load_module
from longwatch.system.paths import real_path

if TYPE_CHECKING:
    from longwatch.backends.outside.acp.connection import AcpConnection

Spawn: TypeAlias = Callable[[Sequence[str], Mapping[str, str]], AbstractAsyncContextManager[Process]]


class AcpDriver:
    models: Sequence[str] = ()

    def capabilities(self, agent: Agent) -> Capabilities:
        return quirks_of(agent).capabilities

    def program(self, agent: Agent) -> str:
        assert agent.command
        return agent.command

    def login(self, agent: Agent) -> Sequence[str]:
        preset = preset_of(agent)
        return preset.login if preset else ()

    async def turn(self, brief: OutsideTurnSpec, host: DriverHost) -> None:
        async with _connected(brief, host.spawn) as channel:
            from longwatch.backends.outside.acp.turn import take_turn

            await take_turn(channel, brief, quirks_of(brief.agent), host)


async def probe_agent(
    agent: Agent, folder: Path, spawn: Spawn, learn: Callable[[Capabilities], None]
) -> None:
    """Open a session and say nothing in it, to find out what the agent offers and whether it is signed in."""
    brief = OutsideTurnSpec(agent, folder, None, Effort.DEFAULT, "", token=None, bridge=None, trusted=False)
    async with _connected(brief, spawn) as channel:
        from longwatch.backends.outside.acp.session import open_session

        await open_session(channel, brief, quirks_of(agent), learn)


@asynccontextmanager
async def _connected(brief: OutsideTurnSpec, spawn: Spawn) -> AsyncIterator["AcpConnection"]:
    dialect = quirks_of(brief.agent)
    _check_folder(brief, dialect)
    async with spawn(dialect.arguments, _environment(brief, dialect)) as process:
        await load_module("longwatch.backends.outside.acp.turn")  # While the agent is starting.
        from longwatch.backends.outside.acp.connection import AcpConnection

        async with aclosing(AcpConnection(process, brief.agent)) as channel:
            yield channel


def _environment(brief: OutsideTurnSpec, dialect: AgentQuirks) -> Mapping[str, str]:
    ours = {**dialect.environment, **(dialect.trusting if brief.trusted else dialect.distrusting)}
    if taken := ours.keys() & brief.agent.env:
        raise UserError(
            f"Longwatch sets {min(taken)} itself, to keep the agent within your permissions. "
            "Remove that variable from the agent in Settings."
        )
    return ours


def _check_folder(brief: OutsideTurnSpec, dialect: AgentQuirks) -> None:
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
