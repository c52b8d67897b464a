import os
from pathlib import Path

import pytest

from longwatch.core.changes import Scope
from longwatch.core.errors import UserError
from longwatch.core.limits import MESSAGE_CHARACTERS
from longwatch.core.messages import UserMessage
from longwatch.rpc.methods.changes import RedoChanges, UndoChanges
from longwatch.rpc.methods.chats import DeleteChat, Fork, ReadChat, Send
from longwatch.rpc.methods.inbox import Answer, ListPrompts
from longwatch.rpc.methods.schedules import ListSchedules, RemoveSchedule
from tests.support.sandboxed import sandboxed
from tests.support.scripted_model import call, say, shell
from tests.support.terminals import Attached
from tests.support.trees import git, picture, plant, repository
from tests.support.waiting import until
from tests.support.worktrees import work

LINES = "one\r\ntwo\r\nthree\r\nfour\r\n"
COMMIT = "git -c user.name=A -c user.email=a@example.org commit --allow-empty --message Aside"


async def chat_of(app, run):
    return (await app.call(ReadChat(chat=run.chat, limit=1))).chat


def files(folder):
    return {name: each for name, each in picture(folder).items() if name.split("/")[0] != ".git"}


async def test_what_is_applied_belongs_to_the_last_run_that_changed_files(app, model):
    repository(app.folder, {"text": LINES})
    run, first = await work(app, model, shell("touch new"))
    model.script(say("Because."))
    await app.wait((await app.call(Send(chat=run.chat, text="Why?"))).run)

    async def second():
        return next((each for each in await app.call(ListPrompts()) if each.id != first.id), None)

    offer = await until(second)
    with pytest.raises(UserError, match="An answer may hold up to"):
        await app.call(Answer(prompt=offer.id, value="discard", note="x" * MESSAGE_CHARACTERS))
    await app.call(Answer(prompt=offer.id, value="apply"))
    undone = await app.call(UndoChanges(scope=Scope(run=run.id)))
    assert (undone.deleted, (app.folder / "new").exists()) == (("new",), False)
    redone = await app.call(RedoChanges(scope=Scope(run=run.id), trial=True))
    assert (redone.paths, (app.folder / "new").exists()) == (("new",), False)


async def test_the_offer_follows_what_a_terminal_does_in_the_worktree(app, model):
    repository(app.folder, {"text": LINES})
    with pytest.raises(UserError, match="has no worktree yet"):
        await app.send("!touch stray", isolated=True)
    run, first = await work(app, model, shell("touch new"))
    terminal = await Attached.start(app, "!read word; touch $word", chat=run.chat)
    with pytest.raises(UserError, match=r"still running in the worktree: read word"):
        await app.call(Answer(prompt=first.id, value="discard"))
    assert (await app.cli("inbox")).out.startswith(f"Chat {run.chat}\n")
    await terminal.type("mine\r")

    async def offers(*details):
        return details == tuple(each.detail for each in await app.call(ListPrompts()))

    await until(lambda: offers("2 files changed: mine, new."))
    await app.send("!rm mine new", chat=run.chat)
    await until(offers)
    await until(lambda: not [*app.paths.worktrees.iterdir()])


async def test_parallel_work_is_applied_kept_or_discarded_and_git_runs_nothing(app, model, tmp_path):
    folder, trap = app.folder, f"touch {tmp_path}/ran"
    attributes = "text eol=crlf\ntrap filter=trap"
    repository(
        folder, {"text": LINES, "old/gone": "g", "trap": "t", "tool": "#!", ".gitattributes": attributes}
    )
    plant(
        folder, {"text": LINES.replace("two", "unsaved"), "untracked": "u", ".git/hooks/post-checkout": trap}
    )
    (folder / ".git/hooks/post-checkout").chmod(0o755)
    for key in ("core.fsmonitor", "filter.trap.clean", "filter.trap.smudge"):
        git(folder, "config", key, trap)
    before, index = files(folder), (folder / ".git/index").read_bytes()

    first, to_apply = await work(
        app,
        model,
        shell("sed -i s/one/ONE/ text; rm -r old; chmod +x tool; mkdir new; cp untracked new; echo >trap"),
    )
    second, to_merge = await work(app, model, shell("sed -i s/four/FOUR/ text"))
    third, to_keep = await work(app, model, shell("sed -i s/one/uno/ text"))
    _, to_discard = await work(app, model, shell("touch junk"))
    assert to_apply.detail == "5 files changed: new/untracked, old/gone, text, tool, trap."
    assert (files(folder), (await chat_of(app, first)).folder.startswith(str(app.paths.data))) == (
        before,
        False,
    )
    with pytest.raises(UserError, match="work in a worktree"):
        await app.call(DeleteChat(chat=first.chat))

    await app.kill()
    for prompt in (to_apply, to_merge):
        assert (await app.cli("answer", prompt.id, "apply")).out.startswith("Applied ")
    assert (folder / "text").read_bytes() == b"ONE\r\nunsaved\r\nthree\r\nFOUR\r\n"
    assert [(folder / name).exists() for name in ("old", "new/untracked")] == [False, True]
    assert (os.access(folder / "tool", os.X_OK), (await chat_of(app, first)).folder) == (True, str(folder))
    assert "conflict with this in text" in (await app.cli("answer", to_keep.id, "apply")).err
    assert "on the branch longwatch-mend-the-cart" in (await app.cli("answer", to_keep.id, "branch")).out
    await app.call(Answer(prompt=to_discard.id, value="discard"))
    assert ((tmp_path / "ran").exists(), (folder / ".git/index").read_bytes()) == (False, index)
    assert git(folder, "show", "longwatch-mend-the-cart:text") == "uno\ntwo\nthree\nfour\n"
    assert (len(git(folder, "worktree", "list").splitlines()), [*app.paths.worktrees.iterdir()]) == (1, [])

    for run in (first, second):
        assert (await app.cli("runs", "undo", run.id)).code == 0
    assert (files(folder), (await chat_of(app, third)).worktree) == (before, None)


async def test_a_worktree_in_the_sandbox_has_its_repository_and_its_folders_rules(app, model):
    async with sandboxed(app, model, "bubblewrap") as box:
        repository(app.folder, {"file": "1", "private": "p", ".gitignore": "out"})
        rule = f"[[permissions.rules]]\naction = 'deny'\npath = 'private'\nfolder = '{app.folder}'"
        box.configure(rule)
        commit = "echo 2 >file; git -c user.name=A -c user.email=a@example.org commit -am Second; mkdir out"
        steps = shell(f"{commit}; touch out/x"), call("read", path="private"), shell(f"ls {app.folder}/file")
        run, offer = await work(app, model, *steps)
        assert [each.status for each in await app.results(run)] == ["ok", "denied", "error"]
        assert offer.detail == "1 file changed: file.\nNot tracked by git: out/x.\nThe agent made 1 commit."
        await app.call(Answer(prompt=offer.id, value="branch"))
        assert git(app.folder, "log", "--format=%s", "longwatch-mend-the-cart") == "Second\nFirst\n"


async def test_a_worktree_needs_a_repository_and_one_with_no_work_goes_unasked(warm, model):
    assert "needs a git repository" in (await warm.cli("run", "--worktree", "go")).err
    repository(warm.folder, {"part/file": "1"})
    model.script(shell("pwd; ls"), say("Done."))
    run = await warm.ask("go", mode="all", isolated=True, folder=str(warm.folder / "part"))
    place, listed = (await warm.results(run))[0].text.split()
    assert (place, listed) == (f"{warm.paths.worktrees}/{run.chat}/work/part", "file")
    await until(lambda: not Path(place).exists())
    assert (await warm.call(ListPrompts()), (await chat_of(warm, run)).folder) == (
        (),
        str(warm.folder / "part"),
    )


async def test_a_worktree_loses_nothing_to_submodules_sparse_checkouts_or_line_ends(warm, model, tmp_path):
    folder = warm.folder
    repository(tmp_path / "library", {"file": "1"})
    repository(
        folder, {"in/text": "1\n2\n", "in/old/file": "f", "out/file": "o", ".env": "A=1", "quiet": "q"}
    )
    git(folder, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "library", "module")
    git(folder, "commit", "--message", "Second")
    git(folder, "sparse-checkout", "set", "in")
    git(folder, "init", "in/unborn")
    for key in ("core.autocrlf", "core.safecrlf"):
        git(folder, "config", key, "true")

    run, offer = await work(warm, model, shell(f"echo work >module/new; {COMMIT}; git checkout -q HEAD~"))
    assert offer.detail == "Not tracked by git: module/new.\nIt has earlier commits that are on no branch."
    await warm.ask("/schedule 0 9 1 1 * Tidy up", chat=run.chat)
    [schedule] = await warm.call(ListSchedules())
    await warm.call(RemoveSchedule(schedule=schedule.id))
    assert (schedule.options.folder, schedule.options.isolated) == (str(folder), True)
    await warm.call(Answer(prompt=offer.id, value="branch"))
    assert git(folder, "diff", "--name-only", "main", "longwatch-mend-the-cart") == ""
    await warm.answer("discard")

    untrack = "git rm --cached .env module; echo .env >.gitignore; git update-index --assume-unchanged quiet"
    edit = "printf Q >quiet; sed -i s/1/one/ in/text; mv in/old in/new; ln -s new in/old"
    _, offer = await work(warm, model, shell(f"{untrack}; {edit}"))
    await warm.call(Answer(prompt=offer.id, value="apply"))
    contents = [(folder / name).read_bytes() for name in ("in/text", ".env", "quiet", "module/file")]
    assert contents == [b"one\n2\n", b"A=1", b"Q", b"1"]
    assert (folder / "in/old").readlink() == Path("new")


async def test_a_fork_has_a_worktree_of_its_own_to_discard(warm, model):
    repository(warm.folder, {"file": "1"})
    run, offer = await work(warm, model, shell("touch precious"))
    entries = (await warm.call(ReadChat(chat=run.chat))).entries
    first = next(each.number for each in entries if isinstance(each.event, UserMessage))
    model.script(shell("touch junk"), say("Done."))
    await warm.call(Fork(chat=run.chat, message=first, text="Another way"))

    async def other():
        return next((each for each in await warm.call(ListPrompts()) if each.id != offer.id), None)

    await warm.call(Answer(prompt=(await until(other)).id, value="discard"))
    await warm.call(Answer(prompt=offer.id, value="apply"))
    assert sorted(files(warm.folder)) == ["file", "precious"]
