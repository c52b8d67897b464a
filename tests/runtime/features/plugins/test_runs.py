"""Chats that a plugin answers, its jobs, its actions and its place in the status bar."""

import asyncio
import contextlib
import time

import pytest

from longwatch.core.errors import UserError
from longwatch.core.messages import Reply
from longwatch.rpc.client import RpcClient
from longwatch.rpc.connect import open_streams
from longwatch.rpc.methods.plugins import CallAction, ConfigurePlugin
from longwatch.rpc.methods.runs import ListRuns
from longwatch.rpc.methods.runtime import Watch
from longwatch.rpc.methods.schedules import ListSchedules, RemoveSchedule
from longwatch.rpc.notices import Notification, SegmentsNotice
from longwatch.store.store import Store
from tests.support import tea_server
from tests.support.plugins import Plugins
from tests.support.waiting import until

ECHO = """
async def echo(ctx, messages):
    yield f"{len(messages)} {messages[-1].text} {[each.text[-11:] for each in messages[-1].attachments]}"
    assert messages[-1].text != "fail"
    if messages[-1].text == "wait":
        await ctx.ui.confirm("Go on?")
        yield f" {[each.text for each in await ctx.steering()]}"

@plugin.chat_type("Plain")
def plain(ctx, messages): return echo(ctx, messages)

@plugin.chat_type("Rich", steering=True, attachments=True)
def rich(ctx, messages): return echo(ctx, messages)
"""


@pytest.mark.parametrize(
    ("kind", "replies"),
    [
        ("plain", ["1 wait [] []", "3 also []", "5 @tea:tea://menu []"]),
        ("rich", ["1 wait [] ['also']", "4 @tea:tea://menu ['Three teas.']"]),
    ],
)
async def test_a_chat_type_takes_steering_and_attachments_only_if_it_says_so(
    warm, plugins, tmp_path, kind, replies
):
    warm.paths.config_file.write_text(tea_server.config("tea", "new", tmp_path / "notes"))  # It has no model.
    await plugins.add("echo", ECHO)
    run = await warm.send("wait", type=f"echo/{kind}")
    await warm.prompt()
    [waiting] = (await warm.send("also", chat=run.chat)).queued
    assert waiting.delivery == ("steer" if kind == "rich" else "queue")
    await warm.answer("yes")

    async def is_quiet():
        return all(each.has_ended for each in await warm.call(ListRuns(limit=5)))

    await until(is_quiet)
    await warm.ask("@tea:tea://menu", chat=run.chat)
    assert [reply.text for reply in await warm.events(run, Reply)] == replies
    await warm.ask("fail", chat=run.chat)
    assert {reply.model for reply in await warm.events(run, Reply)} == {f"echo/{kind}"}


async def test_an_action_takes_an_object_and_its_segments_end_with_the_plugin(warm, plugins):
    await plugins.add(
        "lamp",
        """
        @plugin.action()
        async def dim(ctx, to: int, json: bool = False):
            ctx.ui.status("Low", priority=1, key="a")
            ctx.ui.status("High", tooltip="<b>", priority=2, key="b")
            ctx.ui.notify("Dimmed.", "success")
            await ctx.secrets.set("pin", "0123456789abcdef")
            return {"to": to, "sure": await ctx.ui.confirm("Sure?"), "pin": await ctx.secrets.get("pin")}
        """,
    )
    notices = []

    def shown():
        return [
            [each.text for each in notice.segments]
            for notice in notices
            if isinstance(notice, SegmentsNotice)
        ]

    with contextlib.closing(RpcClient(await open_streams(warm.paths), notices.append)) as client:
        await client.call(Watch())
        with pytest.raises(UserError, match="to: Field required"):
            await client.call(CallAction(action="lamp/dim"))
        result, prompt = await asyncio.gather(
            client.call(CallAction(action="lamp/dim", args={"to": 3})), warm.answer("yes")
        )
        assert (result.data, prompt.run) == ({"to": 3, "sure": True, "pin": "[key hidden]"}, None)
        assert Notification(plugin="lamp", text="Dimmed.", level="success") in notices
        await until(lambda: ["High", "Low"] in shown())
        await client.call(ConfigurePlugin(name="lamp", enabled=False))
        await until(lambda: shown()[-1] == [])


async def test_a_job_that_was_missed_runs_once_and_idleness_is_noticed(app):
    Plugins(app).write(
        "clock",
        """
        @plugin.job("0 0 1 1 *", zone="UTC")
        def chime(ctx):
            return "Dong."

        @plugin.on("idle")
        def rest(ctx):
            (ctx.config_folder / "rested").touch()
        """,
    )
    [job] = await until(lambda: app.call(ListSchedules()))
    with pytest.raises(UserError, match="can only be switched off"):
        await app.call(RemoveSchedule(schedule=job.id))
    await app.close()
    with contextlib.closing(Store(app.paths.data, lambda _: None, str)) as store:
        store.schedules.put(job.but(next_at=time.time() - 3 * 365 * 24 * 3600))

    [run] = await until(lambda: app.call(ListRuns()))
    assert ((await app.wait(run)).result, run.schedule) == ("Dong.", "clock/chime")
    await until((app.paths.config / "rested").exists)
    await app.call(ConfigurePlugin(name="clock", enabled=False))
    assert (await app.call(ListSchedules()), len(await app.call(ListRuns()))) == ((), 1)
