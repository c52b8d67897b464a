"""The methods for plugins and their actions, and for the library of skills."""

from pydantic import Field, JsonValue

from longwatch.core.access import Level
from longwatch.core.library import Stock
from longwatch.core.plugins import PluginAction, PluginState
from longwatch.core.record import JsonObject, Record
from longwatch.rpc.requests import Mutation, Request


class ListPlugins(Request[tuple[PluginState, ...]]):
    """List the plugins in the order of their hooks, once none is loading."""

    method = "plugins.list"
    needs = Level.MEMBER


class ConfigurePlugin(Mutation[PluginState]):
    """Switch a plugin on or off, or replace its other settings, and wait until that has taken effect."""

    method = "plugins.configure"
    needs = Level.OWNER
    name: str
    enabled: bool | None = None
    settings: JsonObject | None = None


class ReloadPlugin(Mutation[PluginState]):
    """Load one plugin again. If that fails, its last good version stays."""

    method = "plugins.reload"
    needs = Level.TRUSTED
    harmless_twice = True
    name: str


class ListActions(Request[tuple[PluginAction, ...]]):
    """List the plugins' actions."""

    method = "actions.list"
    needs = Level.MEMBER


class ActionResult(Record):
    message: str
    data: JsonValue = None


class CallAction(Mutation[ActionResult]):
    """Call an action, which says itself what access it needs. What it asks meanwhile goes to the inbox."""

    method = "actions.call"
    needs = Level.MEMBER
    action: str
    args: JsonObject = Field(default_factory=dict)
    chat: str | None = None


class ListLibrary(Request[Stock]):
    """List the skills, prompt templates, roles and workflows, and the files that did not load."""

    method = "library.list"
    needs = Level.MEMBER
    folder: str | None = None
    """Whose own skills to include."""
