"""Finds the secrets that the config names or holds, for MCP servers and outside agents."""

import asyncio
from collections.abc import Container

from longwatch.core.config import Agent, Config, McpServer
from longwatch.mcp.imports.secrets import SplitServer, secret_names_in, split_secrets
from longwatch.system.keys import KeyChain


def split_agent_secrets(agent: Agent, name: str, taken: Container[str] = ()) -> SplitServer:
    return split_secrets(_as_server(agent), f"agent.{name}", taken)


def referenced_secret_names(config: Config) -> set[str]:
    return {secret for server in _servers_and_agents(config) for secret in secret_names_in(server)}


def handwritten_secret_values(config: Config) -> list[str]:
    split = (split_secrets(server, "") for server in _servers_and_agents(config))
    return [value for each in split for value in each.values.values()]


async def delete_unused_secrets(keys: KeyChain, before: Config, after: Config) -> None:
    for secret in referenced_secret_names(before) - referenced_secret_names(after):
        await asyncio.to_thread(keys.remove_secret, secret)


def _servers_and_agents(config: Config) -> list[McpServer]:
    return [*config.mcp.values(), *map(_as_server, config.agents.values())]


def _as_server(agent: Agent) -> McpServer:
    return McpServer(command=agent.kind, env=agent.env)
