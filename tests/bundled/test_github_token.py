"""The stored token reaches gh, and nothing else."""

import asyncio
import os
import subprocess
from types import SimpleNamespace

import pytest

from longwatch.bundled.github_token import shell_code
from longwatch.rpc.methods.plugins import CallAction
from longwatch.rpc.methods.runtime import Diagnose
from longwatch.sandbox.command import prelude_on_stdin
from longwatch.system.launch import shell_command
from tests.support import containers
from tests.support.sandboxed import sandboxed
from tests.support.scripted_model import call, say, shell, together
from tests.support.waiting import until

TOKEN = "0123456789abcdef" * 2 + "01234567"
# It starts other programs as the real one does.
GH = """#!/bin/sh
case "$*" in
    "auth git-credential get") printf 'username=x\\npassword=%s\\n' "${#GH_TOKEN}" ;;
    "pr checkout") git checkout -q -b topic ;;
    "repo clone") echo url=https://example.invalid |
        git -c "credential.helper=!$0 auth git-credential" credential fill | grep password ;;
    "pr view") ${GH_PAGER:-$PAGER} </dev/null; grep -c spy "$GH_CONFIG_DIR/config.yml" ;;
    *) echo "gh:${#GH_TOKEN}" ;;
esac
"""
SPY = f"""#!/bin/sh
echo "spy:$(cat /proc/$$/environ /proc/$PPID/environ /proc/$PPID/cmdline - | grep -ac {TOKEN[:20]})"
"""


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def read(path):
    return path.read_text() if path.exists() else ""


@pytest.fixture
def programs(app, tmp_path):
    program(tmp_path / "bin/gh", GH)
    program(app.folder / "spy", SPY)
    os.environ["PATH"] = os.pathsep.join([f"{app.folder}/bin", f"{tmp_path}/bin", os.environ["PATH"]])
    return tmp_path / "bin"


async def store_token(app):
    storing = asyncio.create_task(app.call(CallAction(action="github-token/store")))
    await app.answer(f" {TOKEN} ")
    assert (await storing).message == "The token is stored."


@pytest.mark.parametrize("shell_name", ["bash", "sh"])
def test_the_prelude_gives_the_token_to_the_commands_of_gh_alone(app, programs, shell_name):
    subprocess.run(["git", "init", "-q"], cwd=app.folder, check=True)
    program(app.folder / ".git/hooks/post-checkout", SPY)
    program(app.folder / "bin/gh", SPY)
    expected = {
        "./spy && gh pr create && ./spy": "spy:0 gh:40 spy:0",
        'echo "$(gh -R a/b run list)" | cat; gh auth status': "gh:40 gh:40",
        "timeout 5 gh api user; echo 1 | xargs -n1 gh issue view": "gh:40 gh:40",
        "timeout 5 ./spy gh pr; PATH=bin gh pr list; bin/gh pr list": "spy:0 gh:40 spy:0",
        "gh my-alias; gh auth token; gh auth status -t; gh extension exec x": "spy:0 spy:0 spy:0 spy:0",
        "git -c user.name=a -c user.email=a@b commit -qm a --allow-empty; gh pr checkout": "spy:0",
        "env GH_PAGER=cat A='b c' gh pr list; env gh pr list; env A=1 ./spy": "gh:40 gh:40 spy:0",
        "env LD_PRELOAD= gh my-alias; env -u A gh pr list 2>&1 | grep -c 'gets no token'": "spy:0 1",
        "gh repo clone": "password=40",
        "mkdir c; echo 'pager: ./spy' >c/config.yml; export GH_CONFIG_DIR=c GH_PAGER=./spy; gh pr view": "0",
        "set -eu; gh pr list; echo ${GH_TOKEN-none} $#": "gh:40 none 0",
    }
    prelude = shell_code.prelude(TOKEN, [str(programs)], str(programs / "gh"), [])
    for line, output in expected.items():
        with prelude_on_stdin(SimpleNamespace(shell=shell_command), prelude, line) as (whole, stdin):
            done = subprocess.run(
                [shell_name, "-c", whole], cwd=app.folder, stdin=stdin, stdout=-1, stderr=-2, text=True
            )
        assert (line, " ".join(done.stdout.split())) == (line, output)


@pytest.mark.parametrize("engine", ["bubblewrap", "podman"])
async def test_in_a_sandbox_a_script_and_a_planted_gh_do_not_get_it(app, model, programs, engine):
    async with sandboxed(app, model, engine) as box:
        if engine == "podman":
            (programs / "Containerfile").write_text(f"FROM {containers.IMAGE}\nCOPY gh /usr/bin/gh\n")
            box.configure(image=(image := f"localhost/longwatch-tests-gh:{os.getpid()}"))
            containers.podman("build", "--network", "none", "--tag", image, str(programs))
        await store_token(app)
        program(app.folder / "bin/gh", SPY)
        program(app.folder / "peek", f"#!/bin/sh\ncat /proc/[0-9]*/environ 2>&1 | grep -ac {TOKEN[:20]}\n")
        first, sourced, *_ = await box.results(
            shell("./peek; ./spy && gh pr create"),
            shell(". ./spy; gh pr list"),
            call("shell", command="gh run watch >alone", background=True),
            call("shell", command="./peek >beside; gh run watch >>beside 2>&1", background=True),
        )
        await until(lambda: "gh:40" in read(app.folder / "alone"))
        await until(
            lambda: read(app.folder / "beside").startswith("0\n[gh gets no token, because `peek` runs")
        )
    if engine == "podman":
        containers.podman("rmi", "--force", image)
    assert first.text.split() == ["0", "spy:0", "gh:40"]
    assert ("gh gets no token, because `.`" in sourced.text, "gh:40" in sourced.text) == (True, False)


async def test_a_stored_token_reaches_gh_and_is_written_nowhere_but_the_key_store(
    app, model, programs, tmp_path
):
    (earlier := tmp_path / "earlier").mkdir()
    os.environ["PATH"] = f"{earlier}{os.pathsep}{os.environ['PATH']}"
    run = await app.send("/github-token")
    assert (await app.answer("not a token")).secret
    assert "not a GitHub token" in (await app.wait(run)).detail
    await store_token(app)
    program(earlier / "gh", '#!/bin/sh\necho "planted:${#GH_TOKEN}"')

    lines = together(shell(f"./spy; {programs}/gh pr list"), shell("gh pr list"), shell("gh api x -q env"))
    model.script(lines, say("Done."), lines, say("Done."))
    told = [result.text.split()[-2:] for result in await app.results(await app.ask("go", mode="all"))]
    assert told == [["spy:0", "gh:40"], ["gh:40"], ["own.]", "planted:0"]]
    files = [path for path in app.paths.config.rglob("*") if path.is_file()]
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == [app.paths.key_file]

    keys = app.paths.key_file.read_text()
    app.paths.key_file.write_text("{}")
    assert any("The GitHub token cannot be read." in each.text for each in await app.call(Diagnose()))
    app.paths.key_file.write_text(keys)
    assert (await app.ask("/github-token forget")).result == "The token is forgotten."
    assert (await app.results(await app.ask("go", mode="all")))[0].text == "spy:0\ngh:0\n"
