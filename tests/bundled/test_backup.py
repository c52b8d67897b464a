"""Backing up to a bare repository on this disk."""

import contextlib
import subprocess
import tomllib
from pathlib import Path

from longwatch.bundled.backup.snapshot import mask_named_secrets
from longwatch.rpc.client import RpcClient
from longwatch.rpc.connect import connect_or_start
from longwatch.rpc.methods.runtime import Diagnose, Fix, Watch
from longwatch.rpc.notices import Notification
from tests.support.waiting import until

TOKEN = "ghp_" + "a1" * 18
BY_HAND = """
# api_key = "hunter2"
[mcp.a]
enabled = false
command = "a"
args = ["--api-key", "hunter2", "--token=hunter2", "--verbose"]
env = { PGPASSWORD = 'hunter2 "too"', DB = "postgres://me:hunter2@db/a", LANG = "C", A_TOKEN = "${A}" }
[mcp.b]
enabled = false
url = "https://example.org/mcp?api_key=hunter2&v=1"
headers = { Authorization = "Bearer hunter2", "X-Api-Key" = '''hunter2''' }
"""


def git(folder, *arguments):
    return subprocess.run(
        ["git", "-C", folder, *arguments], capture_output=True, text=True, check=True
    ).stdout


def test_secrets_written_by_hand_go_and_the_rest_stays_as_it_was():
    clean = mask_named_secrets(BY_HAND, strictly=True)
    assert clean == BY_HAND.replace('hunter2 "too"', "hunter2").replace("Bearer ", "").replace(
        "hunter2", "[key hidden]"
    )
    assert tomllib.loads(clean)
    code = (
        'token = await get("token")\nsort_key = "name"\nconnect(password=read_password2(), key=str.lower)\n'
    )
    assert (
        mask_named_secrets(f'{code}API_KEY = "hunter2hunter2"', strictly=False)
        == f'{code}API_KEY = "[key hidden]"'
    )


async def test_changes_are_committed_without_secrets_or_hooks_and_pushed(app, tmp_path):
    git(tmp_path, "init", "--bare", "--initial-branch=main", remote := tmp_path / "remote.git")
    (hooks := tmp_path / "hooks").mkdir()
    for name in ("pre-commit", "pre-push"):
        (hooks / name).write_text("#!/bin/sh\nexit 1")
        (hooks / name).chmod(0o755)
    (attributes := tmp_path / "attributes").write_text("* filter=failing")
    (Path.home() / ".gitconfig").write_text(
        f"[core]\nhooksPath = {hooks}\nattributesFile = {attributes}\n[commit]\ngpgSign = true\n"
        '[filter "failing"]\nclean = false\nrequired = true'
    )
    settings = f"[plugins.backup]\nenabled = true\nremote = '{remote}'\n"
    app.configure(settings + BY_HAND)
    files = {
        "memory/projects/shop-1/db.md": "Postgres",
        "memory/tea.md": f"Assam {TOKEN}",
        "skills/a/SKILL.md": "Brew.",
        "skills/a/prod.env": "A=hunter2",
    }
    for name, text in files.items():
        (app.paths.config / name).parent.mkdir(parents=True, exist_ok=True)
        (app.paths.config / name).write_text(text)
    (app.paths.config / "skills/home").symlink_to(app.paths.config)

    assert (
        "Left out as secret, too large or not text: skills/a/prod.env." in (await app.ask("/backup")).result
    )
    kept = [
        ".longwatch-backup",
        "config.toml",
        "memory/projects/shop-1/db.md",
        "memory/tea.md",
        "skills/a/SKILL.md",
    ]
    assert git(remote, "ls-tree", "-r", "--name-only", "main").split() == kept
    history = git(remote, "log", "--patch")
    assert [words in history for words in ("hunter2", TOKEN, "Assam [key hidden]")] == [False, False, True]

    assert (await app.ask("/backup")).result.startswith("Nothing has changed")
    (app.paths.config / "memory/tea.md").unlink()
    await app.ask("/backup")
    assert git(remote, "log", "--format=", "--name-status").splitlines()[0] == "D\tmemory/tea.md"
    assert git(remote, "rev-list", "--count", "main") == "2\n"

    app.configure(f"{settings}folder = '{hooks}'")
    assert "holds other files" in (await app.ask("/backup")).detail


async def test_it_runs_when_idle_and_tells_of_a_failure(app, tmp_path):
    app.configure(f"[plugins.backup]\nenabled = true\nremote = '{tmp_path}/gone'\nfolder = '~/kept'")
    notices = []
    with contextlib.closing(RpcClient(await connect_or_start(app.paths), notices.append)) as client:
        await client.call(Watch())
        await app.ask("/memory")
        [told] = await until(lambda: [each for each in notices if isinstance(each, Notification)])
    assert (told.level, told.text.startswith("The backup failed. git push failed")) == ("error", True)
    assert git(Path.home() / "kept", "ls-files").split() == [".longwatch-backup", "config.toml"]

    [found] = [each for each in await app.call(Diagnose()) if "git push failed" in each.text]
    git(tmp_path, "init", "--bare", "gone")
    await app.call(Fix(id=found.id))
    assert git(tmp_path / "gone", "rev-list", "--count", "main") == "1\n"
    assert not [each for each in await app.call(Diagnose()) if "backup failed" in each.text]
