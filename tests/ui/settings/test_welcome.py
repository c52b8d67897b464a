import os
import stat

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QVBoxLayout, QWidget

from longwatch.ui.settings.welcome import Welcome
from longwatch.ui.shell.navigator import Navigator
from tests.support.scripted_model import say
from tests.support.waiting import until
from tests.support.widgets import choose, field, fill, key, options, press, rows, sees
from tests.support.window import buttons, words

KEY = "sk-test-4f9a7c1e5b2d8f60"


@pytest.fixture
def welcome(app, connect, theme, show):
    """A small welcome page above a composer that has the focus."""

    async def welcome(config=""):
        app.paths.config_file.write_text(config)
        state = await connect()
        window, composer = QWidget(), QLineEdit(accessibleName="Composer")
        layout = QVBoxLayout(window)
        layout.addWidget(composer)
        show(window).resize(500, 440)
        await until(composer.hasFocus)
        layout.insertWidget(0, Welcome(theme, state, Navigator()))
        return window, state

    return welcome


async def test_a_server_that_was_found_is_set_up_in_one_click(welcome, model):
    os.environ["LONGWATCH_MODEL_SERVERS"] = model.base_url
    os.environ["ANTHROPIC_API_KEY"] = KEY
    page, state = await welcome()
    await sees(page, f"Running at {model.base_url}")
    await sees(page, "Key in the variable ANTHROPIC_API_KEY")
    assert KEY not in words(page)
    assert field(page, "Composer").hasFocus()

    (use,) = [each for each in buttons(page, "Use") if model.base_url in words(each.parentWidget())]
    await press(page, use.accessibleName())

    name, _, chosen = (await until(lambda: state.settings.config.model)).partition("/")
    assert chosen == "scripted"
    assert {name: model.base_url} == {n: p.base_url for n, p in state.settings.config.providers.items()}


async def test_a_typed_key_works_and_reaches_neither_config_nor_journal_nor_logs(welcome, app, model):
    model.key, model.names = KEY, ["alpha-small", "beta-large", "beta-small"]
    page, state = await welcome()
    await sees(page, "No key was found")
    await press(page, "Set up: Connect a provider")
    await sees(page, "This system has no keyring.")
    assert options(field(page, "Kept in")) == ["A private file", "An environment variable"]
    choose(page, "Provider", "Any compatible URL")
    await press(page, "Connect")
    await sees(page, "Give the server's address")

    fill(page, "Address", model.base_url)
    fill(page, "Key", f"{KEY}-wrong")
    await press(page, "Connect")
    await sees(page, "Save anyway")
    await sees(page, "rejected the API key")
    assert KEY not in words(page) + field(page, "Key").displayText()
    assert field(page, "Address").text() == model.base_url
    assert not state.settings.config.providers

    fill(page, "Name", "")
    fill(page, "Key", f" {KEY} ")
    key(page, Qt.Key.Key_Return)
    await sees(page, "Give it a name.")
    await until(lambda: not field(page, "Name").visibleRegion().isEmpty())
    fill(page, "Name", "custom")
    key(page, Qt.Key.Key_Return)
    await sees(page, "Connected. It offers 3 models.")
    assert field(page, "Model").hasFocus()
    assert state.settings.config.model is None
    fill(page, "Model", "BETA")
    assert rows(field(page, "Models")) == ["beta-large", "beta-small", "BETA"]
    key(page, Qt.Key.Key_Down)
    key(page, Qt.Key.Key_Return)
    await until(lambda: state.settings.config.model == "custom/beta-small")

    model.script(say("Hello."))
    assert (await app.ask("Hi")).result == "Hello."
    files = [path for path in app.paths.config.parent.rglob("*") if path.is_file()]
    assert {app.paths.config_file, app.paths.log_file} <= set(files)
    assert any(b"Hello." in path.read_bytes() for path in files), "the journal is among them"
    assert [path for path in files if KEY.encode() in path.read_bytes()] == [app.paths.key_file]
    assert stat.S_IMODE(app.paths.key_file.stat().st_mode) == 0o600


async def test_a_known_provider_that_lists_nothing_takes_a_typed_name(welcome, model):
    model.names = []
    page, state = await welcome(f'[providers.work]\nbase_url = "{model.base_url}"\n')
    await press(page, "Use…: work")
    await sees(page, "type its name")
    key(page, Qt.Key.Key_Escape)
    await press(page, "Use…: work")
    fill(page, "Model", "org/secret-7b")
    await press(page, "Use this model")
    await until(lambda: state.settings.config.model == "work/org/secret-7b")


async def test_settings_offers_the_same_ways_while_there_is_no_model(open_settings, app, model):
    os.environ["LONGWATCH_MODEL_SERVERS"] = model.base_url
    model.names = ["first", "second"]
    app.paths.config_file.write_text("")
    dialog, _ = await open_settings("general")
    await press(dialog, "Choose…: Model")
    await press(dialog, "Use")
    await press(dialog, "Use this model")
    await sees(dialog, "server/first")
