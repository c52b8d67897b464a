import os

from PySide6.QtCore import Qt

from longwatch.core.config import Agent
from tests.support.waiting import until
from tests.support.widgets import choose, dialog_over, field, fill, key, press, rows, sees
from tests.support.window import words

KEY = "sk-test-4f9a7c1e5b2d8f60"


async def test_an_agent_is_added_changed_and_removed_and_a_folder_is_trusted(open_settings, app, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    (programs / "opencode").touch(0o755)
    os.environ["PATH"] = str(programs)
    dialog, state = await open_settings("agents")
    await sees(dialog, "No agent yet.")
    await press(dialog, "Add an agent")
    await sees(dialog, f"Found at {programs}/opencode. To sign in, run opencode auth login")
    assert field(dialog, "Command").text() == "opencode acp"
    choose(dialog, "Agent", "Gemini CLI")
    await sees(dialog, "gemini was not found. Install it with npm install -g @google/gemini-cli")
    fill(dialog, "Name", "test")
    await press(dialog, "Add agent")
    await sees(dialog, "The name test is taken.")
    fill(dialog, "Name", "gem")
    await press(dialog, "Add a variable")
    fill(dialog, "Name of a variable", "GEMINI_API_KEY=")
    fill(dialog, "Value of GEMINI_API_KEY", KEY)
    await press(dialog, "Add agent")

    await sees(dialog, "No sandbox is in use")
    secret = {"GEMINI_API_KEY": "${secret:agent.gem.GEMINI_API_KEY}"}
    assert state.settings.config.agents == {
        "gem": Agent(kind="acp", command="gemini", args=("--acp",), env=secret)
    }
    assert KEY not in app.paths.config_file.read_text()
    assert KEY in app.paths.key_file.read_text()

    await press(dialog, "Edit gem")
    fill(dialog, "Command", "opencode 'acp")
    await press(dialog, "Save")
    await sees(dialog, "a quote that is not closed")
    fill(dialog, "Command", "opencode acp")
    await press(dialog, "Run in the sandbox")
    await press(dialog, "Save")
    await sees(dialog, "Not in the sandbox: it can reach all that you can.")
    assert "not found" not in words(dialog)
    assert state.settings.config.agents["gem"].env == secret

    await press(dialog, "Use…: gem")
    await until(lambda: rows(field(dialog, "Models")) == ["default"])
    await press(dialog, "Use this model")
    await sees(dialog, "Default")
    assert state.settings.config.model == "gem/default"
    await press(dialog, "Remove gem")
    await press(await dialog_over(dialog), "Remove")
    await sees(dialog, "No agent yet.")
    assert state.settings.config.model is None
    await until(lambda: KEY not in app.paths.key_file.read_text())

    await press(dialog, "Trust a folder…")
    picker = await dialog_over(dialog)
    fill(picker, "Path", str(app.folder))
    key(picker, Qt.Key.Key_Return, Qt.KeyboardModifier.ControlModifier)
    await sees(dialog, f"Trust {app.folder}?")
    await press(dialog, "Trust")
    await until(lambda: state.settings.config.trusted_folders == (str(app.folder),))
    await press(dialog, f"Stop trusting: {app.folder}")
    await sees(dialog, "No folder is trusted.")
