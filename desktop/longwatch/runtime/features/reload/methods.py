"""Reading the set-up again, each scope on its own. Live runs go on."""

import logging
import time
from collections.abc import Awaitable, Callable
from typing import get_args

from longwatch.core import cron, wording
from longwatch.core.access import Level
from longwatch.core.chats import Command
from longwatch.core.checks import Reloaded, Scope, reload_report
from longwatch.core.errors import UserError
from longwatch.library.library import Library
from longwatch.mcp.servers import Servers
from longwatch.rpc.methods.runtime import Reload
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.kernel.commands import Commands
from longwatch.runtime.kernel.config import Configuration
from longwatch.store.store import Store

log = logging.getLogger(__name__)


class ReloadMethods:
    def __init__(
        self,
        configuration: Configuration,
        plugins: PluginHost,
        servers: Servers,
        library: Library,
        store: Store,
        wake_scheduler: Callable[[], None],
    ) -> None:
        self._configuration = configuration
        self._plugins = plugins
        self._servers = servers
        self._library = library
        self._store = store
        self._wake_scheduler = wake_scheduler
        self._scopes: dict[Scope, Callable[[], Awaitable[str]]] = {
            "config": self._config,
            "plugins": self._load_plugins,
            "mcp": self._mcp,
            "skills": self._skills,
            "schedules": self._schedules,
        }

    def add_to(self, commands: Commands) -> None:
        command = Command(
            name="reload",
            argument="[SCOPE]",
            choices=get_args(Scope),
            summary="Read the set-up again",
            needs=Level.TRUSTED,
        )
        commands.add_slow(command, self._command)

    async def reload(self, request: Reload) -> tuple[Reloaded, ...]:
        return tuple([await self._one(scope) for scope in self._scopes if request.scope in (None, scope)])

    async def _command(self, argument: str) -> str:
        for scope in (None, *self._scopes):
            if argument.lower() == (scope or ""):
                return reload_report(await self.reload(Reload(scope=scope)))
        raise UserError(f"{wording.one_line(argument, 40)!r} is not one of: {', '.join(self._scopes)}.")

    async def _one(self, scope: Scope) -> Reloaded:
        try:
            return Reloaded(scope=scope, ok=True, detail=await self._scopes[scope]())
        except Exception as error:  # One scope's fault must not keep the next from its turn.
            if not isinstance(error, UserError):
                log.exception("Reloading %s failed", scope)
            return Reloaded(scope=scope, ok=False, detail=wording.one_line(str(error), 2000))

    async def _config(self) -> str:
        self._configuration.read_again()
        self._configuration.sound_config()
        return wording.one_line(" ".join(self._configuration.settings().warnings), 2000) or "read"

    async def _load_plugins(self) -> str:
        await self._plugins.ready()
        await self._plugins.reload()
        states = self._plugins.index.states
        _fail_for([each.naming(each.trouble) for each in states if each.error])
        return f"{sum(each.status == 'loaded' for each in states)} loaded"

    async def _mcp(self) -> str:
        """A server that works is left alone, since a run may be calling it."""
        self._configuration.settings()
        for state in self._servers.states:
            if state.status == "failed":
                self._servers.restart(state.name)
        await self._servers.settled()
        _fail_for(
            [
                f"{each.name}: {wording.one_line(each.error, 200)}"
                for each in self._servers.states
                if each.error
            ]
        )
        return f"{sum(each.status == 'connected' for each in self._servers.states)} connected"

    async def _skills(self) -> str:
        stock = await self._library.reload()
        _fail_for([str(bad) for bad in stock.bad_files])
        return stock.counts

    async def _schedules(self) -> str:
        """The rules of a time zone may have changed. A firing that is due stays due."""
        now, schedules = time.time(), self._store.schedules.all()
        with self._store.transaction():
            for each in schedules:
                if each.next_at and each.next_at > now:
                    self._store.schedules.put(each.but(next_at=cron.next_firing(each.cron, each.zone, now)))
        self._wake_scheduler()
        return f"{sum(each.enabled for each in schedules)} enabled"


def _fail_for(problems: list[str]) -> None:
    if problems:
        raise UserError(" ".join(problems))
