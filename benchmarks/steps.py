"""What a tool step takes, early and late in a long run, beside opencode on the same scripted model."""

import asyncio
import os
import subprocess
import time
from itertools import pairwise
from statistics import median

from benchmarks.ratio import Ratio
from tests.support.node_tools import agent_program
from tests.support.opencode import OFFLINE, Opencode
from tests.support.scripted_model import call, say

STEPS = 300
AROUND = {20: slice(10, 30), 285: slice(275, 295)}
ROUNDS = 3
CONTEXT = 1_000_000  # So that neither side summarises.


async def tool_step(screen, app, model):
    files = [app.folder / f"part{number}.py" for number in range(STEPS)]
    for number, file in enumerate(files):
        file.write_text(f"total_{number} = sum(item.price for item in cart)\n" * 40)
    config = app.paths.config_file
    config.write_text(config.read_text().replace("32768", str(CONTEXT)))
    Opencode(model, context=CONTEXT)

    async def ours():
        assert (await app.ask("Read the files.")).result == "Done."
        await app.close()

    async def theirs():
        command = [agent_program("opencode"), "run", "Read the files."]
        options = {"cwd": app.folder, "env": os.environ | OFFLINE | {"PWD": str(app.folder)}, "check": True}
        await asyncio.to_thread(
            subprocess.run, command, stdin=subprocess.DEVNULL, capture_output=True, **options
        )

    rounds = [
        (await milliseconds(model, files, "path", ours), await milliseconds(model, files, "filePath", theirs))
        for _ in range(ROUNDS)
    ]
    return [
        Ratio(
            f"a tool step near step {step}",
            *(median(median(each[side][near]) for each in rounds) for side in (0, 1)),
            "ms",
            most=0.5,
        )
        for step, near in AROUND.items()
    ]


async def milliseconds(model, files, argument, work):
    """From each request to the next, which includes the scripted model's own reading and writing."""
    steps, arrivals = iter([*(call("read", **{argument: str(file)}) for file in files), say("Done.")]), []

    def respond(request):
        if not request.body.get("tools"):
            return say("A title")
        arrivals.append(time.perf_counter())
        del model.requests[:-1]  # Collecting garbage among 300 histories would be taken for a slow step.
        return next(steps)

    model.respond = respond
    await work()
    assert len(arrivals) == STEPS + 1
    assert all(
        f"total_{number} =" in str(model.requests[-1].body["messages"][2 + number * 2 :][:2])
        for number in range(STEPS)
    )
    return [(later - earlier) * 1000 for earlier, later in pairwise(arrivals)]
