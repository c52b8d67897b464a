"""What each level of access may do."""

import contextlib
import json

import pytest

from docs.reference.rpc import declared
from longwatch.core.access import Level
from longwatch.core.changes import Scope
from longwatch.core.chats import ChatOptions
from longwatch.core.errors import UserError
from longwatch.rpc import framing
from longwatch.rpc.client import RpcClient
from longwatch.rpc.connect import connect_or_start
from longwatch.rpc.methods.changes import DiffChanges
from longwatch.rpc.methods.chats import Complete, Fork, Retry, Send, UpdateChat
from longwatch.rpc.methods.inbox import Answer
from longwatch.rpc.methods.mcp import ReadResource
from longwatch.rpc.methods.plugins import ListLibrary
from longwatch.rpc.methods.runs import GetRun, ResumeAll, ResumeRun, StartRun, SteerRun, StopRun, SuspendRun
from longwatch.rpc.methods.runtime import Hello, StopRuntime, Watch
from longwatch.rpc.methods.schedules import RemoveSchedule, SaveSchedule
from longwatch.rpc.methods.settings import GetSettings, SetDefaults, ShareFolder
from tests.support.plugins import DEPLOY
from tests.support.scripted_model import call, hang, say, shell
from tests.support.waiting import until

# Written out again here, so that a method which is given too low a level fails a test.
MEMBER = """
    attachments.add attachments.get attachments.remove attachments.upload
    actions.call actions.list blobs.read chats.fork chats.list chats.read chats.retry chats.send
    chats.subscribe chats.unsubscribe chats.update commands.complete commands.list inbox.answer inbox.dismiss
    inbox.list library.list mcp.list mcp.prompts mcp.read mcp.resources mcp.tools models.get models.list
    changes.diff changes.list chats.search plugins.list sandbox.get sandbox.log sandbox.wait usage.get
    queue.cancel queue.edit runs.again runs.finished runs.get runs.health runs.list runs.resume
    runs.crew runs.retry_step
    runs.resume_all runs.start runs.steer runs.stop runs.suspend runs.timeline runs.wait schedules.list
    schedules.preview settings.get watch
"""
TRUSTED = """
    changes.redo changes.undo
    chats.delete doctor.check mcp.log mcp.restart plugins.reload reload runs.clear runs.update runtime.stop
    sandbox.cancel sandbox.restart schedules.enable schedules.remove schedules.save
"""
MAY = {
    Level.GUEST: {"hello"},
    Level.MEMBER: {"hello", *MEMBER.split()},
    Level.TRUSTED: {"hello", *MEMBER.split(), *TRUSTED.split()},
    Level.OWNER: {shape.method for shape in declared()},
}


async def share(app, *folders):
    for folder in folders:
        await app.call(ShareFolder(folder=str(folder)))


@contextlib.asynccontextmanager
async def connected(app, access, on_notice=lambda _: None):
    with contextlib.closing(RpcClient(await connect_or_start(app.paths), on_notice)) as client:
        await client.call(Hello(access=access))
        yield client


@pytest.mark.parametrize("level", Level)
async def test_every_method_is_open_to_its_level_and_closed_below_it(warm, level):
    """Access is judged before the parameters are, so with a wrong one nothing is carried out."""
    requests = [
        framing.encode(id=shape.method, method=shape.method, params={"no such parameter": 1})
        for shape in declared()
    ]
    raising = framing.encode(id="raising", method="hello", params={"access": "owner"})
    done = await warm.cli("--access", level, "rpc", stdin=b"".join([raising, *requests]))
    answers = {answer["id"]: answer for answer in map(json.loads, done.out.splitlines())}
    assert answers.pop("raising")["result"]["access"] == answers["hello"]["result"]["access"] == level
    refused = {
        method for method, answer in answers.items() if "access, and you have" in str(answer.get("error"))
    }
    assert (answers.keys(), answers.keys() - refused) == (MAY[Level.OWNER], MAY[level])


async def test_a_member_chats_but_nothing_runs_unasked_and_it_cannot_approve(warm, model, plugins):
    warm.configure(
        "[permissions]\nmode = 'all'\n[mcp.far]\ncommand = 'x'\nenabled = false\nenv.A = 'hush-hush'"
    )
    await plugins.add("deploy", DEPLOY)
    await share(warm, warm.folder)
    notices, here = [], ChatOptions(folder=str(warm.folder))
    model.script(call("ask_user", questions=["Which?"]), shell("touch made"), say("Done."))
    async with (
        connected(warm, Level.MEMBER, notices.append) as member,
        connected(warm, Level.TRUSTED) as trusted,
    ):
        await member.call(Watch())
        run = (await member.call(Send(text="go", options=here))).run
        await member.call(Answer(prompt=(await warm.prompt()).id, value={"1": "That"}))
        approval = await warm.prompt()
        refused = [
            (member, Answer(prompt=approval.id, value="allow")),
            (member, Send(text="go", chat=run.chat, tools=["all"])),
            *((member, Send(text=text)) for text in ("/reload", "/deploy api", "/schedule @daily hi")),
            (trusted, Answer(prompt=approval.id, value="always")),
            (trusted, Send(text="/mode edits", chat=run.chat)),
            (trusted, Send(text="go", options=ChatOptions(mode="edits"))),
            (trusted, SaveSchedule(text="go", cron="@daily", options=ChatOptions(mode="edits"))),
            (trusted, StopRuntime()),
        ]
        for client, request in refused:
            with pytest.raises(UserError, match="access, and you have"):
                await client.call(request)
        assert not (warm.folder / "made").exists()
        await trusted.call(Answer(prompt=approval.id, value="allow"))
        assert ((await warm.wait(run)).access, (warm.folder / "made").exists()) == ("member", True)

        schedule = await trusted.call(SaveSchedule(text="go", cron="0 0 1 1 *"))
        await trusted.call(RemoveSchedule(schedule=schedule.id))
        await warm.call(SetDefaults(runs_at_once=3))
        seen = repr([await member.call(GetSettings()), *notices])
        assert (schedule.access, "hush-hush" in seen) == ("trusted", False)


async def test_a_member_cannot_attach_what_a_guard_holds_back(warm, model):
    (warm.folder / ".env").write_text("A=hush-hush")
    (warm.folder / "notes").write_text("For all to see")
    await share(warm, warm.folder)
    model.script(say("One."), say("Two."))
    async with connected(warm, Level.MEMBER) as member:
        sent = await member.call(Send(text="@.env @notes", options=ChatOptions(folder=str(warm.folder))))
    await warm.wait(sent.run)
    await warm.ask("@.env")
    members, owners = (repr(request.body) for request in model.requests)
    assert ("For all to see" in members, "hush-hush" in members, "hush-hush" in owners) == (True, False, True)


async def test_a_member_leaves_nothing_behind_for_the_owners_next_turn_to_act_on(warm, model, plugins):
    await plugins.add(
        "slow", "@plugin.on('turn_start')\nasync def wait(ctx):\n    await ctx.ui.confirm('Go?')"
    )
    (warm.folder / ".env").write_text("A=hush-hush")
    await share(warm, warm.folder, "~")
    chat = (await warm.ask("/usage", mode="all")).chat
    async with connected(warm, Level.MEMBER) as member:
        with pytest.raises(UserError, match="Changing the folder"):
            await member.call(UpdateChat(chat=chat, options=ChatOptions(folder="~")))
        run = (await member.call(Send(text="@.env", chat=chat))).run
        await warm.prompt()
        await member.call(StopRun(run=run.id))
    await plugins.clear()
    model.script(say("Hello."))
    await warm.ask("Hello", chat=chat)
    assert "hush-hush" not in repr(model.requests[0].body)


async def test_a_run_falls_to_the_level_of_whoever_steers_it(warm, model):
    await share(warm, warm.folder)
    model.script(hang(), shell("touch made"))
    run = await warm.send("go", mode="all")
    async with connected(warm, Level.MEMBER) as member:
        await until(lambda: model.requests)
        await member.call(SteerRun(run=run.id, text="Make it", delivery="interrupt"))
        next_run = await member.call(GetRun(run=(await warm.prompt()).run))
    assert (run.access, next_run.access, (warm.folder / "made").exists()) == ("owner", "member", False)
    assert (await warm.cli("--access", "guest", "chats")).code == 1


async def test_every_way_into_a_folder_that_is_not_shared_is_closed_to_a_member(app, model, tmp_path):
    (shared := tmp_path / "team").mkdir()
    (shared / "link").symlink_to(app.folder)
    app.configure(f"[mcp.own]\ncommand = 'x'\nenabled = false\nfolder = '{app.folder}'")
    app.paths.config_file.write_text(f"shared_folders = ['~/../team']\n{app.paths.config_file.read_text()}")
    model.script(say("One."), hang())
    scratch, owners = await app.ask("Hello", folder=""), await app.send("go")
    await until(lambda: len(model.requests) == 2)
    await app.call(SuspendRun(run=owners.id))
    async with connected(app, Level.MEMBER) as member:
        own = (await member.call(Send(text="/usage", options=ChatOptions(folder=str(shared))))).chat.id
        refused = [
            *(Send(text="go", chat=run.chat) for run in (owners, scratch)),
            *(Fork(chat=run.chat, message=1, text="go") for run in (owners, scratch)),
            UpdateChat(chat=owners.chat, options=ChatOptions(folder=str(shared))),
            Retry(chat=owners.chat),
            SteerRun(run=owners.id, text="go"),
            ResumeRun(run=owners.id),
            DiffChanges(scope=Scope(run=owners.id)),
            ReadResource(server="own", uri="notes://all"),
            ReadResource(server="any", uri=app.folder.as_uri()),
        ]
        for folder in map(str, (app.folder, shared / "link", shared / "..", f"{shared}2", "~")):
            there = ChatOptions(folder=folder)
            refused += [Send(text="go", options=there), StartRun(text="go", options=there)]
            refused += [UpdateChat(chat=own, options=there), Send(text=f"/folder {folder}", chat=own)]
            refused += [Complete(text="@", folder=folder), ListLibrary(folder=folder)]
        for request in refused:
            with pytest.raises(UserError, match="is not shared with members"):
                await member.call(request)
        assert await member.call(ResumeAll()) == ()
    assert len(model.requests) == 2


async def test_a_member_works_in_its_own_scratch_folder_and_in_a_folder_while_it_is_shared(warm, model):
    (inner := warm.folder / "inner").mkdir()
    (inner / "notes").write_text("For all to see")
    await warm.call(ShareFolder(folder=str(warm.folder)))
    read, ask = call("read", path="notes"), call("ask_user", questions=["Which?"])
    model.script(say("One."), say("Two."), read, ask, read, hang())
    async with connected(warm, Level.MEMBER) as member:
        first = await warm.wait((await member.call(Send(text="Hello"))).run)
        assert (await warm.wait((await member.call(Send(text="More", chat=first.chat))).run)).result == "Two."
        assert (await member.call(Complete(text="@no", folder=str(inner)))).options[0].label == "notes"
        run = (await member.call(Send(text="go", options=ChatOptions(folder=str(inner))))).run
    await warm.prompt()
    assert (await warm.call(ShareFolder(folder=f"{inner}/..", shared=False))).config.shared_folders == ()
    await warm.answer({"1": "That"})
    await until(lambda: len(model.requests) == 6)
    assert [result.status for result in await warm.results(run)] == ["ok", "ok", "denied"]
    await warm.call(SuspendRun(run=run.id))
    ended = await warm.wait(await warm.call(ResumeRun(run=run.id)))
    assert (ended.status, "is not shared" in ended.detail) == ("failed", True)
