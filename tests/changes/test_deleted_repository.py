"""A deleted repository is named as such, and no order of undos leaves half of one."""

import pytest

from longwatch.core.changes import Scope
from longwatch.rpc.methods.changes import ListChanges, UndoChanges
from tests.support.sandboxed import sandboxed
from tests.support.scripted_model import say, shell
from tests.support.trees import git, picture, repository

EMPTY_IT = "find .git -mindepth 1 -maxdepth 1 ! -name config ! -name hooks -exec rm -rf {} +"
"""What `rm -rf .git` does in the sandbox."""
ANEW = "git init -qb other; git add .; git commit -qm Anew"
STATE = "git status -sb; git log --all --format=%H; git fsck --no-dangling"


@pytest.fixture
def repo(either):
    repository(either.folder, {"a": "1\n"})
    either.shell("echo 2 >a; git commit -qam Second")
    return either


async def test_undoing_git_init_leaves_a_restored_repository_working(app, model):
    repository(app.folder, {"a": "1\n"})
    history, scopes = git(app.folder, "log"), []
    async with sandboxed(app, model, "bubblewrap"):
        for line in ("rm -rf .git", "git init -b main"):
            model.script(shell(line), say("Done."))
            scopes.append(Scope(run=(await app.ask("go", mode="all")).id))
        [row] = (await app.call(ListChanges(scope=scopes[0]))).files
        first, second = [await app.call(UndoChanges(scope=each)) for each in scopes]
    assert git(app.folder, "log") == history
    assert (second.outcome, second.refs, [each.path for each in second.left]) == ("nothing", (), [".git"])
    assert (row.how, row.history_deleted) == ("deleted", True)
    assert first.refs[0].startswith("main: put back at ")


async def test_a_command_that_cannot_replace_the_repository_is_told_to_ask_the_user(app, model):
    repository(app.folder, {"a": "1\n"})
    async with sandboxed(app, model, "bubblewrap"):
        model.script(shell("git config a.b c"), shell("rm -rf .git"), shell("git init"), say("Done."))
        told = await app.results(await app.ask("go", mode="all"))
    assert "pass settings with -c" in told[0].text
    assert all("ask the user to run git init, or to Undo" in each.text for each in told[1:])


@pytest.mark.parametrize("line", ["git init -qb main", ANEW])
def test_a_repository_that_holds_other_history_stays_whole(repo, line):
    repo.do(EMPTY_IT, "one")
    repo.do(line, "two")
    repo.undo("one")
    restored = repo.shell(STATE)
    assert [*map(str, repo.undo("two").left)] == [".git (it holds other branches or commits)"]
    assert repo.shell(STATE) == restored


def test_undone_in_order_a_new_repository_takes_its_objects_and_the_old_one_returns(repo):
    before = repo.shell(STATE)
    repo.do(EMPTY_IT, "one")
    repo.do(ANEW, "two")
    assert (repo.undo("two").left, repo.shell("find .git/objects .git/refs -type f")) == ((), "")
    assert (repo.undo("one").left, repo.shell(STATE)) == ((), before)
    assert (repo.redo("one").left, repo.shell("find .git/objects .git/refs -type f")) == ((), "")
    assert (repo.undo("one").left, repo.shell(STATE)) == ((), before)


def test_a_branch_is_not_put_back_into_a_deleted_repository(repo):
    before = repo.shell(f"git branch old HEAD~; {STATE}; git branch")
    repo.do("git branch -qD old", "one")
    repo.do(EMPTY_IT, "two")
    emptied = picture(repo.folder)
    assert ([each.path for each in repo.undo("one").left], picture(repo.folder)) == ([".git"], emptied)
    assert (repo.undo("two").left, repo.undo("one").left) == ((), ())
    assert repo.shell(f"{STATE}; git branch") == before


def test_head_comes_back_with_the_folders_that_git_requires(repo):
    repo.shell("git pack-refs --all")
    before = repo.shell(STATE)
    repo.do("rm .git/HEAD", "one")
    repo.do("rm -r .git/refs", "two")
    repo.undo("one")
    assert repo.shell(STATE) == before


@pytest.mark.parametrize(
    ("line", "is_deleted"),
    [
        ("rm -rf .git", True),
        (EMPTY_IT, True),
        ("rm -rf .git/objects", True),
        ("rm -rf .git; git init -q", True),
        (f"rm -rf .git; {ANEW}", True),
        ("mkdir moved; mv .git moved", False),
        ("git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now", False),
    ],
)
def test_a_row_says_whether_the_history_was_deleted(repo, monkeypatch, line, is_deleted):
    monkeypatch.setattr("longwatch.changes.undo_log.LISTED_CHANGES", 2)
    repo.do(f"{line}; touch x y z")
    [row] = [each for each in repo.listed().files if each.path == ".git"]
    assert row.history_deleted == is_deleted
    assert row.how == "deleted" or not is_deleted
