"""When the sandbox that `auto` found stops working, nothing runs on the computer unasked."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from longwatch.rpc.methods.mcp import ListServers
from longwatch.rpc.methods.runs import GetRun
from longwatch.rpc.methods.sandbox import GetSandboxes
from longwatch.sandbox.engines import bubblewrap
from tests.sandbox.test_engines import plant
from tests.support.scripted_model import call, say, shell

_PACKAGING = Path(__file__).parents[2] / "packaging/linux"
_COMPLAINT = "bwrap: setting up uid map: Permission denied"


@pytest.fixture
def broken(bubblewrap, tmp_path):
    """Bubblewrap is the only engine, and fails while this file exists."""
    switch = tmp_path / "broken"
    real = shutil.which("bwrap")
    plant(
        tmp_path / "bin/bwrap",
        f'#!/bin/sh\n[ -e {switch} ] && echo "{_COMPLAINT}" >&2 && exit 1\nexec {real} "$@"',
    )
    for name in ("podman", "docker"):
        plant(tmp_path / "bin" / name, "#!/bin/sh\nexit 1")
    for program in (tmp_path / "bin").iterdir():
        program.chmod(0o755)
    os.environ |= {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "SHELL": ""}
    bubblewrap.engine = "auto"
    bubblewrap.configure()
    return switch


async def test_each_command_asks_whatever_the_mode_and_rules_until_the_sandbox_is_back(bubblewrap, broken):
    app, mark = bubblewrap.app, Path.home() / "mark"
    bubblewrap.configure('[[permissions.rules]]\naction = "allow"\ntool = "shell"')
    plant(app.folder / "mark.sh", f"touch {mark}")
    private = plant(Path.home() / "private")
    assert await bubblewrap.output("echo inside") == "inside\n"
    broken.touch()
    assert _COMPLAINT in await bubblewrap.output("sh mark.sh")
    assert (await app.call(GetSandboxes())).lost
    await app.close()

    steps = [
        call("read", path=str(private)),
        shell("sh mark.sh"),
        call("shell", command="sh ./mark.sh", background=True),
    ]
    bubblewrap.model.script(*steps, shell("bash mark.sh"), say("Done."))
    run = await app.send("go", mode="all")
    for answer in ("deny", "deny", "allow"):
        prompt = await app.prompt()
        assert not mark.exists()
        assert [option.value for option in prompt.options] == ["allow", "deny"]
        assert all(words in prompt.caution for words in ("with no sandbox", _COMPLAINT, 'engine = "none"'))
        await app.answer(answer)
    await app.wait(run)
    assert [each.status for each in await app.results(run)] == ["denied"] * 3 + ["ok"]
    assert mark.exists()
    assert "stopped working" in (await app.cli("doctor")).out

    bubblewrap.model.script(shell("true"), say("Done."))
    unattended = await app.cli("ask", "go")
    assert (unattended.code, "waits for your answer" in unattended.err) == (1, True)
    await app.wait(await app.call(GetRun(run=(await app.answer("deny")).run)))

    broken.unlink()
    assert await bubblewrap.output("echo $HOME") == "/sandbox/home\n"


async def test_an_approval_for_the_sandbox_does_not_hold_once_it_is_lost(bubblewrap, broken):
    app = bubblewrap.app
    bubblewrap.model.script(shell("touch mark"), say("Done."))
    run = await app.send("go", mode="ask")
    await app.prompt()
    await app.kill()
    broken.touch()
    await app.answer("allow")
    await app.wait(run)
    [result] = await app.results(run)
    assert ("did not run" in result.text, (app.folder / "mark").exists()) == (True, False)


async def test_servers_agents_and_terminals_that_are_meant_for_the_sandbox_do_not_start(
    bubblewrap, broken, tmp_path
):
    app, program = bubblewrap.app, plant(tmp_path / "program", f"#!/bin/sh\ntouch {tmp_path}/mark")
    program.chmod(0o755)
    await app.call(GetSandboxes())
    await app.close()
    broken.touch()
    bubblewrap.configure(
        f'[mcp.a]\ncommand = "{program}"\nsandbox = true\n[agents.b]\nkind = "acp"\ncommand = "{program}"'
    )
    [server] = await app.call(ListServers(settled=True))
    run = await app.ask("go", mode="all", model="b/default")
    assert ("stopped working" in server.error, "stopped working" in run.detail) == (True, True)
    assert "stopped working" in (await app.cli("ask", f"!!{program}")).err
    assert not (tmp_path / "mark").exists()


async def test_a_computer_that_never_had_a_sandbox_runs_commands_as_its_mode_says(bubblewrap, broken):
    broken.touch()
    assert await bubblewrap.output("echo $HOME") == f"{Path.home()}\n"


def test_apparmor_is_named_with_its_cure_only_where_it_restricts_namespaces(tmp_path, monkeypatch):
    monkeypatch.setattr(bubblewrap, "_RESTRICTION", setting := tmp_path / "setting")
    assert bubblewrap.apparmor_fix(_COMPLAINT) == ""
    setting.write_text("1\n")
    assert bubblewrap.apparmor_fix("bwrap: Can't find source path") == ""
    assert "bwrap-userns-restrict" in bubblewrap.apparmor_fix(
        "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"
    )
    monkeypatch.setattr(sys, "executable", "/usr/lib/longwatch/longwatch")
    assert "/etc/apparmor.d/longwatch" in bubblewrap.apparmor_fix(_COMPLAINT)


@pytest.mark.parametrize("system", ["new", "old", "absent", "has its own", "has another"])
def test_the_package_installs_its_profile_only_where_it_fits(tmp_path, system):
    profiles, shipped = tmp_path / "etc/apparmor.d", (_PACKAGING / "longwatch.apparmor").read_text()
    plant(tmp_path / "usr/share/longwatch/apparmor/longwatch", shipped)
    plant(tmp_path / "bin/apparmor_parser", f"#!/bin/sh\nexit {int(system == 'old')}").chmod(0o755)
    if system != "absent":
        plant(profiles / "bwrap-userns-restrict", "profile bwrap /usr/bin/bwrap {}")
    if system.startswith("has"):
        plant(
            profiles / ("longwatch" if system == "has its own" else "mine"), "/usr/lib/longwatch/longwatch {}"
        )
    environment = os.environ | {"DPKG_ROOT": str(tmp_path), "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}

    def after(script, action):
        subprocess.run([_PACKAGING / "debian" / script, action], env=environment, check=True)
        return {each.name: each.read_text() for each in profiles.glob("*")}

    before = after("postinst", "abort-upgrade")
    assert after("postinst", "configure") == before | ({"longwatch": shipped} if system == "new" else {})
    assert after("postrm", "remove") == before
