"""Opening, resizing and scrolling a long chat, against a short one that looks the same."""

import time
from statistics import mean, median

from benchmarks.ratio import Ratio
from benchmarks.window import REPLY, TRANSCRIPT, in_use, store_chats

SHORT, LONG = 100, 10_000
ROUNDS = 3
OPENINGS = 5
PAGES = 15
SIZES = [(1200, 700), (1360, 820)] * 4
PAUSE_SECONDS = 0.04
LISTED_AT = {SHORT: (100, 150), LONG: (100, 182)}
STEPS = "".join(f"- Check that `total` is **rounded once**, in case {number}.\n" for number in range(3))


def messages(count):
    """They repeat, so that the two chats have the same start and the same end."""
    return [
        f"{REPLY}\nThat mends part {number % SHORT}. Then:\n\n{STEPS}" if number % 2 else "What is next?"
        for number in range(count)
    ]


class Reader:
    """An act is over when the screen shows what it settled on after that act in the short chat."""

    def __init__(self, screen):
        self._screen = screen
        self._pictures = {}

    def open(self, chat):
        self._seconds("close", self._screen.press, "Control_L", "w")
        return self._seconds("open", self._screen.click, *LISTED_AT[chat])

    def resize(self):
        return mean(self._seconds(size, self._screen.resize, *size) for size in SIZES)

    def scroll(self, key):
        return mean(self._seconds((key, page), self._screen.press, key) for page in range(PAGES))

    def go_to(self, key):
        self._screen.click(255, 300)  # Beside the text, which gives it the keys.
        return self._seconds(key, self._screen.press, key)

    def _seconds(self, name, act, *arguments):
        if name not in self._pictures:
            self._screen.seconds_until(TRANSCRIPT, self._screen.picture(TRANSCRIPT).__ne__, act, *arguments)
            self._pictures[name] = self._screen.settled(TRANSCRIPT)
            return 0
        time.sleep(PAUSE_SECONDS)
        return self._screen.seconds_until(TRANSCRIPT, self._pictures[name].__eq__, act, *arguments)


def read(reader, chat):
    """Going to the start loads all of the chat, so what follows is done with every message in memory."""
    seconds = {"open": median(reader.open(chat) for _ in range(OPENINGS))}
    seconds["start"] = reader.go_to("Home")
    down = reader.scroll("Next")
    reader.go_to("End")
    seconds["resize"] = reader.resize()
    seconds["scroll"] = mean([down, reader.scroll("Prior")])
    reader.go_to("End")
    return seconds


async def handling(screen, app, model):
    store_chats(app, {"Short": messages(SHORT), "Long": messages(LONG)})
    async with in_use(screen, app):
        screen.click(*LISTED_AT[SHORT])
        screen.settled(TRANSCRIPT, 1)
        reader = Reader(screen)
        read(reader, SHORT)
        ours, floor = zip(*((read(reader, LONG), read(reader, SHORT)) for _ in range(ROUNDS)), strict=True)

    def milliseconds(act):
        return (median(each[act] for each in side) * 1000 for side in (ours, floor))

    print("Going to the first message took {:.0f} ms, against {:.0f} ms".format(*milliseconds("start")))
    return [
        Ratio(f"{act} a chat of {LONG:,} messages", *milliseconds(act), "ms", most=1.5)
        for act in ("open", "resize", "scroll")
    ]
