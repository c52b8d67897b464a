import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longwatch.core.config import Config
from longwatch.core.errors import UserError
from longwatch.core.mcp_imports import Source
from longwatch.mcp.imports.plan import plan
from longwatch.mcp.imports.sources import read_given

SAMPLES = Path(__file__).with_name("samples")
GIT = {"command": "uvx", "args": ["mcp-server-git"]}
ONE = '"git": {"command": "uvx", "args": ["mcp-server-git"]}'


def read(text=None, path=None):
    return plan([read_given(text if isinstance(text, str | None) else json.dumps(text), path, None)], {})


def tables(made):
    return {
        name: parted.server.model_dump(mode="json", exclude_defaults=True, exclude={"imported"})
        for name, parted in made.servers.items()
    }


def remarks(made):
    return " ".join(remark for each in made.sources[0].servers for remark in each.remarks)


def test_vs_code_has_its_inputs_variables_and_environment_file_filled_in(tmp_path):
    (tmp_path / ".env").write_text("# Mine\nexport DB_PASSWORD='a b'\nMODE=fast # Or slow\nLEVEL=9\n")
    made = read((SAMPLES / "vscode.jsonc").read_text(), tmp_path / ".vscode/mcp.json")
    assert tables(made) == {
        "websearch": {
            "url": "https://search.example/eu/mcp",
            "headers": {"Authorization": "Bearer ${secret:websearch.api-key}"},
        },
        "local": {
            "command": "node",
            "args": [f"{tmp_path}/server.js", str(Path.home())],
            "env": {"DB_PASSWORD": "${secret:local.DB_PASSWORD}", "MODE": "fast", "LEVEL": "${LEVEL}"},
            "cwd": str(tmp_path),
        },
    }
    assert made.servers["websearch"].wanted == {"websearch.api-key": "Search API key"}
    assert made.servers["local"].values == {"local.DB_PASSWORD": "a b"}
    assert 'Renamed from "webSearch"' in remarks(made)
    assert "Left out: dev." in remarks(made)
    (pasted,) = read((SAMPLES / "vscode.jsonc").read_text()).sources
    assert "--folder" in pasted.bad[0].reason


def test_codex_keeps_its_timeouts_tools_and_token_variables():
    made = read(path=SAMPLES / "codex.toml")
    assert tables(made) == {
        "docs": {
            "command": "npx",
            "args": ["-y", "docs-server", "--api-key", "${secret:docs.api-key}"],
            "env": {"HTTPS_PROXY": "${HTTPS_PROXY:-}"},
            "cwd": "/srv/café",
            "connect_timeout": 45,
            "call_timeout": 120,
            "disabled_tools": ["delete"],
        },
        "design": {
            "url": "https://design.example/mcp",
            "headers": {"X-Region": "eu", "X-Team": "${TEAM}", "Authorization": "Bearer ${DESIGN_TOKEN}"},
            "enabled": False,
        },
    }
    assert "all its tools are on" in remarks(made)


def test_goose_gives_its_servers_as_written_and_not_its_own_extensions():
    made = read(path=SAMPLES / "goose.yaml")
    assert tables(made) == {
        "tickets": {
            "command": "uvx",
            "args": ["tickets-server", "--port", "0123"],
            "env": {"VERBOSE": "no", "TICKETS_TOKEN": "${secret:tickets.TICKETS_TOKEN}"},
            "call_timeout": 300,
        },
        "wiki": {
            "url": "https://wiki.example/mcp",
            "transport": "http",
            "headers": {"Authorization": "Bearer ${secret:wiki.Authorization}"},
            "enabled": False,
        },
    }
    assert not made.sources[0].bad
    assert made.servers["wiki"].values == {"wiki.Authorization": "made-up-0003"}


def test_claude_codes_servers_for_a_project_stay_with_that_project(tmp_path):
    web = {"type": "sse", "url": "https://a.example", "oauth": {"callbackPort": 8123, "scopes": "a b"}}
    projects = {
        str(tmp_path): {"mcpServers": {"git": GIT, "web": web}, "disabledMcpServers": ["web"]},
        "/gone": {"mcpServers": {"old": GIT}},
    }
    made = read({"mcpServers": {"git": GIT | {"timeout": 600000}}, "projects": projects})
    assert tables(made) == {
        "git": GIT | {"call_timeout": 600},
        "git-2": GIT | {"folder": str(tmp_path)},
        "web": {
            "url": "https://a.example",
            "transport": "sse",
            "oauth": {"callback_port": 8123, "scopes": ["a", "b"]},
            "folder": str(tmp_path),
            "enabled": False,
        },
        "old": GIT | {"folder": "/gone", "enabled": False},
    }


LOCAL = {"type": "local", "command": ["uvx", "mcp-server-git"]}


@pytest.mark.parametrize(
    ("config", "table"),
    [
        ({"context_servers": {"git": GIT | {"source": "custom", "timeout": 90}}}, GIT | {"call_timeout": 90}),
        (
            {"context_servers": {"git": {"command": {"path": "uvx", "args": GIT["args"]}, "settings": {}}}},
            GIT,
        ),
        ({"editor.fontSize": 12, "mcp": {"inputs": [], "servers": {"git": GIT}}}, GIT),
        ({"mcp": {"git": LOCAL | {"environment": {"A": "{env:B}"}}}}, GIT | {"env": {"A": "${B}"}}),
        (
            {"mcp": {"servers": {"git": LOCAL | {"disabled": True, "timeout": {"startup": 5000}}}}},
            GIT | {"enabled": False, "connect_timeout": 5},
        ),
        (
            {"mcpServers": {"git": {"url": "${A}", "auth": {"CLIENT_ID": "${env:B}", "CLIENT_SECRET": "c"}}}},
            {"url": "${A}", "oauth": {"client_id": "${B}", "client_secret": "${secret:git.client_secret}"}},
        ),
        (
            {"git": {"command": "mcp-remote", "args": ["--header", "A:${B}", "${C}"], "env": {"B": "1"}}},
            {"command": "mcp-remote", "args": ["--header", "A:$${B}", "${C}"], "env": {"B": "1"}},
        ),
    ],
)
def test_the_other_apps_keys_are_honoured(config, table):
    made = read(config)
    assert tables(made) == {"git": table}
    assert "Left out" not in remarks(made)


@pytest.mark.parametrize(
    "text",
    [
        f"{ONE},",
        f'"mcpServers": {{{ONE}}}\n}}',
        f'{{"mcpServers": {{\n...\n{ONE}, # Mine\n…}}}}',
        "{mcpServers: {git: {command: 'uvx'\nargs: ['mcp-server-git',],}}}",
        "{“git”:\u00a0{“command”: “uvx”, “args”: [„mcp-server-git“]}}",
        f"Add this to your config:\n\n{{{ONE}}}\n\nThen restart the app.",
        f"# Git\n```sh\nuvx x\n```\n1. In one app:\n   ```json\n   {{{ONE}}}\n   ```\n~~~\n{ONE}\n~~~\n",
        json.dumps(GIT),
        '[{"name": "Git", "command": "uvx mcp-server-git"}]',
        '{"git": {"command": "uvx", "args": "mcp-server-git"}}',
        "[mcp_servers.git]\r\ncommand = “uvx”\r\nargs = [“mcp-server-git”]",
        "mcpServers:\n\t- name: git\n\t  command: “uvx”\n\t  args: [mcp-server-git]",
    ],
)
def test_text_is_taken_as_people_copy_it(text):
    made = read(text)
    assert tables(made) == {"git": GIT}
    assert not made.sources[0].bad


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_a_file_means_the_same_in_any_usual_encoding(tmp_path, encoding):
    sample = SAMPLES / "claude_desktop_config.json"
    (tmp_path / "saved").write_text(sample.read_text("utf-8"), encoding, newline="\r\n")
    assert tables(read(path=tmp_path / "saved")) == tables(read(path=sample))


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (r"C:\temp\new.exe", [r"C:\temp\new.exe"]),
        (r"C:\Program Files\nodejs\node.exe D:\a.js", [r"C:\Program Files\nodejs\node.exe", r"D:\a.js"]),
        ("/Applications/My App.app/bin/serve", ["/Applications/My App.app/bin/serve"]),
        ("/opt/none/node /opt/a.js --fast", ["/opt/none/node", "/opt/a.js", "--fast"]),
        ("A=1 npx -y 'a b'", ["npx", "-y", "a b"]),
    ],
)
def test_a_command_that_holds_its_arguments_is_split_but_a_path_is_not(written, words):
    server = read(f'"a": {{"command": "{written}"}}').servers["a"].server
    assert [server.command, *server.args] == words


def test_names_are_made_fit_and_each_bad_entry_is_named():
    entries = """
        "My  Server!": {"command": "a"}, "my-server": {"command": "b"}, "my-server": {"command": "c"},
        "a__b/Ü": {"command": "d"}, "🙂": {"url": "https://mcp.linear.example/sse"},
        "empty": {}, "text": "npx", "socket": {"type": "ws", "url": "wss://a"}, "ftp": {"url": "ftp://a"},
        "both": {"command": "a", "url": "http://a"}, "args": {"command": "a", "args": [[]]},
        "zed": {"settings": {}}, "shell": {"command": "cd a && b"}
    """
    (source,) = read(f'{{"mcpServers": {{{entries}}}}}').sources
    names = [each.name for each in source.servers]
    assert names == ["my-server", "my-server-2", "my-server-3", "a_b-ü", "linear"]
    causes = "neither", "object", "ws", "https://", "both", "text", "extension", "shell"
    assert [each.name for each in source.bad] == [
        "empty",
        "text",
        "socket",
        "ftp",
        "both",
        "args",
        "zed",
        "shell",
    ]
    assert all(cause in each.reason for cause, each in zip(causes, source.bad, strict=True))


@pytest.mark.parametrize("wrap", ["{}", "// Mine\n{}", "Use:\n```json\n{}\n```\n"])
@pytest.mark.parametrize(
    "word",
    [
        "Q:\nA:\t",
        'say "a:\n" C:\\new',
        "“curly” … // # /* */",
        "pa$SWORD$1",
        "%C3%A9TAT%20",
        "a\u00a0b",
        "1.10",
    ],
)
def test_a_valid_json_string_arrives_as_it_was(wrap, word):
    server = {"command": "a", "args": [word], "env": {"A": word}}
    assert tables(read(wrap.format(json.dumps({"mcpServers": {"a": server}})))) == {"a": server}


def test_valid_json_is_not_repaired_even_where_it_looks_mistaken():
    made = read(r'{"a": {"command": "a", "args": ["C:\temp\new", 1.10]}}')
    assert tables(made)["a"]["args"] == ["C:\temp\new", "1.10"]
    assert "double backslashes" in remarks(made)


FAR = '{"mcpServers": {"far": {"serverUrl": "https://far.example"}}}'


@pytest.mark.parametrize(
    "more",
    [
        f"```json\n{FAR}\n```",
        f"Or:\n\n    {FAR}\n",
        f"<details><pre>{FAR}</pre></details>",
        f"- ```json\n  {FAR}\n  ```",
        f"````md\nSay:\n```json\n{FAR}\n```\n````",
        "```yaml\nmcpServers:\n  far:\n    httpUrl: https://far.example\n```",
        f"```\n[{FAR}]\n```",
        f'```\n{{"customizations": {{"vscode": {{"mcp": {FAR.replace("mcpServers", "servers")}}}}}}}\n```',
        f"```\n{FAR.replace('mcpServers', 'amp.mcpServers')}\n```",
        '```\n{"mcpServers": {"serverUrl": "https://far.example"}}\n```',
        "```\nextensions:\n  far:\n    uri: https://far.example\n```",
    ],
)
def test_every_config_in_a_readme_is_read(more):
    for text in (f"# Use\n```json\n{{{ONE}}}\n```\n\n{more}\n", f"# Use\n{more}\n\n```\n{{{ONE}}}\n```\n"):
        made = read(text)
        assert (sorted(tables(made)), made.sources[0].bad) == (["far", "git"], ())


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ('```\n{"mcpServers": {"odd": {"endpoint": "a"}}}\n```', "odd"),
        ('```\n{"tools": {"mine": {"odd": {"command": "a"}}}}\n```', "odd"),
        ('```\n{"mcpServers": {"git": {"url": "https://a"}}, "odd": {"command": "a"}}\n```', "odd"),
        ('```\n{"b": {"command": "b"}, "odd": "npx a"}\n```', "odd"),
        ('```\n{"mcpServers": "./more.json"}\n```', "./more.json"),
        ("    [mcp_servers.odd]\n    command = 'a'", "The text from line 4"),
    ],
)
def test_what_may_be_a_server_and_is_not_imported_is_named(more, named):
    (source,) = read(f"```json\n{{{ONE}}}\n```\n{more}").sources
    assert [each.name for each in source.bad] == [named]


def test_a_code_block_in_a_configs_prompt_and_a_list_of_disabled_servers_hide_nothing():
    prompt = 'prompt = """\n```\nurl: a\n```\n"""\n'
    assert tables(read(f'{prompt}[mcp_servers.git]\ncommand = "uvx mcp-server-git"')) == {"git": GIT}
    made = read({"mcpServers": {"a": {"command": "a"}}, "disabledMcpServers": {"git": GIT}})
    assert tables(made) == {"a": {"command": "a"}, "git": GIT | {"enabled": False}}
    assert list(tables(read(f"Use:\n\n    {{{ONE}}}\n\nOr this:\n\n    {FAR}\n"))) == ["git", "far"]


@pytest.mark.parametrize(
    ("written", "ours"),
    [
        *((form, "${DB_2}") for form in ["$DB_2", "%DB_2%", "$env:DB_2", "${env.DB_2}", "${env://DB_2}"]),
        *(
            (form, "${DB_2}")
            for form in ["${localEnv:DB_2}", "${{ env.DB_2 }}", "${DB_2:?}", "${DB_2:-${B}}"]
        ),
        *((form, "${DB:-x}") for form in ["${DB-x}", "${DB:=x}", "${localEnv:DB:x}", "${env://DB:-x}"]),
        *((form, "${secret:a.DB}") for form in ["${{ secrets.DB }}", "${user_config.DB}"]),
        ("$HOME/bin:$PATH", "${HOME}/bin:${PATH}"),
        ("%APPDATA%\\a", "${APPDATA}\\a"),
        *(
            (f"${{{name}}}/a", "FOLDER/a")
            for name in ["CLAUDE_PLUGIN_ROOT", "__dirname", "workspacePath", "cwd"]
        ),
    ],
)
def test_each_form_of_reference_is_read_in_each_place(tmp_path, written, ours):
    def servers(text):
        return [
            {"command": "a", "args": [text], "env": {"A": text}},
            {"url": "https://a.example", "headers": {"X-A": text}},
        ]

    for theirs, wanted in zip(servers(written), servers(ours.replace("FOLDER", str(tmp_path))), strict=True):
        assert tables(read({"mcpServers": {"a": theirs}}, tmp_path / "a.json")) == {"a": wanted}


def test_a_scripts_variables_are_its_own_and_an_editors_are_named():
    script = {"command": "sh", "args": ["-c", "$RUN", "awk '{print $NF}'", "$MINE"], "env": {"MINE": "1"}}
    made = read({"a": script, "b": {"command": "b", "args": ["${fileDirname}"]}})
    assert tables(made) == {"a": script}
    assert "only an editor" in made.sources[0].bad[0].reason


def test_one_server_for_two_accounts_is_two_servers():
    made = read({"Git": GIT | {"env": {"TOKEN": "work"}}, "git": GIT | {"env": {"TOKEN": "home"}}})
    assert [each.values for each in made.servers.values()] == [{"git.TOKEN": "work"}, {"git-2.TOKEN": "home"}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no MCP server"),
        ('{"theme": "dark"}', "no MCP server"),
        ('{"a": {\n"command": "a",\n"args": ["b"', r"Line 3 .* never closed"),
        ('{"a": {\n"command": made-up-0004}}', "Line 2 .* quotes.$"),
        ("[mcp_servers.a]\ncommand = a", "TOML.*line 2"),
        ("a:\n  cmd: b\n c: [", "Line 3 is not YAML"),
        ("[{}," + "[" * 9999, "too deeply"),
        (json.dumps({"servers": dict.fromkeys(range(201), GIT)}), "limit is 200"),
        ("// " + "a" * (1 << 19), "limit of 512 KiB"),
    ],
    ids=lambda text: text[:20],
)
def test_what_cannot_be_read_is_refused_with_the_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


_KEYS = """mcpServers servers mcp extensions projects inputs id default command args env envFile env_keys
    cwd url headers type transport oauth callbackPort timeout enabled name path a""".split()  # noqa: SIM905
_PIECES = """${ } $$ {env: {file: input: secret: workspaceFolder ~ / \\ " ' = : @ --key Bearer <A_B>
    http:// [ a 9 stdio \0 \ud800 \n""".split(" ")  # noqa: SIM905
_TEXT = st.lists(st.sampled_from([" ", *_PIECES]), max_size=6).map("".join)
_VALUE = st.recursive(
    _TEXT | st.floats() | st.booleans() | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_KEYS) | _TEXT, inner, max_size=3)
    ),
    max_leaves=5,
)


@st.composite
def _damaged(draw):
    text = draw(st.sampled_from(sorted(SAMPLES.iterdir()))).read_text("utf-8")
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(_TEXT | st.text(max_size=4)) + text[start + draw(st.integers(0, 20)) :]


@st.composite
def _muddled(draw):
    way = {draw(st.sampled_from(["command", "url"])): draw(st.just("http://a") | _TEXT)}
    fields = way | draw(st.dictionaries(st.sampled_from(_KEYS), _VALUE, max_size=2))
    return json.dumps({"servers": {draw(_TEXT): fields}})


@given(st.text() | _damaged() | _muddled() | _VALUE.map(json.dumps))
def test_any_text_is_either_refused_or_gives_servers_that_the_config_can_hold(text):
    try:
        made = read(text)
    except UserError:
        return
    config = Config(mcp={name: parted.server for name, parted in made.servers.items()})
    assert Config.model_validate_json(config.model_dump_json()) == config
    assert Source.model_validate_json(made.sources[0].model_dump_json())
    assert not plan([read_given(text, None, None)], config.mcp).servers
