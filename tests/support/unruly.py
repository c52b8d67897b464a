"""Unruly servers in an app's config, beside a sound one that must never notice them."""

import psutil

from longwatch.rpc.methods.mcp import CallServerTool, ListServers
from tests.support import unruly_server
from tests.support.waiting import until


class Unruly:
    def __init__(self, app):
        self._app = app
        self._tables = {}
        self._bystander = None
        self.put("bystander")

    def put(self, name, *habits, extra=""):
        """Add a server to config.toml, or change it."""
        self._tables[name] = unruly_server.config(name, self.notes(name), *habits, extra=extra)
        self._app.configure("".join(self._tables.values()))

    def notes(self, name):
        return self._app.folder.with_name(f"{name}.notes")

    def noted(self, name):
        return self.notes(name).read_text().split() if self.notes(name).exists() else []

    async def call(self, name, tool, **arguments):
        return (await self._app.call(CallServerTool(server=name, tool=tool, args=arguments))).text

    async def processes(self, name, tool="pid"):
        return [psutil.Process(int(pid)) for pid in (await self.call(name, tool)).split()]

    async def state(self, name):
        return next(state for state in await self._app.call(ListServers()) if state.name == name)

    async def failed(self, name):
        async def has_failed():
            return (state := await self.state(name)).status == "failed" and state

        return await until(has_failed)

    async def check_bystander(self):
        """It answers, and is the process that it was at the first check."""
        now = await self.call("bystander", "pid")
        self._bystander = self._bystander or now
        assert (now, self.noted("bystander").count("start")) == (self._bystander, 1)
