"""From a delta leaving the model, or a key going down, until it is on the screen."""

import contextlib
import itertools
import queue
import random
import re
import threading
import time
from statistics import mean, median, quantiles

from benchmarks.ratio import Ratio
from benchmarks.screen import Area
from benchmarks.window import TRANSCRIPT, in_use, store_a_past
from longwatch.rpc.methods.runs import ListRuns
from tests.support.scripted_model import Step, call, say, together
from tests.support.waiting import until

PROSE = (
    "The cart keeps its lines in the order in which they were added, and `total` adds them up afresh on "
    "each call. That is **slow for a large order**, but it can never be out of date, which matters more "
    "here than speed does, since the tax depends on where the goods are sent.\n\n"
    "- Round once, after the discount has been taken off the sum.\n"
    "- Keep every price in whole cents, also in the tests.\n\n"
    "With that done, the checkout page and the invoice agree to the cent, whatever the currency.\n\n"
)
CODE = "".join(
    f'def total_{name}(cart, rate=0.2):\n    net = sum(cart.prices("{name}"))\n    tax = net * rate\n'
    "    return round(net + tax, 2)\n"
    for name in ("food", "toys", "books", "tools")
)
EARLY, LATE = 1000, 100_000
ROUNDS = 3
PAUSE_SECONDS = 0.02

RUNS = 20
TOKENS_A_SECOND = 50
KEYS = 200
FRAME_MILLISECONDS = 1000 / 60
FIRST_LETTER = Area(292, 692, 298, 714)
"""Of the composer, clear of the caret on either side."""


def tokens(text):
    """Each ends with a letter, so that each changes the picture."""
    return re.findall(r"[\W_]*[^\W_]+", text)


def start_chat(screen):
    screen.press("Control_L", "n")
    screen.press("x")
    screen.press("Return")


class Reply:
    """One that is being written in a tab of its own, and says the same thing over and over."""

    def __init__(self, screen, model, opening, passage):
        self._screen, self._pieces = screen, queue.SimpleQueue()
        end = re.search(r"\W*\Z", passage)[0]
        self._passage, self._tokens = passage, tokens(end + passage)
        model.script(Step(text=opening, live=iter(self._pieces.get, None)))
        start_chat(screen)

    def write(self, size):
        for token in self._tokens * round(size / len(self._passage)):
            self._pieces.put(token)

    def milliseconds(self):
        """The mean over one passage, so that the deltas which start a line or a block count too."""
        return mean(map(self._seconds, self._tokens)) * 1000

    def end(self):
        self._pieces.put(None)

    def _seconds(self, token):
        time.sleep(PAUSE_SECONDS)
        before = self._screen.picture(TRANSCRIPT)
        return self._screen.seconds_until(TRANSCRIPT, before.__ne__, self._pieces.put, token)


async def delta(screen, app, model):
    async with in_use(screen, app):
        return [
            await deltas_of(screen, app, model, "a delta 100 KB into a reply", "So", PROSE),
            await deltas_of(screen, app, model, "a delta 100 KB into a code block", "```python\npass", CODE),
        ]


async def deltas_of(screen, app, model, work, opening, passage):
    async def written(size):
        reply, asked = Reply(screen, model, opening, passage), len(model.requests)
        await until(lambda: model.requests[asked:])
        reply.write(size)
        screen.settled(TRANSCRIPT, 0.5)
        return reply

    ours, floor = [], []
    late = await written(LATE)
    for _ in range(ROUNDS):
        early = await written(EARLY - len(passage) / 2)
        floor.append(early.milliseconds())
        early.end()
        screen.press("Control_L", "w")
        screen.settled(TRANSCRIPT)
        ours.append(late.milliseconds())
    late.end()
    return Ratio(work, median(ours), median(floor), "ms", most=1.5)


class Crowd:
    """Agents that write for some seconds, call a tool, and write on."""

    def __init__(self, app, model):
        self._app, self._model = app, model
        self.rates = []
        self._written = 0
        self._resting = threading.Event()
        self._chance = random.Random(0)
        model.respond = self._respond

    @contextlib.asynccontextmanager
    async def at_work(self, screen):
        self._resting.clear()
        hint_at_rest = screen.settled(FIRST_LETTER)
        for chord in [["Control_L", "Tab"], ["x"], ["Return"]] * RUNS:
            screen.press(*chord)
            time.sleep(PAUSE_SECONDS)
        runs = await until(self._all_live)
        for run in runs:
            await self._app.streamed(run, "The")
        await until(lambda: screen.picture(FIRST_LETTER) != hint_at_rest)
        written, began = self._written, time.monotonic()
        yield
        self.rates.append((self._written - written) / (time.monotonic() - began))
        assert await self._all_live()
        self._resting.set()
        for run in runs:
            await self._app.wait(run)

    async def _all_live(self):
        runs = [run for run in await self._app.call(ListRuns()) if run.is_live]
        return len(runs) == RUNS and runs

    def _respond(self, request):
        if self._resting.is_set():
            return say("Done.")
        find = call("find", pattern=f"*{self._written}.py")  # The same call over and over would be stopped.
        return together(Step(live=self._write(self._chance.uniform(3, 9))), find)

    def _write(self, seconds):
        began, text = time.monotonic(), tokens(f"{PROSE}```python\n{CODE}```\n\nNext")
        for number, token in zip(range(int(seconds * TOKENS_A_SECOND)), itertools.cycle(text)):
            if self._resting.wait(began + number / TOKENS_A_SECOND - time.monotonic()):
                return
            self._written += 1
            yield token


async def keys(screen, app, model):
    """Each run has its tab, so the window gets every delta, and the one in front is drawn."""
    app.configure(f"[runs]\nat_once = {RUNS}\n")
    store_a_past(app)
    crowd, ours, floor = Crowd(app, model), [], []
    async with in_use(screen, app):
        letter = picture_of_a_letter(screen)
        for _ in range(RUNS - 1):
            screen.press("Control_L", "n")
        for _ in range(ROUNDS):
            async with crowd.at_work(screen):
                ours.append(slow_key(screen, letter))
            screen.settled(TRANSCRIPT, 1)
            floor.append(slow_key(screen, letter))
    most = max(3, round(FRAME_MILLISECONDS / median(floor), 2))
    return [
        Ratio(f"key to paint, p99, while {RUNS} runs stream", median(ours), median(floor), "ms", most),
        Ratio(
            "deltas due from each, against those sent",
            TOKENS_A_SECOND,
            min(crowd.rates) / RUNS,
            "a second",
            1.25,
        ),
    ]


def picture_of_a_letter(screen):
    screen.seconds_until(FIRST_LETTER, screen.picture(FIRST_LETTER).__ne__, screen.press, "m")
    letter = screen.settled(FIRST_LETTER)
    screen.seconds_until(FIRST_LETTER, letter.__ne__, screen.press, "BackSpace")
    return letter


def slow_key(screen, letter):
    """The 99th percentile in milliseconds, of typing that letter and rubbing it out."""
    chance, seconds = random.Random(0), []
    for key, is_painted in [("m", letter.__eq__), ("BackSpace", letter.__ne__)] * (KEYS // 2):
        time.sleep(chance.uniform(0.5, 1.5) * PAUSE_SECONDS)
        seconds.append(screen.seconds_until(FIRST_LETTER, is_painted, screen.press, key))
    return quantiles(seconds, n=100)[-1] * 1000
