import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QScrollArea

from longwatch.core.permissions import Mode
from longwatch.rpc.methods.chats import DeleteChat
from longwatch.rpc.methods.runs import GetRun
from longwatch.rpc.methods.settings import SaveToolList
from tests.support.waiting import until
from tests.support.widgets import choose, dialog_over, field, fill, key, press, sees
from tests.support.window_driver import settings_dialog


@pytest.fixture
def open_page(theme, state, show):
    async def open_page(page):
        dialog = show(settings_dialog(theme, state, page))
        await until(dialog.isActiveWindow)
        return dialog

    return open_page


async def test_a_schedule_is_written_from_presets_then_edited_switched_off_and_removed(
    open_page, state, warm
):
    dialog = await open_page("schedules")
    dialog.resize(dialog.minimumSize())
    await sees(dialog, "No schedule yet")
    await press(dialog, "Add a schedule")
    fill(dialog, "Prompt", "/help")
    choose(dialog, "Repeats", "Every week")
    choose(dialog, "Day of the week", "on Friday")
    fill(dialog, "Time of day", "5:30 pm")
    assert field(dialog, "Cron").text() == "30 17 * * fri"
    await sees(dialog, "At 17:30 on Friday")
    (page,) = [area for area in dialog.findChildren(QScrollArea) if area.isVisible()]
    assert page.widget().width() <= page.viewport().width()
    fill(dialog, "Time of day", "25")
    await press(dialog, "Save schedule")
    await until(field(dialog, "Time of day").hasFocus)
    fill(dialog, "Cron", "61 * * * *")
    await sees(dialog, "is not a cron expression")
    fill(dialog, "Cron", "15 8 L * *")
    assert field(dialog, "Day of the month").currentText() == "on the last day"
    assert field(dialog, "Time of day").text() == "08:15"

    zones = field(dialog, "Time zone")
    zones.setFocus()
    zones.lineEdit().selectAll()
    QTest.keyClicks(zones, "new y")
    for which in (Qt.Key.Key_Down, Qt.Key.Key_Return):
        QTest.keyClick(zones.completer().popup(), which)
    await sees(dialog, "at 08:15 E")
    choose(dialog, "Permissions", "Read only")
    await press(dialog, "Save schedule")
    await sees(dialog, "America/New York\n")
    await sees(dialog, "Scratch folder · Read only\nHas not fired yet")

    await press(dialog, "Edit /help")
    fill(dialog, "Cron", "* * * * * *")
    key(dialog, Qt.Key.Key_Return)
    await sees(dialog, "· Done")
    await press(dialog, "Enable /help")
    await sees(dialog, "Switched off")
    (schedule,) = state.schedules
    assert (schedule.zone, schedule.options.mode) == ("America/New_York", Mode.READ_ONLY)
    await warm.call(DeleteChat(chat=(await warm.call(GetRun(run=schedule.last_run))).chat))
    await sees(dialog, "Its chat was deleted")
    await press(dialog, "Remove /help")
    await press(await dialog_over(dialog), "Remove")
    await sees(dialog, "No schedule yet")


async def test_slots_fallback_models_and_tool_lists_are_saved_as_they_change(open_page, state, warm, model):
    await warm.call(SaveToolList(name="base", tools=("read",)))
    await warm.call(SaveToolList(name="wide", tools=("base", "shell")))
    dialog = await open_page("runs")
    choose(dialog, "Runs at once", "6")
    await until(lambda: state.settings.config.runs.at_once == 6)
    for name in ("first", "second"):
        await press(dialog, "Add a model")
        fill(dialog, "Model", name)
        key(dialog, Qt.Key.Key_Return)
        await sees(dialog, f"test/{name}")
    field(dialog, "Try test/second earlier").setFocus()
    key(dialog, Qt.Key.Key_Space)
    await until(lambda: state.settings.config.fallback_models == ("test/second", "test/first"))
    assert field(dialog, "Try test/second later").hasFocus()
    await press(dialog, "Remove test/second")
    await until(lambda: state.settings.config.fallback_models == ("test/first",))

    await press(dialog, "Edit wide")
    QTest.keyClick(field(dialog, "Groups: files"), Qt.Key.Key_Space)
    await press(dialog, "Save list")
    await sees(dialog, "files, shell, base")
    await press(dialog, "Remove wide")
    await press(await dialog_over(dialog), "Remove")
    await until(lambda: list(state.settings.config.tool_lists) == ["base"])
