"""The config reader against git itself, and the index of repositories against a plain walk."""

import os
import random
import shutil
import subprocess

import pytest

from longwatch.sandbox.git import config
from longwatch.sandbox.git.repository_index import RepositoryIndex

_SECTIONS = ["[core]", "[Core] ", '[remote "a.\\"B"]', "[a.B]", '[core "x\\y"]\r\n', "[user]\n\t", "[x y]"]
_NAMES = ["fsMonitor", "name", "url", "a-1", "1a", "# note", "; note \\"]
_PIECES = [
    "x",
    " ",
    "y z",
    '"',
    '" q "',
    "\\\n",
    "\\\r\n",
    "\\n",
    "\\\\",
    '\\"',
    "#",
    ";",
    "[core]",
    "é",
    "\\q",
]


def as_git_reads(content):
    done = subprocess.run(
        ["git", "config", "--file", "-", "--null", "--list"], input=content, capture_output=True
    )
    entries = (each.partition("\n") for each in done.stdout.decode().split("\0")[:-1])
    return None if done.returncode else [(key, value) for key, _, value in entries]


def test_a_config_is_read_as_git_reads_it_and_loses_only_what_is_taken_out():
    choose, valid = random.Random(1), 0
    for _ in range(250):
        lines = (
            choose.choice(_SECTIONS)
            + choose.choice(_NAMES)
            + choose.choice(["", " = ", "=", "="])
            * bool(value := "".join(choose.sample(_PIECES, choose.randrange(4))))
            + value
            for _ in range(2)
        )
        content = choose.choice(["\n", "\r\n"]).join(lines).encode()
        entries, expected = config.parse(content), as_git_reads(content)
        assert (entries is not None and [each[:2] for each in entries]) == (
            expected is not None and expected
        ), content
        if entries:
            valid += 1
            assert as_git_reads(config.remove_entries(content, entries[:1])) == expected[1:], content
    assert valid > 30
    assert config.parse(b'[core "fsmonitor\0"]\nname = x') is None


@pytest.mark.parametrize("watches", [0, 5, 1000])
def test_the_index_follows_any_changes_with_few_watches_or_none(tmp_path, watches):
    choose, root = random.Random(watches), tmp_path / "root"
    root.mkdir()
    index = RepositoryIndex(str(root), ())
    for _ in range(150):
        for _ in range(choose.randrange(1, 5)):
            folders = [root, *sorted(root.rglob("[abc]"))]
            one, other = choose.choice(folders), choose.choice(folders) / choose.choice("abc")
            match choose.randrange(6):
                case 0 if one != root:
                    shutil.rmtree(one)
                case 1 | 2 if not (other.exists() or other.is_relative_to(one)):
                    one.rename(other)
                case 3:
                    (one / ".git").touch()
                case _:
                    (other / "a").mkdir(parents=True, exist_ok=True)
        assert (index.result_if_unchanged() or index.refresh(watches)).places == sorted(
            place for place, _, files in os.walk(root) if files
        )
