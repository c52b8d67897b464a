"""Finding plugins, and what becomes of those that fail."""

import asyncio
import os
import subprocess
import sys
import zipfile

import psutil
import pytest

from longwatch.core.errors import UserError
from longwatch.rpc.methods.plugins import ConfigurePlugin, ListPlugins
from longwatch.rpc.methods.runs import StopRun
from longwatch.rpc.methods.runtime import Reload
from tests.support.plugins import DEPLOY
from tests.support.scripted_model import call, say, shell
from tests.support.waiting import until

HELLO = "@plugin.command()\ndef hello(ctx):\n    return {!r}\n"


async def states(app):
    return {state.name: state for state in await app.call(ListPlugins()) if state.source != "bundled"}


async def test_each_broken_plugin_is_reported_with_its_line_and_the_rest_work(warm, plugins):
    broken = {
        "syntax": ("def oops(:", "SyntaxError"),
        "lacking": ("import no_such_module", "No module named 'no_such_module'"),
        "leaving": ("raise SystemExit(3)", "SystemExit: 3"),
        "bare": ("@plugin.command\ndef bare(ctx): ...", "with parentheses"),
        "typed": ("@plugin.command()\ndef typed(ctx, when: set): ...", "parameter when whose type"),
        "hasty": ("@plugin.command()\ndef hasty(name: str): ...", "must take a context"),
        "never": ("@plugin.job('61 * * * *')\ndef never(ctx): ...", "cannot be scheduled"),
        "vague": ("@plugin.tool(summary='See {what}')\ndef see(ctx): ...", "no parameter what"),
        "wordy": ("@plugin.tool(summary=print)\ndef see(ctx): ...", "one line of up to 200"),
        "future": ("Plugin('future', api=99)", "needs plugin API 99"),
    }
    for name, (body, _) in broken.items():
        plugins.write(name, body)
    plugins.write(
        "good", HELLO.format("Hi.") + "@plugin.command()\ndef boom(ctx):\n    raise SystemExit('bang')"
    )
    (warm.folder / "plugins").mkdir()
    (warm.folder / "plugins/theirs.py").write_text("raise SystemExit")

    assert not (await plugins.reload()).ok
    found = await states(warm)
    assert found.keys() == {*broken, "good"}
    for name, (_, cause) in broken.items():
        assert (found[name].status, cause in found[name].error) == ("failed", True), found[name].error
        assert f"{name}.py, line 3" in found[name].error
    failed = await warm.ask("/boom")
    assert (failed.status, failed.detail.endswith("good.py, line 8).")) == ("failed", True)
    assert (await warm.ask("/hello")).result == "Hi."


async def test_a_plugin_that_hangs_holds_up_only_itself(warm, model, plugins):
    plugins.write("good", HELLO.format("Hi."))
    plugins.write(
        "spin",
        "@plugin.command()\ndef spin(ctx):\n    ctx.ui.notify('Off')\n    while ctx: pass\n"
        + HELLO.replace("hello", "spun").format("Back."),
    )
    await plugins.add(
        "stuck", "@plugin.before_tool()\nasync def wait(ctx, call):\n    await asyncio.sleep(600)"
    )
    model.script(shell("touch made"), say("Blocked."))
    guarded = await warm.send("go", mode="all")
    await until(lambda: model.requests)

    spinning = await warm.send("/spin")

    async def has_begun():
        return any(event.type == "note" for event in await warm.events(spinning))

    await until(has_begun)
    assert (await warm.ask("/hello")).result == "Hi."
    await warm.call(StopRun(run=spinning.id))
    assert (await warm.ask("/spun")).result == "Back."

    plugins.write("slow", "time.sleep(600)")
    reloading = asyncio.create_task(plugins.reload())
    assert (await warm.ask("/hello")).result == "Hi."
    [blocked] = await warm.results(await warm.wait(guarded))
    assert (blocked.status, "stuck.py, line 5" in blocked.text, any(warm.folder.iterdir())) == (
        "denied",
        True,
        False,
    )
    assert "did not finish within 10 s" in (detail := (await reloading).detail)
    assert "slow.py, line 3" in detail


async def test_a_reload_keeps_the_last_good_version_and_live_runs_go_on(warm, plugins, tmp_path):
    sleeper = f"echo $$ > {tmp_path}/pid; exec sleep 600"
    tick = f"@plugin.task()\nasync def tick(ctx):\n    await ctx.execute('sh', '-c', {sleeper!r})\n"
    asking = "@plugin.command()\nasync def ask(ctx):\n    return 'Old ' + await ctx.ui.input('Word')\n"
    await plugins.add("changing", HELLO.format("One") + asking + tick)
    pid = int(await until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
    live = await warm.send("/ask")
    await warm.prompt()

    plugins.write("changing", "def oops(:")
    warm.paths.config_file.write_text("[broken")
    report = (await warm.ask("/reload")).result.splitlines()
    assert [line.split()[:2] for line in report[:2]] == [["config", "failed"], ["plugins", "failed"]]
    assert (all(" ok " in line for line in report[2:-1]), report[-1]) == (True, "2 failures")
    warm.configure()
    assert (await warm.ask("/hello")).result == "One"

    await plugins.add("changing", HELLO.format("Two"))
    await warm.answer("news")
    assert ((await warm.wait(live)).result, (await warm.ask("/hello")).result) == ("Old news", "Two")
    await until(lambda: not psutil.pid_exists(pid))


async def test_a_call_that_waits_for_approval_outlasts_a_reload(warm, model, plugins):
    await plugins.add("deploy", DEPLOY)
    model.script(call("replicas", service="api"), say("Three."))
    run = await warm.send("go")
    await warm.prompt()
    await plugins.reload()
    await warm.answer("allow")
    assert [result.text for result in await warm.results(await warm.wait(run))] == ["api has 3."]


async def test_one_that_is_off_is_not_even_imported_and_a_guard_that_cannot_load_blocks(warm, model, plugins):
    guard = "@plugin.before_tool()\ndef guard(ctx, call): ...\n"
    warm.configure("[plugins.off]\nenabled = false\n[plugins.guard]\nstrict = true")
    plugins.write("off", f"open({str(warm.folder / 'ran')!r}, 'w')\n" + HELLO.format("On."))
    plugins.write("guard", guard)
    await warm.call(Reload())
    assert ((await states(warm))["off"].status, any(warm.folder.iterdir())) == ("disabled", False)
    with pytest.raises(UserError, match="no command /hello"):
        await warm.send("/hello")
    model.script(shell("true"), say("Oh."))
    [blocked] = await warm.results(await warm.ask("go", mode="all"))
    assert (blocked.status, "has no setting strict" in blocked.text) == ("denied", True)

    assert (await warm.call(ConfigurePlugin(name="off", enabled=True))).status == "loaded"
    assert (await warm.ask("/hello")).result == "On."


@pytest.mark.parametrize("shortcut", [None])  # Only a new interpreter reads PYTHONPATH.
async def test_a_package_in_the_folder_and_an_installed_wheel_are_found(app, tmp_path):
    head = "from longwatch.plugin import Plugin\nfrom .words import WORD\nplugin = Plugin({!r})\n"
    command = "@plugin.command({!r})\ndef say(ctx):\n    return WORD\n"
    package = app.paths.plugins / "folder"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(head.format("local") + command.format("near"))
    (package / "words.py").write_text("WORD = 'Near.'")
    files = {
        "greeter/__init__.py": head.format("greeter") + command.format("far"),
        "greeter/words.py": "WORD = 'Far.'",
        "greeter-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n",
        "greeter-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "greeter-1.0.dist-info/entry_points.txt": "[longwatch.plugins]\ngreeter = greeter:plugin\n",
        "greeter-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(wheel := tmp_path / "greeter-1.0-py3-none-any.whl", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    os.environ["PYTHONPATH"] = site = str(tmp_path / "site")
    install = [
        sys.executable,
        "-m",
        "pip",
        "--isolated",
        "install",
        "-q",
        "--no-index",
        "--target",
        site,
        wheel,
    ]
    subprocess.run(install, check=True, capture_output=True)

    assert [(await app.ask(text)).result for text in ("/near", "/far")] == ["Near.", "Far."]
    assert [(each.name, each.source) for each in (await states(app)).values()] == [
        ("local", "file"),
        ("greeter", "package"),
    ]
    (package / "words.py").write_text("WORD = 'Next.'")
    await app.call(Reload(scope="plugins"))
    assert [(await app.ask(text)).result for text in ("/near", "/far")] == ["Next.", "Far."]
