"""What it costs to make changes undoable: a scan of a large tree, and watching a command's writes."""

import os
import subprocess
import sys
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.ratio import Ratio
from benchmarks.sandbox import seconds
from longwatch.core.events import ToolStarted
from longwatch.core.messages import Reply, ToolResult
from longwatch.core.record import new_id
from longwatch.rpc.methods.chats import ReadChat
from tests.support.sandboxed import sandboxed
from tests.support.scripted_model import call, say, shell
from tests.support.trees import plant, repository

FILES = 20_000
WARM_UP = 3
CALLS = 21
ROUNDS = 7
PACKAGES = ["openai", "Pygments", "python-pptx"]
PIP_ENVIRONMENT = dict(os.environ)
"""The user's own, which may name an index. The throwaway one has none."""


async def snapshot(screen, app, model):
    """Each call changes a file. The time from its end until its result is saved holds the snapshot."""
    names = [f"part{number % 20}/module{number % 1000}/file{number}.py" for number in range(FILES)]
    plant(app.folder, {".gitignore": "__pycache__/\n*.py[cod]\nbuild/\n.venv/\n*.log\n"})
    os.environ["GIT_CONFIG_PARAMETERS"] = "'gc.autoDetach=false'"  # Or git would be packing during the calls.
    repository(app.folder, {name: f"# {name}\n" * 20 for name in names})
    model.script(call("read", path=names[0]), call("find", pattern="file1.py"), say("Read."))
    await app.ask("Look.")
    assert not app.paths.snapshots.exists(), "A read-only call took a snapshot."
    floor = []

    def respond(request):
        began = time.perf_counter()
        subprocess.run(["git", "status"], cwd=app.folder, check=True, stdout=subprocess.DEVNULL)
        floor.append(time.perf_counter() - began)
        return shell(f"echo >>{names[len(floor)]}") if len(floor) <= WARM_UP + CALLS else say("Done.")

    model.respond = respond
    run = await app.ask("Go.", mode="all")
    assert run.changed == WARM_UP + CALLS, run.changed
    entries = (await app.call(ReadChat(chat=run.chat, limit=5000))).entries
    steps = [each for each in entries if isinstance(each.event, Reply | ToolStarted | ToolResult)]
    print(f"{'the first snapshot, which copies all':42}{steps[1].at - steps[0].at:5.2f} s")
    ours = [
        ended.at - began.at - ended.event.seconds
        for began, ended in pairwise(steps)
        if isinstance(ended.event, ToolResult)
    ]
    ours, floor = (median(each[WARM_UP:]) * 1000 for each in (ours, floor))
    return Ratio(f"a snapshot of {FILES:,} files", ours, floor, "ms", most=2)


async def created_file(screen, app, model):
    """What saving and recording add for each file, against a budget of 50 µs."""
    line = f"mkdir $OUT; cd $OUT; for number in {{1..{FILES}}}; do echo $number >file$number; done"
    async with sandboxed(app, model, "bubblewrap") as box:
        ours, floor = await beside_bare_bubblewrap(box, line)
    return Ratio("added for each file that is created", (ours - floor) / FILES * 1e6, 50, "µs", most=1)


async def pip_install(screen, app, model):
    """Into a virtual environment, which is a cache, and into a plain folder, whose files are all recorded."""
    pins = Path(__file__).parents[1] / "packaging/constraints.txt"
    download = [sys.executable, "-m", "pip", "download", "-q", "-c", pins, "-d", app.folder / "wheels"]
    subprocess.run([*download, *PACKAGES], check=True, env=PIP_ENVIRONMENT, stderr=subprocess.DEVNULL)
    subprocess.run([sys.executable, "-m", "venv", app.folder / "tools"], check=True)
    install = f"install -q --no-index --no-cache-dir --find-links wheels {' '.join(PACKAGES)}"
    lines = {
        "a virtual environment": f"tools/bin/python -m venv $OUT && $OUT/bin/pip {install}",
        "a plain folder": f"tools/bin/pip {install} --target $OUT",
    }
    async with sandboxed(app, model, "bubblewrap") as box:
        times = {place: await beside_bare_bubblewrap(box, line) for place, line in lines.items()}
    limits = zip(times.items(), (1.2, 1.5), strict=True)  # The second writes each file twice, by way of /tmp.
    return [Ratio(f"pip install into {place}", *each, "s", most) for (place, each), most in limits]


async def beside_bare_bubblewrap(box, line):
    """The seconds from a call's start until its result is saved, and of the same bwrap line by itself."""
    *options, _ = (await box.output(r"tr '\0' '\n' </proc/1/cmdline")).splitlines()
    ours, floor = [], []
    for _ in range(ROUNDS):
        os.sync()
        bare = [*options, f"OUT=out-{new_id()}; {line}"]
        floor.append(seconds(partial(subprocess.run, bare, check=True, capture_output=True)))
        os.sync()
        box.model.script(shell(f"OUT=out-{new_id()}; {line}"), say("Done."))
        entries = (await box.app.call(ReadChat(chat=(await box.app.ask("Go.", mode="all")).chat))).entries
        began, ended = (each for each in entries if isinstance(each.event, ToolStarted | ToolResult))
        assert ended.event.status == "ok", ended.event.text
        ours.append(ended.at - began.at)
    return median(ours), median(floor)
