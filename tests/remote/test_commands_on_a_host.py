"""The command line, with `--host`."""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import tempfile

import pytest

from longwatch import __version__
from longwatch.core.errors import UserError
from longwatch.rpc.methods.runtime import Hello
from longwatch.system.remote_host import RemoteHost
from longwatch.system.single_instance import is_locked
from tests.support.app import LONGWATCH
from tests.support.scripted_model import call, hang, say, shell, together
from tests.support.sshd import PASSWORD
from tests.support.waiting import until


@pytest.fixture
def there(app, far):
    return lambda *arguments, **options: app.cli("--host", "far", *arguments, **options)


@contextlib.contextmanager
def started(folder, *arguments):
    """A command whose output can be read while it runs."""
    out, err = folder / "out", folder / "err"
    with out.open("w") as stdout, err.open("w") as stderr:
        words = [*LONGWATCH, "--host=far", *arguments]
        with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr) as process:
            try:
                yield process, out.read_text, err.read_text
            finally:
                process.kill()


async def test_work_is_done_on_the_hosts_disk_and_goes_on_with_no_link(app, far, there, model):
    far.file("project/a.txt").write_text("old\n")
    (app.folder / "notes.txt").write_text("only on the laptop")
    model.script(
        together(call("write", path="b.txt", content="new\n"), shell(f"ls {app.folder}")), hang("done")
    )
    run = (
        await there("run", "go", "--folder", "project", "--mode", "edits", "--attach", "notes.txt")
    ).out.strip()

    inbox = await until(lambda: _said(there("inbox"), "allow"))
    [command] = [line.split() for line in inbox.splitlines() if line.endswith(" allow")]
    assert (await app.cli(*command[1:])).out == "Answered.\n"
    await until(lambda: not far.wire.connections)
    await model.reached(step=2)
    model.release()
    logins = far.wire.accepted
    ended = (await there("runs", "wait", run, "--json")).json
    assert (ended["result"], far.wire.accepted) == ("done", logins + 1)
    seen = json.dumps(model.requests[1].body)
    assert ("only on the laptop" in seen, "No such file" in seen) == (True, True)

    assert not is_locked(app.paths)
    await app.call(Hello())  # With a runtime here, `runs` has a quick way that leads to the wrong one.
    assert [each["id"] for each in (await there("runs", "--json")).json] == [run]
    assert "+new" in (await there("runs", "diff", run)).out
    assert "done" in (await there("chats", "export", ended["chat"])).out
    assert (await there("runs", "undo", run, f"{far.home}/project/b.txt")).code == 0
    assert not far.file("project/b.txt").exists()
    assert "old" in (await there("ask", "!cat a.txt", "--folder", "~/project")).out
    assert (await there("sandbox", "--folder", "project", "--json")).json["folder"] == f"{far.home}/project"
    assert "The current folder is not on far" in (await there("ask", "hi", "--folder", ".")).err
    assert str(app.folder) in (await there("ask", "hi", "--folder", str(app.folder))).err
    assert "is a folder on this computer" in (await there("ask", "hi", "--attach", ".")).err
    (app.folder / "mcp.json").write_text('{"mcpServers": {"tea": {"command": "brew-tea"}}}')
    assert "Imported tea" in (await there("mcp", "import", "mcp.json")).out
    assert "brew-tea" in far.file("longwatch/config.toml").read_text()

    old = far.runtime().pid
    assert (await there("runtime", "restart", "--json")).json["pid"] == far.runtime().pid != old
    await there("runtime", "stop")
    assert (await there("runtime", "status")).out == "The runtime is not running on far.\n"
    assert not far.runtime()
    assert is_locked(app.paths)


async def _said(command, word):
    return word in (out := (await command).out) and out


async def test_ask_sees_a_run_through_an_outage(tmp_path, far, model):
    far.file("project/log").touch()
    model.script(together(shell("echo x >> log"), hang("One. ")), hang("Two. "), say("unused"))
    with started(tmp_path, "ask", "go", "--folder", "project", "--mode", "all") as (ask, said, told):
        await model.reached(step=1)
        far.wire.is_down = True
        far.wire.cut()
        model.release()
        await model.reached(step=2)
        far.wire.is_down = False
        await until(lambda: "One. " in said())
        model.release()
        await until(lambda: ask.poll() is not None)
        assert (ask.returncode, said()) == (0, "One. \nTwo. \n"), told()
        lost = "The connection to far was lost. Reconnecting…"
        assert [line[:7] if "•" in line else line for line in told().splitlines()] == [lost, "• Shell"]
    assert (far.file("project/log").read_text(), len(model.requests)) == ("x\n", 2)


def test_a_target_is_never_an_option_or_shell_text():
    for target in ("box", "me@corp.example@box-2.lan", "fe80::1%eth0", "ssh://me@[::1]:22", "ssh://box/"):
        assert RemoteHost(target).target == target
    options = ("-V", "me@-V", "-V@box", "ssh://-V", "ssh://[-V]", "ssh://%2DV@box")
    for target in (*options, "a b", "a;b", "a`b`", "$A", "a\n", "[ab]", "ssh://a%3Bb@box", "box:22", ""):
        with pytest.raises(UserError, match="is not an SSH target"):
            RemoteHost(target)


async def test_each_way_of_not_getting_through_is_explained(app, far, there):
    async def refusal():
        done = await there("runs")
        assert (done.code, done.out, done.err.count("\n")) == (1, "", 1), done.err
        return done.err

    done = await app.cli("--host=-V", "runs")
    assert (done.code, "is not an SSH target" in done.err) == (2, True)

    far.configure_ssh("HostName no..such.name")  # No name server is asked about one with an empty label.
    assert "The name far is not known" in await refusal()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        far.configure_ssh(f"Port {deaf.getsockname()[1]}")
        assert "far refused the connection" in await refusal()
    other = far.new_key("other_key")
    far.configure_ssh("PasswordAuthentication no", key="other_key")
    assert "far refused the login" in await refusal()

    far.configure_ssh()
    known = far.known_hosts.read_text()
    far.known_hosts.write_text(f"far {other}")
    assert "may be another machine" in await refusal()
    far.known_hosts.write_text(known)

    newer = "import longwatch.rpc.requests as r, longwatch as l; r.PROTOCOL += 1; l.__version__ = '99.0'"
    far.run_first(newer)
    assert await refusal() == (
        f"These releases cannot work together. This computer has Longwatch {__version__}, "
        "and far runs 99.0. Upgrade it on this computer.\n"
    )
    far.program.unlink()
    assert "Longwatch was not found on far" in await refusal()


async def test_ssh_asks_on_the_terminal_and_only_once_for_a_command(tmp_path, far):
    far.known_hosts.write_text("")
    far.configure_ssh("PubkeyAuthentication no")
    unattended = await asyncio.to_thread(
        subprocess.run, [*LONGWATCH, "--host", "far", "runs"], capture_output=True, start_new_session=True
    )
    assert b"ssh does not know the host key of far" in unattended.stderr

    ours, theirs = os.openpty()
    os.set_blocking(ours, False)
    screen = bytearray()

    def shows(text):
        with contextlib.suppress(OSError):
            screen.extend(os.read(ours, 4096))
        return text.encode() in screen

    words = ["setsid", "--ctty", "--wait", *LONGWATCH, "--host", "far", "runtime", "restart"]
    with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        try:
            for prompt, typed in (("SHA256:", "yes"), ("password: ", "wrong"), ("password: ", PASSWORD)):
                await until(lambda prompt=prompt: shows(prompt))
                screen.clear()
                os.write(ours, f"{typed}\n".encode())
            await until(lambda: shows("The runtime is running on far"))
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    assert PASSWORD.encode() not in screen
    assert far.known_hosts.read_text().startswith("far ssh-ed25519 ")


async def test_a_home_that_cannot_be_written_to_is_an_error_and_no_endless_wait(app, far):
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:  # With a long path, the socket would be elsewhere.
        os.environ["LONGWATCH_HOME"] = file.name
        with started(app.folder, "runs") as (process, _, err):
            await until(lambda: process.poll() is not None, 30)
    assert (process.returncode, "Not a directory" in err(), "Traceback" in err()) == (1, True, False)
