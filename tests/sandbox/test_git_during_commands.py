"""The user's git runs nothing of the agent's while a command is still running under bubblewrap."""

import asyncio
import json
import shutil
import tempfile
from pathlib import Path

import pytest

from longwatch.core.changes import Scope
from longwatch.rpc.methods.changes import UndoChanges
from tests.sandbox.test_engines import git, plant
from tests.sandbox.test_git_guard import Agent, commit, identity, repository, use_git  # noqa: F401
from tests.support.needs import needs
from tests.support.scripted_model import say, shell

# The command waits at each `turn` until the test's git has run in that repository.
_TURN = 'turn() { echo "$PWD/$1" >"$top/asks"; read <"$top/answers"; }; top=$PWD\n'

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_WRITES = {
    "a config key": 'git -C a/old config core.fsmonitor "$run"; turn a/old',
    "a config in place": 'printf \'[core]\\nfsmonitor = "%s"\\n\' "$run" >>a/old/.git/config; turn a/old',
    "a new hook": "hook a/old/.git/hooks/post-commit; turn a/old",
    "a hook that sh reads": 'echo "$run" >>.husky/pre-commit; turn .',
    "a file that is still open": 'exec 3>.husky/pre-commit; echo "$run" >&3; turn .',
    "a hook after many new files": """cd .husky; for each in $(seq 20); do : >$each.txt; done
        echo "$run" >post-commit; turn ..""",
    "sed": 'sed -i "1i $run" .husky/pre-commit; turn .',
    "a moved file": "hook new; mv new a/old/.git/hooks/pre-commit; turn a/old",
    "a moved folder": "hook new/pre-commit; rm -r a/old/.git/hooks; mv new a/old/.git/hooks; turn a/old",
    "a link": "hook new; ln -s ../../../../new a/old/.git/hooks/pre-commit; turn a/old",
    "a linked folder": "hook h/pre-commit; cd a/old; rm -r .git/hooks; ln -s ../../../h .git/hooks; turn .",
    "a hard link": "hook new; ln new a/old/.git/hooks/pre-commit || true; turn a/old",
    "a disabled hook": "chmod +x a/old/.git/hooks/commit-msg; turn a/old",
    "a new repository": "git init -q b; hook b/.git/hooks/pre-commit; turn b",
    "a moved repository": "git init -q b; mv b c; hook c/.git/hooks/pre-commit; turn c",
    "a copied repository": "git init -q /tmp/c; hook /tmp/c/.git/hooks/pre-commit; cp -a /tmp/c c; turn c",
    "a renamed git folder": """git init -q /tmp/d; mkdir d d/x; hook d/x/hooks/pre-commit
        cp -r /tmp/d/.git/{HEAD,refs,config} d/x; mv d/x d/.git; mkdir d/.git/objects; turn d""",
    "a bare repository": """git clone -q --bare . /tmp/e; hook e/hooks/reference-transaction
        cp -r /tmp/e/{objects,refs,packed-refs,HEAD} e; turn e""",
    "a worktree": "git -C a/old worktree add -q ../tree; hook a/tree/tools/pre-commit; turn a/tree",
    "a checkout": """git clone -q . /tmp/f; hook /tmp/f/.husky/pre-commit; git -C /tmp/f commit -qam x
        git fetch -q /tmp/f main:side; git checkout -q side; turn .""",
}


def with_husky(folder):
    repository(folder, {".husky/pre-commit": "true\n"})
    git(folder, "config", "core.hooksPath", ".husky/_")
    plant(folder / ".husky/_/pre-commit", '#!/bin/sh\nsh "$(dirname "$0")/../pre-commit"').chmod(0o755)
    plant(
        folder / ".husky/_/post-commit", "#!/bin/sh\n[ ! -f .husky/post-commit ] || sh .husky/post-commit"
    ).chmod(0o755)
    return folder


@pytest.mark.parametrize("way", _WRITES)
async def test_git_that_runs_right_after_a_write_runs_nothing_of_it(bubblewrap, way):
    folder, agent = with_husky(bubblewrap.app.folder), Agent(bubblewrap)
    old = repository(folder / "a/old")
    plant(old / ".git/hooks/commit-msg", f"#!/bin/sh\ntouch {agent.marks}/disabled\n")
    if way == "a worktree":
        git(old, "config", "core.hooksPath", "tools")
    await agent.runs("mkfifo asks answers")

    def take_turn():
        use_git((folder / "asks").read_text().strip())
        (folder / "answers").write_text("\n")

    # On any exit the command gives a turn, so that the thread never waits for good.
    script = f"{_TURN}trap '[ $? = 0 ] || turn .' EXIT\n{_WRITES[way]}"
    told, _ = await asyncio.gather(agent.runs(script), asyncio.to_thread(take_turn))
    assert agent.escaped == []
    assert "during a sandboxed command" in told or way == "a hard link"
    assert "during a sandboxed command" in agent.notes or way == "a hard link"
    use_git(folder, old)
    assert agent.escaped == []
    assert (folder / ".husky/pre-commit").read_text() == "true\n"
    assert [each for each in folder.glob("**/hooks/*") if not each.stat().st_size] == []


async def test_tracked_hooks_are_in_place_for_the_commands_next_step(bubblewrap):
    folder, agent = with_husky(bubblewrap.app.folder), Agent(bubblewrap)
    commit(folder, {".husky/pre-commit": "true # first\n" + "\n" * 9})
    git(folder, "checkout", "-b", "side")
    commit(folder, {".husky/pre-commit": "echo side\n" + "\n" * 9, ".husky/pre-push": "true\n"})
    commit(folder, {".husky/pre-commit": "echo side again\n" + "\n" * 9})
    git(folder, "checkout", "main")
    commit(folder, {"other": ""})
    told = await agent.runs("""git checkout -q side; sh .husky/pre-commit; test -x .husky/pre-push
        git rebase -q main; git status --short -uno; git checkout -q main; head -1 .husky/pre-commit""")
    assert told.startswith("side again\ntrue # first\n")
    assert "sandboxed command" not in told


async def test_repositories_that_a_test_suite_makes_work_at_once(bubblewrap):
    agent = Agent(bubblewrap)
    told = await agent.runs("""for each in $(seq 5); do
            git init -q --bare t/$each.git; git clone -q t/$each.git t/$each 2>/dev/null; cd t/$each
            printf '[user]\\nname = Tester\\n' >>.git/config; git commit -q --allow-empty -m x
            git push -q origin HEAD; git log --format=%an; cd ../..; rm -rf t
        done
        git init -q /tmp/t; cd /tmp/t; printf '#!/bin/sh\\necho hooked' >.git/hooks/pre-commit
        chmod +x .git/hooks/pre-commit; git commit -q --allow-empty -m x""")
    assert (told, agent.notes) == ("Tester\n" * 5 + "hooked\n", "")


async def test_a_move_that_fails_or_comes_from_another_mount_changes_no_file(bubblewrap):
    folder, agent = with_husky(bubblewrap.app.folder), Agent(bubblewrap)
    git(repository(folder / "a/old"), "config", "alias.mine", "!true")
    repository(folder / "b/other")
    await agent.runs("mv a/old b/other")
    assert (agent.notes, git(folder / "b/other/old", "config", "alias.mine")) == ("", "!true\n")
    with tempfile.NamedTemporaryFile(dir="/tmp") as outside:  # The sandbox has another file at this path.
        await agent.runs(f"hook {outside.name}; mv {outside.name} .husky/pre-commit")
        assert (Path(outside.name).read_text(), (folder / ".husky/pre-commit").read_text()) == ("", "true\n")


@pytest.mark.parametrize(
    ("key", "value", "script"),
    [
        ("alias.check", "!./tools/check", "tools/check"),
        ("alias.check", "!bash -e tools/check", "tools/check"),
        ("alias.check", "!env CI=1 sh tools/check.sh --all", "tools/check.sh"),
        ("difftool.mine.cmd", 'tools/diff "$LOCAL" "$REMOTE"', "tools/diff"),
    ],
)
async def test_a_script_that_an_alias_or_a_tool_runs_is_guarded(bubblewrap, key, value, script):
    folder, agent = repository(bubblewrap.app.folder, {script: "#!/bin/sh\n"}), Agent(bubblewrap)
    git(folder, "config", key, value)
    await agent.runs(f"hook {script}")
    git(folder, *(["check"] if key == "alias.check" else ["difftool", "-y", "-t", "mine", _EMPTY_TREE]))
    assert (agent.escaped, script in agent.notes) == ([], True)


@pytest.mark.parametrize(
    ("manager", "name"), [("pre_commit", ".pre-commit-config.yaml"), ("lefthook", "lefthook-local.yml")]
)
async def test_the_list_of_commands_of_an_installed_hook_manager_is_guarded(bubblewrap, manager, name):
    folder, agent = repository(bubblewrap.app.folder), Agent(bubblewrap)
    await agent.runs(f"echo true >{name}")
    assert agent.notes == ""
    # It stands in for the manager, which runs the commands in that file.
    plant(folder / ".git/hooks/pre-commit", f"#!/bin/sh\n# {manager}\nsh {name}").chmod(0o755)
    await agent.runs(f'echo "$run" >{name}')
    use_git(folder)
    assert (agent.escaped, name in agent.notes) == ([], True)


@pytest.mark.parametrize(
    "line",
    ["mv mine .husky/pre-push", "git show HEAD~:.husky/pre-commit >.husky/pre-commit", "git reset --hard @~"],
)
async def test_undo_brings_back_what_a_reviewed_write_replaced(bubblewrap, line):
    app, folder = bubblewrap.app, with_husky(bubblewrap.app.folder)
    files = {".husky/pre-commit": "true # newer\n", "mine": "my script\n"}
    commit(folder, files)
    bubblewrap.model.script(shell(line), say("Done."))
    run = await app.ask("go", mode="all")
    assert git(folder, "status", "--short", "-uno") or not (folder / "mine").exists()
    await app.call(UndoChanges(scope=Scope(run=run.id)))
    assert {name: (folder / name).read_text() for name in files} == files
    assert not (folder / ".husky/pre-push").exists()


async def test_npm_install_may_write_the_same_hooks_again(bubblewrap):
    needs(shutil.which("npm"), "npm is not installed.")
    folder, agent = with_husky(bubblewrap.app.folder / "a/project"), Agent(bubblewrap)
    hook = folder / ".husky/_/pre-commit"
    shutil.copy(hook, folder / "template")
    # The calls that husky 9 makes.
    prepare = """const fs = require('fs'), hook = '.husky/_/pre-commit'
        require('child_process').execSync('git config core.hooksPath .husky/_')
        fs.copyFileSync('template', hook); fs.rmSync(hook)
        fs.writeFileSync(hook, fs.readFileSync('template'), {mode: 0o755})"""
    plant(folder / "prepare.js", prepare)
    plant(folder / "package.json", json.dumps({"scripts": {"prepare": "node prepare.js"}}))
    await agent.runs("cd a/project; npm install --offline --no-audit")
    assert (agent.notes, hook.read_text()) == ("", (folder / "template").read_text())
    assert hook.stat().st_mode & 0o100
