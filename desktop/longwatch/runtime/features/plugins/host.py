"""All plugins, kept in step with their folder and the config."""

import asyncio
from collections.abc import Callable, Collection, Coroutine, Mapping
from functools import partial
from typing import Final

from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.plugins import PluginState
from longwatch.core.record import JsonObject
from longwatch.runtime.features.plugins import sources
from longwatch.runtime.features.plugins.index import Index
from longwatch.runtime.features.plugins.invocation import PluginServices
from longwatch.runtime.features.plugins.plugin_slot import PluginSlot

_LEAVE_SECONDS: Final = 5


class PluginHost:
    def __init__(self, lent: PluginServices, on_change: Callable[[Index], None]) -> None:
        self.our_commands: Collection[str] = ()
        self.index = Index([], ())
        self._lent = lent
        self._on_change = on_change
        self._berths: list[PluginSlot] = []
        self._tables: Mapping[str, JsonObject] = {}
        self._loading: set[asyncio.Task[None]] = set()
        self._ready = asyncio.Event()

    async def ready(self) -> Index:
        """Return once each has loaded or failed, so that no call slips past a guard that is on its way."""
        while not self._ready.is_set():
            await self._ready.wait()
        return self.index

    def start(self) -> None:
        self._hold_back_for(self.reload())

    def configure(self, tables: Mapping[str, JsonObject]) -> None:
        self._tables = tables
        for berth in self._berths:
            if berth.table not in (None, table := tables.get(berth.name, {})):
                berth.table = table
                self._hold_back_for(self._load(berth))

    async def reload(self) -> None:
        """Work goes on with the old versions meanwhile."""
        try:
            found = await asyncio.to_thread(sources.find, self._lent.paths.plugins)
        except OSError as error:
            raise UserError(f"{self._lent.paths.plugins} cannot be read: {error.strerror}.") from None
        old = {berth.source.target: berth for berth in self._berths}
        self._berths = [
            old.pop(each.target) if each.target in old else PluginSlot(each, self._lent, self._changed)
            for each in found
        ]
        for berth, source in zip(self._berths, found, strict=True):
            berth.source = source
        for berth in old.values():
            berth.unload()
        self._changed()
        await asyncio.gather(*map(self._load, self._berths))

    async def reload_one(self, name: str) -> None:
        await self._load(self.berth(name))

    def berth(self, name: str) -> PluginSlot:
        for berth in self._berths:
            if berth.name == name:
                return berth
        raise UserError(
            f"There is no plugin {name}.{did_you_mean(name, (each.name for each in self._berths))}"
        )

    def state(self, name: str) -> PluginState:
        return self.index.states[self._berths.index(self.berth(name))]

    async def close(self) -> None:
        tasks = [task for task in self._loading if task.cancel()]
        if tasks := tasks + [task for berth in self._berths for task in berth.unload()]:
            await asyncio.wait(tasks, timeout=_LEAVE_SECONDS)

    async def _load(self, berth: PluginSlot) -> None:
        await berth.load(lambda: self._tables, partial(self._holder, berth))
        self.configure(self._tables)  # They may have changed meanwhile.

    def _holder(self, asking: PluginSlot, name: str) -> sources.Source | None:
        earlier = self._berths[: self._berths.index(asking)] if asking in self._berths else [asking]
        return next((berth.source for berth in earlier if berth.name == name), None)

    def _hold_back_for(self, loading: Coroutine[object, object, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            self._loading.discard(task)
            if not self._loading:
                self._ready.set()

        self._ready.clear()
        self._loading.add(task := asyncio.create_task(loading))
        task.add_done_callback(done)

    def _changed(self) -> None:
        self.index = Index(self._berths, self.our_commands)
        self._on_change(self.index)
