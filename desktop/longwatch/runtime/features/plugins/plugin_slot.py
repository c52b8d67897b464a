"""Holds one plugin's last good version, and the reason why a newer one did not load."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping
from typing import Final, Literal

from longwatch.core.errors import UserError
from longwatch.core.plugins import PluginState, is_enabled
from longwatch.core.record import JsonObject
from longwatch.runtime.features.plugins.declarations import CheckedDeclarations
from longwatch.runtime.features.plugins.discovery import PluginSource
from longwatch.runtime.features.plugins.invocation import PluginServices
from longwatch.runtime.features.plugins.running_plugin import RunningPlugin

_KEPT_FAULTS: Final = 5


class PluginSlot:
    def __init__(self, services: PluginServices, source: PluginSource, on_change: Callable[[], None]) -> None:
        self.source = source
        self.name = source.name
        self.loaded: RunningPlugin | None = None
        self.error: str | None = None
        self.table: JsonObject | None = None
        """The settings that it was last tried with. None until then."""
        self._services = services
        self._on_change = on_change
        self._contents: CheckedDeclarations | None = None
        self._looks_like_a_guard = False
        self._faults: deque[str] = deque(maxlen=_KEPT_FAULTS)
        self._loading = asyncio.Lock()

    @property
    def is_broken_guard(self) -> bool:
        """Whether the plugin failed to load, and is known to have a `before_tool` hook."""
        hooks = self._contents.declared.hooks if self._contents else []
        judges = self._looks_like_a_guard or any(each.hook == "before_tool" for each in hooks)
        return bool(self.error and not self.loaded) and judges

    @property
    def state(self) -> PluginState:
        state = PluginState(
            name=self.name,
            source=self.source.kind,
            path=self.source.shown,
            status="loaded" if self.loaded else self._why_not_loaded(),
            error=self.error,
            faults=tuple(self._faults),
        )
        if (contents := self.loaded.contents if self.loaded else self._contents) is None:
            return state
        plugin = contents.plugin
        return state.but(version=plugin.version, description=plugin.description, fields=contents.fields)

    def _why_not_loaded(self) -> Literal["failed", "loading", "disabled"]:
        if self.error:
            return "failed"
        return "loading" if self.table is None else "disabled"

    async def load(
        self, tables: Callable[[], Mapping[str, JsonObject]], holder: Callable[[str], PluginSource | None]
    ) -> None:
        """Replace the running version, or unload a disabled plugin. A failure is kept in `error`."""
        async with self._loading:
            candidate = RunningPlugin(self.source, self._services, self._record_fault)
            table = tables().get(self.name, {})
            try:
                # A bundled one is imported even when it is off, for its description.
                if self.source.kind == "bundled" or is_enabled(table):
                    await candidate.load()
                    self.name, self._contents = candidate.name, candidate.contents
                table = tables().get(self.name, {})
                if self._contents and is_enabled(table, by_default=self._contents.plugin.enabled):
                    if other := holder(self.name):
                        whom = "a bundled plugin" if other.kind == "bundled" else other.shown
                        raise UserError(
                            f"The name {self.name} is taken by {whom}. "
                            "Give this one another in its Plugin(…), or remove it."
                        )
                    candidate.config = await candidate.validate_settings(table)
                    self.unload()
                    self.loaded = candidate
                    candidate.spawn_declared_tasks()
                else:
                    self.unload()
            except UserError as error:
                self._looks_like_a_guard = await asyncio.to_thread(self.source.looks_like_a_guard)
                self.error = str(error)
                self._faults = deque((each for each in self._faults if each != self.error), _KEPT_FAULTS)
            finally:
                if candidate is not self.loaded:
                    candidate.retire()
            self.table = table
        self._on_change()

    def unload(self) -> list[asyncio.Task[None]]:
        loaded, self.loaded, self.error = self.loaded, None, None
        self._faults.clear()
        return loaded.retire() if loaded else []

    def _record_fault(self, fault: str) -> None:
        if fault not in self._faults:
            self._faults.append(fault)
            self._on_change()
