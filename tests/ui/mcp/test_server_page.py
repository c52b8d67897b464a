from pathlib import Path

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel

from longwatch.rpc.methods.mcp import CallServerTool
from tests.support.quick_python import server_table
from tests.support.waiting import until
from tests.support.widgets import field, fill, key, press, rows, sees
from tests.support.window import buttons, words

SHOP = server_table("shop", Path(__file__).with_name("shop_server.py"))


async def open_row(dialog, things, name):
    fill(dialog, f"Filter {things}", name)
    await until(lambda: rows(field(dialog, things.capitalize())))
    key(dialog, Qt.Key.Key_Return)


async def test_tools_are_tried_by_hand_and_switched_off_and_the_log_is_live(open_settings, app):
    app.configure(SHOP)
    dialog, state = await open_settings("mcp")
    await press(dialog, "Open shop")
    await sees(dialog, "5 tools, 1 prompt, resources")
    assert "shop 1.2" in words(dialog)
    await press(dialog, "Tools")

    await open_row(dialog, "tools", "items cost")
    await sees(dialog, "<b>some</b>")
    await press(dialog, "Output schema")
    assert '"total"' in field(dialog, "Output schema").toPlainText()
    fill(dialog, "count", "6\n")
    await sees(dialog, "Structured result")
    assert '"total": 42' in field(dialog, "Structured result").toPlainText()
    key(dialog, Qt.Key.Key_Escape)

    await open_row(dialog, "tools", "receipt")
    await press(dialog, "Run")
    await press(dialog, "Save…: receipt.bin")
    chooser = dialog.findChild(QFileDialog)
    chooser.selectFile(str(app.folder / "receipt.bin"))
    chooser.accept()
    await sees(dialog, "Saved as receipt.bin")
    assert (app.folder / "receipt.bin").read_bytes() == b"\0paid"
    await until(lambda: "Image, 1 by 1 pixels" in map(QLabel.accessibleName, dialog.findChildren(QLabel)))
    await press(dialog, "Back")

    await open_row(dialog, "tools", "wait")
    fill(dialog, "marker", f"{app.folder / 'cancelled'}\n")
    await press(dialog, "Cancel")
    await sees(dialog, "Cancelled.")
    await until((app.folder / "cancelled").exists)
    await press(dialog, "Back")

    await app.call(CallServerTool(server="shop", tool="expand"))
    fill(dialog, "Filter tools", "shelf")
    tools = field(dialog, "Tools")
    await until(lambda: len(rows(tools)) == 500)
    await press(dialog, "All off")
    await until(lambda: state.servers[0].tools == 5)
    QTest.mouseClick(tools.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(20, 20))
    key(dialog, Qt.Key.Key_Down)
    key(dialog, Qt.Key.Key_Space)
    await until(lambda: state.servers[0].tools == 7)
    assert set(state.settings.config.mcp["shop"].disabled_tools) == {f"shelf_{n}" for n in range(2, 500)}

    await press(dialog, "Log")
    log = field(dialog, "Server log")
    bar = log.verticalScrollBar()
    await app.call(CallServerTool(server="shop", tool="shout", args={"lines": 200}))
    await until(lambda: "line 200 of 200" in log.toPlainText())
    assert bar.value() == bar.maximum() > 0
    bar.setValue(3)
    await app.call(CallServerTool(server="shop", tool="shout", args={"lines": 1}))
    await until(lambda: "line 1 of 1" in log.toPlainText().splitlines())
    assert bar.value() == 3
    await press(dialog, "Copy")
    assert QApplication.clipboard().text().count("line 200 of 200") == 1


async def test_resources_are_previewed_and_they_and_prompts_go_into_the_composer(launch, app):
    app.configure(SHOP)
    window = await launch()
    window.type("opening")

    async def open_tab(name):
        await window.click("1 MCP server")
        dialog = await window.dialog()
        await press(dialog, "Open shop")
        await press(dialog, name)
        return dialog

    dialog = await open_tab("Resources")
    await open_row(dialog, "resources", "hours")
    await sees(dialog, "Preview")
    assert "Nine to five." in field(dialog, "Preview").toPlainText()
    await press(dialog, "Back")
    await open_row(dialog, "resources", "logo")
    await sees(dialog, "Save…")
    assert not buttons(dialog, "Copy: Preview")
    await press(dialog, "Back")
    await open_row(dialog, "resources", "items")
    await press(dialog, "Attach to message")
    await sees(dialog, "is required")
    fill(dialog, "name", "green tea")
    await press(dialog, "Preview")
    await sees(dialog, "Save…")
    assert "We have green tea." in field(dialog, "Preview").toPlainText()
    await press(dialog, "Attach to message")
    await window.in_front()
    assert window.editor.text() == "opening @shop:shop://items/green%20tea "
    assert window.focus is window.editor

    dialog = await open_tab("Prompts")
    await open_row(dialog, "prompts", "complain")
    await sees(dialog, "about")
    key(dialog, Qt.Key.Key_Return)
    await window.in_front()
    assert window.editor.text().startswith("/shop:complain opening")
