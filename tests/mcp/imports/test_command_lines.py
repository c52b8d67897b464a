import json

import pytest

from longwatch.core.errors import UserError
from tests.mcp.imports.test_formats import GIT, ONE, read, remarks, tables

WEB = "https://tracker.example/mcp"


@pytest.mark.parametrize(
    "line",
    [
        "claude mcp add git uvx mcp-server-git",
        "$ claude mcp add --scope user --transport=stdio git -- uvx mcp-server-git  # Once",
        "opencode mcp add git --global -- uvx mcp-server-git",
        "codex mcp add git \\\r\n  -- uvx \\\r\n  mcp-server-git",
        f"claude mcp add-json git '{json.dumps(GIT, indent=2)}' -s user",
        f"code --add-mcp '{json.dumps({'name': 'git', **GIT})}'",
        f"code --add-mcp {json.dumps(json.dumps({'name': 'git', **GIT}))}",
        "Here's how:\n```sh\nclaude mcp add git -- uvx mcp-server-git\n```\nThat's all.",
        f"```sh\nclaude mcp add other -- uvx mcp-server-git\n```\nOr:\n```json\n{{{ONE}}}\n```",
        "uvx mcp-server-git\n",
    ],
)
def test_a_readmes_command_line_is_read_as_the_server_that_it_adds(line):
    made = read(line)
    assert (tables(made), made.sources[0].bad) == ({"git": GIT}, ())


def test_options_keep_their_meaning_wherever_they_stand():
    made = read(f"""
        claude mcp add -e A=1 B=$HOME db --env API_KEY=made-up -- npx -y db -e '$B' "$C/it's" -- -s
        claude mcp add -t sse web {WEB} -H "Authorization: Bearer $TOKEN" --client-id me --client-secret
        codex mcp add web2 --url {WEB}2 --bearer-token-env-var T
        claude mcp add --web web3 -H "X-Team: a" "X-Zone: b" {WEB}3
        claude mcp add plain npx -y plain -t 5
    """)
    assert tables(made) == {
        "db": {
            "command": "npx",
            "args": ["-y", "db", "-e", "$B", "${C}/it's", "--", "-s"],
            "env": {"A": "1", "B": "${HOME}", "API_KEY": "${secret:db.API_KEY}"},
        },
        "web": {
            "url": WEB,
            "transport": "sse",
            "headers": {"Authorization": "Bearer ${TOKEN}"},
            "oauth": {"client_id": "me"},
        },
        "web2": {"url": f"{WEB}2", "headers": {"Authorization": "Bearer ${T}"}},
        "web3": {"url": f"{WEB}3", "headers": {"X-Team": "a", "X-Zone": "b"}},
        "plain": {"command": "npx", "args": ["-y", "plain", "-t", "5"]},
    }
    assert "Left out: --client-secret." in remarks(made)
    assert tables(read(f" {WEB}\n")) == {"tracker": {"url": WEB}}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("claude mcp add lonely", "neither a command nor a url"),
        ("claude mcp add a -e", "-e lacks its value"),
        ("claude mcp add a -e made-up -- b", "NAME=value"),
        ("claude mcp add a --odd x -- b", "--odd"),
        ("claude mcp add a -- b $(cat key)", "output of a command"),
        ("claude mcp add a -- b $(pwd)", "--folder"),
        ("claude mcp add a -- b && claude", "one command"),
        ("claude mcp add a -- b 'c", "not closed"),
        ("claude mcp add-json a nothing", "JSON"),
        pytest.param("claude mcp add a -- " + "b'c'" * 9000 + " && d", "over the limit", id="endless"),
    ],
)
def test_a_bad_line_is_named_and_the_others_are_read(line, reason):
    made = read(f"claude mcp add git uvx mcp-server-git\n{line}")
    (bad,) = made.sources[0].bad
    assert (tables(made), reason in bad.reason, "made-up" in bad.reason) == ({"git": GIT}, True, False)


def test_a_command_line_beside_a_config_is_imported_or_named():
    made = read(f"```sh\nclaude mcp add db -- uvx db\nclaude mcp add git {WEB}\n```\n```json\n{{{ONE}}}\n```")
    assert tables(made) == {"git": GIT, "db": {"command": "uvx", "args": ["db"]}}
    assert [each.name for each in made.sources[0].bad] == ["The command line for git"]
    assert list(tables(read(f"uvx mcp-server-git\nnpx db \\\n  {WEB}\n{WEB}"))) == ["git", "db", "tracker"]


def test_prose_is_not_taken_for_a_command():
    with pytest.raises(UserError, match="no MCP server"):
        read("hello world")
    assert tables(read(f"https://docs.example\n{{{ONE}}}")) == {"git": GIT}


async def test_servers_are_added_and_removed_on_the_command_line(forked, app):
    added = await app.cli("mcp", "add", "-e", "A=$1 `x`", "Odd One", "--", "sh", "-c", "echo a b >&2; exit 3")
    assert "Imported odd-one" in added.out
    assert 'A = "$1 `x`"' in app.paths.config_file.read_text()
    listed = (await app.cli("mcp", "list")).out.splitlines()
    assert [line.strip() for line in listed[:2]] == [
        "odd-one  failed  It exited with status 3. It said:",
        "a b",
    ]
    assert "not signed in" in (await app.cli("mcp", "sign-out", "odd-one")).err
    assert "Did you mean odd-one?" in (await app.cli("mcp", "remove", "odd-on")).err
    assert (await app.cli("mcp", "remove", "odd-one")).code == 0
    assert "odd-one" not in app.paths.config_file.read_text()
