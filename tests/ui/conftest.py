import pytest

from longwatch.ui.shell.state import State
from tests.support.waiting import until
from tests.support.window import QtLoop, application, pytest_itemcollected, show, theme
from tests.support.window_driver import launch, settings_dialog

__all__ = ["launch", "pytest_itemcollected", "show", "theme"]


def pytest_asyncio_loop_factories(config, item):
    return {"qt": QtLoop}


@pytest.fixture(scope="session")
def qapp():
    return application()


@pytest.fixture
async def connect(app):
    """Starts the runtime, so a test calls it once the environment and config.toml are as it wants them."""
    states = []

    async def connect():
        states.append(state := State(app.paths))
        await until(lambda: state.settings)
        return state

    yield connect
    for state in states:
        await state.link.close()


@pytest.fixture
def open_settings(connect, theme, show):
    async def open_settings(page):
        state = await connect()
        dialog = show(settings_dialog(theme, state, page))
        await until(dialog.isActiveWindow)
        return dialog, state

    return open_settings
