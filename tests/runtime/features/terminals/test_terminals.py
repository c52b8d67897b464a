import contextlib
import re
import sqlite3

import psutil
import pytest

from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.rpc.client import RpcClient
from longwatch.rpc.connect import open_streams
from longwatch.rpc.methods import runs
from longwatch.rpc.methods import terminals as rpc
from longwatch.rpc.methods.chats import DeleteChat, Send, Subscribe
from longwatch.rpc.methods.runtime import Hello, Watch
from tests.support.app import is_alive
from tests.support.sandboxed import sandboxed
from tests.support.scripted_model import call, say, shell
from tests.support.terminals import Attached
from tests.support.waiting import until

KEY = "sk-0123456789abcdefghij"
LEAVES_A_CHILD = "setsid sleep 600 & echo $! > child; "


async def child_of(app):
    file = app.folder / "child"
    process = psutil.Process(int(await until(lambda: file.exists() and file.read_text().strip())))
    file.unlink()
    return process


async def test_a_terminal_works_beside_its_chat_and_is_the_owners_alone(app, model):
    terminal = await Attached.start(
        app, f"!{LEAVES_A_CHILD} read -sp 'Password: ' </dev/tty; echo ${{#REPLY}} long; cat"
    )
    child, chat = await child_of(app), terminal.run.chat
    await terminal.shows("Password:")
    await terminal.type("hunter2-hunter2\r")
    await terminal.shows("15 long")

    model.script(call("background", id=terminal.id), say("Hello."))
    assert (await app.ask("hi", chat=chat)).result == "Hello."
    assert "not a command that you started" in (await app.results(terminal.run))[0].text
    assert "15 long" not in str([request.body for request in model.requests])
    for request in (runs.SuspendRun(run=terminal.id), runs.SteerRun(run=terminal.id, text="hi")):
        with pytest.raises(UserError, match="is a terminal"):
            await app.call(request)

    notices = []
    with contextlib.closing(RpcClient(await open_streams(app.paths), notices.append)) as client:
        await client.call(Hello(access=Level.TRUSTED))
        await client.call(Watch())
        for request in (
            Send(text="!touch made"),
            Send(text="!!touch made"),
            rpc.ReadTerminal(run=terminal.id),
            rpc.ViewTerminal(run=terminal.id),
            rpc.TypeInTerminal(run=terminal.id, keys="x"),
        ):
            with pytest.raises(UserError, match="needs owner access"):
                await client.call(request)
        assert (await app.call(runs.StopRun(run=terminal.id))).status == "stopped"
    assert not is_alive(child)
    assert "15 long" not in str(notices)
    assert "15 long" in (await app.cli("runs", "show", terminal.id)).out
    assert not [
        file for file in app.paths.data.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()
    ]

    again = await app.call(runs.RunAgain(run=terminal.id))
    child = await child_of(app)
    await app.call(DeleteChat(chat=again.chat.id))
    assert not is_alive(child)


async def test_a_crash_ends_a_terminal_for_good_and_keeps_its_output_without_keys(app, monkeypatch):
    monkeypatch.setenv("A_KEY", KEY)
    app.configure('api_key_env = "A_KEY"')
    terminal = await Attached.start(app, f"!{LEAVES_A_CHILD} echo x >> log; seq 200000; echo key $A_KEY; cat")
    child = await child_of(app)
    await terminal.shows("200000\nkey [key hidden]")
    view = await app.call(rpc.ViewTerminal(run=terminal.id, height=2))
    assert [row.text for row in view.rows] == [f"key {KEY}", ""]

    def saved():
        with contextlib.closing(sqlite3.connect(app.paths.data / "journal.sqlite")) as database:
            return str(database.execute("SELECT body FROM sheets").fetchall())

    await until(lambda: "key hidden" in saved())
    assert KEY not in saved()
    await app.kill()
    run = await app.wait(terminal.run)
    assert (run.status, run.reason, run.can_run_again) == ("interrupted", "crash", True)
    assert not is_alive(child)
    assert re.fullmatch(
        r"1\n2\n[\d\n]+\[[\d,]+ lines of output not kept]\n[\d\n]+key .*", await terminal.text()
    )
    assert (app.folder / "log").read_text() == "x\n"


async def test_ask_prints_a_commands_output_and_passes_its_status_on(warm, model):
    done = await warm.cli("ask", r"!printf '\033[31mone\r\033[0mtwo\n'; cat; cat; echo $PAGER; exit 7")
    assert (done.code, done.out) == (7, "two\ncat\n")
    assert "There is no sandbox" in (await warm.cli("ask", "!!true")).err
    model.script(say("That is a message."), say("So is that."))
    assert (await warm.cli("ask", "-", stdin=b"!touch made")).out == "That is a message.\n"
    task = await warm.call(runs.StartRun(text="!touch made"))
    assert (await warm.wait(task.run)).result == "So is that."


async def test_the_agent_leaves_a_command_running_and_comes_back_to_it(warm, model):
    server = f"{LEAVES_A_CHILD} echo listening; until [ -e hit ]; do sleep 0.05; done; echo served; cat"
    model.script(call("shell", command=server, background=True), say("It runs."))
    turn = await warm.ask("serve", mode="all")
    child = await child_of(warm)
    (run,) = [run for run in await warm.call(runs.ListRuns()) if run.parent == turn.id]
    assert (turn.status, run.status, run.kind) == ("completed", "running", "terminal")
    offered = [[tool["function"]["name"] for tool in request.body["tools"]] for request in model.requests]
    assert ["background" in names for names in offered] == [False, True]

    notices = []
    with contextlib.closing(RpcClient(await open_streams(warm.paths), notices.append)) as client:
        await client.call(Subscribe(chat=turn.chat))
        waits = "sleep 600 & echo so far; until [ -e hit ]; do sleep 0.05; done"
        model.script(shell(waits), call("background", id=run.id, wait=0.5, stop=True), say("Stopped."))
        turn = await warm.send("stop it", chat=turn.chat)
        await until(lambda: [each for each in notices if each.method == "output" and each.text == "so far"])
    (warm.folder / "hit").touch()
    await warm.wait(turn)
    started, _, stopped = (result.text for result in await warm.results(turn))
    assert started.startswith(f"listening\n[Running in the background with the id {run.id}.")
    assert stopped == "served\n[It has ended: stopped. The agent stopped it.]"
    assert not is_alive(child)


@pytest.mark.parametrize("engine", ["bubblewrap", "podman"])
async def test_a_sandboxed_shell_has_a_real_terminal_and_ends_with_its_sandbox(app, model, engine):
    (outside := app.folder.parent / "user" / "outside").touch()
    async with sandboxed(app, model, engine) as box:
        terminal = await Attached.start(app, "!!")
        await terminal.type(f"test -e {outside} || echo $((6*7)) unseen $(stty size </dev/tty)\r")
        await terminal.shows("42 unseen 24 80")
        await app.call(rpc.ResizeTerminal(run=terminal.id, columns=101, rows=31))
        await terminal.type(
            "until [ \"$(stty size)\" = '31 101' ]; do sleep 0.05; done; sh -c 'echo x$((7*7)); exec cat'\r"
        )
        await terminal.shows("x49")  # A container's random name, in the prompt, may hold any number.
        await terminal.type("ping\r")
        await terminal.shows("ping\nping")
        await terminal.type("\x03")
        await terminal.shows("^C\n")
        await terminal.type("echo status $?\r")
        await terminal.shows("status 130")

        trapping = await Attached.start(
            app, "!!trap 'echo caught' INT; echo set; while :; do sleep 0.05; done"
        )
        await trapping.shows("set")
        await trapping.type("\x03")
        await trapping.shows("caught")

        server, client = call("shell", command="cat", background=True), "echo >/dev/tcp/127.0.0.1/8000"
        for told in (result.text for result in await box.results(server, shell(client))):
            assert ("a localhost of its own" in told) == (engine == "bubblewrap")
            assert "the user's browser" in told

        on_host = await Attached.start(app, "!cat")
        if engine == "podman":
            model.script(call("request_restart", reason="Afresh"), say("Done."))
            turn = await app.send("restart")
            assert (await app.prompt()).wish.ends == (terminal.run.title, trapping.run.title, "cat")
            await app.answer("yes")
            await app.wait(turn)
            assert len(box.containers()) == 1
        else:
            await box.change(network=True)
            assert (await app.call(runs.GetRun(run=trapping.id))).is_live
            await box.change(remove=await box.grants())
        for each in (terminal, trapping):
            run = await app.wait(each.run)
            assert (run.status, run.reason) == ("interrupted", "sandbox_restart")
        assert (await app.call(runs.GetRun(run=on_host.id))).is_live
