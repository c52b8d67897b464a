"""What a server is started with, also when Longwatch was started from an icon."""

import json
import os
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from longwatch.rpc.methods.mcp import ListServers, RestartServer, SetSecret
from tests.support import unruly_server
from tests.support.app import is_alive
from tests.support.needs import needs
from tests.support.scripted_model import say, shell
from tests.support.unruly import Unruly

PROFILE = """
export PATH="$HOME/from-profile:$PATH" FROM_PROFILE='two
lines'
printf 'Welcome, with no end of line'; head -c 200000 /dev/zero; echo 'A complaint' >&2
case $- in *i*) . ~/.bashrc;; esac
"""


@pytest.fixture
def from_icon(monkeypatch):
    monkeypatch.setenv("SHELL", needs(shutil.which("bash"), "needs bash"))
    monkeypatch.setenv("PATH", os.defpath)
    (Path.home() / ".profile").write_text(PROFILE)


def install(folder, name):
    (program := Path.home() / folder / name).parent.mkdir(exist_ok=True)
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{unruly_server.__file__}" ~/notes')
    program.chmod(0o755)


async def test_a_server_gets_a_small_environment_and_what_its_config_names(app, monkeypatch):
    monkeypatch.setenv("NAMED", "named")
    monkeypatch.setenv("PRIVATE", "not for servers")
    servers = Unruly(app)
    values = "A = '${NAMED}-${env:NAMED}', B = '${UNSET:-default}${UNSET:-}', C = '$${NAMED} $NAMED'"
    values += ", D = '${UNSET:-}', E = ''"
    servers.put("odd", extra=f"env = {{ {values} }}")
    servers.put("wanting", extra="env = { A = '${UNSET}', B = '${secret:pin}' }")

    given = json.loads(await servers.call("odd", "environment"))
    assert [given[name] for name in "ABC"] == ["named-named", "default", "${NAMED} $NAMED"]
    assert given["HOME"] == os.environ["HOME"]
    assert {"NAMED", "PRIVATE", "LONGWATCH_HOME", "D", "E"} & set(given) == {"E"}

    wanting = await servers.failed("wanting")
    assert (wanting.error, wanting.missing) == ("It needs a value for UNSET, pin.", ("UNSET", "pin"))
    assert ("mcp secret" in wanting.fix, "profile" in wanting.fix) == (True, True)
    assert not servers.noted("wanting")
    for name in wanting.missing:
        await app.call(SetSecret(name=name, value=name.lower()))
    given = json.loads(await servers.call("wanting", "environment"))
    assert (given["A"], given["B"]) == ("unset", "pin")


async def test_servers_and_commands_get_the_path_of_the_login_shell(app, model, from_icon):
    home = Path.home()
    (home / ".bashrc").write_text('PATH="$HOME/from-rc:$PATH"\nsleep 600 & echo $! > ~/daemon')
    install("from-profile", "one")
    install("from-rc", "two")
    app.configure(
        "[mcp.one]\ncommand = 'one'\nenv.SAID = '${FROM_PROFILE}'\n"
        "[mcp.two]\ncommand = 'two'\nenv.PATH = '/extra:${PATH}'\n"
        "[mcp.three]\ncommand = 'three'\n"
    )
    one, two, three = await app.call(ListServers(settled=True))
    assert (one.error, two.error, three.problem) == (None, None, "not_found")
    assert f"Longwatch looked in: {home}/from-rc, {home}/from-profile, " in three.error
    daemon = int((home / "daemon").read_text())
    assert not (psutil.pid_exists(daemon) and is_alive(psutil.Process(daemon)))

    model.script(shell("command -v two"), say("Found."))
    [found] = await app.results(await app.ask("go", mode="all"))
    assert found.text.strip() == f"{home}/from-rc/two"

    install("later", "three")
    (home / ".bashrc").write_text('PATH="$HOME/later:$PATH"')
    await app.call(RestartServer(name="three"))
    assert [state.error for state in await app.call(ListServers(settled=True))] == [None] * 3


async def test_a_shell_that_hangs_when_interactive_still_gives_the_path_of_its_profile(app, from_icon):
    (Path.home() / ".bashrc").write_text("sleep 600")
    install("from-profile", "one")
    app.configure("[mcp.one]\ncommand = 'one'\n[mcp.two]\ncommand = 'two'\n")
    one, two = await app.call(ListServers(settled=True))
    assert (one.error, two.problem) == (None, "not_found")
    assert "bash did not finish starting" in two.error
