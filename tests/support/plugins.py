"""Putting plugins in an app's folder."""

import shutil
import textwrap

from longwatch.rpc.methods.runtime import Reload

DEPLOY = '''
@plugin.command()
async def deploy(ctx: Context, service: str, *, replicas: int = 1, dry_run: bool = False) -> str:
    """Deploy a service."""
    target = await ctx.ui.select("Deploy where?", ["staging", "production"])
    if target is None or not await ctx.ui.confirm(f"Deploy {service} to {target}?"):
        return "Cancelled."
    note = await ctx.ui.input("Release note")
    return f"{service} x{replicas} to {target}: {note}"


@plugin.tool()
async def replicas(ctx: Context, service: str) -> str:
    """Count a service's running replicas."""
    return f"{service} has 3."
'''


class Plugins:
    """The `plugins` fixture makes one for `warm`, and takes its plugins away again."""

    def __init__(self, app):
        self._app = app

    def write(self, name, body, arguments=""):
        """The body's first line is the file's third."""
        self._app.paths.plugins.mkdir(exist_ok=True)
        head = "import asyncio, dataclasses, time, typing; from longwatch.plugin import *\n"
        head += f"plugin = Plugin({name!r}, {arguments})\n"
        (path := self._app.paths.plugins / f"{name}.py").write_text(head + textwrap.dedent(body).lstrip("\n"))
        return path

    async def add(self, name, body, arguments=""):
        path = self.write(name, body, arguments)
        reloaded = await self.reload()
        assert reloaded.ok, reloaded.detail
        return path

    async def reload(self):
        return (await self._app.call(Reload(scope="plugins")))[0]

    async def clear(self):
        shutil.rmtree(self._app.paths.plugins, ignore_errors=True)
        await self.reload()
