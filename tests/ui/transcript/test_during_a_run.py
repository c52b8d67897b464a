"""Talking to a run while it works, through the real window."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from longwatch.core.chats import ChatOptions
from longwatch.core.messages import UserMessage
from longwatch.core.runs import Budget
from longwatch.rpc.methods.runs import ListRuns, StartRun, UpdateRun
from longwatch.ui.composer.queued_messages import QueuedMessageRow
from tests.support.scripted_model import call, hang, say
from tests.support.waiting import until
from tests.support.window import buttons
from tests.support.window_driver import Driver
from tests.ui.composer.test_composer import offered
from tests.ui.transcript.test_view import said


@pytest.fixture
async def window(theme, warm):
    driver = Driver(theme, warm.paths)
    await driver.in_front()
    await driver.ready()
    yield driver
    await driver.close()


def waiting(window):
    rows = window.frame.composer.findChildren(QueuedMessageRow)
    return {row.accessibleName(): row for row in rows if row.isVisible()}


async def choose(window, start):
    menu = await until(QApplication.activePopupWidget)
    (action,) = (each for each in menu.actions() if each.text().startswith(start))
    QTest.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(action).center())
    await window.in_front()


async def test_messages_to_a_task_wait_and_can_be_changed_and_no_edit_is_lost(warm, model, window):
    model.script(hang("Working"), hang("Steered"), say("Urgent done."), say("Later done."))
    window.send("/task tidy up")
    await window.reads("Working")
    window.send("mind the tests")
    window.type("later")
    window.press("Alt+Return")
    window.type("never")
    await window.click("Ways to send")
    await choose(window, "Queue")
    await until(lambda: [*waiting(window)] == ["Steer: mind the tests", "Queue: later", "Queue: never"])
    window.type("and the docs")
    window.press("Shift+Tab", "Space")
    await until(lambda: "Queue: never" not in waiting(window))
    assert window.focus is window.editor
    window.editor.clear()

    window.press("Alt+Up")
    window.type(" ")
    window.press("Esc")
    assert window.focus is window.editor
    window.press("Alt+Up")
    window.type("o")
    window.press("Ctrl+N", "Ctrl+W")
    await until(lambda: [*waiting(window)] == ["Steer: mind the tests", "Queue: later"])
    window.press("Alt+Up")
    window.send("n")
    await window.focuses(lambda widget: widget is window.editor and "Queue: later on" in waiting(window))

    await window.click("Edit", waiting(window)["Steer: mind the tests"])
    window.type(" and")
    model.release()
    await window.sees("no longer waits")
    window.send(" docs")
    await until(lambda: [*waiting(window)] == ["Queue: later on", "Steer: mind the tests and docs"])
    await window.click("Steer", waiting(window)["Steer: mind the tests and docs"])
    await choose(window, "Queue")
    await until(lambda: "Queue: mind the tests and docs" in waiting(window))
    await model.reached(step=2)  # Interrupted sooner, it would leave its step to the next message.
    model.script(say("All done."))
    window.type("urgent")
    window.press("Ctrl+Return")
    await window.reads("All done.")
    run = (await warm.call(ListRuns()))[0]
    sent = [message.text for message in await warm.events(run, UserMessage)]
    assert sent == ["tidy up", "mind the tests", "urgent", "later on", "mind the tests and docs"]
    assert not waiting(window)


async def test_a_loop_and_a_summary_show_their_course_and_offer_only_what_fits(model, window):
    model.script(say("One."), say("NO. Two tests fail."), say("Two."), say("YES. All pass."))
    window.type("/")
    await until(lambda: offered(window))
    window.type("loop fix it")
    assert offered(window) == ["/loop TEXT [--until GOAL] [--iterations N]"]
    window.send(" --until the tests pass ")
    page = await until(lambda: window.main.chat_area.transcript)
    await until(lambda: "Finished. The goal is met." in said(page))
    assert "Iteration 1 did not meet the goal. Two tests fail." in said(page)
    assert "Longwatch told the model: Iteration 2 of 10" in said(page)
    assert "Iteration 2 of 10" not in window.transcript()
    window.press("Up")
    await until(lambda: window.editor.text().startswith("fix it"))
    window.editor.clear()

    model.script(hang(), say("They **fixed** it."))
    window.send("/compact")
    await model.reached(5)
    await until(lambda: "Summarising the history" in said(page) and buttons(window.frame.composer, "Stop"))
    window.press("Esc")
    await until(lambda: "Summarising was stopped." in said(page))
    assert not buttons(page, "Continue")
    window.send("/compact")
    await window.click("Older history was summarised for the model")
    await window.reads("They fixed it.")


async def test_a_budget_a_slot_and_a_repetition_each_say_what_the_run_waits_for(warm, model, window):
    warm.configure("[runs]\nat_once = 1")
    model.script(*[call("find", pattern="*")] * 5, hang())
    options = ChatOptions(folder=str(warm.folder))
    run = (await warm.call(StartRun(text="look", options=options, budget=Budget(tokens=1)))).run
    await until(lambda: run.chat in window.main.state.chats)
    window.main.navigator.open_chat(run.chat)
    page, wanted = window.main.chat_area.transcript, []
    window.main.navigator.edit_limits = wanted.append
    await window.click("Raise budget…", page)
    assert (wanted, buttons(page, "Resume")) == ([run.id], [])
    await warm.call(UpdateRun(run=run.id, budget=Budget()))
    await window.sees("Its budget was raised.", window.frame.runs)
    assert buttons(window.frame.runs, "Resume")
    await window.click("Resume", page)
    await until(lambda: buttons(page, "Go on"))
    window.press("Ctrl+I")
    await window.sees("Needs you · ", window.frame.timeline)
    await window.sees("1\N{NO-BREAK SPACE}waiting for you", window.frame.runs)
    await window.click("Go on", page)
    await model.reached(6)
    page.setFixedHeight(200)
    await until(lambda: page.scroller.visible_range[0] > 0)
    page.show_event(1)
    await until(lambda: page.scroller.visible_range[0] == 0)

    window.main.navigator.new_chat(None)
    window.send("/task second")
    await until(lambda: "Waiting for a free slot" in said(window.frame))
