"""The methods that set up outside agents."""

from longwatch.core.access import Level
from longwatch.core.config import Agent, Name, Settings
from longwatch.core.models import ModelInfo
from longwatch.rpc.requests import Mutation, Request


class FindPrograms(Request[dict[str, str]]):
    """Say where each of these programs is on the runtime's machine. One that is not there is left out."""

    method = "agents.find"
    needs = Level.OWNER
    programs: tuple[str, ...]


class CheckAgent(Request[tuple[ModelInfo, ...]]):
    """Start an agent in an empty folder, see that it is ready, and list its models. No model is asked."""

    method = "agents.check"
    needs = Level.OWNER
    name: str


class SaveAgent(Mutation[Settings]):
    """Add or change an outside agent. Keys and tokens among its variables go to the secret store."""

    method = "agents.save"
    needs = Level.OWNER
    name: Name
    agent: Agent


class RemoveAgent(Mutation[Settings]):
    """Remove an outside agent and its stored secrets. Its own login stays."""

    method = "agents.remove"
    needs = Level.OWNER
    name: str


class TrustFolder(Mutation[Settings]):
    """Let outside agents load a folder's own settings, hooks and plugins, or stop letting them."""

    method = "agents.trust"
    needs = Level.OWNER
    folder: str
    trusted: bool = True
