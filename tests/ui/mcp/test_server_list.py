import os
import shlex
import sys

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QLineEdit

from longwatch.core.config import OAuth
from tests.support.waiting import until
from tests.support.widgets import dialog_over, field, fill, key, press, sees
from tests.support.window import buttons, words


async def test_a_server_is_added_mended_switched_off_and_removed(open_settings, app):
    dialog, state = await open_settings("mcp")
    await press(dialog, "Add a server")
    fill(dialog, "Name", "my git")
    crash = "import os; exit(os.environ['WHY'] + '\\n<i>no repository</i>' * 9)"
    fill(dialog, "Command", shlex.join([sys.executable, "-c", crash]))
    await press(dialog, "Add a variable")
    QApplication.clipboard().setText("WHY=first words\nGIT_TOKEN=hunter22")
    key(dialog, Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)
    await until(lambda: buttons(dialog, "Remove this variable")[1:])
    assert field(dialog, "Value of GIT_TOKEN").echoMode() == QLineEdit.EchoMode.Password
    assert field(dialog, "Value of WHY").displayText() == "first words"
    await press(dialog, "Add server")
    await sees(dialog, "A name may hold letters")
    fill(dialog, "Name", "git")
    key(dialog, Qt.Key.Key_Return)
    await sees(dialog, "<i>no repository</i>")
    assert "first words" not in words(dialog)
    await press(dialog, "Show all")
    await sees(dialog, "first words")
    assert "hunter22" not in app.paths.config_file.read_text()

    await press(dialog, "Edit: git")
    assert field(dialog, "Value of GIT_TOKEN").displayText().startswith("${secret:")
    fill(dialog, "Command", shlex.join([sys.executable, "-m", "mcp_server_git"]))
    await press(dialog, "Run in the sandbox")
    await press(dialog, "Save")
    await sees(dialog, "It is to run in the sandbox, and there is none.")
    await press(dialog, "Edit: git")
    await press(dialog, "Run in the sandbox")
    await press(dialog, "Save")
    await sees(dialog, "Connected · stdio 20")
    assert not buttons(dialog, "Add: Git")
    assert "no repository" not in words(dialog)

    field(dialog, "Enable git").setFocus()
    key(dialog, Qt.Key.Key_Space)
    await sees(dialog, "Off")
    assert field(dialog, "Enable git").hasFocus()
    assert not field(dialog, "Enable git").isChecked()
    await press(dialog, "Open git")
    await press(dialog, "Remove")
    await press(await dialog_over(dialog), "Remove")
    await sees(dialog, "Add with one click")
    assert not state.settings.config.mcp


async def test_a_preset_says_what_it_runs_and_a_missing_secret_is_asked_for_in_place(open_settings, app):
    os.environ |= {"PATH": str(app.folder), "SHELL": ""}
    app.configure("[mcp.time]\ncommand = 'clock'\nenv.KEY = '${secret:CLOCK_KEY}'\nfolder = '~/clocks'")
    dialog, state = await open_settings("mcp")
    await sees(dialog, "Needs a value")
    assert "Only in ~/clocks" in words(dialog)
    await press(dialog, "Save and connect: time")
    await sees(dialog, "Give a value for CLOCK_KEY.")
    fill(dialog, "CLOCK_KEY", "hunter22\n")
    await sees(dialog, "Failed")
    assert not buttons(dialog, "Save and connect: time")

    assert "uvx mcp-server-time" in words(dialog)
    await press(dialog, "Add: Time")
    await sees(dialog, "Added")
    assert state.settings.config.mcp["time-2"].args == ("mcp-server-time",)


async def test_the_browser_preset_is_given_the_display(open_settings, app):
    npx, seen = app.folder / "npx", app.folder / "seen"
    npx.write_text(f'#!/bin/sh\necho "$DISPLAY $WAYLAND_DISPLAY $XAUTHORITY" > {seen}')
    npx.chmod(0o755)
    os.environ |= {"PATH": str(app.folder), "SHELL": "", "DISPLAY": ":77", "WAYLAND_DISPLAY": "way"}
    dialog, _ = await open_settings("mcp")
    await press(dialog, "Add: Playwright")
    assert await until(lambda: seen.exists() and seen.read_text().split()) == [":77", "way"]


async def test_editing_keeps_what_the_form_does_not_show(open_settings, app, model):
    app.configure(f"""
        [mcp.web]
        url = "{model.base_url}"
        enabled = false
        env.A = "1"
        headers.Team = "a\\nb "
        disabled_tools = ["x"]
        expose = "direct"
        oauth = {{ issuer = "{model.base_url}", scopes = [] }}
    """)
    dialog, state = await open_settings("mcp")
    before = state.settings.config.mcp["web"]
    await press(dialog, "Open web")
    await press(dialog, "Edit")
    await press(dialog, "Advanced")
    fill(dialog, "Call timeout", "soon")
    fill(dialog, "Callback port", "8123")
    await press(dialog, "Advanced")
    await press(dialog, "Save")
    await sees(dialog, "Give the call timeout as a number of seconds")
    fill(dialog, "Call timeout", "90 s\n")
    await sees(dialog, "How the model gets the tools")
    oauth = OAuth(issuer=model.base_url, scopes=(), callback_port=8123)
    assert state.settings.config.mcp["web"] == before.but(call_timeout=90, oauth=oauth)
