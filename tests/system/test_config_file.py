import subprocess
import sys

import pytest

from longwatch.core.errors import UserError
from longwatch.core.tool_lists import ToolCatalog
from longwatch.system import config_file

TEXT = """\
model = "work/café"  # my favourite

[providers.work]
api = "openai"
base_url = "http://127.0.0.1:8080/v1"

[mcp.git]
command = "uvx"
args = [
  "mcp-server-git",
]
"""
RULE = {"action": "allow", "command": 'echo "a\\b"\n[x]'}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "config.toml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_is_read_and_changed_in_the_form_in_which_it_was_saved(path, encoding, newline):
    path.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    loaded = config_file.load(path)
    assert (loaded.config.model, loaded.warnings) == ("work/café", ())

    config_file.change(path, [(("model",), "work/b")])
    assert path.read_bytes() == TEXT.replace("work/café", "work/b").replace("\n", newline).encode(encoding)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"uvx"', '"uvx', "line 8"),
        ('api = "openai"', 'api = "opnai"', r"line 4: providers.work.api: .*'openai'"),
        ('"mcp-server-git",', "7,", r"line 9: mcp.git.args.0: .*string"),
        ('command = "uvx"', "", r"line 7: mcp.git: needs either a command or a url"),
        ("http://127", "127", r"line 5: .*starts with http"),
        ("]\n", "", "line 3.*Expected"),
    ],
)
def test_a_broken_file_is_reported_with_line_and_cause_and_never_overwritten(path, old, new, message):
    broken = TEXT.replace(old, new)
    path.write_text(broken, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        config_file.load(path)
    with pytest.raises(UserError, match=message):
        config_file.change(path, [(("model",), "work/b")])
    assert path.read_text(encoding="utf-8") == broken


def test_an_unknown_key_gets_a_warning_with_the_nearest_name_and_not_its_value(path):
    path.write_text(
        'modle = "a/b"\n[providers.a]\napi_key = "sk-hush"\n[[permissions.rules]]\naction = "deny"\n'
    )
    first, second = config_file.load(path).warnings
    assert first.endswith("line 1: the key modle is unknown and ignored. Did you mean model?")
    assert second.endswith(
        "line 3: the key providers.a.api_key is unknown and ignored. Did you mean api_key_env?"
    )


def test_a_misspelt_table_that_holds_no_rule_only_gets_a_warning(path):
    path.write_text('[permisions]\nmode = "all"\n')
    assert config_file.load(path).warnings[0].endswith("Did you mean permissions?")


def test_a_misspelt_key_in_a_rule_is_an_error_because_ignoring_it_would_widen_the_rule(path):
    path.write_text('[[permissions.rules]]\naction = "allow"\ncomand = "ls"\n')
    with pytest.raises(UserError, match=r"line 3: .*comand.*Did you mean command\?"):
        config_file.load(path)


@pytest.mark.parametrize(
    "start",
    [
        "",
        TEXT,
        '[permissions]\nmode = "ask"\n' + TEXT.partition("\n")[2],
        "permissions.mode = 'ask'\n" + TEXT,
        "permissions = { mode = 'ask' }\n",
        "[permissions]\nrules = []\n",
        "[[permissions.rules]]\naction = 'deny'",
        "[permissions]\nrules = [{ action = 'deny', tool = 'fetch' }]\n",
        "[[permissions.rules]]\naction = 'deny'\n[mcp.a]\ncommand = 'a'\n[permissions]\nmode = 'ask'",
    ],
)
def test_a_rule_is_added_and_removed_however_the_file_is_laid_out(path, start):
    path.write_text(start, encoding="utf-8")
    before = config_file.load(path).config
    place = ("permissions", "rules", len(before.permissions.rules))

    config_file.change(path, [(place, RULE)])
    assert config_file.load(path).config.permissions.rules[-1].command == RULE["command"]
    config_file.change(path, [(place, None)])
    assert config_file.load(path).config == before


def test_a_change_that_would_break_the_file_is_not_saved(path):
    path.write_text(TEXT, encoding="utf-8")
    with pytest.raises(UserError, match="provider/name"):
        config_file.change(path, [(("model",), "nonsense")])
    assert path.read_text(encoding="utf-8") == TEXT


def test_a_linked_file_stays_linked(path, tmp_path):
    (tmp_path / "dotfile").write_text(TEXT, encoding="utf-8")
    path.symlink_to("dotfile")
    config_file.change(path, [(("effort",), "high")])
    assert path.is_symlink()
    assert config_file.load(tmp_path / "dotfile").config.effort == "high"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[mcp.a]\ncomand = "x"', r"line 2: the key mcp.a.comand is unknown.*Did you mean command\?"),
        ('[[permissions.rules]]\nacton = "deny"', r"line 2: .*acton is unknown.*Did you mean action\?"),
        ('[[permissions.rule]]\naction = "deny"', r"line 1: .*Did you mean rules\?"),
        ('[[permission.rules]]\naction = "deny"', r"line 1: .*Did you mean permissions\?"),
        ('[providers.a]\nbaseURL = "x"', r"line 2: .*maker.*Did you mean base_url\?"),
        ('[providers.a]\nendpoint = "http://a"', r"line 2: .*maker.*Did you mean base_url\?"),
        ('[providers.a]\nbase_url = "http://a:80800"', "line 2: .*port.*65535"),
        ("model = “a/b”", "line 1.*curly quote"),
        ('model =\u00a0"a/b"  # “mine”', "line 1.*no-break space"),
    ],
)
def test_a_slip_that_would_do_harm_or_is_hard_to_see_is_named(path, text, message):
    path.write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        config_file.load(path)


def test_a_rule_for_a_tool_that_does_not_exist_gets_a_warning(path):
    tools = ["bash", "Read", "gti__log", "git__*", "git*", "*", "mcp_describe"]
    rules = (f'[[permissions.rules]]\naction = "deny"\ntool = "{tool}"\n' for tool in tools)
    path.write_text("".join(rules) + '[mcp.git]\ncommand = "x"')
    warnings = config_file.load(path, ToolCatalog(in_rules=("read", "shell", "mcp_describe"))).warnings
    assert "line 3" in warnings[0]
    assert [each.partition("Did you mean ")[2] for each in warnings] == ["shell?", "read?", "git__log?"]


def test_a_value_that_no_path_or_command_could_hold_is_not_saved(path):
    path.write_text(TEXT)
    with pytest.raises(UserError, match=r"permissions.rules.0.path: holds a NUL"):
        config_file.change(path, [(("permissions", "rules", 0), {"action": "deny", "path": "a\0"})])
    assert path.read_text() == TEXT


def test_an_empty_file_takes_any_text(path):
    path.touch()
    config_file.change(path, [(("model",), "work/café")])
    assert config_file.load(path).config.model == "work/café"


def test_a_file_in_ascii_never_loads_the_detector(path):
    path.write_text('model = "work/large"')
    script = (
        "import pathlib, sys; from longwatch.system.config_file import load;"
        "assert load(pathlib.Path(sys.argv[1])).config.model == 'work/large';"
        "assert 'chardet' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
