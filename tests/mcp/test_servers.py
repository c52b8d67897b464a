import json
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

from longwatch.core.config import McpServer
from longwatch.rpc.methods.mcp import CallServerTool, ListServers, RemoveServer, SaveServer
from tests.support import awkward_server
from tests.support.app import is_alive
from tests.support.needs import needs
from tests.support.scripted_model import call, say, together

GIT = f"[mcp.git]\ncommand = '{Path(sys.executable).with_name('mcp-server-git')}'\n"


async def test_the_model_lists_describes_and_calls_the_real_git_server(warm, model):
    needs(shutil.which("git"), "needs git")
    subprocess.run(["git", "init", "-q", "-b", "trunk", warm.folder], check=True)
    warm.configure(GIT + '[[permissions.rules]]\naction = "deny"\ntool = "git__git_reset"')
    here = {"repo_path": str(warm.folder)}
    model.script(
        together(
            call("mcp_list_tools", server="git"),
            call("mcp_describe", server="git", tool="git__git_status"),
            call("mcp_list_tools", server="gti"),
            call("mcp_call", server="git", tool="status"),
            call("mcp_call", server="git", tool="git_status", args={}),
            call("mcp_call", server="git", tool="git__git_reset", args=here),
            call("mcp_call", server="git", tool="git_status", args=here),
            call("mcp_call", server="git", tool="git__git_status", args=json.dumps(here)),
        ),
        say("Clean."),
    )
    run = await warm.send("go")
    assert (await warm.answer("always")).origin == "git__git_status"
    assert (await warm.wait(run)).result == "Clean."

    system, *_ = messages = model.requests[-1].body["messages"]
    assert len([line for line in system["content"].splitlines() if line.startswith("- git ")]) == 1
    expected = [
        "git_log: ",
        "repo_path",
        "There are: git",
        "It has: git_status",
        "required",
        "denied",
        "trunk",
        "trunk",
    ]
    for words, message in zip(expected, messages[3:], strict=True):
        assert words in message["content"]

    assert "git_status" in (await warm.cli("mcp", "tools", "git")).out
    (warm.folder / "table.csv").write_bytes("\ufeffa\fb\n".encode())
    subprocess.run(["git", "add", "table.csv"], cwd=warm.folder, check=True)
    assert "+\ufeffa\fb" in (await warm.cli("mcp", "call", "git", "git_diff_staged", json.dumps(here))).out
    assert "On branch trunk" in (await warm.cli("mcp", "call", "git", "git_status", json.dumps(here))).out
    assert (await warm.cli("mcp", "call", "git", "git_status", '{"repo_path": "/no/such"}')).code == 1
    assert (await warm.cli("mcp", "call", "git", "git_status", "{oops")).code == 2


async def test_images_pass_through_and_a_lost_server_means_outcome_unknown(warm, model):
    warm.configure(awkward_server.CONFIG)
    await warm.call(ListServers(settled=True))
    model.script(*(call("mcp_call", server="odd", tool=tool) for tool in ("picture", "die")), say("Oh."))
    picture, lost = await warm.results(await warm.ask("go", mode="all"))
    assert (picture.text, picture.images[0].size) == ("A dot.", len(awkward_server.PNG))
    assert "data:image/png;base64,iVBOR" in json.dumps(model.requests[1].body)
    assert "- odd (3 tools, resources): Draws pictures." in model.requests[0].body["messages"][0]["content"]
    assert (lost.status, "outcome unknown" in lost.text) == ("unknown", True)

    assert "out of cheese" in (await warm.cli("mcp", "log", "odd")).out
    assert (await warm.cli("mcp", "restart", "odd")).code == 0
    assert (await warm.call(ListServers(settled=True)))[0].status == "connected"


async def test_broken_servers_say_why_and_no_server_outlives_the_runtime(app):
    app.configure(
        awkward_server.CONFIG_AS_A_CHILD
        + "[mcp.typo]\ncommand = 'no-such-program'\n[mcp.off]\ncommand = 'x'\nenabled = false"
    )
    *pids, greeting = (await app.call(CallServerTool(server="odd", tool="family"))).text.split()
    family = [psutil.Process(int(pid)) for pid in pids]
    await app.call(
        SaveServer(name="quits", server=McpServer(command="sh", args=["-c", "echo no key >&2; exit 2"]))
    )

    servers = {server["name"]: server for server in (await app.cli("mcp", "list", "--json")).json}
    assert {name: server["status"] for name, server in servers.items()} == {
        "odd": "connected",
        "typo": "failed",
        "off": "disabled",
        "quits": "failed",
    }
    assert "no-such-program was not found" in servers["typo"]["error"]
    assert servers["quits"]["error"] == "It exited with status 2. It said:\nno key"

    await app.call(RemoveServer(name="typo"))
    assert (greeting, all(map(is_alive, family))) == ("hi", True)
    await app.cli("runtime", "stop")
    assert not any(map(is_alive, family))


async def test_always_for_a_tool_does_not_cover_paths_outside_the_folder(warm, model, tmp_path):
    needs(shutil.which("git"), "needs git")
    warm.configure(GIT)
    for folder in (warm.folder, warm.folder / "lib", other := tmp_path / "other"):
        subprocess.run(["git", "init", "-q", folder], check=True)
    (warm.folder / "link").symlink_to(other)
    inside = [warm.folder, warm.folder / "lib"]
    outside = [other, warm.folder / "link", "../other", "~", other.as_uri(), "."]  # The server starts in ~.
    calls = (call("git__git_status", repo_path=str(path)) for path in inside + outside)
    model.script(together(*calls), say("Done."))
    run = await warm.send("go")
    await warm.answer("always")
    for _ in outside:
        prompt = await warm.answer("deny")
        assert (prompt.caution, prompt.rule) == ("outside the folder", None)
    results = await warm.results(await warm.wait(run))
    assert [result.status for result in results] == ["ok"] * 2 + ["denied"] * len(outside)
