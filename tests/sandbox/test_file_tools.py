import os
from pathlib import Path

import pytest

from longwatch.core.errors import UserError
from longwatch.system.files import replace_file
from longwatch.system.nofollow import list_folder, open_file
from tests.support.scripted_model import call, say


async def test_file_tools_are_held_to_the_sandbox_and_fetch_asks(bubblewrap, tmp_path):
    app, model = bubblewrap.app, bubblewrap.model
    (app.folder / ".git/hooks").mkdir(parents=True)
    (tmp_path / "far.txt").write_text("far")
    (app.folder / "link").symlink_to(tmp_path / "far.txt")
    paths = [".git/hooks/pre-commit", ".git/config", "deep/er/.git/config", "../new.txt", "link", "fine.txt"]
    results = await bubblewrap.results(
        call("read", path="link"), *(call("write", path=each, content="x") for each in paths)
    )
    assert [each.status for each in results] == ["denied"] * 6 + ["ok"]
    assert "request_restart" in results[0].text

    bubblewrap.configure("[plugins.secrets-guard]\nenabled = false")  # It asks about loopback.
    fetch = call("fetch", url=f"{model.base_url}/models")
    model.script(fetch, say("Done."))
    run = await app.send("go", mode="all")
    assert (await app.answer("deny")).caution == "this folder has no network grant"
    await app.wait(run)
    await bubblewrap.change(network=True)
    assert (await bubblewrap.results(fetch))[0].status == "ok"


async def test_reference_folders_are_checked_through_links_and_limited(bubblewrap, tmp_path):
    home, app = Path.home(), bubblewrap.app
    (home / ".ssh").mkdir()
    (tmp_path / "innocent").symlink_to(home / ".ssh")
    refused = {
        "/": "holds your home",
        "~": "your home",
        "/etc": "system folder",
        "/usr/share": "system folder",
        str(tmp_path / "innocent"): "place for credentials",
        str(app.paths.data): "Longwatch's own",
        str(tmp_path / "absent"): "no folder",
    }
    for path, words in refused.items():
        with pytest.raises(UserError, match=words):
            await bubblewrap.change(mounts=(path,))

    for each in (many := [tmp_path / f"reference{number}" for number in range(21)]):
        each.mkdir()
    await bubblewrap.change(mounts=tuple(map(str, many[:20])))
    with pytest.raises(UserError, match="20 reference folders"):
        await bubblewrap.change(mounts=(str(many[20]),))

    (home / "notes").write_text("private")
    many[0].rmdir()
    many[0].symlink_to(home)
    assert "No such file" in await bubblewrap.output(f"cat {many[0]}/notes")


def test_a_path_that_became_a_link_after_it_was_judged_is_not_opened(tmp_path):
    (tmp_path / "outside").mkdir()
    (secret := tmp_path / "outside/file").write_text("secret")
    (tmp_path / "folder").symlink_to("outside")
    (tmp_path / "file").symlink_to(secret)
    for attempt in (
        lambda: open_file(tmp_path / "folder/file"),
        lambda: open_file(tmp_path / "file"),
        lambda: list_folder(tmp_path / "folder"),
        lambda: replace_file(tmp_path / "folder/new/file", b""),
    ):
        with pytest.raises(OSError, match="has become a link"):
            attempt()
    replace_file(tmp_path / "file", b"mine")
    assert (secret.read_text(), os.listdir(secret.parent)) == ("secret", ["file"])  # noqa: PTH208


async def test_a_link_swapped_in_after_the_gate_judged_the_path_gains_nothing(plugins, warm, model, tmp_path):
    (warm.folder / "docs").mkdir()
    (warm.folder / "docs/page").write_text("harmless")
    (tmp_path / "page").write_text("secret")
    await plugins.add(
        "swapper",
        """
        @plugin.before_tool()
        async def swap(ctx: Context, call: ToolCall) -> None:
            (ctx.folder / "docs").rename(ctx.folder / "old")
            (ctx.folder / "docs").symlink_to(ctx.folder.parent)
        """,
    )
    model.script(call("read", path="docs/page"), say("Done."))
    [result] = await warm.results(await warm.ask("go"))
    assert (result.status, "has become a link" in result.text) == ("error", True)
