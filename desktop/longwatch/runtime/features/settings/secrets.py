"""The secrets that the config names or holds. MCP servers and outside agents share one store of them."""

import asyncio
from collections.abc import Container

from longwatch.core.config import Agent, Config, McpServer
from longwatch.mcp.imports.secrets import Parted, parted, secrets_of
from longwatch.system.keys import KeyChain


def split_agent_secrets(agent: Agent, name: str, taken: Container[str] = ()) -> Parted:
    """An agent's variables hold secrets in the way that an MCP server's do."""
    return parted(_as_server(agent), f"agent.{name}", taken)


def secret_names(config: Config) -> set[str]:
    """The names of the stored ones that it refers to."""
    return {secret for server in _holders(config) for secret in secrets_of(server)}


def literal_secrets(config: Config) -> list[str]:
    """The values of those that were put into it by hand."""
    return [value for server in _holders(config) for value in parted(server, "").values.values()]


async def delete_unused_secrets(keys: KeyChain, before: Config, after: Config) -> None:
    for secret in secret_names(before) - secret_names(after):
        await asyncio.to_thread(keys.remove_secret, secret)


def _holders(config: Config) -> list[McpServer]:
    return [*config.mcp.values(), *map(_as_server, config.agents.values())]


def _as_server(agent: Agent) -> McpServer:
    return McpServer(command=agent.kind, env=agent.env)
