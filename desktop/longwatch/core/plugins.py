"""What clients know of plugins."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from longwatch.core.access import Level
from longwatch.core.forms import FormField
from longwatch.core.record import JsonObject, Record

Tone: TypeAlias = Literal["info", "success", "warning", "error"]


class PluginAction(Record):
    name: str
    """`plugin/action`."""
    title: str
    description: str = ""
    fields: tuple[FormField, ...] = ()
    tray: bool = False
    needs: Level

    @property
    def plugin(self) -> str:
        return self.name.partition("/")[0]


class ChatType(Record):
    name: str
    """`plugin/type`."""
    title: str
    description: str = ""
    attachments: bool = False
    steering: bool = False


class PluginState(Record):
    name: str
    version: str = ""
    description: str = ""
    source: Literal["bundled", "file", "package"]
    path: str = ""
    """Its file or folder, or the package that it came in."""
    status: Literal["loading", "loaded", "failed", "disabled"]
    error: str | None = None
    """Why it did not load. If it is loaded all the same, that is its last good version."""
    faults: tuple[str, ...] = ()
    """The plugin's latest errors since it was loaded."""
    commands: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    hooks: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()
    actions: tuple[PluginAction, ...] = ()
    chat_types: tuple[ChatType, ...] = ()
    fields: tuple[FormField, ...] = ()
    """The fields of the plugin's table in config.toml."""

    @property
    def error_text(self) -> str:
        """The load error, with a note if the last good version is still in use."""
        kept = self.error and self.status == "loaded"
        return f"{self.error}\nIts last good version is still at work." if kept else self.error or ""

    def is_shadowed(self, among: Iterable["PluginState"]) -> bool:
        """Whether an earlier plugin has the same name, so that the name means that one."""
        return next(each for each in among if each.name == self.name).path != self.path

    def prefix_with_name(self, words: str) -> str:
        """Put the plugin's name before a message, unless the message already names it."""
        return words if f"plugin {self.name} " in words else f"{self.name}: {words}"


class Segment(Record):
    """A piece of the status bar."""

    plugin: str
    key: str
    text: str
    tooltip: str = ""
    priority: int = 0


class Routine(Record):
    """Names the plugin's command, job or chat handler that a run executes."""

    kind: Literal["command", "job", "chat"]
    name: str
    text: str = ""
    """A command's arguments, as typed."""

    @property
    def slash_command(self) -> str:
        return f"/{self.name} {self.text}".rstrip()


def is_enabled(table: JsonObject, *, by_default: bool = True) -> bool:
    """Whether a plugin's table in config.toml leaves it switched on."""
    return table.get("enabled", by_default) is not False
