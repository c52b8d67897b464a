"""Starts an ACP agent for one turn."""

import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from longwatch.backends.outside.acp.quirks import AgentQuirks, quirks_of
from longwatch.backends.outside.contract import DriverHost, OutsideTurnSpec, Process
from longwatch.core.agent_presets import matching_preset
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

    def login_paths(self, agent: Agent) -> Sequence[str]:
        preset = matching_preset(agent)
        return preset.login if preset else ()

    async def turn(self, spec: OutsideTurnSpec, host: DriverHost) -> None:
        async with _start_and_connect(spec, host.spawn) as connection:
            from longwatch.backends.outside.acp.turn import take_turn

            await take_turn(connection, spec, quirks_of(spec.agent), host)


async def probe_agent(
    agent: Agent, folder: Path, spawn: Spawn, on_capabilities: Callable[[Capabilities], None]
) -> None:
    """Open a session with no prompt, to find out what the agent offers and whether it is signed in."""
    spec = OutsideTurnSpec(agent, folder, None, Effort.DEFAULT, "", token=None, bridge=None, trusted=False)
    async with _start_and_connect(spec, spawn) as connection:
        from longwatch.backends.outside.acp.session import open_session

        await open_session(connection, spec, quirks_of(agent), on_capabilities)


@asynccontextmanager
async def _start_and_connect(spec: OutsideTurnSpec, spawn: Spawn) -> AsyncIterator["AcpConnection"]:
    quirks = quirks_of(spec.agent)
    _refuse_untrusted_config(spec, quirks)
    async with spawn(quirks.arguments, _checked_agent_variables(spec, quirks)) as process:
        await load_module("longwatch.backends.outside.acp.turn")  # While the agent is starting.
        from longwatch.backends.outside.acp.connection import AcpConnection

        async with aclosing(AcpConnection(process, spec.agent)) as connection:
            yield connection


def _checked_agent_variables(spec: OutsideTurnSpec, quirks: AgentQuirks) -> Mapping[str, str]:
    ours = {**quirks.environment, **(quirks.trusting if spec.trusted else quirks.distrusting)}
    if taken := ours.keys() & spec.agent.env:
        raise UserError(
            f"Longwatch sets {min(taken)} itself, to keep the agent within your permissions. "
            "Remove that variable from the agent in Settings."
        )
    return ours


def _refuse_untrusted_config(spec: OutsideTurnSpec, quirks: AgentQuirks) -> None:
    if spec.trusted:
        return
    # Config directly in the home folder is the user's own, so it needs no trust.
    folders = (each for each in (spec.folder, *spec.folder.parents) if each != real_path(Path.home()))
    places = (folder / name for folder in folders for name in quirks.always_loads)
    if found := next(filter(os.path.lexists, places), None):
        raise UserError(
            f"This agent would load {found}, which can run commands, and the folder is not trusted. "
            "Trust it under Agents in Settings (trusted_folders in config.toml), or choose another model."
        )
