"""Has a real runtime write a journal with one of everything: `python -m tests.store.make_fixture`.

Run it once for each new format. The journals of released formats stay as they are.
"""

import asyncio
import base64
import contextlib
import os
import sqlite3
import tempfile
from pathlib import Path
from unittest import mock

from longwatch.core.chats import ChatOptions
from longwatch.core.runs import Budget
from longwatch.core.sandbox import Grants
from longwatch.rpc.methods.chats import Send
from longwatch.rpc.methods.runs import StartRun, SteerRun
from longwatch.rpc.methods.runtime import Reload
from longwatch.rpc.methods.sandbox import ChangeGrants
from longwatch.rpc.methods.schedules import SaveSchedule
from longwatch.store.migrations import MIGRATIONS
from tests.support import tea_server
from tests.support.app import App, throwaway_environment
from tests.support.cast import spawn, submit
from tests.support.scripted_agent import ScriptedAgent, answers, tell, update
from tests.support.scripted_model import ScriptedModel, call, fail, say, shell, together

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

PLUGIN = """
from longwatch.plugin import Plugin, Result

plugin = Plugin("kettle")


@plugin.command()
async def boil(ctx, cups: int):
    await ctx.storage.set("cups", cups)
    return Result("Boiled.", {"level": await ctx.ui.select("How full?", ["half", "full"])})
"""


async def use(app, model):
    (app.folder / "dot.png").write_bytes(base64.b64decode(PIXEL))
    (Path.home() / "manual").mkdir()
    options = ChatOptions(folder=str(app.folder))
    model.script(together(say("Looking.", "Hm."), call("read", path="dot.png"), shell("echo hi")))
    model.script(*[fail(400, "That image is invalid.")] * 2, say("A dot."))
    turn = (await app.call(Send(text="What is this?", options=options, request_id="first"))).run
    await app.answer("allow", "Go on.")
    await app.wait(turn)
    model.script(say("It was a dot."))
    await app.ask("/compact", chat=turn.chat)
    await app.ask("/help", chat=turn.chat)
    await app.ask(r"!printf '\033[1;31mRed\033[m plain'", chat=turn.chat)
    await app.call(ChangeGrants(folder=str(app.folder), add=Grants(mounts=(str(Path.home() / "manual"),))))

    config = app.paths.config_file
    config.write_text(f'fallback_models = ["test/spare"]\n{config.read_text()}')
    model.script(fail(429, "Slow down.", 0), fail(404, "No such model."), say("Tidied."), say("YES, tidy."))
    await app.wait((await app.call(StartRun(text="Tidy up", until="It is tidy", options=options))).run)

    config.write_text(config.read_text() + tea_server.config("tea", "new", app.folder / "notes"))
    model.script(*(call("mcp_call", server="tea", tool=tool) for tool in ("order", "tray")), say("Served."))
    served = await app.send("From @tea:tea://menu", mode="all")
    await app.answer({"name": "Ada"})
    await app.wait(served)

    app.paths.plugins.mkdir()
    (app.paths.plugins / "kettle.py").write_text(PLUGIN)
    await app.call(Reload(scope="plugins"))
    boiled = await app.send("/boil 2")
    await app.answer("full")
    await app.wait(boiled)

    model.script(spawn("explorer", "Find the cups"), call("irc", op="send", to="lead", message="Looking."))
    model.script(submit("On the shelf.", artifacts=["cups"], data=[2]), say("Found."))
    await app.ask("Where are the cups?")
    model.script(submit("Glued."), fail(400, "No more."))
    await app.wait((await app.call(StartRun(text="Mend the cup", workflow="fast-fix", options=options))).run)

    agent = ScriptedAgent(app.folder)
    config.write_text(config.read_text() + agent.config)
    plan = update("plan", entries=[{"content": "Warm the pot", "status": "completed", "priority": "high"}])
    reads = [
        update(
            "tool_call",
            toolCallId=name,
            title="Read",
            kind="read",
            rawInput={"path": name},
            status="in_progress",
        )
        for name in ("pot", "lid")
    ]
    ends = [update("tool_call_update", toolCallId=name, status="completed") for name in ("pot", "lid")]
    resumable = answers(protocolVersion=1, agentCapabilities={"loadSession": True})
    agent.script(initialize=[resumable], session_prompt=[plan, *reads, *ends, tell("Warm.")])
    await app.ask("Warm it", model="puppet/default")

    model.script(call("ask_user", questions=[{"question": "Which?", "options": ["Tea", "Coffee"]}]))
    order = StartRun(text="Brew", options=options, tools=["ask_user"], budget=Budget(tokens=9000))
    task = (await app.call(order)).run
    await app.prompt()
    await app.call(SteerRun(run=task.id, text="With milk", delivery="queue"))
    await app.call(SaveSchedule(text="Say hello", cron="0 9 1 1 *", zone="Europe/Paris", options=options))
    await app.cli("runtime", "stop")


def keep(journal, root, target):
    target.unlink(missing_ok=True)
    with contextlib.closing(sqlite3.connect(journal, isolation_level=None)) as database:
        for table in ("chats", "events", "runs", "schedules", "prompts", "sandboxes", "restarts"):
            database.execute(f"UPDATE {table} SET body = replace(body, ?, '/project')", [str(root)])
        database.execute("UPDATE receipts SET result = replace(result, ?, '/project')", [str(root)])
        for table in ("sandboxes", "restarts"):
            database.execute(f"UPDATE {table} SET folder = replace(folder, ?, '/project')", [str(root)])
        database.execute("PRAGMA page_size = 512")
        database.execute("VACUUM INTO ?", [str(target)])


async def main():
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        root = Path(folder).resolve()
        with mock.patch.dict(os.environ, throwaway_environment(root), clear=True):
            app = App(root, model.base_url)
            try:
                await asyncio.wait_for(use(app, model), 60)
            finally:
                await app.close()
        target = Path(__file__).with_name(f"format-{len(MIGRATIONS)}.sqlite")
        keep(app.paths.data / "journal.sqlite", root, target)


if __name__ == "__main__":
    asyncio.run(main())
