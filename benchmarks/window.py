"""How soon the window takes typing, and what it and the runtime use when idle."""

import asyncio
import contextlib
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks.ratio import Ratio
from benchmarks.screen import Area
from longwatch.rpc.methods.runs import ListRuns
from longwatch.store.store import Store
from tests.support.app import LONGWATCH
from tests.support.past import write_chat
from tests.support.scripted_model import call, say
from tests.support.waiting import until

BARE = [sys.executable, str(Path(__file__).with_name("bare_window.py"))]
STARTS = 15
CHATS = 1000
SETTLE_SECONDS = 3
IDLE_SECONDS = 15
TRANSCRIPT = Area(270, 80, 1020, 675)
"""Without its scroll bar."""
CHAT_LIST = Area(20, 300, 220, 600)
REPLY = "Plan:\n\n| step | file |\n|---|---|\n| 1 | `cart.py` |\n\n```python\nawait cart.save()\n```\n"


@contextlib.contextmanager
def opened(screen, command):
    """The window's process, and the seconds from its start until typing worked."""
    began = time.perf_counter()
    with subprocess.Popen(command) as process:
        try:
            screen.wait_until_typing_works()
            yield psutil.Process(process.pid), time.perf_counter() - began
        finally:
            process.kill()


@contextlib.asynccontextmanager
async def in_use(screen, app):
    """The window with its runtime up, nothing typed, and its paints watched."""
    await app.call(ListRuns())
    with opened(screen, LONGWATCH):
        screen.press("BackSpace")
        screen.watch()
        await until(lambda: has_text(screen.picture(TRANSCRIPT)))  # It greets us once it is connected.
        screen.settled(TRANSCRIPT)
        yield


def has_text(picture):
    return len(set(picture)) > 10


def store_chats(app, chats):
    """The texts of each, by its title."""
    app.paths.data.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(Store(app.paths.data, lambda _: None, str)) as store:
        for number, (title, texts) in enumerate(chats.items()):
            write_chat(store, f"{number:012x}", texts, title)


def store_a_past(app):
    store_chats(app, {f"Mend the cart, part {number}": ["What next?", REPLY] * 5 for number in range(CHATS)})


async def start(screen, app, model):
    """Each start is cold: no runtime is running, so the window also has one to launch."""
    store_a_past(app)
    ours, floor, listed = [], [], []
    for _ in range(STARTS + 1):
        with opened(screen, BARE) as (_, seconds):
            floor.append(seconds)
        with opened(screen, LONGWATCH) as (_, seconds):
            ours.append(seconds)
            listed.append(seconds + screen.seconds_until(CHAT_LIST, has_text, screen.watch))
            await until(app.process)
        await app.close()
    # The first pair only fills the disk cache.
    print(f"The runtime was up and the chats were listed after {median(listed[1:]):.2f} s")
    return Ratio(f"ready for typing, with {CHATS:,} chats", median(ours[1:]), median(floor[1:]), "s", most=2)


async def idle(screen, app, model):
    store_a_past(app)
    with opened(screen, BARE) as (bare, _):
        await asyncio.sleep(SETTLE_SECONDS)
        floor = megabytes({bare})

    model.script(call("find", pattern="*"), say(REPLY))
    with opened(screen, LONGWATCH) as (window, _):
        screen.press("Return")
        [run] = await until(lambda: app.call(ListRuns()))
        assert (await app.wait(run)).result == REPLY
        await asyncio.sleep(SETTLE_SECONDS)
        parents = [window, await app.process()]
        processes = {*parents, *(child for parent in parents for child in parent.children(recursive=True))}
        ours, before = megabytes(processes), processor_seconds(processes)
        await asyncio.sleep(IDLE_SECONDS)
        percent = (processor_seconds(processes) - before) / IDLE_SECONDS * 100
    return [
        Ratio("memory, idle after one turn", ours, floor, "MB", most=5),
        Ratio("share of a core, idle after one turn", percent, 0.5, "%", most=1),
    ]


def processor_seconds(processes):
    """With those of the children that they have waited for."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def megabytes(processes):
    return sum(process.memory_full_info().pss for process in processes) / 1e6
