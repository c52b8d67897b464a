"""What a worker adds to the runtime's memory, when many are at work at once."""

import asyncio

from benchmarks.ratio import Ratio
from benchmarks.servers import TIME_SERVER
from longwatch.rpc.methods.crews import GetCrew
from tests.support.cast import Cast, spawn, submit
from tests.support.scripted_model import call, hang, say, together

WORKERS = 50
MOST_MEGABYTES = 2
SERVERS = ("time", "clock")


async def workers(screen, app, model):
    """A crew of one comes first, so that what is loaded only once is not laid to the fifty."""
    servers = "".join(f"[mcp.{name}]\ncommand = '{TIME_SERVER}'\n" for name in SERVERS)
    app.configure(f"[runs]\nat_once = {WORKERS}\n{servers}")
    cast = Cast(model)
    one, fifty = [await memory_with(app, model, cast, number) for number in (1, WORKERS)]
    each = (fifty - one) / (WORKERS - 1)
    return Ratio(f"memory for each of {WORKERS} workers", each, MOST_MEGABYTES, "MB", most=1)


async def memory_with(app, model, cast, number):
    """Once each has called every server, and all are in the middle of a reply."""
    tasks = [f"Task {each} of {number}." for each in range(number)]
    asking = (
        call("mcp_call", server=name, tool="get_current_time", args={"timezone": "UTC"}) for name in SERVERS
    )
    steps = together(*asking), together(hang("It is"), submit("Late."))
    for task in tasks:
        cast.script(task, *steps)
    cast.script(f"Lead {number}.", together(*(spawn("executor", task) for task in tasks)), say("Done."))
    lead = await app.send(f"Lead {number}.", mode="all")
    for task in tasks:
        await cast.reached(task, 2)
    await asyncio.sleep(1)
    runtime = await app.process()
    children = runtime.children(recursive=True)
    assert [TIME_SERVER in child.cmdline() for child in children] == [True] * len(SERVERS)
    megabytes = sum(each.memory_full_info().pss for each in (runtime, *children)) / 1e6
    for _ in tasks:
        model.release()
    await app.wait(lead)
    crew = await app.call(GetCrew(run=lead.id))
    assert crew.health.workers == {"resting": number}
    assert {result.status for run in crew.runs for result in await app.results(run)} == {"ok"}
    return megabytes
