"""Keeps the loaded plugins in step with their folder and the config."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Final

from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.listeners import call_each
from longwatch.core.plugins import PluginState
from longwatch.core.record import JsonObject
from longwatch.rpc.notices import Notice, PluginsNotice
from longwatch.runtime.features.plugins import discovery
from longwatch.runtime.features.plugins.index import PluginIndex
from longwatch.runtime.features.plugins.plugin_slot import PluginSlot

_LEAVE_SECONDS: Final = 5


@dataclass(eq=False)
class PluginHost:
    _folder: Path
    _new_slot: Callable[[discovery.PluginSource, Callable[[], None]], PluginSlot]
    _index_of: Callable[[Sequence[PluginSlot]], PluginIndex]
    _publish: Callable[[Notice], None]

    def __post_init__(self) -> None:
        self.listeners: list[Callable[[PluginIndex], None]] = []
        """Called with the new index each time that a plugin has changed."""
        self.index = self._index_of([])
        self._slots: list[PluginSlot] = []
        self._tables: Mapping[str, JsonObject] = {}
        self._loading: set[asyncio.Task[None]] = set()
        self._ready = asyncio.Event()

    async def wait_until_ready(self) -> PluginIndex:
        """Wait until each plugin has loaded or failed, so that no call skips a guard that is loading."""
        while not self._ready.is_set():
            await self._ready.wait()
        return self.index

    def start(self) -> None:
        self._load_in_background(self.reload())

    def configure(self, tables: Mapping[str, JsonObject]) -> None:
        """Take the plugins' config tables, and reload each plugin whose table changed."""
        self._tables = tables
        for slot in self._slots:
            if slot.table not in (None, table := tables.get(slot.name, {})):
                slot.table = table
                self._load_in_background(self.load(slot))

    async def reload(self) -> None:
        """Find and load all plugins again. Work goes on with the old versions meanwhile."""
        try:
            found = await asyncio.to_thread(discovery.find, self._folder)
        except OSError as error:
            raise UserError(f"{self._folder} cannot be read: {error.strerror}.") from None
        old = {slot.source.target: slot for slot in self._slots}
        self._slots = [
            old.pop(each.target) if each.target in old else self._new_slot(each, self._rebuild_index)
            for each in found
        ]
        for slot, source in zip(self._slots, found, strict=True):
            slot.source = source
        for slot in old.values():
            slot.unload()
        self._rebuild_index()
        await asyncio.gather(*map(self.load, self._slots))

    def get_slot(self, name: str) -> PluginSlot:
        for slot in self._slots:
            if slot.name == name:
                return slot
        hint = did_you_mean(name, (each.name for each in self._slots))
        raise UserError(f"There is no plugin {name}.{hint}")

    def get_state(self, name: str) -> PluginState:
        return self.index.states[self._slots.index(self.get_slot(name))]

    async def close(self) -> None:
        tasks = [task for task in self._loading if task.cancel()]
        if tasks := tasks + [task for slot in self._slots for task in slot.unload()]:
            await asyncio.wait(tasks, timeout=_LEAVE_SECONDS)

    async def load(self, slot: PluginSlot) -> None:
        await slot.load(lambda: self._tables, partial(self._earlier_source_named, slot))
        self.configure(self._tables)  # They may have changed meanwhile.

    def _earlier_source_named(self, asking: PluginSlot, name: str) -> discovery.PluginSource | None:
        earlier = self._slots[: self._slots.index(asking)] if asking in self._slots else [asking]
        return next((slot.source for slot in earlier if slot.name == name), None)

    def _load_in_background(self, loading: Coroutine[object, object, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            self._loading.discard(task)
            if not self._loading:
                self._ready.set()

        self._ready.clear()
        self._loading.add(task := asyncio.create_task(loading))
        task.add_done_callback(done)

    def _rebuild_index(self) -> None:
        self.index = self._index_of(self._slots)
        call_each(self.listeners, self.index)
        self._publish(PluginsNotice(plugins=self.index.states))
