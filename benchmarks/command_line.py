"""How soon a command answers when the runtime is up."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.ratio import Ratio
from tests.support.scripted_model import say

RUNS = 20
PAIRS = 21
OURS = [Path(sys.executable).with_name("longwatch"), "runs"]
FLOOR = [sys.executable, "-c", "import pydantic"]


async def runs(screen, app, model):
    model.respond = lambda _: say("Done.")
    for number in range(RUNS):
        await app.ask(f"Task {number}")
    assert len(subprocess.check_output(OURS).splitlines()) == RUNS
    pairs = [(seconds(OURS), seconds(FLOOR)) for _ in range(PAIRS)]
    return Ratio("`longwatch runs`", *map(median, zip(*pairs, strict=True)), "s", most=1.5)


def seconds(command):
    began = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began
