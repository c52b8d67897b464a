"""The methods for settings, permission rules and the runtime's folders."""

from typing import Literal

from longwatch.core.access import Level
from longwatch.core.config import Name, Settings
from longwatch.core.models import Effort
from longwatch.core.permissions import Mode, Rule
from longwatch.core.record import Record
from longwatch.core.sandbox import Engine
from longwatch.rpc.requests import Mutation, Request


class GetSettings(Request[Settings]):
    """Get the settings, after looking whether config.toml has changed."""

    method = "settings.get"
    needs = Level.MEMBER


class SetDefaults(Mutation[Settings]):
    """Set what new chats start with, the fallback models, the sandbox's engine, and the `[runs]` table."""

    method = "settings.defaults"
    needs = Level.OWNER
    model: str | None = None
    mode: Mode | None = None
    effort: Effort | None = None
    fallback_models: tuple[str, ...] | None = None
    runs_at_once: int | None = None
    keep_awake: bool | None = None
    sandbox_engine: Engine | Literal["auto"] | None = None


class SaveToolList(Mutation[Settings]):
    """Save a tool list under a name, which other lists and runs can then use."""

    method = "tool_lists.save"
    needs = Level.OWNER
    name: Name
    tools: tuple[str, ...]


class RemoveToolList(Mutation[Settings]):
    """Remove a saved tool list. A run that names it fails as `tools_invalid`."""

    method = "tool_lists.remove"
    needs = Level.OWNER
    name: str


class AddRule(Mutation[Settings]):
    """Save a permission rule."""

    method = "rules.add"
    needs = Level.OWNER
    rule: Rule


class RemoveRule(Mutation[Settings]):
    """Remove a permission rule."""

    method = "rules.remove"
    needs = Level.OWNER
    rule: Rule


class ShareFolder(Mutation[Settings]):
    """Let members work in a folder and all that is in it, or stop letting them."""

    method = "folders.share"
    needs = Level.OWNER
    folder: str
    shared: bool = True


class Listing(Record):
    path: str
    parent: str | None
    folders: tuple[str, ...]
    files: tuple[str, ...]
    """Both hold whole paths, sorted by name."""


class ListFolder(Request[Listing]):
    """List a folder on the runtime's disk: its folders, and with a `suffix`, the files that end in it."""

    method = "folders.list"
    needs = Level.OWNER
    path: str = "~"
    suffix: str | None = None
