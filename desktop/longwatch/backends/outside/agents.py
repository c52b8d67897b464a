"""The configured outside agents, and what each can do."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Final

from longwatch.backends.outside.acp.driver import AcpDriver
from longwatch.backends.outside.claude.driver import ClaudeCodeDriver
from longwatch.backends.outside.contract import Driver
from longwatch.core.config import Agent, Config
from longwatch.core.errors import UserError
from longwatch.core.models import DEFAULT, AgentInfo, AgentKind, Capabilities, ModelInfo, split_model
from longwatch.core.sandbox import Grants
from longwatch.system.paths import real_path

_DRIVERS: Final[Mapping[AgentKind, Driver]] = {"acp": AcpDriver(), "claude-code": ClaudeCodeDriver()}


class Agents:
    def __init__(self, config: Callable[[], Config]) -> None:
        self._config = config
        self._learnt: dict[str, tuple[Agent, Capabilities]] = {}

    def is_agent_model(self, model: str) -> bool:
        return model.partition("/")[0] in self._config().agents

    def get(self, name: str) -> Agent:
        if (agent := self._config().agents.get(name)) is None:
            raise UserError(f"The agent {name} is no longer in the config. Choose another model.")
        return agent

    def trusts(self, folder: str) -> bool:
        trusted = (real_path(each, Path.home()) for each in self._config().trusted_folders)
        return any(map(Path(folder).is_relative_to, trusted))

    def capabilities(self, name: str) -> Capabilities:
        agent = self.get(name)
        settings, learnt = self._learnt.get(name, (None, None))
        return learnt if learnt and settings == agent else driver_of(agent).capabilities(agent)

    def record_capabilities(self, name: str, capabilities: Capabilities) -> None:
        self._learnt[name] = self.get(name), capabilities

    def describe(self, model: str) -> ModelInfo:
        name, _ = split_model(model)
        agent, can = self.get(name), self.capabilities(name)
        info = AgentInfo(kind=agent.kind, capabilities=can, grants=_describe_grants(agent, can))
        return ModelInfo(id=model, efforts=can.efforts, images=can.images, agent=info)

    def list_models(self, name: str) -> tuple[ModelInfo, ...]:
        names = dict.fromkeys([DEFAULT, *driver_of(self.get(name)).models, *self.capabilities(name).models])
        return tuple(self.describe(f"{name}/{each}") for each in names)


def driver_of(agent: Agent) -> Driver:
    return _DRIVERS[agent.kind]


def model_of(model: str) -> str | None:
    """Return the agent's own name for a model, or None for its default."""
    name = split_model(model)[1]
    return None if name == DEFAULT else name


def login_paths(agent: Agent) -> Sequence[str]:
    return driver_of(agent).login_paths(agent) if agent.login is None else agent.login


def _describe_grants(agent: Agent, can: Capabilities) -> tuple[str, ...] | None:
    if not agent.sandbox:
        return None
    login = login_paths(agent)
    return (
        *Grants(network=True).lines,
        *[f"Its login and settings, which it can change: {', '.join(login)}"] * bool(login),
        *["The MCP bridge: your MCP servers and some of Longwatch's tools, under your permissions"] * can.mcp,
    )
