"""How the time to attach a document grows with its length."""

import statistics
import time

from benchmarks.ratio import Ratio
from longwatch.rpc.attachment_upload import Pasted, attach
from longwatch.rpc.reconnecting_link import Link
from tests.support import documents

_PAIRS = 5


async def pages(screen, app, model):
    small, large = (documents.pdf(count, lines=50) for count in (300, 3000))
    return await _growth(app, "attaching a PDF of ten times the pages", small, large)


async def rows(screen, app, model):
    small, large = (documents.ledger(count) for count in (20_000, 200_000))
    return await _growth(app, "attaching a sheet of ten times the rows", small, large)


async def _growth(app, work, small, large):
    link = Link(app.paths)

    async def seconds(content):
        start = time.perf_counter()
        await attach(link, Pasted("document", content))
        return time.perf_counter() - start

    await seconds(small)
    pairs = [(await seconds(large), await seconds(small)) for _ in range(_PAIRS)]
    await link.close()
    return Ratio(work, *map(statistics.median, zip(*pairs, strict=True)), "s", 12)
