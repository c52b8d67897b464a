"""What Longwatch adds to an engine's own command, and how long a restart holds a run."""

import subprocess
import time
from statistics import median

from benchmarks.ratio import Ratio
from longwatch.core.events import RunMoved
from longwatch.rpc.methods.chats import ReadChat
from longwatch.rpc.methods.sandbox import RestartSandbox, WaitForRestart
from tests.support.containers import podman
from tests.support.sandboxed import sandboxed
from tests.support.scripted_model import hang, say, shell

WARM_UP = 3
COMMANDS = 51
RESTARTS = 9


async def bubblewrap_command(screen, app, model):
    async with sandboxed(app, model, "bubblewrap") as box:
        repository(box)
        # Its first process is bwrap itself, so the floor gets the very same options and mounts.
        *options, _ = (await box.output(r"tr '\0' '\n' </proc/1/cmdline")).splitlines()
        return await command(box, lambda: subprocess.run([*options, "true"], check=True))


async def bubblewrap_command_beside_node_modules(screen, app, model):
    """Every folder could hold a repository, and none is to be read again for each command."""
    (app.folder / ".gitignore").write_text("node_modules\n")
    for number in range(20_000):
        (package := app.folder / f"node_modules/{number // 10}/{number}").mkdir(parents=True)
        (package / "index.js").touch()
    return (await bubblewrap_command(screen, app, model))._replace(work="a command beside 22,000 folders")


async def podman_command(screen, app, model):
    async with sandboxed(app, model, "podman") as box:
        repository(box)
        await box.output("true")
        [container] = box.containers()
        return await command(box, lambda: podman("exec", container, "bash", "-c", "true"))


def repository(box):
    """So that there are hooks and a config to protect."""
    subprocess.run(["git", "init", "--quiet", box.app.folder], check=True)


async def command(box, bare):
    """The bare command runs while the runtime waits for the model, so the two take turns."""
    floor = []

    def respond(request):
        floor.append(seconds(bare))
        return shell(f"true {len(floor)}") if len(floor) <= WARM_UP + COMMANDS else say("Done.")

    box.model.respond = respond
    results = await box.app.results(await box.app.ask("go", mode="all"))
    assert [each.status for each in results] == ["ok"] * (WARM_UP + COMMANDS)
    ours = [each.seconds for each in results]
    ours, floor = (median(each[WARM_UP:]) * 1000 for each in (ours, floor))
    return Ratio(f"a command in {box.engine}", ours, floor, "ms", 2 if box.engine == "bubblewrap" else 1.5)


async def restart_pause(screen, app, model):
    async with sandboxed(app, model, "podman") as box:
        await box.output("true")
        model.respond, floor = lambda _: hang(), []
        run = await app.send("Go on for ever.")
        for step in range(RESTARTS):
            await model.reached(3 + step)
            [container] = box.containers()
            floor.append(sum(seconds(podman, verb, container) for verb in ("stop", "start")))
            await app.call(WaitForRestart(restart=(await app.call(RestartSandbox())).id))
        await model.reached(3 + RESTARTS)
        page = await app.call(ReadChat(chat=run.chat))
    moves = [each for each in page.entries if isinstance(each.event, RunMoved)]
    paused, running = (
        [each.at for each in moves if each.event.status == status] for status in ("suspended", "running")
    )
    ours = [end - start for start, end in zip(paused, running[1:], strict=True)]
    return Ratio("a run's pause for a restart", median(ours), median(floor), "s", most=2)


def seconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began
