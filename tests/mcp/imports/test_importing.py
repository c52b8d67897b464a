import json
import os
import sys
import tomllib
from pathlib import Path

import pytest

from longwatch.core.config import McpServer
from longwatch.core.errors import UserError
from longwatch.rpc.methods.mcp import ImportServers, PreviewImport, RemoveServer, SaveServer, Where
from longwatch.rpc.methods.outside_agents import RemoveAgent
from tests.support.waiting import until

KEY = "made-up-0123456789"

pytestmark = pytest.mark.usefixtures("forked")


def noting(file, **fields):
    """A server that only writes down the key that it was given."""
    return {"command": "sh", "args": ["-c", f'echo "$API_KEY" > {file}; cat > /dev/null'], **fields}


async def noted(file, value):
    await until(lambda: file.exists() and file.read_text() == f"{value}\n")


def servers(app):
    return tomllib.loads(app.paths.config_file.read_text()).get("mcp", {})


def holders(app, value):
    files = (path for path in app.paths.config.rglob("*") if path.is_file())
    return [path.name for path in files if value.encode() in path.read_bytes()]


async def test_a_file_is_imported_once_and_its_secrets_reach_only_the_server(app, tmp_path):
    entries = {
        "My Notes": noting(tmp_path / "notes", env={"API_KEY": KEY}),
        "broken": {"args": []},
        "later": noting(tmp_path / "later", env={"API_KEY": "<YOUR_KEY>"}),
    }
    source = app.folder / "config.json"
    source.write_text(json.dumps({"mcpServers": entries}), "utf-16")
    before = source.stat().st_mtime_ns

    await app.call(PreviewImport())  # It starts the runtime sooner than the command would.
    done = await app.cli("mcp", "import", "config.json")
    assert (done.code, done.err) == (0, "broken was skipped. It has neither a command nor a url.\n")
    assert 'Renamed from "My Notes"' in done.out
    assert "longwatch mcp secret later.API_KEY" in done.out
    await noted(tmp_path / "notes", KEY)
    assert holders(app, KEY) == ["keys.json"]
    assert (await app.cli("mcp", "secret", "later.API_KEY", stdin=b"typed\n")).code == 0
    await noted(tmp_path / "later", "typed")

    config = app.paths.config_file
    config.write_text(
        edited := config.read_text().replace("mcp.my-notes", "mcp.mine").replace("cat >", "cat  >")
    )
    again = await app.cli("mcp", "import", "-", "--json", stdin=source.read_bytes())
    assert [(each["name"], each["status"]) for each in again.json["servers"]] == [
        ("mine", "present"),
        ("later", "present"),
    ]
    assert config.read_text() == edited
    assert source.stat().st_mtime_ns == before

    os.truncate(source, 17 << 20)
    refused = await app.cli("mcp", "import", "config.json")
    assert refused.code == 1
    assert "limit of 16 MiB" in refused.err


async def test_saving_moves_secrets_and_keeps_comments_and_removing_drops_them(app, tmp_path):
    file = tmp_path / "noted"
    other = '[mcp.other]\ncommand = "b"\nenabled = false\nargs = ["${secret:a.API_KEY}"]\n'
    by_hand = '[mcp.b]\ncommand = "b"\nenabled = false\nargs = ["--token=by-hand-0123456789"]\n'
    app.configure(f'{by_hand}[mcp.a]\ncommand = "a" # Mine\n[mcp.a.env]\n# Why\nLANG = "C"\n')

    async def save(key):
        server = McpServer(**noting(file, env={"LANG": "C", "API_KEY": key}))
        await app.call(SaveServer(name="a", server=server, request_id=key[::-1]))
        await noted(file, key)
        return app.paths.config_file.read_text()

    text = await save(f"old-{KEY}")
    assert servers(app)["a"] == noting(file, env={"LANG": "C", "API_KEY": "${secret:a.API_KEY}"})
    assert holders(app, "by-hand-0123456789") == ["config.toml"]
    assert "# Mine" in text
    assert "# Why" in text
    assert await save(KEY) == text

    agent = '[agents.mine]\nkind = "claude-code"\nenv.API_KEY = "${secret:a.API_KEY}"\n'
    app.paths.config_file.write_text(f"{text}\n{other}{agent}")
    await app.call(RemoveServer(name="a"))
    assert holders(app, KEY) == ["keys.json"]
    await app.call(RemoveServer(name="other"))
    assert holders(app, KEY) == ["keys.json"]
    await app.call(RemoveAgent(name="mine"))
    assert holders(app, KEY) == []


async def test_only_what_was_reviewed_of_a_folder_runs(app, tmp_path):
    def write(word):
        entry = noting(tmp_path / "noted", env={"API_KEY": KEY, "WORD": word})
        (app.folder / ".mcp.json").write_text(json.dumps({"mcpServers": {"own": entry}}))

    async def reviewed():
        (source,) = await app.call(PreviewImport(where=where))
        return source.servers[0]

    where = Where(folder=str(app.folder))
    write("first")
    seen = await reviewed()
    write("second\r")
    with pytest.raises(UserError, match="changed since it was shown"):
        await app.call(ImportServers(where=where, only=(seen.id,)))
    assert "WORD=second\\r" in (await reviewed()).lines
    assert not servers(app)

    assert (await app.cli("mcp", "import", ".mcp.json", "--folder")).code == 0
    await noted(tmp_path / "noted", KEY)
    assert (await reviewed()).status == "present"
    write("third")
    seen = await reviewed()
    assert (seen.status, servers(app)["own"]["env"]["WORD"]) == ("changed", "second\r")
    await app.call(ImportServers(where=where, only=(seen.id,)))
    (own,) = servers(app).values()
    assert (own["folder"], own["env"]["WORD"]) == (str(app.folder), "third")


@pytest.mark.skipif(sys.platform != "linux", reason="These are the places on Linux.")
async def test_each_installed_app_is_found_and_one_that_cannot_be_read_says_why(app):
    git = {"command": "uvx", "args": ["mcp-server-git"]}
    files = {
        ".config/Claude/claude_desktop_config.json": json.dumps({"mcpServers": {"git": git}}),
        ".claude.json": json.dumps({"tips": "a" * 1_000_000, "mcpServers": {"git": git}}),
        ".cursor/mcp.json": '{"mcpServers": {',
        ".config/Code/User/mcp.json": json.dumps({"servers": {"code": git}}),
        ".config/Code/User/settings.json": json.dumps({"a.tool": {"command": "not a server"}}),
        ".copilot/mcp-config.json": json.dumps({"mcpServers": {"pilot": {"command": "d", "tools": ["*"]}}}),
        ".config/zed/settings.json": json.dumps({"context_servers": {"git": {"command": "zed"}}}),
        ".codex/config.toml": '[mcp_servers.codex]\ncommand = "a"',
        ".config/opencode/opencode.jsonc": '{"mcp": {"open": {"type": "local", "command": ["b"]}}}',
        ".config/goose/config.yaml": "extensions:\n  goose: {type: stdio, cmd: c}",
    }
    for name, text in files.items():
        (path := Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    found = await app.call(PreviewImport())
    assert {
        each.app: each.problem or [(s.name, s.status, s.twin) for s in each.servers] for each in found
    } == {
        "Claude Desktop": [("git", "new", None)],
        "Claude Code": [("git", "repeated", None)],
        "Cursor": "Line 1 is not JSON: the { here is never closed.",
        "VS Code": [("code", "new", "git")],
        "GitHub Copilot": [("pilot", "new", None)],
        "Zed": [("git-2", "new", None)],
        "Codex": [("codex", "new", None)],
        "opencode": [("open", "new", None)],
        "goose": [("goose", "new", None)],
    }
    assert await app.call(PreviewImport(where=Where(folder="~"))) == ()
