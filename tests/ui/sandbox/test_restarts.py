"""Restart requests, reviewed and followed in the window, with real Podman."""

import json

from PySide6.QtWidgets import QApplication, QPlainTextEdit

from longwatch.core.sandbox import Grants
from tests.support.scripted_model import call, hang, say, shell
from tests.support.waiting import until
from tests.support.widgets import dialog_over, field, fill
from tests.support.window import buttons, words


def wish(package, reason="It is needed."):
    return call("request_restart", reason=reason, packages=[package])


def said(request):
    return json.dumps(request.body["messages"][1:])


def boxes(root):
    return [box.toPlainText() for box in root.findChildren(QPlainTextEdit) if box.isVisible()]


async def in_a_long_step(app, title):
    """A run that holds a restart up at its pause, until the file `go` is there."""
    run = await app.send(title, mode="all")
    await until((app.folder / "begun").exists)
    return run


LONG_STEP = shell("touch begun; until [ -e go ]; do sleep 0.1; done")


async def test_the_agent_gets_its_package_while_another_run_is_paused_and_resumed(container, window_in):
    app, model = container.app, container.model
    model.script(shell("greet"), wish("greet", "I need <b>greet</b>."), hang(), LONG_STEP)
    window = await window_in(app.folder)
    await window.sees("Sandbox: Podman, no network", window.frame.status)
    window.send("Say hello")
    await window.click("Allow once")
    dialog = await window.dialog()
    await window.sees("The agent asks, in “Say hello”", dialog)
    assert boxes(dialog) == ["+ Package: greet", "I need <b>greet</b>."]
    assert "No other run." in words(dialog)
    await until(buttons(dialog, "Restart")[0].isEnabled)
    window.press("Return", "Space")  # Neither accepts it.

    other = await app.send("Bystander")
    await model.reached(3)
    slow = await in_a_long_step(app, "Slow")
    await window.sees("Pauses 2 runs", dialog)
    assert "Bystander" in words(dialog)

    def respond(request):
        if "Say hello" not in said(request):
            return say("Carried on.")
        return say("It says that it works.") if "greet works" in said(request) else shell("greet")

    model.respond = respond
    await window.click("Restart", dialog)
    await window.card("Bystander · Paused for a restart")
    await window.sees("Letting 2 runs finish a step", await window.card("Container restart · Under way"))
    assert "Sandbox: Podman, restarting…" in words(window.frame.status)
    (app.folder / "go").touch()
    done = await window.card("Container restart · Done")
    await window.click("Allow once")
    await window.reads("It says that it works.")
    await window.sees("Added: Package: greet.", done)
    assert {"+ Package: greet", "Accepted."} <= {*boxes(window.main.chat_area.transcript)}
    assert [((ended := await app.wait(run)).result, ended.resumes) for run in (other, slow)] == [
        ("Carried on.", 1)
    ] * 2
    assert [run.resumes for run in window.main.state.runs.values() if run.title == "Say hello"] == [0]
    await window.click("Dismiss", done)
    await until(lambda: "Container restart" not in words(window.frame.runs))

    before = container.containers()
    window.main.actions["app.restart"].trigger()
    await window.sees("The container was restarted and is back. Its grants are the same.")
    assert container.containers() != before


async def test_a_denial_a_failed_build_and_a_cancelled_one_say_why(container, window_in, launch):
    app, model = container.app, container.model
    model.script(wish("greet"), hang(), wish("slow"), wish("no-such-package"), say("I give up."))
    window = await window_in(app.folder)
    window.send("Try")
    await window.dialog()
    await window.click("Later", QApplication.activeWindow())
    await window.in_front()
    chat = window.main.chat_area.transcript
    await until(lambda: buttons(chat, "Deny") and buttons(chat, "Deny")[0].isEnabled())
    fill(chat, "Note for the model", "Use Python.")
    field(chat, "Note for the model").insert(" Please." * 5000 + " Thanks.")
    await app.send("Bystander")
    await window.sees("Pauses 1 run", chat)
    await model.reached(2)
    window.press("Return")

    await window.click("Restart", await window.dialog())
    assert "They say: Use Python." in said(model.requests[2])
    assert "Please. Thanks." in said(model.requests[2])
    await window.in_front()
    await window.sees("Unpacking slowly", window.frame.runs)
    await window.click("Build log", card := await window.card("Container restart · Under way"))
    log = await dialog_over(window.frame)
    await until(lambda: field(log, "Build log").toPlainText().endswith("Unpacking slowly"))
    await window.sees("Building…", log)
    await window.click("Cancel", card)

    await window.click("Restart", await window.dialog())
    failed = await window.card("Container restart · Failed")
    await window.sees("E: Unable to locate package no-such-package", failed)
    await until(lambda: "Unable to locate package" in field(log, "Build log").toPlainText())
    await window.click("Close", log)
    await window.reads("I give up.")
    assert "The user cancelled it." in said(model.requests[-1])
    assert await container.grants() == Grants()

    await window.close()
    window = await launch()
    await window.click("Dismiss", await window.card("Container restart · Failed"))
    await until(lambda: "Container restart" not in words(window.frame.runs))
    await window.close()
    window = await launch()
    await window.card("Bystander · Working")
    assert "Container restart" not in words(window.frame.runs)


async def test_a_restart_that_is_accepted_from_the_tray_outlives_a_killed_runtime(container, window_in):
    app, model = container.app, container.model
    model.script(LONG_STEP, hang(), wish("wave"))
    window = await window_in(app.folder)
    await in_a_long_step(app, "Slow")
    other = await app.send("Bystander")
    await model.reached(2)
    asker = await app.send("Asks", mode="all")
    await window.sees("Package: wave", await window.card("Asks · Needs you"))
    (menu := window.main.make_tray_menu()).refresh()
    [entry] = [each for each in menu.actions() if each.text().startswith("Needs you: Restart the container?")]
    entry.trigger()
    menu.deleteLater()
    await window.click("Restart", await window.dialog())
    await window.card("Bystander · Paused for a restart")

    model.respond = lambda request: (
        shell("wave") if "Asks" in said(request) and "wave works" not in said(request) else say("Done.")
    )
    await app.kill()
    await window.card("Container restart · Done")
    assert [(await app.wait(run)).status for run in (asker, other)] == ["completed"] * 2
    assert [each.text for each in await app.results(asker)] == [
        "The container was restarted and is back. Added: Package: wave.",
        "wave works\n",
    ]


async def test_a_first_build_that_no_restart_asked_for_shows_too(container, window_in):
    app = container.app
    container.configure('packages = ["slow"]')
    container.model.script(shell("true"))
    window = await window_in(app.folder)
    await app.send("First", mode="all")
    await window.sees("Unpacking slowly", await window.card("Container image · Building"))
    assert "Sandbox: Podman, building…" in words(window.frame.status)
    await window.click("Stop", window.frame.runs)
    await until(lambda: "Container image" not in words(window.frame.runs))
