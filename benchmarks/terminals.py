"""What a flood of output does to the runtime, and to a window that is watching it."""

import asyncio
import contextlib
import time
from statistics import median

from benchmarks.ratio import Ratio
from benchmarks.window import megabytes, opened
from longwatch.rpc.methods.runs import ListRuns
from longwatch.rpc.methods.terminals import ReadTerminal, TypeInTerminal
from tests.support.app import LONGWATCH
from tests.support.waiting import until

LINE = r"\033[32mok\033[0m compiled a module of the project, in a line as long as a build prints"


class Watched:
    """A shell in the window's pane."""

    def __init__(self, app, run):
        self._app, self._run = app, run.id

    async def flood(self, size):
        line = f'yes "$(printf "{LINE}")" | head -c {size}000000; echo; echo over-$(({size}+1))\r'
        await self._app.call(TypeInTerminal(run=self._run, keys=line))

    async def is_over(self, size):
        return f"over-{size + 1}\n" in (await self._app.call(ReadTerminal(run=self._run))).text


@contextlib.asynccontextmanager
async def watching(screen, app):
    with opened(screen, LONGWATCH) as (window, _):
        screen.press("Shift_L", "1")
        screen.press("Return")
        [run] = await until(lambda: app.call(ListRuns()))
        await asyncio.sleep(2)
        yield window, Watched(app, run)


async def flood_memory(screen, app, model):
    async def peak(size):
        began, most = time.perf_counter(), 0
        await shell.flood(size)
        while not await shell.is_over(size):
            await asyncio.sleep(0.5)
            most = max(most, megabytes(processes))
        print(f"{size} MB took {time.perf_counter() - began:.1f} s")
        return max(most, megabytes(processes))

    async with watching(screen, app) as (window, shell):
        processes = {window, await app.process()}
        floor = await peak(20)
        return Ratio("memory under 200 MB of output", await peak(200), floor, "MB", most=1.1)


async def flood_typing(screen, app, model):
    async with watching(screen, app) as (_, shell):
        screen.press(
            "Control_L", "Shift_L", "f"
        )  # The filter of the Runs panel, with the pane still in sight.
        floor, ours = [screen.seconds_to_type() for _ in range(50)], []
        await shell.flood(200)
        while not await shell.is_over(200):
            ours += [screen.seconds_to_type() for _ in range(20)]
    print(f"the slowest of {len(ours)} keys took {max(ours) * 1000:.0f} ms")
    return Ratio("typing under 200 MB of output", median(ours) * 1000, median(floor) * 1000, "ms", most=5)
