"""Workers, crews and workflows in the window, with a script for each agent."""

import pytest
from PySide6.QtWidgets import QApplication, QCheckBox, QFrame, QPlainTextEdit, QSystemTrayIcon

from longwatch.core.events import ToolStarted
from longwatch.core.runs import Budget
from longwatch.rpc.methods.runs import ListRuns, StartRun
from longwatch.rpc.methods.runtime import Reload
from longwatch.ui.runs.cards import RunCard
from longwatch.ui.transcript.rows import CallRow
from tests.support import widgets as driving
from tests.support.cast import Cast, spawn, submit, workers_of
from tests.support.library import write
from tests.support.scripted_model import call, fail, hang, say, together
from tests.support.waiting import until
from tests.support.window import buttons, words

CHECKED = """
description: Two writers and a check
steps:
  code: {role: explorer, task: Code}
  manual: {role: explorer, task: Manual, output_schema: {}}
  check: {role: critic, task: Check, needs: [code, manual], verifies: code}
"""


@pytest.fixture
def cast(model):
    return Cast(model)


def cards(window):
    """From the top of the panel down, each with its depth."""
    shown = [card for card in window.frame.runs.findChildren(RunCard) if card.isVisible()]
    shown.sort(key=lambda card: card.mapToGlobal(card.rect().topLeft()).y())
    return [(card.property("depth"), card.accessibleName()) for card in shown]


def boxes(window):
    shown = (box for box in window.frame.findChildren(QPlainTextEdit) if box.isVisible())
    return "\n".join(box.toPlainText() for box in shown)


def steps(window):
    nodes = window.frame.findChildren(QFrame, "step")
    return {node.accessibleName(): node for node in nodes if node.isVisible()}


async def choose(window, card, entry):
    await window.click("More", await window.card(card))
    menu = await until(QApplication.activePopupWidget)
    next(each for each in menu.actions() if each.text() == entry).trigger()
    menu.close()
    await window.in_front()


async def test_workers_nest_under_their_lead_and_are_steered_answered_and_followed_up(
    app, model, cast, launch
):
    cast.script("Map", together(spawn("explorer", "Look"), spawn("critic", "Judge")), say("All mapped."))
    cast.script("Look", call("irc", op="send", to="lead", message="It is <b>big</b>."), hang(), hang())
    cast.script(
        "Judge",
        submit("Which **cart**?", outcome="needs_input"),
        submit("It **wobbles**.", artifacts=["a.md"]),
    )
    window = await launch()
    window.send("Map it")
    await cast.reached("Look", 2)
    crew = [(0, "critic: Judge · Needs you"), (0, "Map it · Working"), (1, "explorer: Look · Working")]
    await until(lambda: cards(window) == crew)
    assert "For “Map it”" in words(await window.card("critic: Judge · Needs you"))
    assert window.chat_list[1:] == window.tabs == ["Map it · Needs you"]
    tray = window.main.make_tray_menu()
    tray.refresh()
    listed = [each.text() for each in tray.actions()]
    tray.deleteLater()
    assert {"Needs you: critic: Which cart?", "Map it"} <= {*listed}
    assert "explorer: Look" not in listed
    await window.click("Messages · 1")
    await window.row("Crew", "explorer → lead · It is <b>big</b>.")
    await window.sees("2 workers (1 working, 1 waiting for you)")

    await window.click("Open critic")
    await window.sees("Worker · Finds flaws")
    await until(lambda: buttons(window.frame, "Task from lead"))
    assert not [name for name in ("Folder", "Role", "Permission mode") if buttons(window.frame, name)]
    assert not window.main.actions["chat.delete"].isEnabled()
    await window.reads("Which cart?")
    assert "**" not in boxes(window) + words(window.frame)
    answer = await until(
        lambda: (found := driving.field(window.frame, "Your answer")) and found.isEnabled() and found
    )
    answer.setFocus()
    window.send("The red one")
    await until(lambda: window.editor.placeholderText().startswith("Send critic a follow-up"))
    await window.reads("It wobbles.\n\nArtifacts: a.md")
    assert (window.transcript().count("Which cart?"), "**" in boxes(window)) == (1, False)
    assert "The user answers: The red one" in cast.heard("Judge")
    cast.script("Judge", submit("The **left** `wheel`."))
    window.press("Ctrl+L")
    window.send("Where?")
    await cast.reached("Judge", 3)
    await until(lambda: buttons(window.frame, "Copy message"))
    assert not buttons(window.frame, "Edit into a new chat")
    await window.click("Back to Map it")
    await window.sees("Done: The left wheel.")

    await choose(window, "explorer: Look · Working", "Suspend")
    await window.click("Resume", await window.card("explorer: Look · Suspended"))
    await choose(window, "explorer: Look · Working", "Steer…")
    await until(lambda: window.editor.placeholderText().startswith("Steer explorer"))
    await choose(window, "explorer: Look · Working", "Stop")
    await window.click("Back to Map it")
    await window.reads("All mapped.")
    await until(lambda: buttons(window.frame, "Message from explorer"))
    await window.close()

    window = await launch()
    await window.sees("Done: The left wheel.")
    await window.click("Workers")
    await window.click_row("Crew", "explorer: Look · Stopped")
    await window.sees("Worker · ")


async def test_a_background_workers_report_is_shown_without_what_only_the_model_needs(cast, launch):
    cast.script("Map", spawn("analyst", "Look", background=True), say("Waiting."), say("Heard."))
    cast.script("Look", submit("No **key**.", outcome="blocked", artifacts=["__init__.py"]))
    window = await launch()
    window.send("Map it")
    await until(lambda: buttons(window.frame, "Report from analyst · blocked"))
    await window.reads("No key.\n\nArtifacts: __init__.py")
    assert "reports:" not in window.transcript()


async def test_after_a_restart_a_workers_question_is_still_shown_once(app, cast, launch):
    cast.script("Map", spawn("critic", "Judge"))
    cast.script("Judge", submit("Which?", outcome="needs_input"))
    await app.send("Map it")
    prompt = await app.prompt()
    await app.kill()

    async def asks_again():
        return len(await app.events(prompt, ToolStarted)) == 2

    await until(asks_again)
    window = await launch()
    await window.click("Review")
    await window.reads("Which?")
    rows = window.main.chat_area.transcript.conversation.model.rows
    assert (window.transcript().count("Which?"), CallRow in map(type, rows)) == (1, False)


async def test_a_large_crew_is_folded_and_its_health_is_shown_when_its_lead_fails(app, model, cast, launch):
    app.configure("[runs]\nat_once = 8")
    crew = together(*(spawn("explorer", "Look") for _ in range(6)))
    cast.script("Map", crew, fail(403, "Out of ink."))
    cast.script("Look", *[together(hang(), submit("Seen."))] * 6)
    window = await launch()
    window.send("Map it")
    await cast.reached("Look", 6)
    await until(lambda: buttons(window.frame.runs, "Show 2 more workers"))
    assert [depth for depth, _ in cards(window)] == [0, 1, 1, 1, 1]
    await window.click("Show 2 more workers")
    await until(lambda: len(cards(window)) == 7)
    for _ in range(6):
        model.release()
    await until(lambda: "When it failed: 6 workers (6 resting)" in boxes(window))


async def test_the_budget_that_is_offered_to_a_lead_covers_what_its_workers_spent(app, cast, launch):
    cast.script("Map", spawn("explorer", "Look"), say("All mapped."))
    cast.script("Look", *(call("find", pattern=name) for name in "ab"), submit("Seen."))
    window = await launch()
    tools = ("find", "spawn_agent", "mcp-read:*")
    lead = (await app.call(StartRun(text="Map it", budget=Budget(tokens=400), tools=tools))).run
    await window.click("Raise budget…", await window.card("Map it · Suspended"))
    dialog = await window.dialog()
    await driving.sees(dialog, "Used 450 tokens")
    ticked = {box.text() for box in dialog.findChildren(QCheckBox) if box.isChecked()}
    assert ticked == {"find", "spawn_agent", "All servers, to read"}
    await driving.press(dialog, "Raise and resume")
    await cast.reached("Map", 2)
    assert (await app.wait(lead)).result == "All mapped."


async def test_a_workflow_is_started_drawn_retried_and_sent_back(app, cast, launch):
    loop = "steps: {a: {role: critic, task: A, needs: [a]}}"
    stranger = "steps: {a: {role: wizard, task: A}}"
    write(app.paths.workflows, {"checked.yaml": CHECKED, "loop.yaml": loop, "stranger.yaml": stranger})
    await app.call(Reload(scope="skills"))
    cast.script("Code", submit("Coded."), hang())
    cast.script("Manual", fail(403, "Out of ink."), submit("Written."))
    cast.script("Check", submit("FAIL A typo."))
    window = await launch()
    window.main.actions["run.workflow"].trigger()
    dialog = await window.dialog()
    window.type("Mend the cart")
    await window.sees("explore → plan → execute → verify", dialog)
    driving.choose(dialog, "Workflow", "loop (did not load)")
    await driving.sees(dialog, "cycle: a needs a")
    driving.choose(dialog, "Workflow", "stranger")
    await driving.press(dialog, "Start workflow")
    await driving.sees(dialog, "There is no role wizard")
    assert await app.call(ListRuns()) == ()
    driving.choose(dialog, "Workflow", "checked")
    await window.click("Start workflow", dialog)
    await window.in_front()
    await until(lambda: window.chat_list[1:] == ["Mend the cart"])
    window.click_chat("Mend the cart")
    await until(lambda: [*steps(window)] == ["code · Done", "manual · Failed", "check · Not reached"])
    await window.sees("When it failed: 2 workers (1 resting, 1 failed)")

    await window.click("Retry manual")
    await until(lambda: [*steps(window)] == ["code · Working", "manual · Done", "check · Waiting"])
    code, manual, check = steps(window).values()
    assert "round 2/3" in words(code)
    assert "Round 2 of 3\nNeeds code, manual\nVerifies code" in check.accessibleDescription()
    code.setFocus()
    for key, node in (("Right", check), ("Right", check), ("Left", code), ("Down", manual)):
        window.press(key)
        assert window.focus is node
    window.press("Return")
    await window.sees("Worker in the role explorer")
    await window.reads("You are doing this step again.")
    assert not steps(window)
    await choose(window, "code: Code · Working", "Stop")
    await window.click("Back to Mend the cart")
    await until(lambda: "code · Stopped" in steps(window))

    await window.sees("Two writers and a check", settings := window.open_settings("skills"))
    assert ("code + manual → check" in words(settings), words(settings).count("Built in")) == (True, 14)
    settings.reject()


async def test_a_crews_end_is_announced_once_and_for_its_lead_alone(launch, app, cast):
    window, titles = await launch(), []
    herald = window.main.make_notifier(QSystemTrayIcon(window.frame))
    herald.announce = lambda subject, title, *_: titles.append(title)
    cast.script("Lead", spawn("explorer", "Look"), say("Done."))
    cast.script("Look", submit("Cups found."), submit("Spoons found."))
    [worker] = await workers_of(app, await app.ask("Lead"))
    await app.ask("And the spoons?", chat=worker.chat)
    await until(lambda: not window.main.state.live_runs())
    assert [title.partition(": ")[2] for title in titles] == ["Lead"]
