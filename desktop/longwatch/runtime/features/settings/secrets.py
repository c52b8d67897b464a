"""Finds the secrets that the config names or holds, for MCP servers and outside agents."""

import asyncio
from collections.abc import Container

from longwatch.core.config import Agent, Config, McpServer
from longwatch.mcp.imports.secrets import SplitServer, secret_names_in, split_secrets
from longwatch.system.keys import KeyChain


def split_agent_secrets(agent: Agent, name: str, taken: Container[str] = ()) -> SplitServer:
    """Separate the secret values from an agent's variables, as is done for an MCP server's."""
    return split_secrets(_as_server(agent), f"agent.{name}", taken)


def secret_names(config: Config) -> set[str]:
    """Return the names of the stored secrets that a config refers to."""
    return {secret for server in _servers_and_agents(config) for secret in secret_names_in(server)}


def literal_secrets(config: Config) -> list[str]:
    """Return the secret values that were written into a config by hand."""
    split = (split_secrets(server, "") for server in _servers_and_agents(config))
    return [value for each in split for value in each.values.values()]


async def delete_unused_secrets(keys: KeyChain, before: Config, after: Config) -> None:
    for secret in secret_names(before) - secret_names(after):
        await asyncio.to_thread(keys.remove_secret, secret)


def _servers_and_agents(config: Config) -> list[McpServer]:
    return [*config.mcp.values(), *map(_as_server, config.agents.values())]


def _as_server(agent: Agent) -> McpServer:
    return McpServer(command=agent.kind, env=agent.env)
