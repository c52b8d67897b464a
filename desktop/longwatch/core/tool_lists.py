"""Which tools a run may use. A list holds groups, tools, `mcp:<server>`, `mcp:*` and saved lists' names.

`mcp-read:` in place of `mcp:` gives only the tools that their server says change nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final

from pydantic import Field

from longwatch.core.config import Config
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.record import Record

EVERY_SERVER: Final = "mcp:*"
EVERY_SERVER_TO_READ: Final = "mcp-read:*"


class ToolCatalog(Record):
    """The names that tool lists and permission rules can use, as the registered tools declare them."""

    entries: dict[str, str] = Field(default_factory=dict)
    """The built-in tools that have an entry of their own in a list, each with its tooltip."""
    added: tuple[str, ...] = ()
    """The plugins' tools, and those that are listed with them."""
    groups: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    in_rules: tuple[str, ...] = ()
    """The built-in tools that a rule can name."""

    @property
    def names(self) -> tuple[str, ...]:
        """The tools and groups that a list can name."""
        return (*self.entries, *self.added, *self.groups)


@dataclass(frozen=True)
class ToolList:
    """A tool list with its groups and saved lists expanded."""

    names: frozenset[str]

    @classmethod
    def of(cls, entries: Sequence[str] | None, config: Config, catalog: ToolCatalog) -> "ToolList":
        return cls(frozenset(_expand(["all"] if entries is None else entries, config, catalog, ())))

    def has_tool(self, name: str) -> bool:
        return name in self.names

    def has_server(self, name: str) -> bool:
        """Say whether the list has the server, or at least its read-only tools."""
        return self._covers(f"mcp-read:{name}")

    def has_all_tools_of_server(self, server: str) -> bool:
        return self._covers(f"mcp:{server}")

    def intersection(self, other: "ToolList") -> "ToolList":
        either = self.names | other.names
        both = {name for name in either if self._covers(name) and other._covers(name)}
        to_read = {name.replace("mcp:", "mcp-read:", 1) for name in either - both}
        both |= {name for name in to_read if self._covers(name) and other._covers(name)}
        return ToolList(frozenset(both))

    def _covers(self, name: str) -> bool:
        kind, _, server = name.partition(":")
        wider = {"mcp": (EVERY_SERVER,), "mcp-read": (EVERY_SERVER, EVERY_SERVER_TO_READ, f"mcp:{server}")}
        return not self.names.isdisjoint((name, *wider.get(kind, ())))


def validate(entries: Sequence[str] | None, config: Config, catalog: ToolCatalog) -> tuple[str, ...] | None:
    """Return a user's list, or raise if a name is unknown. A server that goes later is just absent."""
    if entries is None:
        return None
    for name in ToolList.of(entries, config, catalog).names - set(catalog.names):
        if name.replace("mcp-read:", "mcp:", 1) not in _server_entries(config):
            raise _unknown_entry_error(name, config, catalog)
    return tuple(dict.fromkeys(entries))


def split(text: str) -> tuple[str, ...]:
    """Split a list that was typed with commas or spaces."""
    return tuple(text.replace(",", " ").split())


def in_words(entries: Sequence[str] | None) -> str:
    return "all" if entries is None else ", ".join(entries) or "none"


def _expand(
    entries: Iterable[str], config: Config, catalog: ToolCatalog, within: tuple[str, ...]
) -> Iterator[str]:
    for entry in entries:
        if entry in catalog.entries or entry in catalog.added or entry.startswith(("mcp:", "mcp-read:")):
            yield entry
        elif entry in catalog.groups:
            yield from catalog.groups[entry]
            yield from catalog.added if entry == "all" else ()
        elif entry in within:
            raise UserError(f"The saved tool list {entry} includes itself.")
        elif entry in config.tool_lists:
            yield from _expand(config.tool_lists[entry], config, catalog, (*within, entry))
        else:
            raise _unknown_entry_error(entry, config, catalog)


def _server_entries(config: Config) -> list[str]:
    return [EVERY_SERVER, *(f"mcp:{name}" for name in config.mcp)]


def _unknown_entry_error(name: str, config: Config, catalog: ToolCatalog) -> UserError:
    known = [*catalog.names, *_server_entries(config), *config.tool_lists]
    return UserError(
        f"There is no tool, group, server or saved list {name}.{did_you_mean(name, known)} "
        f"There are: {', '.join(known)}."
    )
