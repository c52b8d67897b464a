"""Whether the runtime's memory, descriptors and children level off over many turns."""

import asyncio
import itertools
import os
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple
from unittest import mock

from benchmarks.ratio import Ratio
from benchmarks.servers import TIME_SERVER
from longwatch.rpc.methods.runs import StopRun
from longwatch.rpc.reconnecting_link import Link
from tests.support.app import App, throwaway_environment
from tests.support.cast import spawn, submit
from tests.support.scripted_model import ScriptedModel, call, fail, hang, say, shell

TURNS = 2000
TURNS_A_CHAT = 20
TURNS_A_SAMPLE = 50
REPLY = say("The total is right. " * 50)


class Sample(NamedTuple):
    memory: float
    descriptors: int
    threads: int
    children: int


async def soak(app, model):
    app.configure(f"[mcp.time]\ncommand = '{TIME_SERVER}'")
    watcher = Link(app.paths, on_notice=lambda _: None)
    samples, chat, kinds = [], None, itertools.cycle(KINDS)
    for number in range(TURNS):
        chat = (await next(kinds)(app, model, number, chat if number % TURNS_A_CHAT else None)).chat
        if (number + 1) % TURNS_A_SAMPLE == 0:
            samples.append(sample(await app.process()))
    await watcher.close()
    app.check_log()
    quarter = len(samples) // 4
    second, last = (
        Sample(*map(median, zip(*part, strict=True)))
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    return [
        Ratio(f"{name}, last quarter against second", late, early, "MB" * (name == "memory"), most)
        for name, late, early, most in zip(Sample._fields, last, second, (1.05, 1, 1.25, 1), strict=True)
    ]


def sample(runtime):
    children = runtime.children(recursive=True)
    return Sample(runtime.memory_info().rss / 1e6, runtime.num_fds(), runtime.num_threads(), len(children))


async def ends(app, status, chat, text="Go on."):
    run = await app.ask(text, chat=chat, mode="all")
    assert run.status == status, run.detail
    return run


async def with_tools(app, model, number, chat):
    model.script(shell(f"echo {number} > note; sleep 60 &"), call("read", path="note"), REPLY)
    return await ends(app, "completed", chat)


async def with_a_server(app, model, number, chat):
    model.script(call("mcp_call", server="time", tool="get_current_time", args={"timezone": "UTC"}), REPLY)
    return await ends(app, "completed", chat)


async def with_a_worker(app, model, number, chat):
    model.script(spawn("explorer", "Look."), submit("Found."), REPLY)
    return await ends(app, "completed", chat)


async def with_a_question(app, model, number, chat):
    model.script(call("ask_user", questions=["Which?"]), REPLY)
    run = await app.send("Go on.", chat=chat)
    await app.answer({"1": "That."})
    return await app.wait(run)


async def in_a_terminal(app, model, number, chat):
    return await ends(app, "completed", chat, "!seq 1000")


async def failing(app, model, number, chat):
    model.script(fail(401, "No."))
    return await ends(app, "failed", chat)


async def stopped(app, model, number, chat):
    model.script(hang("The total"))
    run = await app.send("Go on.", chat=chat)
    await app.streamed(run, "The")
    return await app.call(StopRun(run=run.id))


KINDS = (with_tools, with_a_server, with_a_worker, with_a_question, in_a_terminal, failing, stopped)


async def main():
    with (
        tempfile.TemporaryDirectory() as root,
        mock.patch.dict(os.environ, throwaway_environment(Path(root)), clear=True),
        ScriptedModel() as model,
    ):
        app = App(Path(root), model.base_url)
        try:
            ratios = await soak(app, model)
        finally:
            await app.close()
    print(*ratios, sep="\n")
    return all(ratio.holds for ratio in ratios)


sys.exit(not asyncio.run(main()))
