import asyncio
import json
import os
import shutil
from pathlib import Path

import pytest

from longwatch.core.errors import UserError
from longwatch.core.sandbox import Grants
from longwatch.rpc.methods.inbox import Answer, ListPrompts
from longwatch.rpc.methods.mcp import ListServers, ReadServerLog
from longwatch.rpc.methods.runs import GetRun
from longwatch.rpc.methods.sandbox import (
    CancelRestart,
    ChangeGrants,
    GetSandboxes,
    ReadBuildLog,
    RestartSandbox,
    WaitForRestart,
)
from longwatch.rpc.methods.settings import ShareFolder
from tests.support import containers
from tests.support.plugins import Plugins
from tests.support.sandboxed import sandboxed, sleepers
from tests.support.scripted_model import call, hang, say, shell
from tests.support.waiting import until


def wish(**wanted):
    return call("request_restart", reason="It is needed.", **wanted)


def said(request):
    return json.dumps(request.body["messages"][1:])


async def test_the_asker_gets_its_package_while_another_run_is_paused_and_told_once(container):
    app, model = container.app, container.model
    model.script(shell("greet"), wish(packages=["greet"]), hang())
    asker = await app.send("needs greet", mode="all")
    await app.prompt()
    other = await app.send("bystander")
    await model.reached(3)

    async def names_the_other():
        return (await app.prompt()).wish.pauses == ("bystander",)

    await until(names_the_other)
    [old] = container.containers()

    def respond(request):
        if "bystander" in said(request):
            return say("Carried on.")
        return say("Done.") if "greet works" in said(request) else shell("greet")

    model.respond = respond
    assert (await app.answer("yes")).wish.add == Grants(packages=("greet",))
    asker, other = await app.wait(asker), await app.wait(other)
    missing, back, used = await app.results(asker)
    assert "request_restart" in missing.text
    assert back.text == "The container was restarted and is back. Added: Package: greet."
    assert (used.text, asker.resumes, other.resumes, other.result) == ("greet works\n", 0, 1, "Carried on.")
    last = {"bystander" in said(each): said(each) for each in model.requests}
    assert (last[True].count("background processes"), last[False].count("is back")) == (1, 1)
    assert "Setting up greet" in await app.call(ReadBuildLog(folder=str(app.folder)))
    [new] = container.containers()
    assert new != old

    limits = containers.podman(
        "inspect", "--format", "{{.HostConfig.Memory}} {{.HostConfig.PidsLimit}} {{.Image}}", new
    )
    assert limits.split()[:2] == [str(4096 * 2**20), "2048"]
    both = await asyncio.gather(app.cli("restart"), app.ask("/restart"), app.call(RestartSandbox()))
    await until(lambda: _is(container.stages(), ["done"]))
    assert (both[0].code, "is back" in both[0].out, "0 runs" in both[0].err) == (0, True, False)
    assert (await app.call(GetSandboxes())).of(str(app.folder)).restarts == 2
    assert (
        containers.podman("inspect", "--format", "{{.Image}}", *container.containers()) == limits.split()[2]
    )


async def _is(awaitable, wanted):
    return await awaitable == wanted


async def test_a_denial_a_failed_build_and_a_failed_check_leave_the_container_and_say_why(container):
    app, model = container.app, container.model
    await container.output("true")
    before = container.containers()
    names = ["greet", "no-such-package", "breaker", "x; touch y", "--force", "bash-"]
    model.script(*(wish(packages=[name]) for name in names), say("Done."))
    run = await app.send("go", mode="read-only")
    await app.answer("no", "Use Python.")
    await app.answer("yes")
    await app.answer("yes")
    await app.wait(run)
    denied, unbuilt, unsound, *refused = await app.results(run)
    assert (denied.status, "Use Python." in denied.text) == ("denied", True)
    assert "Unable to locate package no-such-package" in unbuilt.text
    assert "ls: command not found" in unsound.text
    assert all("is not a package's name" in each.text for each in refused)
    notes = [each.text for each in await app.events(run) if each.type == "note"]
    assert notes == [unbuilt.text, unsound.text]
    await until(lambda: container.containers() == before)
    assert await container.grants() == Grants()


async def test_a_builds_output_and_errors_come_in_the_order_in_which_they_were_written(container, tmp_path):
    (context := tmp_path / "image").mkdir()
    (context / "apt-get").write_text(
        "#!/bin/sh\nfor n in $(seq 200); do echo $n; echo E: $n >&2; done; false"
    )
    (context / "apt-get").chmod(0o755)
    (context / "Dockerfile").write_text(f"FROM {containers.IMAGE}\nCOPY apt-get /usr/local/bin/\n")
    await container.grants()
    image = f"localhost/longwatch-{container.app.paths.identity}:base"
    containers.podman("build", "--layers=false", "--tag", image, str(context))
    container.configure(image=image)
    assert "\n199\nE: 199\n200\nE: 200\n" in (await container.change(packages=("greet",))).detail
    log = await container.app.call(ReadBuildLog(folder=str(container.app.folder)))
    assert "".join(f"{n}\nE: {n}\n" for n in range(1, 201)) in log


async def test_a_request_and_a_restart_under_way_both_survive_a_kill(container):
    app, model = container.app, container.model
    model.script(shell("touch begun; until [ -e go ]; do sleep 0.1; done"), hang(), wish(packages=["wave"]))
    slow = await app.send("in a long step", mode="all")
    await until((app.folder / "begun").exists)
    quick = await app.send("between steps")
    await model.reached(2)
    asker = await app.send("asks", mode="all")
    prompt = await app.prompt()
    await app.call(Answer(prompt=prompt.id, value="yes"))

    async def is_paused():
        return (await app.call(GetRun(run=quick.id))).reason == "sandbox_restart"

    await until(is_paused)
    await app.kill()
    model.respond = lambda request: say("Done.")
    assert [(await app.wait(run)).status for run in (slow, quick, asker)] == ["completed"] * 3
    assert [each.text for each in await app.results(asker)] == [
        "The container was restarted and is back. Added: Package: wave."
    ]
    assert await container.output("wave") == "wave works\n"
    assert len(container.containers()) == 1


async def test_a_long_step_finishes_in_the_old_container_and_a_build_can_be_cancelled(container, tmp_path):
    app, model = container.app, container.model
    (unlucky := tmp_path / "bin/podman").parent.mkdir()
    unlucky.write_text(_UNLUCKY_PODMAN.format(real=shutil.which("podman")))
    unlucky.chmod(0o755)
    os.environ["PATH"] = f"{unlucky.parent}:{os.environ['PATH']}"
    model.script(shell("touch begun; until [ -e go ]; do sleep 0.1; done; echo whole"), say("Done."))
    run = await app.send("go", mode="all")
    await until((app.folder / "begun").exists)
    stuck = await app.call(ChangeGrants(folder=str(app.folder), add=Grants(packages=("slow",))))

    async def is_unpacking():
        return (await app.call(GetSandboxes())).builds == {str(app.folder): "Unpacking slowly"}

    await until(is_unpacking)
    assert "cancelled" in (await app.call(CancelRestart(restart=stuck.id))).detail

    assert (await container.change(network=True)).stage == "done"
    (app.folder / "go").touch()
    assert (await app.wait(run)).resumes == 1
    assert (await app.results(run))[0].text == "whole\n"
    await until(lambda: len(container.containers()) == 1)
    assert await container.grants() == Grants(network=True)
    assert f"{app.paths.identity}-" not in containers.podman("ps", "--all", "--external", "--no-trunc")


async def test_a_container_is_removed_after_a_server_that_was_slow_to_leave_it(container):
    app, seconds = container.app, f"602.{os.getpid()}"
    container.configure(
        f'[mcp.deaf]\ncommand = "sh"\nargs = ["-c", "trap \'\' TERM; exec sleep {seconds}"]\n'
        f'folder = "{app.folder}"\nsandbox = true'
    )
    await app.call(ListServers())
    await until(lambda: sleepers(seconds))
    container.configure()
    assert await app.call(ListServers()) == ()
    await until(lambda: not sleepers(seconds))
    assert (await container.change(network=True)).stage == "done"
    assert len(container.containers()) == 1


async def test_a_container_that_dies_is_replaced(container):
    app, model = container.app, container.model
    model.script(shell("touch begun; sleep 600"), shell("echo alive"), say("Done."))
    run = await app.send("go", mode="all")
    await until((app.folder / "begun").exists)
    containers.podman("kill", *container.containers())
    await app.wait(run)
    died, replaced = await app.results(run)
    assert ("The container died" in died.text, replaced.text) == (True, "alive\n")
    containers.podman("rm", "--force", *container.containers())
    assert await container.output("echo again") == "again\n"


async def test_docker_builds_and_restarts_too(app, model):
    async with sandboxed(app, model, "docker") as box:
        assert "is back" in (await box.change(packages=("greet",))).detail
        assert await box.output("greet") == "greet works\n"


async def test_with_bubblewrap_nothing_pauses_and_packages_offer_a_container(bubblewrap, tmp_path):
    containers.need_podman()
    app, model = bubblewrap.app, bubblewrap.model
    (tmp_path / "manual").mkdir()
    model.script(
        hang("Idle."), wish(mounts=["../manual"], network=True), shell("ls -d ../manual"), say("Done.")
    )
    other = await app.send("bystander")
    await model.reached(1)
    asker = await app.send("go", mode="all")
    prompt = await app.prompt()
    assert (prompt.wish.add, prompt.wish.pauses) == (
        Grants(mounts=(str(tmp_path / "manual"),), network=True),
        (),
    )
    assert f"Adds: Read-only folder: {tmp_path}/manual\n" in (await app.cli("inbox")).out
    assert (await app.cli("answer", prompt.id, "yes")).code == 0
    await app.wait(asker)
    assert (await app.results(asker))[1].text == "../manual\n"
    model.release()
    assert (await app.wait(other)).resumes == 0

    model.script(wish(packages=["greet"]), shell("greet"), say("Done."))
    asker = await app.send("go", mode="all")
    prompt = await app.prompt()
    assert prompt.title == "Use a container for this folder?"
    await app.kill()
    assert (await app.answer("yes")).id == prompt.id
    await app.wait(asker)
    told, greeted = (result.text for result in await app.results(asker))
    assert told == "Commands now run in a container, with its image's programs. Added: Package: greet."
    assert greeted == "greet works\n"
    await bubblewrap.change(remove=Grants(container=True))
    assert (bubblewrap.containers(), (await bubblewrap.grants()).packages) == ([], ())


async def test_the_command_line_shows_grants_and_withdraws(bubblewrap, tmp_path):
    cli = bubblewrap.app.cli
    (manual := tmp_path / "manual").mkdir()
    assert (await cli("sandbox")).out == "Sandbox: bubblewrap\nNothing is granted.\n"
    assert "Added" in (await cli("sandbox", "grant", "--network", "--mount", "../manual")).out
    assert (await cli("sandbox", "withdraw", "--network")).code == 0
    shown = (await cli("sandbox", "--json")).json["grants"]
    assert "There is no folder" in (await cli("sandbox", "--folder", "nope")).err
    assert (shown["mounts"], shown["network"]) == ([str(manual)], False)
    assert (await cli("sandbox", "--folder", str(manual), "grant", "--ssh-agent")).code == 0
    assert "SSH agent" in (await cli("sandbox", "--folder", "../manual")).out
    for arguments, code, words in [
        (["--mount", "/etc"], 1, "system folder"),
        (["--package", "a;b"], 2, "not a package's name"),
        ([], 2, "Name a grant"),
    ]:
        done = await cli("sandbox", "grant", *arguments)
        assert (done.code, words in done.err) == (code, True), done.err


async def test_a_plugins_request_is_a_prompt_that_outlives_it_and_a_member_may_not_ask(bubblewrap):
    app, model = bubblewrap.app, bubblewrap.model
    await Plugins(app).add(
        "online",
        """
        @plugin.command(access="member")
        async def online(ctx: Context) -> str:
            '''Ask for the network.'''
            outcome = await ctx.request_restart("To download.", network=True)
            return f"{bool(outcome)}: {outcome.message}"
        """,
    )
    run = await app.send("/online")
    assert (await app.answer("no", "Not now.")).origin == "online"
    assert (await app.wait(run)).result.endswith("nothing changed. They say: Not now.")

    model.script(wish(network=True), say("Done."))
    await app.call(ShareFolder(folder=str(app.folder)))
    assert "needs trusted access" in (await app.cli("--access", "member", "ask", "/online")).err
    await app.cli("--access", "member", "ask", "go")
    assert "needs trusted access" in said(model.requests[-1])
    assert not await app.call(ListPrompts())

    await app.send("/online")
    prompt = await app.prompt()
    await app.kill()
    await app.answer("yes")
    assert (await app.call(WaitForRestart(restart=prompt.id))).stage == "done"
    assert (await bubblewrap.grants()).network


async def test_a_named_engine_that_is_missing_is_an_error_and_auto_says_that_it_found_none(
    app, model, tmp_path
):
    os.environ["PATH"] = str(tmp_path)
    app.configure('[sandbox]\nengine = "podman"')
    run = await app.ask("go", mode="all")
    assert (run.status, "podman is not installed" in run.detail, model.requests) == ("failed", True, [])
    assert (await app.cli("doctor")).out.count("podman is not installed") == 1
    with pytest.raises(UserError, match="podman is not installed"):
        await app.call(RestartSandbox())

    app.configure('[sandbox]\nengine = "auto"')
    state = await app.call(GetSandboxes())
    assert (state.engine, "bubblewrap is not installed" in state.problem) == ("none", True)
    model.script(wish(network=True), say("Done."))
    assert "nothing to restart" in (await app.results(await app.ask("go")))[0].text
    assert "request_restart" not in json.dumps(model.requests[-1].body["tools"])


async def test_one_setting_puts_an_mcp_server_in_the_sandbox(box, tmp_path):
    (orphan := box.app.folder / "orphan").write_text("#!/no/such/python\n")
    orphan.chmod(0o755)
    (Path.home() / "notes").write_text("private")
    (server := tmp_path / "server.sh").write_text(_SERVER)
    box.configure(
        f'[mcp.peek]\ncommand = "sh"\nargs = ["{server}"]\nsandbox = true\n'
        f'env = {{ NOTES = "{Path.home()}/notes", WORDS = "two  words" }}\n'
        '[mcp.typo]\ncommand = "no-such-program"\nsandbox = true\n'
        f'[mcp.orphan]\ncommand = "{orphan}"\nfolder = "{orphan.parent}"\nsandbox = true'
    )
    done = await box.app.cli("mcp", "call", "peek", "peek")
    assert done.out.strip() == "two  words, hidden", done.err
    _, typo, orphaned = await box.app.call(ListServers(settled=True))
    assert (typo.problem, orphaned.problem) == ("not_found", "not_found")
    assert typo.error.startswith("The command no-such-program was not found")
    assert ("interpreter" in orphaned.error, "It said" in typo.error + orphaned.error) == (True, False)


# The real one's listing fails if any container goes away meanwhile. Here two in three do.
_UNLUCKY_PODMAN = """#!/bin/sh
case "$*" in *"--external --format"*)
    n=$(cat "$0.n"); echo $((n + 1)) >"$0.n"; [ $((n % 3)) = 2 ] || exit 125
esac
exec {real} "$@"
"""


async def test_a_servers_log_says_what_was_moved_aside_when_it_ended(bubblewrap):
    app = bubblewrap.app
    (app.folder / ".git").mkdir()
    bubblewrap.configure(
        f'[mcp.maker]\ncommand = "mkdir"\nargs = [".git/hooks"]\nfolder = "{app.folder}"\nsandbox = true'
    )
    await app.call(ListServers(settled=True))
    log = await app.call(ReadServerLog(server="maker"))
    assert f"It was moved to {app.folder}/.git/hooks.from-sandbox-" in log.text


# In the shell, since the image has no Python.
_SERVER = r"""
while read -r line; do
    id=$(echo "$line" | grep -oP '"id":\s*\K("[^"]*"|\d+)' | head -1)
    case $line in
    *'"initialize"'*) reply='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},
        "serverInfo":{"name":"peek","version":"1"}}' ;;
    *tools/list*) reply='"result":{"tools":[{"name":"peek","inputSchema":{"type":"object"}}]}' ;;
    *tools/call*) seen="$WORDS, $(cat $NOTES || echo hidden)"
        reply='"result":{"content":[{"type":"text","text":"'"$seen"'"}]}' ;;
    *) reply='"error":{"code":-32601,"message":"Unknown"}' ;;
    esac
    [ -z "$id" ] || { printf '{"jsonrpc":"2.0","id":%s,%s}' "$id" "$reply" | tr -d '\n'; echo; }
done
"""
