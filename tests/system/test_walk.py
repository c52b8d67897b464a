import subprocess

import pytest

from longwatch.core.errors import UserError
from longwatch.system.gitignore import GitIgnore, files_below, glob_matcher

FILES = ["docs/a.md", "src/a.md", "src/a.py", "src/a.txt", "tests/deep/b.py", "{odd"]


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("*.{md,txt}", ["docs/a.md", "src/a.md", "src/a.txt"]),
        ("./{src,tests}/**/*.{py,md}", ["src/a.md", "src/a.py", "tests/deep/b.py"]),
        ("{docs/*,src/*.{py,txt}}", ["docs/a.md", "src/a.py", "src/a.txt"]),
        ("{odd", ["{odd"]),
    ],
)
def test_every_pair_of_braces_in_a_glob_offers_its_choices(glob, found):
    assert [*filter(glob_matcher(glob), FILES)] == found


@pytest.mark.parametrize("glob", ["[z-a]", "a\\", "{a,b}" * 40])
def test_a_glob_that_cannot_be_used_is_refused_in_words(glob):
    with pytest.raises(UserError, match="glob"):
        glob_matcher(glob)


TREE = {
    ".gitignore": "\ufeffnode_modules/\r\n*.log\r\n/pkg/made\n!\n/top.txt\n",
    ".git/info/exclude": "mine.*\n",
    "pkg/.gitignore": "!kept.log\nout/\n!out/back\n",
    "pkg/inner/.gitignore": "*.tmp\n",
    **dict.fromkeys(["pkg/a", "pkg/a.log", "pkg/kept.log", "pkg/made", "pkg/top.txt", "pkg/mine.txt"], ""),
    **dict.fromkeys(["pkg/node_modules/x/y.js", "pkg/out/back", "pkg/inner/a.log", "pkg/inner/a.tmp"], ""),
}


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(tmp_path):
    top = tmp_path / "repository"
    git(tmp_path, "init", top.name)
    for name, text in TREE.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(text.encode())
    return top


def walked(start):
    return [file.relative_to(start).as_posix() for file in files_below(start, start, lambda _: True)]


def test_a_subfolder_is_walked_as_git_lists_it(repository):
    folder = repository / "pkg"
    listed = git(folder, "ls-files", "--others", "--exclude-standard").split()
    assert walked(folder) == listed == [".gitignore", "a", "inner/.gitignore", "kept.log", "top.txt"]
    for name in filter(lambda name: name.startswith("pkg/"), TREE):
        assert GitIgnore(folder).ignores(repository / name) == (name.removeprefix("pkg/") not in listed)


def test_a_repository_inside_another_has_only_its_own_rules(repository):
    git(repository / "pkg/inner", "init")
    assert [name for name in walked(repository) if "inner" in name] == [
        "pkg/inner/.gitignore",
        "pkg/inner/a.log",
    ]


def test_a_worktree_shares_the_exclusions_of_its_repository(repository, tmp_path):
    git(repository, "-c", "user.name=A", "-c", "user.email=a@b", "commit", "--allow-empty", "-m", "First")
    git(repository, "worktree", "add", tmp_path / "tree")
    assert GitIgnore(tmp_path / "tree").ignores(tmp_path / "tree/mine.txt")


def test_an_ignored_folder_is_walked_when_it_is_named(repository):
    assert walked(repository / "pkg/node_modules/x") == ["y.js"]
