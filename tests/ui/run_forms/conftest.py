import asyncio

import pytest
from PySide6.QtWidgets import QWidget

from longwatch.rpc.methods.plugins import ListPlugins
from longwatch.rpc.methods.schedules import ListSchedules, RemoveSchedule
from longwatch.ui.shell.state import State
from tests.support.waiting import until
from tests.support.widgets import dialog_over


@pytest.fixture
async def state(warm):
    warm.configure('[mcp.notes]\ncommand = "notes"\nenabled = false\n')
    await warm.call(ListPlugins())  # It reads the config, and waits for the tools that plugins add.
    state = State(warm.paths)
    await until(lambda: state.settings)
    yield state
    await state.link.close()
    for schedule in await warm.call(ListSchedules()):
        await warm.call(RemoveSchedule(schedule=schedule.id))


@pytest.fixture
def open_dialog(theme, state, show):
    """Returns the dialog, and the task that ends when it closes."""

    async def open_dialog(opener, subject):
        parent = show(QWidget())
        parent.resize(1000, 800)
        closed = asyncio.ensure_future(opener(theme, state, parent, subject))
        dialog = await dialog_over(parent)
        dialog.activateWindow()
        await until(dialog.isActiveWindow)
        return dialog, closed

    return open_dialog
