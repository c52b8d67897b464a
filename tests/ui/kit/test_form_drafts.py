"""Esc and closing keep what was typed, in memory only."""

import tomllib

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QLineEdit

from longwatch.rpc.methods.schedules import ListSchedules
from tests.support.forms import prompt_dialog
from tests.support.plugins import Plugins
from tests.support.scripted_model import call, say, shell
from tests.support.waiting import until
from tests.support.widgets import choose, field, fill, key, press, sees
from tests.support.window import buttons, words

KEPT = "Your unsaved changes were kept."
PIN = """
@plugin.command()
async def pin(ctx):
    return (await ctx.ui.input("Pin", secret=True) or "enon")[::-1]
"""


async def settings_at(window, page, opener):
    await window.in_front()
    window.open_settings(page)
    await press(dialog := await window.dialog(), opener)
    return dialog


def entered(root):
    lines = [each.text() for each in root.findChildren(QLineEdit)]
    return lines, [each.isChecked() for each in root.findChildren(QCheckBox)]


async def test_each_form_of_settings_comes_back_as_it_was_left_and_no_secret_is_written(app, launch):
    window = await launch()
    for page, opener, choices, typed in [
        ("models", "Add a provider", {"Provider": "Any compatible URL"}, ["Address", "Key"]),
        ("models", "Add a local model", {}, ["File in the repository"]),
        ("agents", "Add an agent", {"Agent": "Any ACP agent"}, ["Command", "Name"]),
        ("permissions", "Add a rule", {"Applies to": "A host"}, ["Host"]),
        ("runs", "Add a list", {}, ["Name"]),
    ]:
        dialog = await settings_at(window, page, opener)
        for name, option in choices.items():
            choose(dialog, name, option)
        for name in typed:
            fill(dialog, name, f"sesame {name}")
        key(dialog, Qt.Key.Key_Escape)
        await press(dialog, opener)
        dialog.close()
        dialog = await settings_at(window, page, opener)
        assert {name: field(dialog, name).currentText() for name in choices} == choices
        assert [field(dialog, name).text() for name in typed] == [f"sesame {name}" for name in typed]
        dialog.close()
    await window.close()
    homes = {app.paths.config, app.paths.data}
    files = [each for home in homes for each in home.rglob("*") if each.is_file()]
    assert "window.json" in [each.name for each in files]
    assert not [each for each in files if b"sesame" in each.read_bytes()]


async def test_a_draft_holds_only_changes_and_ends_with_start_over_cancel_or_save(app, launch):
    server = '[mcp.notes]\ncommand = "{}"\nenabled = false\nenv.A = "1"\n'
    app.configure(server.format("old"))
    window = await launch()

    async def edit():
        await press(dialog := await settings_at(window, "mcp", "Open notes"), "Edit")
        return dialog

    async def change_and_close(dialog):
        await press(dialog, "Add a variable")
        window.type("B=")
        window.type("2")
        await press(dialog, "Run in the sandbox")
        await press(dialog, "Advanced")
        fill(dialog, "Call timeout", "7")
        dialog.close()

    untouched = entered(dialog := await edit())
    for ending in ("Start over", "Cancel"):
        await change_and_close(dialog)
        await sees(dialog := await edit(), KEPT)
        await press(dialog, ending)
        dialog.close()
        dialog = await edit()
        assert (entered(dialog), KEPT in words(dialog)) == (untouched, False)

    await change_and_close(dialog)
    app.configure(server.format("new"))
    await app.cli("reload")
    await until(lambda: window.main.state.settings.config.mcp["notes"].command == "new")
    dialog = await edit()
    assert field(dialog, "Call timeout").text() == "7"
    await press(dialog, "Save")
    await sees(dialog, "Overview")
    saved = tomllib.loads(app.paths.config_file.read_text())["mcp"]["notes"]
    assert (saved["command"], saved["env"], saved["sandbox"]) == ("new", {"A": "1", "B": "2"}, True)
    await press(dialog, "Edit")
    assert KEPT not in words(dialog)


async def test_a_pasted_config_and_the_secret_that_it_needs_survive_closing(app, launch):
    window = await launch()
    config = '{"mcpServers": {"notes": {"command": "true", "env": {"KEY": "${secret:NOTES}"}}}}'
    fill(dialog := await settings_at(window, "mcp", "Import…"), "Config to import", config)
    dialog.close()
    dialog = await settings_at(window, "mcp", "Import…")
    await window.click("Import 1 server", dialog)
    await sees(dialog, "Imported 1 server")
    await until(lambda: buttons(dialog, "Save NOTES: notes"))
    fill(dialog, "NOTES: notes", "sesame")
    dialog.close()
    dialog = await settings_at(window, "mcp", "Import…")
    assert field(dialog, "Config to import").toPlainText() == ""
    await press(dialog, "Back")
    await sees(dialog, "Save and connect")
    assert field(dialog, "NOTES").text() == "sesame"


async def test_a_schedule_is_saved_from_its_draft_and_a_new_title_waits(app, model, launch):
    model.script(say("Hello."))
    window = await launch()
    dialog = await settings_at(window, "schedules", "Add a schedule")
    fill(dialog, "Prompt", "Tidy\nup")
    fill(dialog, "Cron", "5 4 * * 2")
    await press(dialog, "Tools and budget")
    choose(dialog, "Tools", "Only those I choose")
    await press(dialog, "Tools: shell")
    dialog.close()
    await press(dialog := await settings_at(window, "schedules", "Add a schedule"), "Save schedule")
    [schedule] = await until(lambda: app.call(ListSchedules()))
    assert (schedule.text, schedule.cron) == ("Tidy\nup", "5 4 * * 2")
    assert ("shell" in schedule.tools, "files" in schedule.tools) == (False, True)
    dialog.close()

    await window.in_front()
    window.send("Hi")
    await window.reads("Hello.")
    for keys in ("Better", ""):
        await window.in_front()
        window.press("F2")
        await window.dialog()
        window.type(keys)
        window.press("Esc" if keys else "Return")
    await until(lambda: window.tabs == ["Better"])


async def test_esc_in_a_prompt_neither_stops_the_run_nor_dismisses_an_answer(app, model, launch):
    Plugins(app).write("pin", PIN)
    model.script(shell("touch x"), call("ask_user", questions=[{"question": "Why?"}]), say("Thanks."))
    window = await launch()
    window.send("Go")
    await window.click("Deny…")
    window.type("Use make")
    window.press("Esc", "Esc")
    window.press("Ctrl+W")
    window.main.actions["run.review"].trigger()
    await until(lambda: (deny := buttons(window.frame, "Deny")) and deny[0].isEnabled())
    await window.click("Deny")
    await window.sees("Answer")
    assert "Use make" in str(model.requests[1].body)
    own = await until(lambda: (each := field(window.frame, "Your own answer to: Why?")).isEnabled() and each)
    own.setFocus()
    window.press("Esc")
    own.setFocus()
    window.send("Because")
    await window.reads("Thanks.")

    window.press("Ctrl+L")
    window.send("/pin")
    dialog = await prompt_dialog()
    for leave in (lambda: window.press("Esc"), dialog.close):
        window.press("End")
        window.type("12")
        leave()
        await window.in_front()
        await window.click("Answer…")
        await prompt_dialog()
    window.press("Return")
    await window.reads("2121")
