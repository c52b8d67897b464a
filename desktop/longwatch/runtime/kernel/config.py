"""Keeps the settings in force in step with config.toml, and saves changes to it."""

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final, Literal

from pydantic import JsonValue

from longwatch.core.config import Config, Settings
from longwatch.core.errors import UserError
from longwatch.core.listeners import call_each
from longwatch.core.record import JsonObject
from longwatch.core.tool_lists import ToolCatalog
from longwatch.rpc.notices import Notice, SettingsNotice
from longwatch.system import config_file
from longwatch.system.config_file import KeyPath
from longwatch.system.time_zone import zone_name

_SAVING_SECONDS: Final = 5
"""How long an editor may leave the file empty or missing while it saves."""


class ConfigIncomplete(UserError):
    """The file is empty, missing or half written, so no change can be saved in it."""


class Configuration:
    def __init__(self, path: Path, publish: Callable[[Notice], None], has_work: Callable[[], bool]) -> None:
        self._has_work = has_work
        self._is_blank = True
        self._blank_since: float | None = None
        """Set while the file is empty, missing or half written, and the settings from before still hold."""
        self._path = path
        self._publish = publish
        self.listeners: list[Callable[[Config], None]] = []
        """Called with each new config, before the clients are told."""
        self._is_announcing = False
        self._settings = Settings(config=Config(), path=str(path), home=str(Path.home()), zone=zone_name())
        self._stamp: object = "never read"
        self._tools: ToolCatalog | None = None

    def _mark_stale(self) -> None:
        self._stamp = "forgotten"

    def set_tools(self, tools: ToolCatalog) -> None:
        """Check the rules against these tools from now on. Call it once the plugins have loaded."""
        if tools != self._tools:
            self._tools = tools
            self._settings = self._settings.but(added_tools=tools.added)
            self._mark_stale()
            self.settings()

    def settings(self) -> Settings:
        """Return the settings, reading the file again if it has changed. That check takes microseconds."""
        if not self._is_announcing and (stamp := _file_version(self._path)) != self._stamp:
            self._stamp = stamp
            try:
                loaded = config_file.load(self._path, self._tools)
                is_partial = loaded.is_blank or (
                    _lost_sources(self._settings.config, loaded.config) and self._has_work()
                )
                if is_partial and not self._is_blank and self._should_keep_last_settings():
                    self._mark_stale()
                    return self._settings
                self._is_blank, self._blank_since = loaded.is_blank, None
                self._settings = self._settings.but(
                    config=loaded.config, warnings=loaded.warnings, problem=None
                )
            except UserError as error:
                self._settings, self._blank_since = self._settings.but(problem=str(error)), None
            self._announce()
        return self._settings

    def _announce(self) -> None:
        """Tell the listeners and clients. If one read the file again, newer settings would come first."""
        self._is_announcing = True
        try:
            call_each(self.listeners, self._settings.config)
            self._publish(SettingsNotice(settings=self._settings))
        finally:
            self._is_announcing = False

    def _should_keep_last_settings(self) -> bool:
        """Say whether to ignore an empty or missing file: while it is recent, or a run is working."""
        if self._blank_since is None:
            self._blank_since = time.time()
            with contextlib.suppress(OSError):
                changed = (self._path if self._path.exists() else self._path.parent).stat().st_mtime
                self._blank_since = min(self._blank_since, changed)
        return time.time() - self._blank_since < _SAVING_SECONDS or self._has_work()

    def read_again(self) -> None:
        """Have the file read at the next use, and taken as meant even if it has just become empty."""
        self._mark_stale()
        self._blank_since = 0.0

    @property
    def is_blank(self) -> bool:
        """Whether the settings in force came from no file, or from an empty one."""
        self.settings()
        return self._is_blank

    def current(self) -> Config:
        """Return the last config that could be read. Work that has begun goes on with it."""
        return self.settings().config

    def checked(self) -> Config:
        """Return the config for new work. Raises UserError while the file has a mistake."""
        settings = self.settings()
        if settings.problem:
            raise UserError(settings.problem)
        return settings.config

    def change(self, *changes: tuple[KeyPath, JsonValue]) -> Settings:
        """Save values at places in config.toml. None removes a key."""
        self.checked()
        if self._blank_since is not None:  # A new file would hold this change and nothing else.
            raise ConfigIncomplete(
                f"{self._path} is half written, empty or missing, so that was not saved. "
                "Put it back and try again. If it is meant to be so, it counts once no run is working."
            )
        config_file.change(self._path, changes)
        self._is_blank = True  # If that left the file empty, it is meant, and no editor's half-done save.
        self._mark_stale()
        return self.settings()

    def rewrite(self, place: KeyPath, old: JsonObject, new: JsonObject) -> Settings:
        """Save the differences between two tables, so that the user's comments stay."""
        changes = list(_differences(place, old, new))
        return self.change(*changes) if changes else self.settings()

    def save_table(self, place: KeyPath, table: JsonObject) -> Settings:
        """Save a table key by key, so that the user's comments stay. An empty value removes its key."""
        kept = {key: None if value in ([], {}) else value for key, value in table.items()}
        return self.change(*(((*place, key), value) for key, value in kept.items()))

    def remove_source(self, table: Literal["providers", "agents"], name: str) -> Settings:
        """Remove a provider or an agent, and the default model if that is one of its models."""
        config = self.checked()
        changes: list[tuple[KeyPath, JsonValue]] = [((table, name), None)]
        is_there = name in (config.providers if table == "providers" else config.agents)
        if is_there and (config.model or "").startswith(f"{name}/"):
            changes.append((("model",), None))
        return self.change(*changes)


def _lost_sources(old: Config, new: Config) -> bool:
    """Whether every provider and agent has gone, or that of the default model, as in a half-written file."""
    left = {*new.providers, *new.agents}
    lost = {*old.providers, *old.agents} - left
    return bool(lost) and (not left or (new.model or "").partition("/")[0] in lost)


def _file_version(path: Path) -> object:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _differences(place: KeyPath, old: JsonObject, new: JsonObject) -> Iterator[tuple[KeyPath, JsonValue]]:
    for key in new | old:
        was, now = old.get(key), new.get(key)
        if isinstance(was, dict) and isinstance(now, dict):
            yield from _differences((*place, key), was, now)
        elif was != now:
            yield (*place, key), now
