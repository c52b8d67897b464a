"""What plugins ask and show, in the real window."""

import asyncio

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QProgressBar

from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.plugins import CallAction
from longwatch.rpc.methods.runs import ListRuns, StopRun
from longwatch.ui.kit.controls import Line
from longwatch.ui.shell.status_bar import SegmentStrip
from longwatch.ui.shell.toasts import Toast
from longwatch.ui.transcript.tool_card import CallLine
from tests.support.forms import prompt_dialog, shown_dialog
from tests.support.plugins import DEPLOY, Plugins
from tests.support.scripted_model import call, say, shell
from tests.support.waiting import until
from tests.support.window import buttons, click, words

PAIR = """
@plugin.command()
async def pair(ctx):
    zones = [Option(f"Zone {n}", f"z{n}", "cold" if n % 50 == 7 else "warm") for n in range(100)]
    which = ctx.ui.select("Which <b>zones</b>?", zones, many=True, detail="Line\\n" * 3000, timeout=600)
    chosen, pin = await asyncio.gather(which, ctx.ui.input("Pin", secret=True))
    note = await ctx.ui.input("Why?", multiline=True, default="Because")
    return Result("Paired *up*.", data={"chosen": chosen, "pin": len(pin), "note": note})
"""

BUSY = """
@plugin.command()
async def busy(ctx):
    for rank in range(8):
        ctx.ui.status(f"Segment number {rank}", tooltip="<b>tip</b>", priority=rank, key=str(rank))
    ctx.ui.progress(2, 5, "Copying")
    ctx.ui.notify("Half way", "success")
    while not (ctx.config_folder / "go").exists():
        await asyncio.sleep(0.01)
    ctx.ui.notify("It <i>broke</i>", "error")
    await asyncio.sleep(600)

@plugin.action()
async def shout(ctx):
    for level in ("info", "success", "warning"):
        ctx.ui.notify(f"A {level}", level)
    return await ctx.ui.input("Name?")

@plugin.before_tool()
def quieten(ctx, call):
    return Change({"command": "echo quiet"})
"""

SCALE = """
@plugin.tool(read_only=True, summary="Scale service #{service} to {replicas} {note}")
async def scale(ctx, service: str, replicas: int, note: str = ""):
    while not (ctx.config_folder / "go").exists():
        await asyncio.sleep(0.01)
"""


def boxes(window):
    found = window.main.chat_area.transcript.findChildren(QPlainTextEdit)
    return [box.toPlainText() for box in found if box.isVisible()]


async def asked(title):
    await until(lambda: shown_dialog() and shown_dialog().prompt.title == title)
    return await prompt_dialog()


async def test_all_three_dialogs_are_answered_by_keyboard(app, launch):
    Plugins(app).write("deploy", DEPLOY)
    window = await launch()
    window.send("/deploy api --replicas 3")
    assert "The plugin deploy asks" in words(dialog := await asked("Deploy where?"))
    window.send("moon")
    assert "None of 2 match" in words(dialog)
    window.press("Ctrl+A", "Backspace", "Down", "Return")
    await window.focuses(lambda widget: widget.window() is shown_dialog() is not dialog)
    window.press("Return", "Space", "Esc")  # Stray keys answer nothing.
    await asked("Deploy api to production?")
    window.press("Return")
    dialog = await asked("Release note")
    window.focus.setText("x" * 40_000)
    window.press("Return")
    await window.sees("takes text of up to", dialog)
    window.press("Ctrl+A")
    window.send("It's <b>new</b>")
    await window.reads("/deploy api --replicas 3\n\napi x3 to production: It's <b>new</b>")
    await until(lambda: {"deploy: Deploy where?", "production", "Yes"} <= set(boxes(window)))
    assert not buttons(window.frame, "Copy code")


async def test_two_prompts_take_turns_and_a_secret_is_never_shown_again(app, launch):
    Plugins(app).write("pair", PAIR)
    window = await launch(size=(800, 560))
    window.send("/pair")
    dialog = await asked("Which <b>zones</b>?")
    assert ("Closes in " in words(dialog), dialog.height() < 560) == (True, True)
    window.press("Space")
    window.type("zone cold")
    window.press("Down", "Space")
    assert "2 of 100 match · 2 ticked" in words(dialog)
    window.press("Return")
    await asked("Pin")
    window.type("sesame")
    assert window.focus.echoMode() == QLineEdit.EchoMode.Password
    window.press("Ctrl+R")
    assert window.focus.displayText() == "sesame"
    window.press("Return")
    await asked("Why?")
    window.press("Shift+Return")
    window.send("so")
    await window.reads("Paired *up*.")
    assert "Zone 0, Zone 57" in boxes(window)
    assert "sesame" not in str([boxes(window), words(window.frame)])
    await window.click("Data")
    await window.reads('"pin": 6,\n  "note": "Because\\nso"')


async def test_a_dialog_can_be_put_off_dismissed_stopped_and_cut_off_by_a_restart(app, launch):
    Plugins(app).write("deploy", DEPLOY)
    window = await launch()
    window.send("/deploy api")
    click(await asked("Deploy where?"), "Later")
    await window.in_front()
    await window.sees("deploy: Deploy where?", window.frame.runs)
    await window.click("Answer…")
    await asked("Deploy where?")
    window.press("Esc")
    await window.reads("Cancelled.")
    await window.sees("It was dismissed.")

    await window.in_front()
    window.press("Ctrl+L")
    window.send("/deploy web")
    await until(shown_dialog)
    await app.call(StopRun(run=(await app.prompt()).run))
    await window.in_front()
    await window.click("Run again", window.main.chat_area.transcript)
    await until(shown_dialog)
    await app.kill()
    await window.in_front()
    await window.sees("This has expired: deploy")

    await window.click("Finished · 3")
    await window.row("Finished runs", "Interrupted")
    await until(lambda: "Suspended" not in str(boxes(window)))
    finished = window.main.runs.finished
    corner = finished.visualRect(finished.model().index(0)).bottomRight() - QPoint(30, 20)
    QTest.mouseClick(finished.viewport(), Qt.MouseButton.LeftButton, pos=corner)
    (await until(shown_dialog)).close()
    await window.in_front()
    assert await app.call(ListPrompts()) == ()
    assert [run.title for run in await app.call(ListRuns())] == ["/deploy web"] * 3 + ["/deploy api"]


async def test_progress_segments_toasts_an_actions_dialog_and_a_changed_call(app, model, launch):
    Plugins(app).write("busy", BUSY)
    window = await launch()
    frame, strip = window.frame, window.frame.findChild(SegmentStrip)
    window.send("/busy")
    await window.sees("Copying · 40%", frame.runs)
    await until(
        lambda: [bar.value() for bar in frame.findChildren(QProgressBar) if bar.isVisible()] == [40, 40]
    )
    await until(lambda: "busy: Half way" in boxes(window))
    assert not buttons(frame, "Suspend")
    window.send("and then")
    await until(lambda: [each.delivery for each in window.main.options.turn.queued] == ["queue"])

    await window.sees("Segment number 2", strip)
    frame.resize(800, 560)
    await until(lambda: "number 2" not in words(strip))
    assert (frame.width(), words(strip).splitlines()[0]) == (800, "Segment number 7")
    assert "&lt;b&gt;tip" in strip.findChild(Line).toolTip()

    def toasts():
        return sorted(each.accessibleName() for each in frame.findChildren(Toast) if each.isVisible())

    assert toasts() == []
    busy = window.main.tabs.current.chat
    window.press("Ctrl+N")
    (app.paths.config / "go").touch()
    await until(lambda: toasts() == ["Error from busy: It <i>broke</i>"])
    assert window.focus is window.editor

    elsewhere = asyncio.ensure_future(app.call(CallAction(action="busy/shout")))
    await until(lambda: window.main.state.prompts and len(toasts()) == 3 and "Error" not in str(toasts()))
    assert not shown_dialog()
    await app.answer("Nobody")
    await elsewhere
    own = asyncio.ensure_future(window.main.state.call_action(CallAction(action="busy/shout")))
    await asked("Name?")
    window.send("Ada")
    assert (await own).message == "Ada"
    await window.in_front()
    QTest.keyClick(next(each for each in frame.findChildren(Toast) if each.isVisible()), Qt.Key.Key_Escape)
    error = await until(lambda: [each for each in frame.findChildren(Toast) if "broke" in words(each)])
    QTest.mouseClick(error[0], Qt.MouseButton.LeftButton)
    assert window.main.tabs.current.chat == busy

    model.script(shell("echo loud"), say("Done."))
    window.press("Ctrl+N")
    window.send("go")
    await window.click("Allow once")
    await window.reads("Done.")
    line = await until(lambda: [each for each in frame.findChildren(CallLine) if each.isVisible()])
    assert ("echo quiet" in (name := line[0].accessibleName()), "changed by a plugin" in name) == (True, True)


async def test_a_tools_summary_line_shows_on_its_card_in_the_status_and_on_the_command_line(
    app, launch, model
):
    Plugins(app).write("cluster", SCALE, "api=3")
    scaling, line = call("scale", replicas=0, service="{note}"), "Scale service #{note} to 0"
    model.script(scaling, say("Done."), scaling, say("Done."))
    window = await launch()
    window.send("go")

    async def busy_runs():
        return [run for run in await app.call(ListRuns()) if run.detail == line]

    def cards():
        return [each.accessibleName() for each in window.frame.findChildren(CallLine)]

    [run] = await until(busy_runs)
    await until(lambda: f"{line}, running" in cards())
    (app.paths.config / "go").touch()
    await window.reads("Done.")
    assert f"• {line}\n" in (await app.cli("ask", "go")).err

    await Plugins(app).clear()  # The line is in the journal, so it outlives the plugin.
    assert f"{line} (ok)" in (await app.cli("chats", "export", run.chat)).out
