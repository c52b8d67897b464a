"""The window's process on a desktop with a real tray, keyring and notification service, and with none."""

import asyncio
import sys
import time

import pytest

from longwatch.core.runs import Status
from longwatch.rpc.methods.chats import ListChats
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.models import SaveProvider
from longwatch.rpc.methods.plugins import CallAction
from longwatch.rpc.methods.runs import GetRun
from longwatch.rpc.methods.settings import GetSettings
from longwatch.system.notifications import notify
from longwatch.system.single_instance import is_locked
from tests.support.desktop import desktop, xdotool
from tests.support.plugins import Plugins
from tests.support.scripted_model import hang, say
from tests.support.waiting import until

__all__ = ["desktop"]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="X11 and D-Bus are Linux's")

GREETER = """
@plugin.action(title="Greet", tray=True)
async def greet(ctx: Context) -> str:
    return f"Hello, {await ctx.ui.input('Who?')}"
"""


def menu(*, prompts=(), runs=()):
    sections = (
        ("Show", "New chat", "Quick ask", "Clipboard"),
        prompts,
        (*runs, "Suspend all", "Resume all"),
        ("Greet",),
        ("Reload", "Restart", "Quit"),
    )
    return [section for section in sections if section]


async def becomes(app, run, status):
    async def has_it():
        return (await app.call(GetRun(run=run.id))).status is status

    await until(has_it)


async def test_with_the_window_closed_the_tray_and_notifications_do_its_work(desktop, app, model):
    await desktop.add_tray()
    await desktop.add_notifications()
    await desktop.add_keyring()
    Plugins(app).write("greeter", GREETER)
    provider = (await app.call(GetSettings())).config.providers["test"]
    await app.call(SaveProvider(name="test", provider=provider, key="sk-in-the-keyring"))
    await app.close()  # So that the key is read back.
    assert "sk-" not in app.paths.key_file.read_text()
    model.script(hang(), say("Fish <b>& chips"), hang())
    run = await app.send("Cook dinner")
    window = desktop.launch()
    await model.reached(step=1)
    assert model.requests[0].headers["authorization"] == "Bearer sk-in-the-keyring"
    await desktop.in_front("^Longwatch$")
    await desktop.tray_with_icon()
    xdotool("key", "alt+F4")
    await desktop.notified("Longwatch is still in the tray")

    async def answered():  # A new dialog ignores keys for half a second.
        xdotool("key", "ctrl+a", "A", "d", "a", "Return", "sleep", 0.2)
        return not await app.call(ListPrompts())

    from_a_script = asyncio.create_task(app.call(CallAction(action="greeter/greet")))
    await desktop.notified("Needs you: greeter")
    assert not desktop.find("greeter")
    await desktop.choose(menu(prompts=["Who?"], runs=["Cook dinner"]), "Who?")
    await desktop.in_front("greeter")
    await until(answered)
    assert (await from_a_script).message == "Hello, Ada"

    live = menu(runs=["Cook dinner"])
    await desktop.choose(live, "Greet")
    await desktop.in_front("greeter")
    await until(answered)
    await desktop.notified("Hello, Ada")
    await desktop.choose(live, "Restart")
    await desktop.notified("There is nothing to restart")
    await desktop.choose(live, "Cook dinner", "Suspend")
    await becomes(app, run, Status.SUSPENDED)
    await desktop.choose(menu(), "Resume all")
    await desktop.notified("Fish &lt;b&gt;&amp; chips")
    assert not desktop.find(" - Longwatch$")
    await desktop.click_notification()
    await desktop.in_front("^Cook dinner - Longwatch$")

    run = await app.send("Wash up")
    await model.reached(step=3)
    xdotool("key", "alt+F4")
    await until(lambda: not desktop.find(" - Longwatch$"))
    await desktop.choose(menu(runs=["Wash up"]), "Quit")
    await desktop.in_front("^Quit Longwatch")
    xdotool("key", "Return")
    await desktop.left(window)
    await until(lambda: not is_locked(app.paths))
    await becomes(app, run, Status.SUSPENDED)


async def test_the_menu_opens_over_a_balloon_and_quit_ends_a_closed_window(desktop, app):
    await desktop.add_tray()
    window = desktop.launch()
    await desktop.in_front("^Longwatch$")
    await desktop.tray_with_icon()
    xdotool("key", "alt+F4")
    balloon = await until(desktop.popup)
    await desktop.click_icon(3)
    desktop.choose_last(await until(lambda: (shown := desktop.popup()) != balloon and shown))  # Quit
    await desktop.left(window)


async def test_a_click_on_the_icon_brings_a_closed_window_back(desktop, app):
    await desktop.add_tray()
    await desktop.add_notifications()
    window = desktop.launch()
    await desktop.in_front("^Longwatch$")
    await desktop.tray_with_icon()
    xdotool("key", "alt+F4")
    await desktop.notified("Longwatch is still in the tray")
    await until(lambda: not desktop.find("^Longwatch$"))
    await desktop.click_icon()
    await desktop.in_front("^Longwatch$")
    await desktop.left(window, interrupt=True)


async def test_with_no_tray_later_launches_reach_the_one_window_and_closing_ends_it(desktop, app):
    killed = desktop.launch()
    await desktop.in_front("^Longwatch$")
    killed.kill()
    await until(lambda: not desktop.find("^Longwatch$"))

    rivals = [desktop.launch(), desktop.launch()]
    later = await until(lambda: next((each for each in rivals if each.poll() is not None), None))
    await desktop.left(later)
    [window] = set(rivals) - {later}
    await desktop.in_front("^Longwatch$")
    xdotool("getactivewindow", "windowminimize", "--sync")
    await desktop.left(desktop.launch("--quick"))
    await desktop.in_front("^Quick ask")
    xdotool("type", "--delay", 1, "/title Asked quickly")
    xdotool("key", "Return")
    await desktop.in_front("^Asked quickly - Longwatch$")
    assert [chat.title for chat in await app.call(ListChats())] == ["Asked quickly"]
    xdotool("getactivewindow", "windowminimize", "--sync")
    (notes := app.folder / "my notes.txt").write_text("Buy milk.")
    await desktop.left(desktop.launch(notes.name, cwd=app.folder))
    await desktop.in_front("^Asked quickly - Longwatch$")
    await until(lambda: notes.name in (app.paths.data / "window.json").read_text())
    (dropped := app.folder / "dropped.txt").write_text("And bread.")
    await desktop.drop(dropped)
    await until(lambda: dropped.name in (app.paths.data / "window.json").read_text())
    xdotool("key", "alt+F4")
    await desktop.left(window)

    alone = desktop.launch("--quick")
    await desktop.in_front("^Quick ask")
    xdotool("key", "Escape")
    await desktop.left(alone)
    assert is_locked(app.paths)


async def test_a_notification_that_is_withdrawn_at_any_moment_goes_quietly(desktop):
    await desktop.add_notifications()
    for ticks in range(30):
        showing = asyncio.create_task(notify("Title", "Text", print))
        for _ in range(ticks):
            await asyncio.sleep(0)
            time.sleep(0.003)  # So that a reply lands in the same tick as the withdrawal.
        showing.cancel()
        await asyncio.wait([showing])
        assert showing.cancelled()
    await until(lambda: not desktop.find("^Dunst$"))
