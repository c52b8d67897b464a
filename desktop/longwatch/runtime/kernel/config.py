"""The settings in force, kept in step with config.toml."""

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final, Literal

from pydantic import JsonValue

from longwatch.core import tool_lists
from longwatch.core.config import Config
from longwatch.core.errors import UserError
from longwatch.core.permissions import Rule
from longwatch.core.record import JsonObject
from longwatch.core.settings import Settings
from longwatch.rpc.methods.settings import (
    AddRule,
    RemoveRule,
    RemoveToolList,
    SaveToolList,
    SetDefaults,
)
from longwatch.system import config_file
from longwatch.system.clock import zone_name
from longwatch.system.config_file import Place

_SAVING_SECONDS: Final = 5
"""How long an editor may leave the file empty or missing while it saves."""


class ConfigIncomplete(UserError):
    """The file is empty, missing or half written, so no change can be saved in it."""


class Configuration:
    def __init__(
        self, path: Path, on_change: Callable[[Settings], None], has_work: Callable[[], bool]
    ) -> None:
        self._has_work = has_work
        self._is_blank = True
        self._blank_since: float | None = None
        """Set while the file is empty, missing or half written, and the settings from before still hold."""
        self._path = path
        self._on_change = on_change
        self._is_announcing = False
        self._settings = Settings(config=Config(), path=str(path), home=str(Path.home()), zone=zone_name())
        self._stamp: object = "never read"
        self._added_tools: tuple[str, ...] | None = None

    def forget(self) -> None:
        """Have the file read again at the next use, whether or not it seems to have changed."""
        self._stamp = "forgotten"

    def take_added_tools(self, names: tuple[str, ...]) -> None:
        if names != self._added_tools:
            self._added_tools = names
            self._settings = self._settings.but(added_tools=names)
            self.forget()
            self.settings()

    def settings(self) -> Settings:
        """Looking at the file costs microseconds, so a hand edit holds from the next use, with no watcher."""
        if not self._is_announcing and (stamp := _stamp(self._path)) != self._stamp:
            self._stamp = stamp
            try:
                loaded = config_file.load(self._path, self._added_tools)
                is_partial = loaded.is_blank or (
                    _lost_sources(self._settings.config, loaded.config) and self._has_work()
                )
                if is_partial and not self._is_blank and self._keeps_last_settings():
                    self.forget()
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
        """Call `on_change`. If that read the file again, newer settings would be announced before these."""
        self._is_announcing = True
        try:
            self._on_change(self._settings)
        finally:
            self._is_announcing = False

    def _keeps_last_settings(self) -> bool:
        """An empty or missing file counts only once it has lasted, and no run is working."""
        if self._blank_since is None:
            self._blank_since = time.time()
            with contextlib.suppress(OSError):
                changed = (self._path if self._path.exists() else self._path.parent).stat().st_mtime
                self._blank_since = min(self._blank_since, changed)
        return time.time() - self._blank_since < _SAVING_SECONDS or self._has_work()

    def read_again(self) -> None:
        """Have the file read at the next use, and taken as meant even if it has just become empty."""
        self.forget()
        self._blank_since = 0.0

    @property
    def is_blank(self) -> bool:
        """Whether the settings in force came from no file, or from an empty one."""
        self.settings()
        return self._is_blank

    def config(self) -> Config:
        """The last config that could be read. Work that has begun goes on with it."""
        return self.settings().config

    def sound_config(self) -> Config:
        """For new work, which must not start under rules that the user is in the middle of changing."""
        settings = self.settings()
        if settings.problem:
            raise UserError(settings.problem)
        return settings.config

    def change(self, *changes: tuple[Place, JsonValue]) -> Settings:
        self.sound_config()
        if self._blank_since is not None:  # A new file would hold this change and nothing else.
            raise ConfigIncomplete(
                f"{self._path} is half written, empty or missing, so that was not saved. "
                "Put it back and try again. If it is meant to be so, it counts once no run is working."
            )
        config_file.change(self._path, changes)
        self._is_blank = True  # If that left the file empty, it is meant, and no editor's half-done save.
        self.forget()
        return self.settings()

    def rewrite(self, place: Place, old: JsonObject, new: JsonObject) -> Settings:
        """Only what differs is written, so the user's comments stay, also inside inner tables."""
        changes = list(_differences(place, old, new))
        return self.change(*changes) if changes else self.settings()

    def save_table(self, place: Place, table: JsonObject) -> Settings:
        """Key by key, so that the user's comments stay. An empty value removes its key."""
        kept = {key: None if value in ([], {}) else value for key, value in table.items()}
        return self.change(*(((*place, key), value) for key, value in kept.items()))

    def remove_source(self, table: Literal["providers", "agents"], name: str) -> Settings:
        """With the default model, if that is one of its own."""
        config = self.sound_config()
        changes: list[tuple[Place, JsonValue]] = [((table, name), None)]
        is_there = name in (config.providers if table == "providers" else config.agents)
        if is_there and (config.model or "").startswith(f"{name}/"):
            changes.append((("model",), None))
        return self.change(*changes)

    def save_rule(self, rule: Rule) -> Settings:
        rules = self.sound_config().permissions.rules
        if rule in rules:
            return self.settings()
        return self.change(
            (("permissions", "rules", len(rules)), rule.model_dump(mode="json", exclude_defaults=True))
        )

    def set_defaults(self, request: SetDefaults) -> Settings:
        wanted: dict[Place, JsonValue] = {
            ("model",): request.model,
            ("effort",): request.effort and request.effort.value,
            ("permissions", "mode"): request.mode and request.mode.value,
            ("fallback_models",): None if request.fallback_models is None else [*request.fallback_models],
            ("runs", "at_once"): request.runs_at_once,
            ("runs", "keep_awake"): request.keep_awake,
            ("sandbox", "engine"): request.sandbox_engine,
        }
        return self.change(*((place, value) for place, value in wanted.items() if value is not None))

    def save_tool_list(self, request: SaveToolList) -> Settings:
        if request.name in (*tool_lists.TOOLS, *tool_lists.GROUPS):
            raise UserError(f"{request.name} is the name of a tool or a group. Choose another.")
        config = self.sound_config()
        tool_lists.checked(
            [request.name],
            config.but(tool_lists=config.tool_lists | {request.name: request.tools}),
            self._settings.added_tools,
        )
        return self.change((("tool_lists", request.name), [*request.tools]))

    def remove_tool_list(self, request: RemoveToolList) -> Settings:
        return self.change((("tool_lists", request.name), None))

    def add_rule(self, request: AddRule) -> Settings:
        return self.save_rule(request.rule)

    def remove_rule(self, request: RemoveRule) -> Settings:
        rules = self.sound_config().permissions.rules
        places = [index for index, rule in enumerate(rules) if rule == request.rule]
        return self.change(*((("permissions", "rules", index), None) for index in reversed(places)))


def _lost_sources(old: Config, new: Config) -> bool:
    """Whether every provider and agent has gone, or that of the default model, as in a half-written file."""
    left = {*new.providers, *new.agents}
    lost = {*old.providers, *old.agents} - left
    return bool(lost) and (not left or (new.model or "").partition("/")[0] in lost)


def _stamp(path: Path) -> object:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _differences(place: Place, old: JsonObject, new: JsonObject) -> Iterator[tuple[Place, JsonValue]]:
    for key in new | old:
        was, now = old.get(key), new.get(key)
        if isinstance(was, dict) and isinstance(now, dict):
            yield from _differences((*place, key), was, now)
        elif was != now:
            yield (*place, key), now
