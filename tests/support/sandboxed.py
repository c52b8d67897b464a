"""An app whose commands run in a real sandbox."""

import contextlib
import os

import psutil

from longwatch.core.sandbox import Grants
from longwatch.rpc.methods.sandbox import ChangeGrants, GetSandboxes, WaitForRestart
from tests.support import containers
from tests.support.needs import needs
from tests.support.scripted_model import say, shell
from tests.support.waiting import until


def sleepers(seconds):
    return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", seconds]]


def need_bubblewrap():
    needs(containers.has_bubblewrap(), "bubblewrap is not installed, or may not make namespaces.")


@contextlib.asynccontextmanager
async def in_the_default_sandbox(app):
    """Leave the choice of sandbox to the app, as users do, and check afterwards that it chose one."""
    need_bubblewrap()
    app.is_sandboxed = True
    app.configure()
    yield app

    async def engine():
        return (await app.call(GetSandboxes())).engine

    assert await until(engine) == "bubblewrap"


class Sandboxed:
    def __init__(self, app, model, engine):
        self.app, self.model, self.engine = app, model, engine
        self.configure()

    def configure(self, extra="", image=containers.IMAGE):
        self.app.configure(f'[sandbox]\nengine = "{self.engine}"\nimage = "{image}"\n{extra}')

    async def results(self, *steps, **options):
        """Of one turn's calls, with nothing asked."""
        self.model.script(*steps, say("Done."))
        run = await self.app.ask("go", **{"mode": "all"} | options)
        assert run.status == "completed", run.detail
        return await self.app.results(run)

    async def output(self, line, **options):
        return (await self.results(shell(line), **options))[0].text

    async def change(self, remove=None, **grants):
        change = ChangeGrants(folder=str(self.app.folder), add=Grants(**grants), remove=remove or Grants())
        return await self.app.call(WaitForRestart(restart=(await self.app.call(change)).id))

    async def grants(self):
        return (await self.app.call(GetSandboxes())).of(str(self.app.folder)).grants

    async def stages(self):
        return [restart.stage for restart in (await self.app.call(GetSandboxes())).restarts]

    def containers(self):
        return containers.containers_of(self.app.paths)


@contextlib.asynccontextmanager
async def sandboxed(app, model, engine):
    """The app's runtime must not have started yet, since it inherits the engine's settings."""
    with contextlib.ExitStack() as stack:
        os.environ.update(containers.ENVIRONMENT)
        del os.environ["CONTAINER_HOST"]
        if engine == "bubblewrap":
            need_bubblewrap()
        else:
            containers.need_podman()
        if engine == "docker":
            os.environ.update(stack.enter_context(containers.docker_service()))
        yield Sandboxed(app, model, engine)
        await app.close()
        if (app.paths.sandboxes / "podman").exists() or engine == "docker":
            containers.clear(app.paths)
