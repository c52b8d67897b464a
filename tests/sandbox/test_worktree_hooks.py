"""A worktree's branches bring no hook to the user's git unseen."""

import asyncio

import pytest

from longwatch.core.events import Note
from longwatch.rpc.methods.inbox import Answer
from tests.changes.test_worktree_endings import BRANCH, kept, run_git, texts
from tests.sandbox.test_git_guard import warning
from tests.support.scripted_model import call
from tests.support.trees import git, repository
from tests.support.worktrees import work


@pytest.mark.parametrize("answer", ["apply", "branch"])
async def test_a_hook_that_was_taken_out_is_on_no_new_branch_and_other_refs_with_it_are_named(
    bubblewrap, answer
):
    app, folder = bubblewrap.app, bubblewrap.app.folder
    repository(folder, {".githooks/pre-push": "mine"})
    git(folder, "config", "core.hooksPath", ".githooks")
    hooks = "echo agent | tee .githooks/post-checkout .githooks/pre-push >b"
    # Under bubblewrap the hook itself is never changed, so its new version goes straight into the index.
    staged = "git update-index --cacheinfo 100644,$(git hash-object -w b),.githooks/pre-push"
    command = run_git(hooks, "git add -A", staged, "git commit -qm Hooks", "git branch fix", "git tag v1")
    run, offer = await work(app, bubblewrap.model, command)
    [result] = await app.results(run)
    for text in (result.text, offer.detail):
        assert warning(".githooks/post-checkout", "branch fix, the tag v1") in text
    said = (await app.call(Answer(prompt=offer.id, value=answer))).note
    assert "version of .githooks/post-checkout, .githooks/pre-push will be left out" in offer.detail
    assert "version of .githooks/post-checkout, .githooks/pre-push was left out" in said
    assert (warning(".githooks/post-checkout", "tag v1.") in said, "git filter" in said) == (True, False)
    assert git(folder, "log", "--branches", "--format=%s", "--", ".githooks").count("\n") == 1
    assert git(folder, "show", "fix:b") == "agent\n"
    assert {*texts((await kept(app))[1]).values()} == {"agent\n"}


async def test_a_hook_that_the_user_approved_stays_on_the_branch(bubblewrap):
    app, folder, name = bubblewrap.app, bubblewrap.app.folder, ".githooks/pre-push"
    repository(folder, {"a": ""})
    git(folder, "config", "core.hooksPath", ".githooks")
    steps = call("write", path=name, content="approved"), run_git("git add -A", "git commit -qm Hook")
    (run, offer), _ = await asyncio.gather(work(app, bubblewrap.model, *steps), app.answer("allow"))
    await app.call(Answer(prompt=offer.id, value="branch"))
    assert git(folder, "show", f"{BRANCH}:{name}") == "approved"
    assert "outside the sandbox" not in offer.detail + str(await app.events(run, Note))


async def test_a_file_that_is_a_hook_only_in_the_users_folder_is_named(bubblewrap):
    app, folder = bubblewrap.app, bubblewrap.app.folder
    repository(folder, {"hooks/pre-push": "mine"})
    git(folder, "config", "core.hooksPath", str(folder / "hooks"))
    command = run_git("echo agent >hooks/pre-push", "git commit -qam Hook", "git branch fix")
    run, offer = await work(app, bubblewrap.model, command)
    assert warning("hooks/pre-push", "branch fix") in (await app.results(run))[0].text
    assert warning("hooks/pre-push", "worktree, the branch fix.") in offer.detail
    said = (await app.call(Answer(prompt=offer.id, value="branch"))).note
    assert warning("hooks/pre-push", f"branch fix, the branch {BRANCH}.") in said
