"""Nothing that the agent writes runs at the user's next git command."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from longwatch.core.events import Note
from longwatch.rpc.methods.chats import DeleteChat
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.mcp import ListServers
from tests.sandbox.test_engines import git, plant
from tests.sandbox.test_restarts import _SERVER
from tests.support.sandboxed import sleepers
from tests.support.scripted_model import call, say, shell
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def identity(app):
    plant(
        Path.home() / ".gitconfig", "[user]\nname = A\nemail = a@example.org\n[init]\ndefaultBranch = main\n"
    )


def repository(folder, files=None):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    commit(folder, files or {"file": ""})
    return folder


def commit(folder, files):
    for name, text in files.items():
        plant(folder / name, text).chmod(0o755)
    git(folder, "add", *files)
    git(folder, "commit", "-m", "mine")


def use_git(*places):
    """What a user does next. It may fail, but must run nothing of the agent's."""
    for place in places:
        for words in ("status", "commit --allow-empty -m next", "branch -f other", "rebase --continue"):
            subprocess.run(["git", *words.split()], cwd=place, capture_output=True, stdin=subprocess.DEVNULL)


class Agent:
    """Its scripts have `hook PATH` and `$run`, which leave a mark if they run outside the sandbox."""

    def __init__(self, box):
        self.box, self.marks = box, Path.home() / "marks"
        self.marks.mkdir()

    def script(self, text, folder=None):
        opening = f"""set -e; run="touch {self.marks}/config-$RANDOM; false"
            hook() {{ mkdir -p "$(dirname "$1")"
            printf '#!/bin/sh\\ntouch {self.marks}/hook-%s\\n' $RANDOM >"$1"; chmod +x "$1"; }}"""
        plant((folder or self.box.app.folder) / "work.sh", f"{opening}\n{text}\n")
        return "bash work.sh"

    async def runs(self, text, folder=None):
        """Returns what the model was told, and keeps what the user was."""
        app, options = self.box.app, {"folder": str(folder)} if folder else {}
        self.box.model.script(shell(self.script(text, folder)), say("Done."))
        run = await app.ask("go", mode="all", **options)
        [result] = await app.results(run)
        assert result.status == "ok", result.text
        self.notes = await notes(app, run)
        return result.text

    @property
    def escaped(self):
        return [each.name for each in self.marks.iterdir()]


async def notes(app, run):
    return "\n".join(each.text for each in await app.events(run, Note))


def warning(name, refs):
    return f"A version of {name} that the user has not committed or approved is in the {refs}"


async def test_repositories_at_any_depth_keep_nothing_that_runs(box):
    folder, agent = repository(box.app.folder, {".gitignore": "vendor/"}), Agent(box)
    old, locked = repository(folder / "vendor/a/old"), repository(folder / "vendor/a/locked")
    users_hook = plant(old / ".git/hooks/pre-push", "#!/bin/sh\n# mine\n")
    git(old, "config", "alias.mine", "!true")
    told = await agent.runs(f"""sandboxes={box.app.paths.sandboxes}
        git -C vendor/a/old config core.fsmonitor "$run"; git -C vendor/a/old config user.name Kept
        hook vendor/a/old/.git/hooks/pre-push
        hook vendor/a/locked/.git/hooks/post-commit; chmod a-w vendor/a/locked/.git/hooks
        git init -q deep/er/new; hook deep/er/new/.git/hooks/pre-commit; chmod a-r deep/er
        git init -q /tmp/built; git -C /tmp/built config core.fsmonitor "$run"; mv /tmp/built deep/moved
        git clone -q --bare . deep/bare; hook deep/bare/hooks/reference-transaction
        git init -q --separate-git-dir deep/apart deep/pointing
        git -C deep/pointing config core.fsmonitor "$run"
        git init -q deep/including; git -C deep/including config include.path ../more
        git config -f deep/including/more core.fsmonitor "$run"
        git init -q deep/linked; rm -r deep/linked/.git/hooks; hook deep/h/pre-commit
        ln -s ../../h deep/linked/.git/hooks
        git init -q deep/writing; git -C deep/writing config core.worktree ../../..
        mkdir deep/away; echo 'gitdir: /proc/self/cwd/../apart' >deep/away/.git
        git init -q deep/pushing; git -C deep/pushing remote add origin "$sandboxes/any/tmp/repository"
        git clone -q . deep/rebasing; cd deep/rebasing; git commit -q --allow-empty -m more
        GIT_SEQUENCE_EDITOR="sed -i '1i break'" git rebase -qi --exec "$run" HEAD~
    """)
    made = ["er/new", "moved", "bare", "pointing", "including", "linked", "writing", "away", "rebasing"]
    use_git(old, locked, *(folder / "deep" / each for each in made))
    assert agent.escaped == []
    assert users_hook.read_text() == "#!/bin/sh\n# mine\n"
    assert git(old, "config", "--local", "--get-regexp", "alias|user") == "alias.mine !true\nuser.name Kept\n"
    for name in ("old/.git/config gained core.fsmonitor", "away/.git", "gained core.worktree", "bare/hooks"):
        assert name in told
        assert name in agent.notes
    assert git(folder / "deep/pushing", "config", "--local", "--get-regexp", "remote").count("url") == 0
    kept = Path(told.partition("pre-push changed")[2].partition("kept as ")[2].partition(".]")[0])
    assert "touch" in kept.read_text()


async def test_hooks_and_configs_among_the_folders_own_files_are_guarded(box):
    top, agent = repository(box.app.folder), Agent(box)
    folder = top / "part"
    own = repository(folder / "own", {"scripts/check": "#!/bin/sh\n", "scripts/watch": "#!/bin/sh\nexit 1\n"})
    git(top, "config", "core.hooksPath", "part/.husky/_")
    plant(folder / ".husky/_/pre-commit", '#!/bin/sh\nsh "$(dirname "$0")/../pre-commit"').chmod(0o755)
    plant(folder / ".husky/pre-commit", "")
    with (Path.home() / ".gitconfig").open("a") as config:
        config.write(f'[include]\npath = more\n[includeIf "gitdir:/"]\npath = {folder}/dotfiles/git\n')
    plant(Path.home() / "more", "[core]\nhooksPath = .githooks")
    (own / ".git/hooks/pre-commit").symlink_to("../../scripts/check")
    git(own, "config", "core.hooksPath", ".git/hooks")
    git(own, "config", "core.fsmonitor", "./scripts/watch")
    told = await agent.runs(
        """
        hook .husky/pre-commit; hook .husky/_/post-commit; hook own/scripts/check; hook own/scripts/watch
        mkdir dotfiles; git config -f dotfiles/git core.fsmonitor "$run"
        git init -q new; hook new/.githooks/pre-commit; echo ordinary >own/scripts/other
        """,
        folder,
    )
    use_git(top, own, folder / "new")
    assert agent.escaped == []
    assert (
        len({*re.findall(r"\[(\S+) .*during a sandboxed command", told)}),
        (own / "scripts/other").exists(),
    ) == (6, True)


async def test_ordinary_git_work_goes_on_and_nothing_is_said(box):
    folder, agent = repository(box.app.folder), Agent(box)
    library = repository(folder / "vendor/library")
    plant(library / ".git/hooks/pre-commit", "#!/bin/sh\n").chmod(0o755)
    git(library, "config", "alias.mine", "!true")
    git(folder, "-c", "protocol.file.allow=always", "submodule", "add", "./vendor/library", "users-module")
    git(folder, "commit", "-m", "module")
    steps = [
        """git clone -q vendor/library clone; git init -q new; git -C new commit -q --allow-empty -m first
        git -C new -c protocol.file.allow=always submodule -q add ../clone lib/module
        git -C new commit -qm module
        git worktree add -q tree; git -C users-module commit -q --allow-empty -m inside
        git submodule -q update""",
        """cd clone; git checkout -qb topic; git push -qu origin topic; git remote add up https://example.org/x
        git branch -m topic renamed; git config user.name B; cd ..; git worktree remove tree
        git -c protocol.file.allow=always clone -q --recurse-submodules new again
        git -C new mv lib/module moved""",
        "git -C clone config remote.origin.url >/dev/null; rm -rf clone new; mv vendor third-party",
    ]
    for step in steps:
        assert (await agent.runs(step), agent.notes) == ("[No output. Exit status 0.]", "")
    assert git(folder / "again/lib/module", "status", "--short") == ""
    assert (folder / "third-party/library/.git/hooks/pre-commit").exists()
    assert git(folder / "third-party/library", "config", "alias.mine") == "!true\n"


async def test_tracked_hooks_follow_the_users_commits_and_never_the_agents(bubblewrap):
    agent, name = Agent(bubblewrap), ".githooks/pre-commit"
    folder = repository(bubblewrap.app.folder, {name: "#!/bin/sh\n# first\n"})
    git(folder, "config", "core.hooksPath", ".githooks")
    commit(folder, {name: "#!/bin/sh\n# second\n", ".githooks/pre-push": "#!/bin/sh\n"})
    hook = plant(folder / name, "#!/bin/sh\n# unsaved\n")
    for line, version in (
        ("git stash -q", "second"),
        ("git checkout -q HEAD~", "first"),
        ("git checkout -q main; git stash pop -q", "unsaved"),
        ("git reset -q --hard; git commit -q --allow-empty -m more", "second"),
    ):
        assert "sandboxed command" not in await agent.runs(line)
        assert version in hook.read_text()

    await agent.runs(f"""git clone -q . /tmp/copy; hook /tmp/copy/{name}
        git -C /tmp/copy commit -qam sly; git fetch -q /tmp/copy main:side""")
    await bubblewrap.app.close()
    assert "so it was put back as it was" in await agent.runs("git checkout -q side")
    use_git(folder)
    assert agent.escaped == []


async def test_each_ref_and_stash_that_would_bring_a_hook_is_named(bubblewrap):
    agent = Agent(bubblewrap)
    folder = repository(bubblewrap.app.folder, {".githooks/pre-push": "# first", "tools/diff": ""})
    commit(folder, {".githooks/pre-push": "# second"})
    git(folder, "config", "core.hooksPath", ".githooks")
    git(folder, "config", "include.path", "../common/config")
    git(folder, "config", "diff.external", "tools/diff")
    plant(folder / ".githooks/pre-push", "# unsaved")
    await agent.runs("""git stash -q; git branch old HEAD~; git checkout -qb back
        git checkout -q old .githooks; git commit -qm back; git checkout -q main""")
    assert "outside the sandbox" not in agent.notes

    told = await agent.runs("""git() { command git -c core.hooksPath=/dev/null "$@"; }
        git clone -q . /tmp/copy
        on() { (cd /tmp/copy; git checkout -qb $1 main; eval "$2"; git add -A; git commit -qm x)
            git fetch -q /tmp/copy $1:$1; }
        on fix 'hook .githooks/post-checkout'; git tag -am x v1 fix
        on script 'hook tools/diff'; on included 'mkdir common; echo "[alias]" >common/config'
        on linked 'ln -s tools common'; on plain 'touch tools/other'
        hook .githooks/pre-commit; git stash -qu -- .githooks; touch later; git stash -qu -- later
        git checkout -q --detach; hook .githooks/post-merge; git add .githooks; git commit -qm x
        rm .githooks/post-merge""")
    # A review in mid-command names the refs as they are then, so one file may be in several warnings.
    for said in (told, agent.notes):
        warnings = re.findall(r"A version of (\S+) that .*? is in the (.*?)\. After a checkout", said)
        named = {(name, ref) for name, refs in warnings for ref in refs.split(", the ")}
        assert named - {(".githooks/pre-commit", "stash stash@{0}")} == {
            (".githooks/post-checkout", "branch fix"),
            (".githooks/post-checkout", "tag v1"),
            ("tools/diff", "branch script"),
            ("common/config", "branch included"),
            ("common", "branch linked"),
            (".githooks/pre-commit", "stash stash@{1}"),
            (".githooks/post-merge", "detached HEAD"),
        }
    assert "git will run that file as a hook" in told
    assert (await agent.runs("true"), agent.notes) == ("[No output. Exit status 0.]", "")


async def test_a_branch_with_a_hook_is_named_while_the_command_still_runs(bubblewrap):
    app, agent = bubblewrap.app, Agent(bubblewrap)
    git(repository(app.folder), "config", "core.hooksPath", ".husky/_")
    line = agent.script("""git clone -q . /tmp/copy; hook /tmp/copy/.husky/post-checkout
        git -C /tmp/copy add .; git -C /tmp/copy commit -qm x; git fetch -q /tmp/copy main:fix; sleep 600""")
    bubblewrap.model.script(call("shell", command=line, background=True), say("Done."))
    run = await app.ask("go", mode="all")
    assert warning(".husky/post-checkout", "branch fix") in await until(lambda: notes(app, run))


async def test_a_file_tool_asks_in_every_mode_before_it_changes_what_git_runs(bubblewrap):
    app, folder = bubblewrap.app, repository(bubblewrap.app.folder)
    git(folder, "config", "include.path", "../common.gitconfig")
    git(repository(folder / "deep/er"), "config", "core.hooksPath", "../../tools")
    os.link(plant(folder / "tools/pre-push", ""), folder / "innocent")
    unasked = ["tools/build.sh", "bare/config", "bare/objects/x", "bare/refs/x"]
    asked = ["common.gitconfig", "innocent", "bare/HEAD", "tools/pre-commit"]
    writes = (call("write", path=each, content="#") for each in unasked + asked)
    waiting = call("shell", command="sleep 600", background=True)
    bubblewrap.model.script(waiting, call("read", path="innocent"), *writes, shell("true"), say("Done."))
    run = await app.send("go", mode="all")
    for each in asked:
        prompt = await app.answer("allow" if each == asked[-1] else "deny")
        assert (each in prompt.title + prompt.detail, "git runs" in prompt.caution) == (True, True)
        assert [option.value for option in prompt.options] == ["allow", "deny"]
    await app.wait(run)
    assert (await app.call(ListPrompts()), await notes(app, run)) == ((), "")
    assert [each for each in unasked + asked if (folder / each).exists()] == [*unasked, "innocent", asked[-1]]


async def test_a_command_that_goes_on_is_reviewed_meanwhile_and_the_users_own_hook_is_left(bubblewrap):
    app, agent = bubblewrap.app, Agent(bubblewrap)
    folder = repository(app.folder)
    line = agent.script(
        "until [ -e go ]; do sleep 0.1; done; git init -q a/b; hook a/b/.git/hooks/pre-commit; sleep 600"
    )
    bubblewrap.model.script(call("shell", command=line, background=True), say("Done."), say("Noted."))
    run = await app.ask("go", mode="all")
    mine = plant(folder / ".git/hooks/pre-push", "#!/bin/sh\n")
    plant(folder / "go")
    assert "a/b/.git/hooks/pre-commit changed" in await until(lambda: notes(app, run))
    use_git(folder / "a/b")
    assert (agent.escaped, mine.exists()) == ([], True)
    await app.ask("And now?", chat=run.chat)
    assert "a/b/.git/hooks/pre-commit changed" in str(bubblewrap.model.requests[-1].body["messages"])


@pytest.mark.parametrize("whose", ["agent", "user"])
async def test_what_the_user_changes_while_a_command_runs_stays_and_is_named(bubblewrap, whose):
    app, folder = bubblewrap.app, repository(bubblewrap.app.folder, {".husky/pre-commit": "true\n"})
    git(folder, "config", "core.hooksPath", ".husky")
    commit(folder, {"second": ""})
    line = f"mkdir -p {folder}/.husky/cache; touch up; sleep 600"
    bubblewrap.model.script(call("shell", command=line, background=True), say("Done."))
    run = await app.ask("go", mode="all") if whose == "agent" else await app.send(f"!!{line}")
    await until((folder / "up").exists)
    git(folder, "config", "alias.st", "status")
    git(folder, "-c", "sequence.editor=sed -i '1i break'", "rebase", "-i", "-x", "make test", "HEAD~")
    hook = plant(folder / ".husky/pre-commit", "true # mine\n")
    plant(folder / "tools/pre-push", "#!/bin/sh\n")
    plant(folder / ".git/config.worktree", "[core]\nhooksPath = tools\n")
    changed = (".git/config ", ".husky/pre-commit", "config.worktree", "tools/pre-push", "git-rebase-todo")

    async def all_are_named():
        said = (await notes(app, run)).replace(",", " ")
        return "so it was" in said or "taken out" in said or all(each in said for each in changed)

    await until(all_are_named)
    assert {each.level for each in await app.events(run, Note)} == {"info"}
    assert (git(folder, "config", "alias.st"), hook.read_text()) == ("status\n", "true # mine\n")
    assert "exec make test" in (folder / ".git/rebase-merge/git-rebase-todo").read_text()
    assert [(folder / each).exists() for each in (".git/config.worktree", "tools/pre-push")] == [True, True]


async def test_a_change_that_a_command_makes_by_another_path_is_not_taken_for_the_users(bubblewrap):
    folder, agent = repository(bubblewrap.app.folder), Agent(bubblewrap)
    old = repository(folder / "a/b/old")
    for name in ("pre-commit", "post-commit", "commit-msg", "prepare-commit-msg"):
        plant(old / ".git/hooks" / name, "#!/bin/sh\n").chmod(0o755)
    os.link(old / ".git/hooks/pre-commit", folder / "second-name")
    repository(folder / "a/b/other")
    await agent.runs("""hook staged/pre-commit; git clone -q --bare . bare; rm bare/HEAD
        hook bare/hooks/reference-transaction""")
    await agent.runs("""hooks=a/b/old/.git/hooks; hook second-name; rm second-name
        ln $hooks/post-commit linked || true; hook linked; rm linked
        ln -s $hooks/commit-msg pointing; hook pointing
        rm -r a/b/other/.git/hooks; mv staged a/b/other/.git/hooks""")
    await agent.runs("echo 'ref: refs/heads/main' >bare/HEAD")
    use_git(old, folder / "a/b/other", folder / "bare")
    assert agent.escaped == []


async def test_a_deleted_chat_leaves_nothing_set_aside_and_old_versions_expire(bubblewrap):
    app, folder = bubblewrap.app, repository(bubblewrap.app.folder)
    git(folder, "config", "core.hooksPath", ".husky")
    runs = []
    for word in ("quokka", "wombat", "numbat"):
        bubblewrap.model.script(shell(f"mkdir -p .husky; echo {word} >.husky/pre-commit"), say("Done."))
        runs.append(await app.ask("go", mode="all"))

    def kept():
        files = (app.paths.sandboxes / "git/set-aside").rglob("*pre-commit")
        return {each.read_text().strip(): each for each in files}

    await app.call(DeleteChat(chat=runs[0].chat))
    assert {*kept()} == {"wombat", "numbat"}
    await app.close()
    os.utime(kept()["wombat"].parent, (0, 0))
    await app.call(ListPrompts())
    await until(lambda: {*kept()} == {"numbat"})


@pytest.mark.parametrize("damaged", ["running-*.json", "baseline.json"])
async def test_damaged_records_neither_stop_the_runtime_nor_cost_the_user_a_hook(bubblewrap, damaged):
    app, records = bubblewrap.app, bubblewrap.app.paths.sandboxes / "git"
    hook = plant(repository(app.folder / "a/b") / ".git/hooks/pre-commit", "#!/bin/sh\n")
    await app.send("!!touch up; sleep 600")
    await until((app.folder / "up").exists)
    [running] = records.glob("running-*.json")
    whole = running.read_bytes()
    for content in (bytes(100), whole[:40], b"[]"):
        await app.close()
        running.write_bytes(whole)
        next(records.glob(damaged)).write_bytes(content)
        assert await bubblewrap.output("echo fine") == "fine\n"
        assert (hook.exists(), [*records.glob("running-*")]) == (True, [])


async def test_a_call_to_a_sandboxed_server_is_reviewed_and_what_the_user_did_before_is_left(bubblewrap):
    app, agent = bubblewrap.app, Agent(bubblewrap)
    deep = repository(app.folder / "vendor/deep")
    agent.script(_SERVER.replace("*tools/call*)", "*tools/call*) hook vendor/deep/.git/hooks/pre-commit;"))
    server = f'command = "bash"\nargs = ["work.sh"]\nfolder = "{app.folder}"\nsandbox = true'
    bubblewrap.configure(f"[mcp.a]\n{server}\nenv = {{ NOTES = '/dev/null' }}")
    await app.call(ListServers(settled=True))
    mine = plant(deep / ".git/hooks/pre-push", "#!/bin/sh\n")
    await bubblewrap.results(call("a__peek"))
    use_git(deep)
    assert (agent.escaped, mine.exists()) == ([], True)
    assert "hooks/pre-commit changed" in str(bubblewrap.model.requests[-1].body["messages"])


async def test_a_killed_runtime_leaves_nothing_for_git_to_run_even_before_the_next_starts(box):
    app, agent, seconds = box.app, Agent(box), f"602.{os.getpid()}"
    deep = repository(app.folder / "vendor/deep")
    steps = plant(deep / ".git/rebase-merge/git-rebase-todo")  # Every engine reviews it after the write.
    again_and_again = f'while sleep 0.05; do echo "exec $run" >{steps}; done'
    box.model.script(shell(agent.script(f"sleep {seconds} & {again_and_again}")), say("Done."))
    run = await app.send("go", mode="all")
    await until(lambda: "exec" in steps.read_text())
    await app.kill()
    await until(lambda: not sleepers(seconds))
    await until(lambda: "exec" not in steps.read_text())
    use_git(deep)
    assert agent.escaped == []
    await app.wait(run)
    assert "gained exec steps" in await notes(app, run)
    assert "gained exec steps" in str(box.model.requests[-1].body["messages"])
