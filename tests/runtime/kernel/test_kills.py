"""SIGKILL at seeded moments, while a user goes on working. LONGWATCH_TESTS_KILLS says how often."""

import asyncio
import contextlib
import itertools
import os
import random
import shutil
import sqlite3
import time
import uuid
from collections import Counter

import psutil
import pytest

from longwatch.core.chats import ChatOptions
from longwatch.core.events import IterationEnded, PromptChanged
from longwatch.core.messages import Reply, ToolResult, UserMessage
from longwatch.rpc.client import Disconnected
from longwatch.rpc.methods.chats import Send
from longwatch.rpc.methods.inbox import Answer, ListPrompts
from longwatch.rpc.methods.runs import ListRuns, ResumeRun, StartRun
from longwatch.rpc.reconnecting_link import Link, LinkState
from longwatch.rpc.requests import Mutation
from longwatch.system.launch import TOKEN_VARIABLE
from tests.support.app import is_alive
from tests.support.chores import STREAM_SECONDS, chore_of, chores_in, next_step
from tests.support.sandboxed import in_the_default_sandbox

KILLS = int(os.environ.get("LONGWATCH_TESTS_KILLS", "4"))
KILLS_A_SEED = 20
ITERATIONS = 2

# A kill comes up to this many seconds after its cue.
JITTER = {
    "tool": 0.15,
    "start-up": 0.05,
    "recovery": 0.02,
    "streaming": STREAM_SECONDS,
    "waiting": 0.02,
    "request": 0.01,
    "any change": 0.01,
}
# What shows, in the journal that a kill left, where it landed.
TRACES = {
    "tool": """SELECT 1 FROM events AS intent WHERE type = 'started' AND NOT EXISTS (
        SELECT 1 FROM events WHERE chat = intent.chat AND number > intent.number AND type = 'result')""",
    "streaming": "SELECT 1 FROM drafts",
    "waiting": "SELECT 1 FROM prompts WHERE open",
}
MUST_LAND = ("tool", "recovery", "streaming", "waiting")


@pytest.fixture
async def app(app):
    async with in_the_default_sandbox(app):
        yield app


class Killer:
    def __init__(self, app, model, forked, dice):
        self.kills = 0
        self.landed = Counter()
        self.link = Link(app.paths, on_notice=self._notice)
        self._app, self._forked, self._dice = app, forked, dice
        self._cues = {moment: asyncio.Event() for moment in JITTER}
        self._loop = asyncio.get_running_loop()
        model.respond = self._respond
        forked.on_launch = self._watch_start

    @property
    def missed(self):
        return [moment for moment in MUST_LAND if not self.landed[moment]]

    def cue(self, moment):
        self._cues[moment].set()

    async def kill(self, times):
        """That often, and on until a kill has landed in each phase."""
        while self.kills < times or self.missed:
            assert self.kills < times + 20, f"no kill landed in {self.missed}"
            moment = self.missed[0] if self.missed else self._dice.choice(list(JITTER))
            self._cues[moment].clear()
            try:
                await asyncio.wait_for(self._cues[moment].wait(), 5)
            except TimeoutError:
                await self.link.call(ListRuns())
            await asyncio.sleep(self._dice.uniform(0, JITTER[moment]))
            self._kill_now()

    def _kill_now(self):
        """It never awaits, so no client starts the next runtime before the journal is copied."""
        process = self._forked.newest.process
        if not is_alive(process):
            return
        process.kill()
        while is_alive(process):
            time.sleep(0.001)
        self.kills += 1
        # A copy, because opening the journal would do the next runtime's recovery for it.
        copy = self._app.folder.with_name("copy")
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self._app.paths.data, copy, ignore=shutil.ignore_patterns("run", "*-shm"))
        with contextlib.closing(sqlite3.connect(copy / "journal.sqlite")) as journal:
            assert journal.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            if self.link.state is LinkState.CONNECTED:
                self.landed.update(
                    name for name, query in TRACES.items() if journal.execute(query).fetchone()
                )
            else:
                self.landed["recovery" if self._recovering() else "start-up"] += 1

    def _watch_start(self):
        def look():
            if self._recovering():
                self.cue("recovery")
            elif is_alive(process):
                self._loop.call_later(0.002, look)

        process = self._forked.newest.process
        self.cue("start-up")
        look()

    def _recovering(self):
        """The runtime logs this once its journal is open, just before it ends its leftovers."""
        log = self._app.paths.log_file
        return log.exists() and f"Runtime {self._forked.newest.process.pid} started" in log.read_text()

    def _notice(self, notice):
        self.cue("any change")
        if notice.method == "run" and notice.run.activity == "using_tool":
            self.cue("tool")
        if notice.method == "run" and notice.run.activity == "waiting":
            self.cue("waiting")

    def _respond(self, request):
        step = next_step(request)
        if step.pause:
            self._loop.call_soon_threadsafe(self.cue, "streaming")
        return step


class User:
    """Remembers all that the runtime has accepted."""

    def __init__(self, app, killer, dice):
        self.said = {}
        self.answers = {}
        self._folder, self._killer, self._dice = str(app.folder), killer, dice
        self._jobs = (f"job j{number}" for number in itertools.count())

    async def call(self, request):
        if isinstance(request, Mutation):
            request = request.but(request_id=uuid.uuid4().hex)
            self._killer.cue("request")
        while True:
            with contextlib.suppress(Disconnected):
                return await self._killer.link.call(request)

    async def work(self, killing):
        """Keep a turn, a task and a loop going for as long as the killing lasts, then see all to its end."""
        while True:
            runs = [run for run in await self.call(ListRuns()) if not run.has_ended]
            if killing.done() and (killing.exception() or not runs):
                return await killing
            for run in runs:
                if run.status == "suspended":
                    assert (run.reason, run.crashes) == ("crash", 3)
                    await self.call(ResumeRun(run=run.id))
            if not killing.done():
                await self._add_work(runs)
            await asyncio.sleep(self._dice.uniform(0, 0.2))
            for prompt in await self.call(ListPrompts()):
                deny = "outcome unknown" in prompt.caution or self._dice.random() < 0.1
                self.answers[prompt.id] = "deny" if deny else "allow"
                await self.call(Answer(prompt=prompt.id, value=self.answers[prompt.id]))

    async def _add_work(self, runs):
        for kind in sorted({"turn", "task", "loop"} - {run.kind for run in runs}):
            mode = "ask" if kind == "turn" else self._dice.choice(["ask", "all", "all"])
            order = {"text": next(self._jobs), "options": ChatOptions(folder=self._folder, mode=mode)}
            if kind == "loop":
                order |= {"until": "never", "iterations": ITERATIONS}
            await self._say(Send(**order) if kind == "turn" else StartRun(**order))
        if runs and (len(self.said) < 5 or self._dice.random() < 0.1):
            chat, delivery = self._dice.choice(runs).chat, self._dice.choice(["steer", "queue"])
            if sum(chat == each for each in self.said.values()) < 3:
                await self._say(Send(text=next(self._jobs), chat=chat, delivery=delivery))

    async def _say(self, request):
        self.said[request.text] = (await self.call(request)).chat.id


def children(app):
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get(TOKEN_VARIABLE, "").startswith(app.paths.identity)
    ]


def check_chat(events, said, lines):
    """Return how the calls ended, by chore."""
    messages = [event for event in events if isinstance(event, UserMessage)]
    typed = [message.text.splitlines()[0] for message in messages if message.author == "user"]
    assert sorted(typed) == sorted(said)

    calls = {call.id: call for event in events if isinstance(event, Reply) for call in event.calls}
    results = [event for event in events if isinstance(event, ToolResult)]
    assert [result.call for result in results] == list(calls)
    endings = {chore: [] for message in messages for chore in chores_in(message.text)}
    for result in results:
        endings[chore_of(calls[result.call].arguments)].append(result.status)
    for chore, statuses in endings.items():
        possible = {("ok",): [1], ("denied",): [0], ("unknown",): [0, 1], ("unknown", "denied"): [0, 1]}
        assert lines[chore] in possible.get(tuple(statuses), []), (chore, statuses)

    iterations = [event.iteration for event in events if isinstance(event, IterationEnded)]
    assert iterations in ([], list(range(1, ITERATIONS + 1)))
    return endings


@pytest.mark.parametrize("seed", range(-(-KILLS // KILLS_A_SEED)))
async def test_whenever_the_runtime_is_killed_nothing_is_lost_or_done_twice(app, model, forked, seed):
    killer = Killer(app, model, forked, random.Random(seed))
    user = User(app, killer, random.Random(f"user {seed}"))
    killing = asyncio.create_task(killer.kill(min(KILLS - seed * KILLS_A_SEED, KILLS_A_SEED)))
    try:
        await user.work(killing)
    finally:
        killing.cancel()
        await killer.link.close()

    runs = await app.call(ListRuns())
    assert {(run.status, run.result) for run in runs} == {("completed", "All done.")}
    assert children(app) == []
    lines = Counter((app.folder / "log").read_text().split())
    endings, prompts = {}, {}
    for run in {run.chat: run for run in runs}.values():
        events = await app.events(run)
        endings |= check_chat(events, [text for text, chat in user.said.items() if chat == run.chat], lines)
        prompts |= {event.prompt.id: event.prompt for event in events if isinstance(event, PromptChanged)}
    assert {run.chat for run in runs} == set(user.said.values())
    assert set(lines) <= set(endings)
    assert {prompt.id: prompt.answer for prompt in prompts.values()} == user.answers
    assert len({(prompt.chat, prompt.call) for prompt in prompts.values()}) == len(prompts)
    with contextlib.closing(sqlite3.connect(app.paths.data / "journal.sqlite")) as journal:
        assert journal.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    tally = Counter(" then ".join(statuses) for statuses in endings.values())
    print(f"{killer.kills} kills, landing in {dict(killer.landed)}; {len(runs)} runs; calls: {dict(tally)}")
