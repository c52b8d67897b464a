import json
import sys
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from longwatch.ui.mcp.import_page import ImportPage
from tests.support.scripted_model import say
from tests.support.waiting import until
from tests.support.widgets import dialog_over, field, fill, key, press, sees
from tests.support.window import buttons, words


def write(path, servers, **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"mcpServers": servers, **more}))


async def test_installed_servers_are_chosen_imported_and_given_their_values(open_settings, tmp_path):
    git = {"command": sys.executable, "args": ["-m", "mcp_server_git"], "env": {"A": "${input:key}${UNSET}"}}
    servers = {"My Git": git, "other": {"command": "<b>other</b>", "env": {"TOKEN": "made-up"}}, "bad": {}}
    write(Path.home() / ".cursor/mcp.json", servers, inputs=[{"id": "key", "description": "Your key"}])
    dialog, state = await open_settings("mcp")
    await press(dialog, "Import…")
    for text in ("Cursor", "-m mcp_server_git", 'Renamed from "My Git"', "<b>other</b>", "neither a command"):
        await sees(dialog, text)
    assert "made-up" not in words(dialog)
    field(dialog, "Import other").setFocus()
    key(dialog, Qt.Key.Key_Space)
    await press(dialog, "Import 1 server")
    await sees(dialog, "Needs a value")
    assert field(dialog, "Your key: my-git").hasFocus()
    fill(dialog, "Your key: my-git", "typed")
    fill(dialog, "UNSET: my-git", "typed too")
    key(dialog, Qt.Key.Key_Return)
    await sees(dialog, "Connected · ")
    assert list(state.settings.config.mcp) == ["my-git"]
    await press(dialog, "Back")
    await sees(dialog, "Already set up")

    fill(dialog, "Config to import", '"pasted": {')
    await sees(dialog, "never closed")
    assert not buttons(dialog, "Import")[0].isEnabled()
    QTest.keyClicks(dialog.focusWidget(), '"command": "a b", "disabled": true}')
    await sees(dialog, "Pasted text")

    write(tmp_path / "chosen.json", {"chosen": {"command": "a", "disabled": True}})
    await press(dialog, "Choose a file…")
    chooser = await dialog_over(dialog)
    QTest.keyClicks(chooser.focusWidget(), str(tmp_path / "chosen.json"))
    key(chooser, Qt.Key.Key_Return)
    await sees(dialog, "chosen.json")
    await press(dialog, "Import 1 server")
    await press(dialog, "Done")
    await until(lambda: not any(page.isVisible() for page in dialog.findChildren(ImportPage)))
    assert list(state.settings.config.mcp) == ["my-git", "chosen"]


async def test_a_folders_own_servers_wait_for_trust_and_a_dismissal_is_remembered(launch, app, model):
    def own(word):
        return {"command": "sh", "args": ["-c", f"touch {app.folder / word}"]}

    write(app.folder / ".mcp.json", {"first": own("first"), "second": own("second")})
    model.script(say("Hello."))
    run = await app.ask("Hello")
    window = await launch()
    window.main.navigator.open_chat(run.chat)
    await window.sees("This folder has 2 MCP servers: first, second")
    await window.click("Review this folder's MCP servers")
    dialog = await window.dialog()
    await sees(dialog, f"sh -c 'touch {app.folder / 'first'}'")
    assert not window.main.state.servers
    await press(dialog, "Import second")
    await press(dialog, "Trust 1 server")
    await until((app.folder / "first").exists)
    await press(dialog, "Done")
    await window.in_front()
    await window.sees("This folder has 1 MCP server: second")
    await window.click("Dismiss this folder's MCP servers")
    await window.close()

    write(app.folder / ".mcp.json", {"first": own("edited"), "second": own("second")})
    window = await launch()
    await window.sees("This folder has 1 changed MCP server: first")
    assert sorted(path.name for path in app.folder.iterdir()) == [".mcp.json", "first"]


async def test_an_import_that_fails_is_mended_in_its_report_and_esc_goes_back_one_page(open_settings):
    dialog, _ = await open_settings("mcp")
    await press(dialog, "Import…")
    fill(dialog, "Config to import", "claude mcp add git -- sh -c 'echo Out of tea >&2; exit 3'")
    await press(dialog, "Import 1 server")
    await sees(dialog, "Out of tea")
    await sees(dialog, "“git” needs your attention.")
    await press(dialog, "Edit: git")
    await sees(dialog, "Edit git")
    assert "Out of tea" in words(dialog)
    fill(dialog, "Command", f"{sys.executable} -m mcp_server_git\n")
    await sees(dialog, "Connected · ")
    assert ("Out of tea" in words(dialog), "It is connected." in words(dialog)) == (False, True)
    key(dialog, Qt.Key.Key_Escape)
    await sees(dialog, "Already set up")
    buttons(dialog, "Close")[0].setFocus()
    key(dialog, Qt.Key.Key_Escape)
    assert "Your servers" in words(dialog)
    key(dialog, Qt.Key.Key_Escape)
    assert not dialog.isVisible()
