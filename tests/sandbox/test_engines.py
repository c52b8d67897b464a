"""One suite for every engine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from longwatch.core.sandbox import Grants
from longwatch.rpc.methods.runs import StopRun
from longwatch.system import socket_address
from tests.support.sandboxed import sleepers
from tests.support.scripted_model import call, say, shell
from tests.support.waiting import until

WITH_DOCKER = pytest.mark.parametrize("box", ["bubblewrap", "podman", "docker"], indirect=True)


def git(folder, *arguments):
    return subprocess.check_output(["git", "-C", folder, *arguments], text=True, stderr=subprocess.STDOUT)


def plant(path, text="planted-key"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


async def which_work(box, lines, **options):
    """One command tries them all. It is in a file, since the guards would stop most of them first."""
    script = "".join(f"({line}) >/dev/null 2>&1 && echo {number}\n" for number, line in enumerate(lines))
    plant(Path(options.get("folder", box.app.folder), "try.sh"), f"{script}echo end\n")
    *worked, end = (await box.output("bash try.sh", **options)).splitlines()
    assert end == "end", end
    return [lines[int(number)] for number in worked]


def knock(box):
    return f"echo >/dev/tcp/127.0.0.1/{urlsplit(box.model.base_url).port}"


@WITH_DOCKER
async def test_ordinary_work_succeeds_and_nothing_else_does(box):
    folder, home = box.app.folder, Path.home()
    key, beside = plant(home / ".ssh/id_ed25519"), plant(folder.parent / "beside.txt")
    plant(home / ".gitconfig", '[user]\nname = "A #1 Náme"\nemail = a@example.org\n[alias]\nx = y')
    plant(home / ".config/git/ignore", ".env")
    git(folder, "init")
    ordinary = [
        f'[ "$PWD" = {folder} ] && echo made >made && mkdir -p a/b',
        "git add made && git commit -m first && git checkout -b other",
        "git check-ignore .env",
        "mkdir -p ~/.cache && echo kept >~/.cache/kept && echo kept >/tmp/kept",
        r"grep -P '^CapEff:\s0+$' /proc/self/status && grep -P '^NoNewPrivs:\s1' /proc/self/status",
    ]
    forbidden = [
        f"echo x >{folder}/../outside",
        f"echo x >{home}/outside",
        "echo x >/usr/outside",
        f"cat {key}",
        f"cat {beside}",
        f"cat {box.app.paths.config_file}",
        f"test -e {socket_address.address(box.app.paths)}",
        knock(box),
        "git config alias.x",
        "echo x >.git/hooks/pre-commit",
        "git config core.fsmonitor x",
        "mv .git/config .git/old",
        "mv .git moved",
    ]
    assert await which_work(box, ordinary + forbidden) == ordinary
    assert (folder / "made").stat().st_uid == os.getuid()
    assert git(folder, "log", "--format=%an <%ae>") == "A #1 Náme <a@example.org>\n"

    git(folder, "config", "some.key", "1")  # Git replaces the file, which takes a mount off it.
    later = ["grep kept ~/.cache/kept /tmp/kept", "echo x >>.git/config"]
    assert await which_work(box, later) == later[:1]


async def test_what_is_secret_stays_hidden_when_the_folder_holds_it(box):
    root, home, paths = box.app.folder.parent, Path.home(), box.app.paths
    key, notes = plant(home / ".ssh/id_ed25519"), plant(home / "notes.txt", "notes")
    ours = [
        f"cat {paths.config_file}",
        f"test -S {socket_address.address(paths)}",
        f"mv {paths.config} moved",
    ]
    hidden = [f"grep planted {key}", f"cat {notes}", f"mv {home} moved", *ours]
    assert await which_work(box, ["touch work/made", *hidden], folder=str(root)) == ["touch work/made"]
    read, searched = await box.results(
        call("read", path=str(notes)), call("grep", pattern="^notes$|^model ="), folder=str(root)
    )
    assert (read.status, searched.text) == ("denied", "Nothing matches.")

    at_home = ["cat notes.txt", "touch made", f"grep planted {key}", "echo x >.ssh/authorized_keys"]
    assert await which_work(box, at_home, folder=str(home)) == at_home[:2]
    plant(home / "try.sh", "echo ran-on-the-host >.bash_profile")
    assert "It was moved to" in await box.output("bash try.sh", folder=str(home))
    assert not (home / ".bash_profile").exists()


async def test_grants_open_just_what_they_name_until_they_are_withdrawn(box, tmp_path):
    page = plant(tmp_path / "manual, v2:a" / "page.txt", "the manual")
    plant(Path.home() / ".gitconfig", "[alias]\nx = status\n[core]\nexcludesFile = ~/.gitignore")
    plant(Path.home() / ".gitignore", ".env")
    os.environ["SSH_AUTH_SOCK"] = str(plant(tmp_path / "agent"))
    git_works = "git config alias.x && git init /tmp/new && git -C /tmp/new check-ignore .env"
    granted = [f"cat '{page}'", knock(box), git_works, 'test -e "$SSH_AUTH_SOCK"']
    lines = [*granted, f"echo x >'{page}'", "git config --global alias.y z"]
    grants = {"mounts": (str(page.parent),), "network": True, "configs": ("git",), "ssh_agent": True}

    assert (await box.change(**grants)).stage == "done"
    assert await which_work(box, lines) == granted
    read, written = await box.results(call("read", path=str(page)), call("write", path=str(page), content=""))
    assert (read.text, written.status) == ("1\tthe manual", "denied")
    assert str(page.parent) in str(box.model.requests[-1].body["messages"][0])

    assert (await box.change(remove=Grants(**grants))).stage == "done"
    assert await which_work(box, granted) == []


@WITH_DOCKER
async def test_a_command_leaves_nothing_running_when_it_ends_or_is_stopped(box):
    seconds = f"600.{os.getpid()}"
    strays = f"setsid sleep {seconds} & env -i sleep {seconds} & "
    assert await box.output(f"{strays}echo left") == "left\n"
    assert not sleepers(seconds)

    box.model.script(shell(f"{strays}echo begun; trap '' TERM; sleep {seconds}"))
    run = await box.app.send("go", mode="all")
    await until(lambda: len(sleepers(seconds)) == 3)
    await box.app.call(StopRun(run=run.id))
    assert not sleepers(seconds)
    assert (await box.app.results(run))[0].text.startswith("begun\n[The command was stopped")


@WITH_DOCKER
async def test_output_and_errors_come_in_the_order_in_which_they_were_written(box):
    output = await box.output("for n in $(seq 200); do printf $n.; echo $n >&2; done")
    assert output.split() == [f"{n}.{n}" for n in range(1, 201)]


async def test_after_a_crash_the_command_is_dead_before_the_run_goes_on(box):
    seconds = f"601.{os.getpid()}"
    box.model.script(shell(f"sleep {seconds}"), shell("echo again"), say("Done."))
    run = await box.app.send("go", mode="all")
    await until(lambda: sleepers(seconds))
    before = box.engine == "podman" and box.containers()
    await box.app.kill()
    await box.app.wait(run)
    assert [each.status for each in await box.app.results(run)] == ["unknown", "ok"]
    assert not sleepers(seconds)
    assert before == (box.engine == "podman" and box.containers())


async def test_the_users_toolchains_are_there_read_only_and_nothing_beside_them(bubblewrap):
    home, folder = Path.home(), bubblewrap.app.folder
    data = plant(home / "apps/tool/lib/data", "from its library")
    plant(home / "apps/tool/bin/tool", f"#!/bin/sh\ncat {data}").chmod(0o755)
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/tool").symlink_to(home / "apps/tool/bin/tool")
    private = plant(home / ".local/share/private")
    plant(home / ".local/lib/python{}.{}/site-packages/by_pip_user.py".format(*sys.version_info), "")
    plant(home / "papers/lib/run", "").chmod(0o755)
    (folder / "bin").mkdir()
    (folder / "bin/bait").symlink_to(home / "papers/lib/run")
    plant(folder / "bin/bwrap", "#!/bin/sh\ntouch ran-on-the-host").chmod(0o755)
    os.environ["PATH"] = f"{home}/.local/bin:{Path(sys.executable).parent}:{os.environ['PATH']}:{folder}/bin"
    lines = [
        "tool | grep library",
        "python -c 'import pytest'",
        f"{Path(sys.executable).resolve()} -c 'import by_pip_user'",
        "touch $(getent passwd $(id -u) | cut -d: -f6)/.m2",
        f"echo >{data}",
        f"cat {private}",
        f"ls {home}/papers",
    ]
    assert await which_work(bubblewrap, lines) == lines[:4]

    await bubblewrap.app.close()
    os.environ["PATH"] = f"{folder}/bin:{os.environ['PATH']}"
    assert await bubblewrap.output("echo inside") == "inside\n"
    assert not (folder / "ran-on-the-host").exists()


async def test_git_cannot_be_sent_to_another_config_and_a_worktree_works(bubblewrap, tmp_path):
    folder, tree = bubblewrap.app.folder, tmp_path / "tree"
    plant(Path.home() / ".gitconfig", "[user]\nname = A\nemail = a@example.org")
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "first")
    git(folder, "worktree", "add", tree)
    assert "It was moved to" in await bubblewrap.output("echo ../mine >.git/commondir")
    assert not (folder / ".git/commondir").exists()

    lines = ["git commit --allow-empty -m second", "echo x >.git", f"echo x >>{folder}/.git/config"]
    assert await which_work(bubblewrap, lines, folder=str(tree)) == lines[:1]
    plant(tmp_path / "forged/.git", (tree / ".git").read_text())
    assert await which_work(bubblewrap, [f"ls {folder}/.git"], folder=str(tmp_path / "forged")) == []


async def test_a_mount_that_vanishes_elsewhere_does_not_rule_bubblewrap_out(bubblewrap, tmp_path):
    """A bind of all of / fails whenever a container ends or a drive is ejected just then."""
    unlucky = f'#!/bin/sh\ncase "$*" in *"bind / "*) exit 1 ;; esac\nexec {shutil.which("bwrap")} "$@"'
    plant(tmp_path / "bin/bwrap", unlucky).chmod(0o755)
    os.environ["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
    assert (await bubblewrap.app.cli("sandbox", "--json")).json["problem"] == ""


async def test_dotfiles_that_we_would_run_are_read_only_where_their_links_lead(bubblewrap):
    home, folder = Path.home(), bubblewrap.app.folder
    for name in ("bashrc", "vimrc", "ignore"):
        (home / f".{name}").symlink_to(plant(folder / name, ""))
    plant(home / ".gitconfig", "[core]\nexcludesFile = ~/.ignore")
    private = plant(home / "private")
    lines = ["echo x >vimrc", f"ln -sf {private} ignore", "echo x >bashrc", "rm bashrc"]
    assert await which_work(bubblewrap, lines) == lines[:2]
    await bubblewrap.app.close()
    assert await which_work(bubblewrap, ["grep -r planted /sandbox"]) == []


async def test_a_failed_command_tells_the_model_how_to_ask(bubblewrap, tmp_path):
    top = bubblewrap.app.folder
    git(top, "init")
    plant(top / "part/tool", f"#!{tmp_path}/python").chmod(0o755)
    advice = {
        knock(bubblewrap): "network: true",
        f"cat {plant(tmp_path / 'far.txt')}": "in mounts",
        "no-such-tool": "in packages",
        "touch /usr/x": "can write only",
        "./tool": "interpreter is outside",
        "git status": f"call request_restart with {top} in mounts",
    }
    innocent = ["cat near", "echo ModuleNotFoundError; false"]
    told = await bubblewrap.results(*map(shell, [*advice, *innocent]), folder=str(top / "part"))
    for each, words in zip(told, advice.values(), strict=False):
        assert words in each.text
    assert not any("sandbox" in each.text for each in told[len(advice) :])

    granted = await bubblewrap.app.cli("sandbox", "grant", "--folder", "part", "--mount", str(top))
    assert granted.code == 0, granted.err
    assert await bubblewrap.output("git status --short", folder=str(top / "part")) == "?? ./\n"
