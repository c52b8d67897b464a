"""What the tray's menu and icon say, quick ask, and the options for working in the background."""

import os
import shlex
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import QMimeData, QUrl
from PySide6.QtWidgets import QApplication, QDialog

from longwatch.core.chats import ChatOptions
from longwatch.rpc.methods.runs import StartRun
from longwatch.ui.tray.tray_icon import TrayStatus
from tests.support.plugins import Plugins
from tests.support.scripted_model import hang, say, shell
from tests.support.waiting import until
from tests.support.window import buttons

GREETER = """
@plugin.command()
async def greet(ctx: Context) -> str:
    return f"Hello, {await ctx.ui.input('Who?')}"
"""


async def test_the_menu_and_the_icon_follow_the_runs_and_keep_their_text_plain(launch, app, model):
    window = await launch()
    state, menu = window.main.state, window.main.make_tray_menu()

    def entries():
        menu.refresh()
        return {action.text(): action for action in menu.actions()}

    assert TrayStatus.of(state).summary == "idle"
    assert not entries()["Suspend all"].isEnabled()
    model.script(shell("ls"), *[hang()] * 7)
    await app.send("Q&A\twith a title that goes on for much longer than any menu is wide")
    await app.prompt()
    for number in range(7):
        await app.call(StartRun(text=f"Task {number}", options=ChatOptions(folder=str(app.folder))))
    await until(lambda: TrayStatus.of(state).summary == "1 prompt waiting for you, 7 runs working")
    assert {"Q&&A with a title that goes on for much longer…", "Task 4", "2 more live…"} <= entries().keys()
    signs = [TrayStatus(prompts, working, "") for prompts, working in ((0, 0), (0, 1), (1, 0), (2, 0))]
    assert len({bytes(sign.icon.pixmap(16).toImage().bits()) for sign in signs}) == len(signs)

    window.frame.hide()
    next(action for text, action in entries().items() if text.startswith("Needs you: ")).trigger()
    await until(lambda: buttons(window.frame, "Allow once"))
    entries()["Suspend all"].trigger()
    await until(lambda: not state.live_runs())
    assert entries()["Resume all"].isEnabled()
    menu.deleteLater()


async def test_choosing_an_entry_again_leads_to_its_one_dialog(launch, app, model):
    model.script(hang())
    Plugins(app).write("greeter", GREETER)
    window = await launch()
    await app.send("/greet")
    prompt = await app.prompt()
    await until(lambda: prompt.id in window.main.state.prompts)
    window.main.background.show_prompt(prompt.id)
    asking = await until(QApplication.activeModalWidget)
    await until(asking.isActiveWindow)
    window.main.background.quick_ask()
    await until(lambda: not asking.isActiveWindow())
    window.main.background.show_prompt(prompt.id)
    await until(asking.isActiveWindow)

    def dialogs():
        return [
            each for each in window.frame.findChildren(QDialog) if each.isVisible() and each is not asking
        ]

    await app.call(StartRun(text="Task", options=ChatOptions(folder=str(app.folder))))
    await until(lambda: any(run.title == "Task" for run in window.main.state.live_runs()))
    for choose in (window.main.actions["app.quit"].trigger, window.main.actions["app.reload"].trigger):
        choose()
        [first] = await until(dialogs)
        choose()
        await until(lambda first=first: [each for each in dialogs() if each is not first])
        [second] = dialogs()
        second.reject()


async def test_quick_ask_keeps_its_draft_and_sends_the_clipboard_only_when_asked_to(launch, app, model):
    window = await launch()
    model.script(say("It is a fence."))
    QApplication.clipboard().setText("```\n/secret")

    async def opened(action):
        window.main.actions[action].trigger()
        await window.focuses(lambda widget: widget.window().windowTitle().startswith("Quick ask"))
        return window.focus.window()

    quick = await opened("chat.copied")
    await window.sees("11 characters · ``` /secret", quick)
    window.type("What is")
    window.press("Esc")
    await window.in_front()
    assert not buttons(await opened("chat.quick"), "Leave the clipboard out")
    await opened("chat.copied")
    window.send(" this?")
    await window.reads("It is a fence.")
    assert model.requests[0].body["messages"][-1]["content"] == "What is this?\n\n````\n```\n/secret\n````"
    assert (quick.isVisible(), window.frame.memory.habits.quick_draft) == (False, "")

    (notes := app.folder / "notes.txt").write_text("Buy milk.")
    (copied := QMimeData()).setUrls([QUrl.fromLocalFile(notes)])
    QApplication.clipboard().setMimeData(copied)
    window.main.actions["chat.copied"].trigger()
    QApplication.clipboard().clear()
    assert not quick.isVisible()
    await until(lambda: window.main.tabs.current.files)


@pytest.mark.skipif(sys.platform != "linux", reason="Desktop entries are Linux's")
async def test_the_background_options_are_saved_where_they_hold_with_no_window(launch, app):
    window = await launch()
    settings = window.open_settings("general")
    await window.click("Keep the computer awake", settings)
    await until(buttons(settings, "Keep the computer awake")[0].isChecked)
    assert "keep_awake = true" in app.paths.config_file.read_text()

    (autostart := Path(os.environ["HOME"], ".config", "autostart")).parent.mkdir(exist_ok=True)
    autostart.touch()
    await window.click("Start at login", settings)
    await window.sees(f"That could not be saved: Not a directory: {autostart}.", settings)
    autostart.unlink()
    await window.click("Start at login", settings)
    [entry] = autostart.iterdir()
    command = shlex.split(entry.read_text().partition("Exec=")[2])
    assert (command[1], command[-1]) == (f"LONGWATCH_HOME={app.paths.config}", "--tray")
    await window.click("Start at login", settings)
    assert not entry.exists()
