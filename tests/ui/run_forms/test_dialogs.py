from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QScrollArea

from longwatch.core.chats import ChatOptions
from longwatch.core.permissions import Mode
from longwatch.core.runs import Budget, Reason, Status
from longwatch.rpc.methods.runs import GetRun, StartRun
from longwatch.ui.run_forms.limits_dialog import edit_limits
from longwatch.ui.run_forms.new_run import new_run
from tests.support.scripted_model import call, hang
from tests.support.waiting import until
from tests.support.widgets import choose, field, fill, key, press, sees, tab_stops
from tests.support.window import words


def tick(dialog, name):
    QTest.keyClick(field(dialog, name), Qt.Key.Key_Space)


def fits(dialog):
    """Whether its form neither scrolls nor leaves room empty."""
    scroll = dialog.findChild(QScrollArea)
    return 0 <= scroll.viewport().height() - scroll.widget().heightForWidth(scroll.widget().width()) < 16


async def test_a_loop_starts_as_it_was_filled_in_and_a_refusal_loses_nothing(open_dialog, state, warm, model):
    model.names = ["other", "scripted"]
    model.script(hang())
    dialog, closed = await open_dialog(new_run, ChatOptions(folder=str(warm.folder), mode=Mode.EDITS))
    assert tab_stops(dialog) == [
        *(
            "Folder",
            "Choose a folder",
            "Work in a worktree",
            "Model",
            "Choose a model",
            "Permissions",
            "Tools and budget",
        ),
        *("Cancel", "Start task", "Task", "Prompt"),
    ]
    fill(dialog, "Prompt", "/loop tidy")
    await press(dialog, "Start task")
    await sees(dialog, "Only a schedule or a chat takes a slash command")
    fill(dialog, "Prompt", "Tidy up\nthe")
    field(dialog, "Prompt").insertPlainText("\N{NO-BREAK SPACE}notes")
    key(dialog, Qt.Key.Key_Escape)
    await closed
    dialog, closed = await open_dialog(new_run, ChatOptions(folder=str(warm.folder), mode=Mode.EDITS))

    field(dialog, "Prompt").setFocus()
    key(dialog, Qt.Key.Key_Backtab)
    key(dialog, Qt.Key.Key_Right)
    fill(dialog, "Goal", "It is tidy")
    fill(dialog, "Iterations", "0")
    key(dialog, Qt.Key.Key_Return)
    await sees(dialog, "from 1 to 10,000")
    fill(dialog, "Iterations", "3")
    await press(dialog, "Choose a model")
    await until(field(dialog, "Models").currentItem)
    key(dialog, Qt.Key.Key_Up)
    key(dialog, Qt.Key.Key_Return)
    await press(dialog, "Tools and budget")
    await sees(dialog, "The minutes end a loop")

    choose(dialog, "Tools", "Only those I choose")
    for name in ("Tools: write", "Tools: shell", "MCP servers: All servers", "MCP servers: notes"):
        tick(dialog, name)
    for name in state.settings.added_tools:
        tick(dialog, f"Added tools: {name}")
    await press(dialog, "Save as…")
    fill(dialog, "Name", "careful")
    key(dialog, Qt.Key.Key_Return)
    await sees(dialog, "inspect, edit, fetch, ask_user, request_restart, spawn_agent, mcp:notes")

    fill(dialog, "Token budget", "200k")
    fill(dialog, "Cost budget", "1,500")
    await press(dialog, "Tools and budget")
    await press(dialog, "Start loop")
    await sees(dialog, "could mean 1500 or 1.5")
    assert field(dialog, "Cost budget").hasFocus()
    fill(dialog, "Cost budget", "0,50")
    key(dialog, Qt.Key.Key_Return)
    await sees(dialog, "price")
    fill(dialog, "Cost budget", "")
    field(dialog, "Prompt").setFocus()
    key(dialog, Qt.Key.Key_Return, Qt.KeyboardModifier.ControlModifier)
    await closed

    (run,) = await until(lambda: [run for run in state.runs.values() if not run.has_ended])
    assert (run.loop.prompt, run.loop.goal, run.loop.iterations) == ("Tidy up\nthe\xa0notes", "It is tidy", 3)
    assert (run.tools, run.budget) == (("careful",), Budget(tokens=200_000))
    chat = await until(lambda: state.chats.get(run.chat))
    assert (chat.folder, chat.model, chat.mode) == (str(warm.folder), "test/other", Mode.EDITS)
    assert state.settings.config.model == "test/scripted"


async def test_a_run_that_reached_its_budget_is_offered_a_higher_one_and_goes_on(
    open_dialog, state, warm, model
):
    model.script(call("find", pattern="*"), hang())
    start = StartRun(text="Look around", tools=("find",), budget=Budget(tokens=1, minutes=30))
    run = (await warm.call(start)).run
    await until(lambda: run.id in state.runs and state.runs[run.id].reason is Reason.TOKEN_CAP, 60)
    dialog, closed = await open_dialog(edit_limits, state.runs[run.id])
    tokens = field(dialog, "Token budget")
    proposed = tokens.text()
    assert tokens.hasFocus()
    assert "It reached its budget of 1 token." in words(dialog)
    await until(lambda: fits(dialog))
    fill(dialog, "Token budget", "2")
    key(dialog, Qt.Key.Key_Return)
    await sees(dialog, "That is not enough")
    fill(dialog, "Token budget", proposed)
    await press(dialog, "Raise and resume")
    await closed
    await model.reached(step=2)
    run = await warm.call(GetRun(run=run.id))
    assert (run.status, run.tools, run.budget.minutes) == (Status.RUNNING, ("find",), 30)

    dialog, closed = await open_dialog(edit_limits, run)
    await until(lambda: fits(dialog))
    with_boxes = dialog.height()
    choose(dialog, "Tools", "All tools")
    await until(lambda: dialog.height() < with_boxes and fits(dialog))
    dialog.move(0, dialog.screen().availableGeometry().bottom() - dialog.frameGeometry().height())
    choose(dialog, "Tools", "Only those I choose")
    await until(lambda: dialog.height() == with_boxes)
    assert dialog.screen().availableGeometry().contains(dialog.frameGeometry())
    choose(dialog, "Tools", "All tools")
    fill(dialog, "Token budget", "")
    await press(dialog, "Save")
    await closed
    run = await warm.call(GetRun(run=run.id))
    assert (run.tools, run.budget) == (("all",), Budget(minutes=30))
