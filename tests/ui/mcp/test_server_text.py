import pytest
from hypothesis import given
from hypothesis import strategies as st

from longwatch.core.config import McpServer
from longwatch.core.errors import UserError
from longwatch.ui.kit.key_value_fields import read_pairs
from longwatch.ui.mcp.presets import PRESETS
from longwatch.ui.mcp.resources_tab import expand_template, template_fields
from longwatch.ui.mcp.server_model import command_line, read_command


@given(st.lists(st.text("a é=#$'\"\\\n\t")), st.sampled_from(["/home/ada", r"C:\Users\ada"]))
def test_any_command_reads_back_as_it_was_shown(arguments, home):
    shown = command_line(McpServer(command="run me", args=arguments))
    assert read_command(shown, home) == ["run me", *arguments]


def test_commands_variables_and_headers_are_taken_as_people_paste_them():
    assert read_command(r"npx ~/my\ dir #1", "/home/ada") == ["npx", "/home/ada/my dir", "#1"]
    assert read_command(r'C:\bin\a.exe "C:\My files"', r"C:\Users\ada") == [r"C:\bin\a.exe", r"C:\My files"]
    refused = {"a 'b": "quote", "A=1 run": "under Environment", " ": "Give the command", "https://a": "URL"}
    for line, cause in refused.items():
        with pytest.raises(UserError, match=cause):
            read_command(line, "/")
    assert read_pairs("# Keys\nexport A='x y'\n\n B = c=d ", "=") == [("A", "x y"), ("B", "c=d")]
    assert read_pairs("X-Team: a:b", ":") == [("X-Team", "a:b")]
    assert not read_pairs("A=1\nsecret", "=")


def test_a_template_is_filled_in_by_the_rule_of_each_place():
    template = "repo://{owner}/{+path}{/rest*}{?page,sort}"
    assert [place.name for place in template_fields(template) if not place.required] == [
        "rest",
        "page",
        "sort",
    ]
    values = {"owner": "a b/c", "path": "d/e"}
    assert expand_template(template, values) == "repo://a%20b%2Fc/d/e"
    assert (
        expand_template(template, values | {"rest": "f/g", "sort": "&"})
        == "repo://a%20b%2Fc/d/e/f/g?sort=%26"
    )
    assert expand_template("file:///{path*}", {"path": "a b/c"}) == "file:///a%20b/c"
    assert expand_template("x://{id:2}/{id}", {"id": "abc"}) == "x://ab/abc"
    assert expand_template("x://{id:path}", {"id": "abc"}) == "x://abc"


def test_a_preset_knows_its_own_server_however_that_is_started():
    for line, name in (("python -m mcp_server_git", "git"), ("npx @playwright/mcp@1.0", "playwright")):
        command, *args = line.split()
        server = McpServer(command=command, args=args)
        assert [preset.name for preset in PRESETS if preset.is_run_by(server)] == [name]
    assert not any(preset.is_run_by(McpServer(command="mcp-server-github")) for preset in PRESETS)
