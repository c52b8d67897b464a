"""Other users of the computer can enter none of Longwatch's folders."""

import os
import subprocess

import pytest

from longwatch.rpc.methods.settings import SetDefaults
from longwatch.system.files import make_all_private
from longwatch.system.paths import Paths
from tests.support.scripted_model import call, say


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def open_to_others(*paths):
    return [path for path in paths if path.stat().st_mode & 0o077]


def test_the_default_folders_are_private_when_new_and_when_they_were_not(tmp_path):
    del os.environ["LONGWATCH_HOME"]
    make_all_private(paths := Paths.from_environment())
    assert open_to_others(*(tmp_path / "user").rglob("*")) == []

    old = [paths.scratch / "chat", paths.worktrees / "chat", paths.data / "plugins" / "one", paths.memory]
    for folder in old:
        folder.mkdir(parents=True)
    paths.log_file.touch()
    old += [paths.log_file, paths.config, paths.data, paths.data.parent, paths.logs, paths.logs.parent]
    for path in old:
        path.chmod(0o755)
    (users := tmp_path / "models").mkdir()
    paths.models.symlink_to(users)
    make_all_private(paths)
    assert open_to_others(*old, users) == [users]


def test_a_home_that_is_used_as_the_config_folder_keeps_its_mode(tmp_path):
    (home := tmp_path / "user").chmod(0o755)
    make_all_private(paths := Paths.under(home))
    assert open_to_others(home, paths.data) == [home]


async def test_what_a_runtime_makes_is_private_and_the_users_files_are_as_usual(app, model):
    git = ["git", "-C", app.folder, "-c", "user.name=T", "-c", "user.email=t@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    for options in ({}, {"folder": ""}, {"isolated": True}):
        model.script(
            call("write", path="made", content="a"), call("memory_save", name="a", text="b"), say(".")
        )
        await app.ask("go", mode="all", **options)
    paths = app.paths
    inside = (each for each in paths.config.rglob("*") if paths.worktrees not in each.parents[1:])
    folders = [each for each in inside if each.is_dir()]  # A worktree itself has the modes that git gives it.
    assert open_to_others(paths.config, *folders, *paths.data.glob("*.sqlite*"), paths.log_file) == []
    assert (app.folder / "made").stat().st_mode & 0o777 == 0o644


async def test_a_new_config_file_is_private(app):
    app.paths.config_file.unlink()
    await app.call(SetDefaults(runs_at_once=3))
    assert open_to_others(app.paths.config_file) == []
