"""Working in a worktree."""

from longwatch.rpc.methods.inbox import ListPrompts
from tests.support.scripted_model import say
from tests.support.waiting import until


async def work(app, model, *steps, **options):
    """A turn in a worktree, and the offer that follows it."""
    model.script(*steps, say("Done."))
    run = await app.ask("Mend the cart!", **{"mode": "all", "isolated": True} | options)
    assert run.status == "completed", run.detail

    async def offer():
        return next((each for each in await app.call(ListPrompts()) if each.chat == run.chat), None)

    return run, await until(offer)
