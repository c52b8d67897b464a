import asyncio
import json
import os
import pty
import re
import signal
import subprocess

from longwatch.rpc.methods.runs import ListRuns
from tests.support.app import LONGWATCH
from tests.support.scripted_model import call, fail, hang, say, shell

RUN_KEYS = {
    "id",
    "chat",
    "parent",
    "kind",
    "title",
    "status",
    "reason",
    "outcome",
    "resumes",
    "result",
    "usage",
}


async def start(app, *arguments, stdin=subprocess.DEVNULL):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return await asyncio.create_subprocess_exec(*LONGWATCH, *arguments, stdin=stdin, cwd=app.folder, **pipes)


async def test_ask_keeps_reply_and_activity_apart_and_the_lists_show_the_turn(warm, model):
    (warm.folder / "a.txt").write_text("text")
    model.script(call("read", path="a.txt"), say("It says **Grüße**.", reasoning="Hmm."), say("Again."))
    asked = await warm.cli("ask", "What's in 100% of a.txt?")
    assert (asked.code, asked.out, asked.err) == (0, "It says **Grüße**.\n", "• Read a.txt\n")

    run = (await warm.cli("runs", "--json")).json[0]
    assert run.keys() >= RUN_KEYS
    assert (await warm.cli("runs", "wait", run["id"], "--json")).json == run
    again = (await warm.cli("ask", "--json", "--chat", run["chat"], "-", stdin=b"more")).json
    assert (again["chat"], again["status"], again["result"]) == (run["chat"], "completed", "Again.")

    assert [chat["id"] for chat in (await warm.cli("chats", "search", "GRÜSSE", "--json")).json] == [
        run["chat"]
    ]
    exported = (await warm.cli("chats", "export", run["chat"])).out
    assert re.search(r"^# What's in 100%.*Read a.txt \(ok\).*Grüße.*more.*Again", exported, re.DOTALL)


async def test_without_a_terminal_prompts_wait_in_the_inbox(warm, model):
    model.script(shell("touch made"), say("Done."))
    asking = await start(warm, "ask", "go")
    shown = (await asking.stderr.readuntil(b" deny\n")).decode()
    [prompt] = (await warm.cli("inbox", "--json")).json
    assert prompt.keys() >= {"id", "run", "kind", "origin", "title", "options"}
    assert f"longwatch answer {prompt['id']} allow" in shown
    assert (await warm.cli("inbox")).out.startswith(f"Run {prompt['run']}: go\n")
    assert (
        "Budget   9.0k tokens" in (await warm.cli("runs", "set", prompt["run"], "--max-tokens", "9000")).out
    )

    assert "running, needs you" in (await warm.cli("runs")).out
    assert (await warm.cli("answer", prompt["id"], "allow")).code == 0
    assert ((await asking.communicate())[0], asking.returncode) == (b"Done.\n", 0)
    late = await warm.cli("answer", prompt["id"], "deny")
    assert (late.code, "too late" in late.err, (warm.folder / "made").exists()) == (1, True, True)


async def test_with_a_terminal_prompts_are_put_there_and_typing_ahead_answers_none(warm, model):
    question = {"question": "Which?", "options": ["red", "green"]}
    model.script(shell("touch made"), call("ask_user", questions=[question]), say("Done."))
    keyboard, terminal = pty.openpty()
    asking = await start(warm, "ask", "go", stdin=terminal)
    for label, typed in [(b"]: ", b"\n"), (b"]: ", b"deny not now\n1\n"), (b"words: ", b"2\n")]:
        await asking.stderr.readuntil(label)
        os.write(keyboard, typed)
    assert (await asking.communicate())[0] == b"Done.\n"
    os.close(keyboard), os.close(terminal)
    told = json.dumps(model.requests[-1].body["messages"])
    assert "They say: not now" in told
    assert r"\"answer\": \"green\"" in told


async def test_ctrl_c_stops_the_run_and_a_pipe_gets_what_came(warm, model):
    model.script(hang("So far"))
    asking = await start(warm, "ask", "go")
    await model.reached(step=1)
    await warm.streamed((await warm.call(ListRuns(limit=1)))[0], "So far")
    asking.send_signal(signal.SIGINT)
    assert (await asking.communicate(), asking.returncode) == ((b"So far\n", b"The run was stopped.\n"), 1)
    assert (await warm.call(ListRuns(limit=1)))[0].status == "stopped"


async def test_slash_commands_answer_without_the_model(warm, model):
    listed = (await warm.cli("ask", "/help", "--json")).json
    assert "/model PROVIDER/NAME" in listed["result"]
    assert (await warm.cli("ask", "--chat", listed["chat"], "/mode edits")).out == "Permissions: edits\n"
    model.script(call("write", path="a", content=""), say("A path."))
    assert (await warm.ask("/usr/bin is what?", chat=listed["chat"])).result == "A path."


async def test_errors_are_sentences_with_the_documented_exit_codes(warm, model):
    model.script(fail(404, "The model `scripted` does not exist"))
    cases = [
        (["ask", "go"], 1, "scripted"),
        (["ask", " "], 1, "empty"),
        (["ask", "/hlep"], 1, "Did you mean /help?"),
        (["ask", "go", "--model", "tset/x"], 1, "tset"),
        (["ask", "go", "--folder", "missing"], 2, "does not exist"),
        (["ask", b"\xff"], 1, "not valid text"),
        (["runs", "show", "nothing"], 1, "no run nothing"),
        (["runs", "resume", "--all", "--max-cost", "5"], 2, "one run"),
        (["sandbox", "--folder", "~no-such-user/work"], 1, "~no-such-user"),
        (["rnus"], 2, "runs"),
    ]
    for arguments, code, words in cases:
        done = await warm.cli(*arguments)
        assert (done.code, done.out, words in done.err, "Traceback" in done.err) == (code, "", True, False), (
            done
        )


async def test_a_broken_config_stops_new_work_until_it_is_mended(warm, model):
    warm.configure("[permissions]\nmode = ask")
    refused = await warm.cli("ask", "go")
    assert (refused.code, "config.toml, line 10" in refused.err, model.requests) == (1, True, [])
    warm.configure("[permissions]\nmod = 'ask'")
    model.script(say("Hello."))
    mended = await warm.cli("ask", "go")
    assert (mended.out, "Did you mean mode?" in mended.err) == ("Hello.\n", True)


async def test_status_starts_nothing_and_rpc_joins_a_script_to_the_socket(app):
    assert (await app.cli("runtime", "status", "--json")).json == {"running": False, "pid": None}
    assert not app.paths.data.exists()
    greeting = (await app.cli("rpc", stdin=b'{"jsonrpc": "2.0", "id": "a", "method": "hello"}')).json
    assert (await app.cli("runtime", "status", "--json")).json["pid"] == greeting["result"]["pid"]


async def test_a_key_reaches_the_provider_but_not_the_journal_the_logs_or_the_model(app, model):
    model.key = os.environ["WORK_KEY"] = "sk-a-very-private-key"
    unguarded = "[plugins.secrets-guard]\nenabled = false"
    app.configure(f'[providers.work]\nbase_url = "{model.base_url}"\napi_key_env = "WORK_KEY"\n{unguarded}')
    (app.folder / ".env").write_text(f"KEY={model.key}")
    model.script(shell("cat .env; env"), fail(403, f"what is {model.key}?"))
    asked = await app.cli("ask", "go", "--model", "work/scripted", "--mode", "all")
    assert "KEY=[key hidden]" in json.dumps(model.requests[-1].body)
    assert model.key not in asked.err
    # Undo keeps the folder's files as they are, with any key in them.
    files = [path for path in app.paths.config.rglob("*") if path.is_file() and "snapshots" not in path.name]
    assert [path for path in files if model.key.encode() in path.read_bytes()] == []


async def test_a_frozen_runtime_is_named_rather_than_waited_for(app):
    await app.cli("runtime", "start")
    process = await app.process()
    process.suspend()
    try:
        asking = asyncio.gather(*(app.cli("runtime", verb) for verb in ("status", "stop", "restart")))
        finished = await asyncio.wait_for(asking, 40)
    finally:
        process.resume()
    for each in finished:
        assert (each.code, f"process {process.pid}, does not answer" in each.err) == (1, True)
