"""Undo brings git's own data back, and leaves what the user has done there since."""

import pytest

from tests.support.trees import picture, plant, repository

STATE = """
git for-each-ref; git symbolic-ref -q HEAD || git rev-parse HEAD; git stash list --format='%H %gs'
git ls-files --stage; git status --porcelain --ignored; git diff; git fsck --full --no-dangling --no-progress
git log --all --format=%H
"""
HISTORY = """
git checkout -qb feature/one; echo f >f; git add f; git commit -qm Feature; git tag -am One v1
git checkout -q main; echo 2 >>a; git commit -qam Second; git pack-refs --all
echo 3 >>a; git commit -qam Third
echo first >>a; git stash -q; echo second >>a; git stash -q
echo staged >>a; git add a; echo unstaged >>a; echo u >untracked; echo secret >.env
"""
GC = "git reflog expire --expire=now --all; git gc -q --prune=now"


@pytest.fixture
def repo(either):
    repository(either.folder, {"a": "1\n", ".gitignore": ".env\n"})
    either.shell(HISTORY)
    return either


@pytest.mark.parametrize(
    "line",
    [
        "git reset -q --hard HEAD~2",
        "git reset -q",
        "git clean -qfdx",
        "git stash drop -q stash@{1}",
        f"git stash clear; git branch -qD feature/one; git tag -d v1; git reset -q --hard HEAD~; {GC}",
        "git checkout -qb new; git commit -qam Mine; git gc -q",
        "git stash -qu; git checkout -q --detach v1",
        "rm -rf .git",
        "rm -rf .git; git init -qb other; git add .; git commit -qm Anew",
        "mv .git old.git",
    ],
)
def test_what_a_command_did_to_a_repository_is_undone_and_redone(repo, line):
    before = repo.shell(STATE)
    repo.do(line)
    is_there = (repo.folder / ".git").exists()
    after = is_there and repo.shell(STATE)  # As an editor does, this rewrites the index.
    assert ".git" in [each.path for each in repo.listed().files] or "clean" in line
    assert (repo.undo().left, repo.shell(STATE)) == ((), before)
    assert all(each.undone for each in repo.listed().files)
    assert repo.redo().left == ()
    assert ((repo.folder / ".git").exists() and repo.shell(STATE)) == after


def test_looking_at_a_repository_is_no_change(repo):
    repo.do("touch a; git status; git log; git diff; git pack-refs --all")
    assert repo.listed().files == ()


def test_a_ref_is_put_back_wherever_git_has_stored_it_since(repo):
    before = repo.shell(STATE)
    repo.do("git branch new; git branch -f feature/one HEAD")
    [row] = repo.listed().files
    assert [each.partition(": ")[0] for each in row.details] == ["feature/one", "new"]
    repo.shell("git gc -q")
    assert (len(repo.undo().refs), repo.shell(STATE)) == (2, before)


@pytest.mark.parametrize("line", ["git init -q", "git init -q sub", "git init -q --bare sub.git"])
def test_a_new_repository_with_no_index_is_undone_and_redone(either, line):
    plant(either.folder, {"notes": "n"})
    before = picture(either.folder)
    either.do(f"{line}; rm notes")
    after = picture(either.folder)
    assert (either.undo().outcome, picture(either.folder)) == ("done", before)
    assert (either.redo().outcome, picture(either.folder)) == ("done", after)


def test_a_new_repository_stays_once_the_user_has_staged_its_first_file(either):
    either.do("git init -q")
    either.shell("echo mine >file; git add file; rm file")
    either.undo()
    assert either.shell("git show :file") == "mine\n"


def test_a_ref_that_the_user_has_moved_stays_and_its_old_commits_come_back(repo):
    old = repo.shell("git rev-parse HEAD").strip()
    repo.do(f"git stash clear; git branch -qD feature/one; git reset -q --hard HEAD~; {GC}")
    mine = repo.shell("echo m >m; git add m; git commit -qm Mine; git rev-parse HEAD")
    repo.shell("echo n >>m; git stash -q")
    left = {each.path: each.why for each in repo.undo().left}
    assert left[".git/refs/heads/main"] == f"it has moved since, and was at {old[:7]}"
    assert repo.shell("git rev-parse HEAD") == mine
    assert (
        repo.shell(f"git log -1 --format=%s {old}; git log -1 --format=%s feature/one") == "Third\nFeature\n"
    )
    stashed = repo.shell(
        "for n in 0 1 2; do git stash show -p stash@{$n} | tail -1; done; git fsck --no-dangling"
    )
    assert stashed.split() == ["+n", "+second", "+first"]
    assert (repo.folder / "a").read_text().endswith("staged\nunstaged\n")


@pytest.mark.parametrize("version", [2, 4])
def test_what_the_user_has_staged_since_stays_staged(repo, version):
    repo.shell(f"git update-index --index-version {version}")
    repo.do("git reset -q")
    plant(repo.folder, {"deep/er/one": "1", "deep/er/two": "2"})
    repo.shell("git add deep/er/one; git add -N deep/er/two")
    repo.undo()
    assert repo.shell("git status --porcelain -uno").splitlines() == [
        "MM a",
        "A  deep/er/one",
        " A deep/er/two",
    ]


def test_a_branch_that_the_user_has_checked_out_is_not_deleted(repo):
    repo.do("git branch new")
    repo.shell("git checkout -q new")
    assert [*map(str, repo.undo().left)] == [".git/refs/heads/new (it is checked out)"]


def test_a_new_repository_goes_whole_unless_the_user_has_worked_in_it(either):
    repository(either.folder / "origin", {"a": "1"})
    for name in ("left", "used"):
        either.do(f"git clone -q origin {name}; git -C {name} commit -q --allow-empty -m More")
    either.shell("git -C left fetch; git -C left gc -q; git -C used commit -q --allow-empty -m Mine")
    left = {each.path: each.why for each in either.undo().left}
    assert (left["used/.git"], (either.folder / "left").exists()) == ("it has been worked in since", False)
    assert either.shell("git -C used fsck; git -C used log --format=%s").split() == ["Mine", "More", "First"]
    either.redo()
    assert (
        either.shell("git -C left fsck; git -C left status -s; git -C left log --format=%s")
        == "More\nFirst\n"
    )


def test_a_setting_that_cannot_be_put_back_is_named_and_other_files_come_back(repo):
    repo.shell("git remote add origin ../elsewhere; echo mine >.git/info/exclude")
    repo.do("git remote remove origin; echo theirs >.git/info/exclude; git commit -qm Theirs")
    repo.shell("git config foo.bar 1; git commit -q --allow-empty -m Mine")
    assert ".git/config" in [each.path for each in repo.undo().left]
    assert repo.shell("cat .git/info/exclude") == "mine\n"


def test_what_a_command_dropped_comes_back_after_the_user_has_pruned_it(repo):
    before = repo.shell(STATE)
    repo.do("git stash drop -q stash@{1}; git branch -qD feature/one; git tag -d v1")
    repo.shell("git reflog expire --expire=now HEAD; git gc -q --prune=now")
    assert (repo.undo().left, repo.shell(STATE)) == ((), before)


def test_nothing_is_made_to_point_at_an_object_that_is_gone(repo):
    repo.do("git reset -q --hard HEAD~")
    repo.shell(f"git stash clear; {GC}")
    left = {each.path: each.why for each in repo.undo().left}
    assert left[".git/refs/heads/main"] == left[".git/index"] == "git has deleted what it pointed to"
    assert repo.shell("git fsck --no-dangling; git gc -q; git log -1 --format=%s") == "Second\n"


@pytest.mark.parametrize("place", ["wt2", "../wt2"])
def test_undoing_a_new_worktree_names_its_head_and_leaves_none_of_its_git_folder(repo, place):
    repo.do(f"git worktree add -q {place}")
    [row] = [each for each in repo.listed().files if each.path == ".git"]
    assert "worktrees/wt2/HEAD: created at wt2" in row.details
    assert "worktrees/wt2/HEAD: deleted, was wt2" in repo.undo().refs
    assert not (repo.folder / ".git/worktrees").exists()
    assert (repo.redo().left, repo.shell(f"git -C {place} status -sb")) == ((), "## wt2\n")
