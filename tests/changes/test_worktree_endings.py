"""However a worktree ends, only Discard deletes, and a branch has nothing but the agent's changes."""

import shutil
from pathlib import Path

import pytest

from longwatch.core.changes import Scope
from longwatch.core.chats import ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.rpc.methods.changes import UndoChanges
from longwatch.rpc.methods.chats import DeleteChat, ReadChat
from longwatch.rpc.methods.inbox import Answer, ListPrompts
from longwatch.rpc.methods.runs import StartRun
from tests.support.cast import Cast, submit
from tests.support.scripted_model import say, shell
from tests.support.trees import git, picture, plant, repository
from tests.support.waiting import until
from tests.support.worktrees import work

BRANCH = "longwatch-mend-the-cart"
LINES = "one\ntwo\nthree\nfour\n"


@pytest.fixture
async def app(warm):
    yield warm
    for prompt in await warm.call(ListPrompts()):
        await warm.call(Answer(prompt=prompt.id, value="discard"))
    shutil.rmtree(warm.paths.worktrees / "kept", ignore_errors=True)


def run_git(*lines):
    """A command in which git has a name to commit under."""
    function = (
        'git() { command git -c user.name=A -c user.email=a@example.org -c protocol.file.allow=always "$@"; }'
    )
    return shell("\n".join(["set -e", function, *lines]))


async def settle(app, model, answer, *lines):
    run, offer = await work(app, model, run_git(*lines))
    assert [(each.status, each.text) for each in await app.results(run) if each.status != "ok"] == []
    return run, (await app.call(Answer(prompt=offer.id, value=answer))).note


async def kept(app):
    """The prompt about kept files, and their folder."""
    [prompt] = await app.call(ListPrompts())
    return prompt, Path(prompt.detail.splitlines()[-1])


async def last_note(app, run):
    await until(lambda: not (app.paths.worktrees / run.chat).exists())
    return (await app.events(run, Note))[-1].text


def texts(folder):
    found = picture(folder).items()
    return {name: text.decode() for name, (_, text) in found if text and ".git" not in name.split("/")}


def all_objects(folder):
    ids = git(folder, "cat-file", "--batch-all-objects", "--batch-check").splitlines()
    blobs = "".join(f"{each.split()[0]}\n" for each in ids if " blob " in each)
    return git(folder, "cat-file", "--batch", stdin=blobs.encode())


def subjects(folder, branch):
    return git(folder, "log", "--format=%s", branch).splitlines()


async def test_apply_brings_ignored_output_and_keeps_what_would_replace_the_users(app, model):
    folder = app.folder
    repository(folder, {".gitignore": "*.csv\n.env\nnode_modules\n", "old/text": "t", ".env": "mine"})
    before = texts(folder)
    output = "mkdir -p out/deep node_modules; printf 42 | tee out/deep/a.csv old/b.csv node_modules/x .env"
    run, said = await settle(app, model, "apply", output, "git rm -q old/text", "git commit -qm Tidy")
    prompt, place = await kept(app)
    assert texts(folder) == {
        ".gitignore": before[".gitignore"],
        ".env": "mine",
        "out/deep/a.csv": "42",
        "old/b.csv": "42",
    }
    assert said.endswith(
        f"The agent's commits are on the branch {BRANCH}. The rest (.env) is kept in {place}."
    )
    assert (texts(place), subjects(folder, BRANCH), subjects(folder, "main")) == (
        {".env": "42"},
        ["Tidy", "First"],
        ["First"],
    )
    await app.call(UndoChanges(scope=Scope(run=run.id)))
    assert texts(folder) == before

    await app.call(DeleteChat(chat=run.chat))
    await app.kill()
    assert (await kept(app), texts(place)) == ((prompt, place), {".env": "42"})
    assert (await app.cli("inbox")).out.startswith("Kept files\nKeep the files left from a worktree")
    assert (await app.cli("answer", prompt.id, "discard")).out == "The files were deleted.\n"
    assert not place.exists()


@pytest.mark.parametrize("answer", ["apply", "branch"])
async def test_nested_repositories_are_kept_with_their_history(app, model, answer):
    repository(app.folder, {"part/text": "t", ".gitignore": "vendor"})
    places = {"own", "vendor/lib", "part"}
    nested = [
        f"(git init -q {each}; cd {each}; echo {each} >x; git add x; git commit -qm Inner)" for each in places
    ]
    await settle(app, model, answer, *nested, "git init -q unborn; echo u >unborn/x; echo b >../beside")
    prompt, place = await kept(app)
    assert "the repository own" in prompt.detail
    assert {git(place / each, "show", "HEAD:x").strip() for each in places} == places
    assert {"unborn/x", "own/x", "beside the worktree/beside"} <= texts(place).keys()
    assert ("own/x" in texts(app.folder), [*app.folder.glob("*/**/.git")]) == (answer == "apply", [])
    await app.answer("keep")
    assert (await app.call(ListPrompts()), place.exists()) == ((), True)


@pytest.mark.parametrize("answer", ["apply", "branch"])
async def test_work_in_a_submodule_reaches_the_users_submodule(app, model, tmp_path, answer):
    folder = app.folder
    repository(tmp_path / "library", {"file": LINES})
    repository(folder, {"text": "t"})
    for name in ("lib", "unused"):
        git(folder, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "library", name)
    git(folder, "commit", "--message", "Second")
    git(folder, "submodule", "deinit", "--force", "unused")
    plant(folder, {"lib/file": LINES.replace("four", "mine")})
    _, said = await settle(
        app,
        model,
        answer,
        "git submodule -q update --init; cd lib; echo aside >>file; git stash -q",
        "sed -i s/one/ONE/ file; git commit -qam Inner; echo new >new",
        "cd ../unused; echo more >file; git commit -qam Unused",
    )
    assert f"on the branch {BRANCH} of the submodule lib." in said
    assert "Inner" in subjects(folder / "lib", BRANCH)
    assert git(folder / "lib", "show", f"{BRANCH}-earlier:file") == f"{LINES}aside\n"
    if answer == "apply":
        assert texts(folder / "lib") == {"file": "ONE\ntwo\nthree\nmine\n", "new": "new\n"}
    else:
        assert (
            git(folder / "lib", "show", git(folder, "rev-parse", f"{BRANCH}:lib").strip() + ":new") == "new\n"
        )
    _, place = await kept(app)
    assert (subjects(place / "unused", "HEAD")[0], git(place / "unused", "status", "--short")) == (
        "Unused",
        "",
    )
    assert [*(folder / "unused").iterdir()] == []


async def test_commits_that_head_left_and_content_that_was_only_staged_are_on_branches(app, model):
    repository(app.folder, {"text": LINES})
    _, said = await settle(
        app,
        model,
        "apply",
        "echo left >left; git add left; git commit -qm Left; git reset -q --hard HEAD~",
        "echo draft >a; git add a; git commit -qm Draft; echo final >a; git commit -qa --amend -m Final",
        "echo staged >staged; git add staged; rm staged",
    )
    assert f"Earlier commits are on the branches {BRANCH}-earlier, {BRANCH}-earlier-2." in said
    assert [subjects(app.folder, each)[0] for each in (BRANCH, f"{BRANCH}-earlier")] == ["Final", "Left"]
    assert git(app.folder, "show", f"{BRANCH}-earlier-2:staged") == "staged\n"


async def test_a_worktree_that_goes_unasked_says_where_its_stashes_and_commits_are(app, model):
    repository(app.folder, {"text": LINES, ".gitignore": "__pycache__"})
    plant(app.folder, {"text": "older"})
    git(app.folder, "stash")
    plant(app.folder, {"text": "mine"})
    aside = "git checkout -qb idea; echo i >i; git add i; git commit -qm Idea; git checkout -q --detach HEAD~"
    model.script(
        run_git(aside, "echo s >text; git stash -q; mkdir __pycache__; touch __pycache__/x"), say("Done.")
    )
    run = await app.ask("go", mode="all", isolated=True)
    assert await last_note(app, run) == (
        "Nothing changed in the worktree, so it was removed. "
        "The agent made the branch idea in your repository. "
        "What it stashed is in your repository as stash@{0}."
    )
    assert (git(app.folder, "show", "stash:text"), subjects(app.folder, "idea")) == ("s\n", ["Idea", "First"])

    run, _ = await work(app, model, run_git("echo c >c; git add c; git commit -qm Safe"))
    shutil.rmtree((await app.call(ReadChat(chat=run.chat))).chat.folder)
    await app.kill()
    await app.call(ListPrompts())
    assert (
        await last_note(app, run) == f"The worktree is gone. The agent's commits are on the branch {BRANCH}."
    )
    assert subjects(app.folder, BRANCH) == ["Safe", "First"]


@pytest.mark.parametrize(
    "history",
    [
        "true",
        "git add -A; git commit -qm All",
        "git checkout -qb own; git add -A; git commit -qm All",
        "git add -A; git commit -q --amend --no-edit",
        "git add -A; git reset -q --soft main; git commit -qm Squashed",
        "git switch -qc own; git commit -qam Mine; git switch -qd main; git merge -q --no-ff -m Both own",
    ],
)
async def test_no_branch_has_what_the_user_has_not_committed(app, model, history):
    folder = app.folder
    repository(folder, {"text": LINES, "other": "o\n", "gone": "g\n"})
    plant(folder, {"text": LINES.replace("four", "PRIVATE"), "other": "PRIVATE\n", "notes": "PRIVATE\n"})
    (folder / "gone").unlink()
    await settle(app, model, "branch", "test -f notes; sed -i s/one/ONE/ text; echo new >new", history)
    assert git(folder, "diff", "--name-status", "main", BRANCH) == "A\tnew\nM\ttext\n"
    assert git(folder, "show", f"{BRANCH}:text") == LINES.replace("one", "ONE")
    assert ("PRIVATE" in git(folder, "log", "--all", "--patch"), await app.call(ListPrompts())) == (False, ())


async def test_changes_that_build_on_the_users_are_kept_beside_the_branch(app, model):
    repository(app.folder, {"text": LINES})
    plant(app.folder, {"text": LINES.replace("two", "mine"), "notes": "mine\n"})
    edits = "echo draft >>notes; git add notes; git commit -qm Notes; sed -i s/draft/done/ notes"
    _, said = await settle(app, model, "branch", edits, "sed -i s/mine/mine!/ text")
    assert "The changes to notes, text are on no branch" in said
    assert git(app.folder, "diff", "main", BRANCH) == ""
    assert sorted(texts((await kept(app))[1]).values()) == [
        "mine\ndone\n",
        "mine\ndraft\n",
        LINES.replace("two", "mine!"),
    ]


async def test_a_file_that_needs_a_filter_is_never_committed_without_it(app, model):
    folder = app.folder
    git(folder, "init", "--initial-branch=main")
    for key, value in {"clean": "tr A-Z a-z", "smudge": "tr a-z A-Z", "required": "true"}.items():
        git(folder, "config", f"filter.crypt.{key}", value)
    repository(folder, {".gitattributes": "*.key filter=crypt\n", "a.key": "OLD\n", "text": "t\n"})
    plant(folder, {"a.key": "PLAIN ONE\n", "b.key": "PLAIN TWO\n", "untracked": "PLAIN THREE\n"})
    objects = all_objects(folder)
    _, offer = await work(
        app, model, shell("echo PLAIN | tee -a a.key >c.key; rm .gitattributes; echo u >text")
    )
    assert all_objects(folder) == objects
    await app.call(Answer(prompt=offer.id, value="branch"))
    assert git(folder, "diff", "--name-only", "main", BRANCH).split() == [".gitattributes", "text"]
    assert texts((await kept(app))[1]) == {"a.key": "PLAIN ONE\nPLAIN\n", "c.key": "PLAIN\n"}
    assert "PLAIN" not in all_objects(folder)

    unfiltered = (
        "git checkout -qb own; echo PLAIN >d.key; git -c filter.crypt.clean=cat add d.key; git commit -qm Key"
    )
    await settle(app, model, "apply", unfiltered)
    assert ((folder / "d.key").read_text(), subjects(folder, "own")) == ("PLAIN\n", ["Key", "First"])
    assert "PLAIN" not in git(folder, "log", "--all", "--patch")


async def test_a_worktree_whose_repository_has_moved_says_where_its_files_are(app, model):
    repository(app.folder, {"text": LINES})
    run, offer = await work(app, model, shell("touch precious"))
    (app.folder / ".git").rename(app.folder / "moved")
    with pytest.raises(UserError, match=f"copy what you need from .*{run.chat}"):
        await app.call(Answer(prompt=offer.id, value="branch"))
    (app.folder / "moved").rename(app.folder / ".git")
    await app.call(Answer(prompt=offer.id, value="apply"))
    assert (app.folder / "precious").exists()


async def test_a_rebased_branch_has_the_users_new_commits_and_no_spare_copy_of_the_agents(app, model):
    folder = app.folder
    repository(folder, {"text": LINES, "other": LINES})
    plant(folder, {"text": LINES.replace("four", "PRIVATE"), "notes": "mine"})
    run, _ = await work(app, model, run_git("sed -i s/one/ONE/ text; git commit -qam Mine"))
    plant(folder, {"other": "newer\n"})
    git(folder, "commit", "--message", "Theirs", "other")
    _, offer = await work(app, model, run_git("git rebase -q main; git clean -qf"), chat=run.chat)
    assert "Apply would delete your untracked files: notes." in offer.detail
    await app.call(Answer(prompt=offer.id, value="branch"))
    assert (subjects(folder, BRANCH), git(folder, "branch").split()) == (
        ["Mine", "Theirs", "First"],
        [BRANCH, "*", "main"],
    )
    assert git(folder, "show", f"{BRANCH}:text") == LINES.replace("one", "ONE")


async def test_a_steps_output_reaches_the_folder_and_its_workflow_says_where_its_commits_are(app, model):
    repository(app.folder, {"text": LINES, ".gitignore": "out"})
    steps = "steps:\n  left: {role: executor, task: Left}\n  right: {role: executor, task: Right}"
    plant(app.paths.workflows, {"both.yaml": steps})
    cast = Cast(model)
    cast.script(
        "Left", run_git("mkdir out; echo 42 >out/a; echo l >l; git add l; git commit -qm L"), submit("L.")
    )
    cast.script("Right", submit("R."))
    options = ChatOptions(folder=str(app.folder), mode="all")
    run = await app.wait((await app.call(StartRun(text="Go", workflow="both", options=options))).run)
    (app.paths.workflows / "both.yaml").unlink()
    [note] = [each.text for each in await app.events(run, Note) if each.text.startswith("From the step left")]
    assert (run.status, (app.folder / "out/a").read_text()) == ("completed", "42\n")
    assert subjects(app.folder, note.split()[-1].removesuffix(".")) == ["L", "First"]


async def test_apply_adds_no_ignored_file_that_the_users_git_would_run(app, model):
    repository(app.folder, {".gitignore": "local"})
    git(app.folder, "config", "core.hooksPath", str(app.folder / "local/hooks"))
    await settle(app, model, "apply", "mkdir -p local/hooks; echo true | tee local/hooks/pre-commit local/x")
    assert texts(app.folder).keys() == {".gitignore", "local/x"}
    assert texts((await kept(app))[1]) == {"local/hooks/pre-commit": "true\n"}
