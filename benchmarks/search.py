"""A search through the socket, against the same query on a bare FTS5 table."""

import contextlib
import random
import sqlite3
import string
import time
from itertools import accumulate
from statistics import median

from benchmarks.ratio import Ratio
from longwatch.rpc.methods.chats import SearchChats
from longwatch.rpc.reconnecting_link import Link
from longwatch.store.store import Store
from tests.support.past import write_chat

CHATS = 2000
MESSAGES_A_CHAT = 50
VOCABULARY = 30_000
ROUNDS = 21
BARE = """
    SELECT rowid, snippet(bare, 0, '[', ']', '…', 24) FROM bare
    WHERE bare MATCH ? ORDER BY rowid DESC LIMIT ?
"""


async def search(screen, app, model):
    chance = random.Random(0)
    words = [
        "".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9))) for _ in range(VOCABULARY)
    ]
    # From the commonest word to a rare one, two words together, and a word as it is being typed.
    queries = [*(words[rank] for rank in (0, 10, 100, 1000, 10_000)), f"{words[20]} {words[200]}"]
    queries += [words[50][:letters] for letters in (1, 2, 3)]
    link = Link(app.paths)
    with contextlib.closing(sqlite3.connect(app.folder / "bare.sqlite")) as bare:
        fill(app, bare, chance, words)
        try:
            pairs = [await milliseconds(link, bare, query) for query in queries]
        finally:
            await link.close()
    for query, pair in zip(queries, pairs, strict=True):
        print(Ratio(f"  search for {query} alone", *pair, "ms", most=3))
    ours, floor = (sum(side) / len(queries) for side in zip(*pairs, strict=True))
    return Ratio(f"search of {CHATS * MESSAGES_A_CHAT:,} messages", ours, floor, "ms", most=3)


async def milliseconds(link, bare, query):
    ours, floor = [], []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        found = await link.call(SearchChats(query=query))
        ours.append(time.perf_counter() - began)
        snippets = sum(len(chat.snippets) for chat in found)
        began = time.perf_counter()
        rows = bare.execute(BARE, [f"{query}*", snippets]).fetchall()
        floor.append(time.perf_counter() - began)
        assert len(rows) == snippets > 0
    return median(ours) * 1000, median(floor) * 1000


def fill(app, bare, chance, words):
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))  # Zipf's law.
    app.paths.data.mkdir(parents=True, exist_ok=True)
    bare.execute("CREATE VIRTUAL TABLE bare USING fts5(text)")
    with contextlib.closing(Store(app.paths.data, lambda _: None, str)) as store:
        for chat in range(CHATS):
            lengths = (chance.randint(5, 100) for _ in range(MESSAGES_A_CHAT))
            texts = [" ".join(chance.choices(words, cum_weights=weights, k=length)) for length in lengths]
            write_chat(store, f"{chat:012x}", texts)
            with bare:
                bare.executemany("INSERT INTO bare VALUES (?)", zip(texts))
