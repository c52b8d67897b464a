"""Files as people save them."""

import asyncio
import os

import pytest

from longwatch.core.library import Template
from longwatch.core.limits import ITEM_BYTES, ITEMS_IN_A_FOLDER
from longwatch.core.tool_lists import ToolList
from longwatch.library.library import Library
from longwatch.library.template_arguments import fill_template
from longwatch.system.paths import Paths
from tests.support.library import write

ROLE = "---\ndescription: Café rules: be brief #1\ntools: read, mcp:git\n---\n\nOne.\n\n---\nTwo.\n"


def read(home, files):
    write(home, files)
    return asyncio.run(Library(Paths.under(home), tuple, lambda: ["read"], lambda _: None).reload())


@pytest.mark.parametrize(
    "content",
    [
        *(ROLE.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        ROLE.replace("\n", "\r\n"),
        ROLE.replace("\n", "\r"),
        f"\n\n{ROLE}".replace("---\n", "--- \n", 2),
        ROLE.removeprefix("---\n"),
        ROLE.replace("---", "\N{EM DASH}", 2),
        ROLE.replace("description: ", "# Mine\ncolor: red\nDescription:").replace("tools: ", "tools:\t"),
        ROLE.replace("Café rules: be brief #1", '"Caf\\u00e9 rules: be brief #1"  # Why'),
        ROLE.replace("Café rules: be brief #1", "“Café rules: be brief #1”"),
        ROLE.replace("Café rules: be", ">-\n  Café rules:\n  be"),
        ROLE.replace("rules: be", "rules:\n\tbe"),
        ROLE.replace("read, mcp:git", "['Read', \"mcp:git\"]  # No more"),
        ROLE.replace("read, mcp:git", "\n- read\n# - shell\n- mcp:git"),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(tmp_path, content):
    role = read(tmp_path, {"roles/My Role.MD": content}).find_role("my-role")
    assert (role.name, role.description) == ("my-role", "Café rules: be brief #1")
    assert (role.tools, role.text) == (("read", "mcp:git"), "One.\n\n---\nTwo.")


def test_each_bad_file_is_named_with_its_cause_and_the_others_load(tmp_path):
    bad = {
        "roles/open.md": ("---\ntools: read\nText.", "has no end"),
        "roles/twice.md": ("---\ntools: read\ntools: all\n---\nx", "Line 3 gives tools a second time"),
        "roles/words.md": ("---\ntools read\n---\nx", "Line 2, 'tools read'"),
        "roles/joined.md": ("---\ndescription: x\ntools = read\n---\nx", "Line 3, 'tools = read'"),
        "roles/indented.md": ("---\ndescription: x\n tools: read\n---\nx", "Line 3 is indented"),
        "roles/blank.md": ("---\ntools:\n---\nx", "tools: none"),
        "roles/other.md": ("---\ndisallowedTools: shell\n---\nx", "no key disallowedtools"),
        "roles/short.md": ("---\nmodel: sonnet\n---\nx", "provider/name"),
        "roles/hard.md": ("---\neffort: lots\n---\nx", "'high'"),
        "roles/none.md": ("x", "Rename"),
        "roles/notepad.md.txt": ("x", "no .txt"),
        "prompts/1st.md": ("x", "cannot be a command"),
        "prompts/empty.md": ("", "no text"),
        "prompts/binary.md": (b"\0\1\2\3\xff", "not text"),
        "prompts/huge.md": ("x" * (ITEM_BYTES + 1), "256 KiB"),
        "skills/loose.md": ("x", "A skill is a folder"),
        "skills/second/SKILL.md": ("---\nname: plain\n---\nx", "is taken by"),
    }
    (tmp_path / "skills/hollow").mkdir(parents=True)
    (tmp_path / "prompts").mkdir()
    os.mkfifo(tmp_path / "prompts/pipe.md")
    good = {
        "skills/plain/skill.md": "# Title\n\nDoes things.\n\nMore.",
        "roles/README.md": "",
        "roles/._x.md": "",
    }
    stock = read(tmp_path, good | {name: content for name, (content, _) in bad.items()})
    causes = {each.path.removeprefix(f"{tmp_path}/"): each.cause for each in stock.bad_files}
    expected = {name: cause for name, (_, cause) in bad.items()}
    expected |= {"skills/hollow": "no SKILL.md", "prompts/pipe.md": "not a file"}
    assert causes.keys() == expected.keys()
    assert {name: causes[name] for name in expected if expected[name] not in causes[name]} == {}
    assert [(skill.name, skill.description) for skill in stock.skills] == [("plain", "Does things.")]


def test_escapes_in_a_description_give_text_that_can_be_sent(tmp_path):
    stock = read(tmp_path, {"roles/r.md": '---\ndescription: "\\ud83d\\ude00 \\ud83d"\n---\nx'})
    assert "\N{GRINNING FACE} \N{REPLACEMENT CHARACTER}" in stock.model_dump_json()


def test_a_folder_with_too_many_files_says_so(tmp_path):
    stock = read(tmp_path, {f"prompts/p{number}.md": "x" for number in range(ITEMS_IN_A_FOLDER + 1)})
    assert (len(stock.templates), "first 200 of its 201" in stock.bad_files[0].cause) == (200, True)


@pytest.mark.parametrize(
    ("text", "typed", "message"),
    [
        ("Explain $ARGUMENTS.", 'Bob\'s "$1"\ncode', 'Explain Bob\'s "$1"\ncode.'),
        ("From $2 to $1", "'a b' it's", "From it's to a b"),
        ("Open $1.", "a and  be quick", "Open a.\n\nand  be quick"),
        ("Review.", "the tests", "Review.\n\nthe tests"),
        (r"$10, $1.50, \$1 and $HOME", "", "$10, $1.50, $1 and $HOME"),
        ("awk '{print $1}' $ARGUMENTS", "", "awk '{print $1}'"),
        ("Fix $1. $2", "it", "Fix it."),
        ("It's `gh issue view '$1'`, {\"id\": $2}", "7 8", "It's `gh issue view '7'`, {\"id\": 8}"),
        ("```sh\nsh -c 'make $1'\n```", "all", "```sh\nsh -c 'make all'\n```"),
        (
            """awk '/$1/ && $1 == "$2" {print $1" "$2}' $3""",
            "a b c",
            """awk '/a/ && $1 == "b" {print $1" "$2}' c""",
        ),
        ("awk -v n=$1 '{print $n, $1}'", "3", "awk -v n=3 '{print $n, $1}'"),
        ("Use awk on '$1'", "a", "Use awk on 'a'"),
    ],
)
def test_a_template_takes_all_that_was_typed(tmp_path, text, typed, message):
    (template,) = read(tmp_path, {"prompts/t.md": text}).templates
    assert fill_template(template, typed) == message


@pytest.mark.parametrize(
    "code",
    [
        "awk '{print $1}'",
        "gawk -F ':' -v n=2 '$1 > n'",
        "`{ print $2, $1 }`",
        "perl -pe 's/(a)/$1/'",
        """xargs sh -c 'wc "$1"' _""",
        'greet() { echo "${USER}: $1"; }',
        'greet() {\n  [ -n "$1" ] || { exit; }\n  echo $2\n}',
        "```\n#!/bin/sh\ncp $1 $2\n```",
    ],
)
def test_a_dollar_that_belongs_to_code_stays(code):
    for text, message in [("", "\n\na b"), ("\nin $ARGUMENTS", "\nin a b"), ("\nin $1", "\nin a\n\nb")]:
        template = Template(name="t", path="", text=code + text, argument="FILE")
        assert fill_template(template, "a b") == code + message


def test_a_place_that_the_hint_does_not_name_stays():
    template = Template(name="t", path="", text="Sum $1$2 with awk '{s += $3}'", argument="FILE [MORE]")
    assert fill_template(template, "a") == "Sum a with awk '{s += $3}'"


def test_two_tool_lists_leave_the_servers_that_both_have():
    every, some = ToolList(frozenset({"read", "mcp:*"})), ToolList(frozenset({"shell", "mcp:git"}))
    assert every.intersection(some).names == some.intersection(every).names == {"mcp:git"}
    assert every.intersection(every) == every
