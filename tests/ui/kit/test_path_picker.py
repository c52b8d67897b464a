import asyncio
import os
from pathlib import Path

import pytest
import shiboken6
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget

from longwatch.ui.kit.path_picker import PathPicker, pick_folder
from tests.support.waiting import until
from tests.support.widgets import dialog_over, field, fill, key, press, rows, sees
from tests.support.window import buttons


@pytest.fixture
async def pick(connect, theme, show):
    state, window = await connect(), show(QWidget())

    async def pick(start):
        picking = asyncio.ensure_future(pick_folder(theme, state.link, window, start))
        picker = await dialog_over(window)
        await until(field(picker, "Path").text)
        return picker, picking

    return pick


async def shows(picker, folder):
    await until(lambda: field(picker, "Path").text() == str(folder))
    return rows(field(picker, "Contents of the folder"))


async def test_a_folder_is_found_by_keys_by_typing_and_among_thousands(pick, app):
    home = Path(os.environ["HOME"]).resolve()
    for name in ("code/R&D shop", ".config", "many", *(f"many/{number:05}" for number in range(10_000))):
        (home / name).mkdir(parents=True, exist_ok=True)
    (home / "notes.txt").touch()

    picker, picking = await pick(str(home / "gone"))
    await sees(picker, "gone")
    assert await shows(picker, home) == ["code", "many"]
    key(picker, Qt.Key.Key_Down)
    key(picker, Qt.Key.Key_Return)
    assert await shows(picker, home / "code") == ["R&D shop"]
    await press(picker, "Up one folder")
    await shows(picker, home)
    await press(picker, "Show hidden")
    assert ".config" in await shows(picker, home)

    fill(picker, "Path", "~/notes.txt")
    await press(picker, "Choose this folder")
    await sees(picker, "notes.txt")
    assert field(picker, "Path").text() == "~/notes.txt"
    fill(picker, "Path", f"file://{home}/code/R%26D%20shop")
    key(picker, Qt.Key.Key_Return)
    await sees(picker, "No folders inside this one.")
    key(picker, Qt.Key.Key_Return)
    assert await picking == str(home / "code/R&D shop")

    picker, picking = await pick("~/many")
    assert len(await shows(picker, home / "many")) == 10_000
    contents = field(picker, "Contents of the folder")
    contents.setFocus()
    QTest.keyClick(contents, Qt.Key.Key_End)
    await press(picker, "Choose “09999”")
    assert await picking == str(home / "many/09999")

    picker, picking = await pick(str(app.folder))
    await press(picker, "Home folder")
    await shows(picker, home)
    buttons(picker, "Cancel")[0].setFocus()
    key(picker, Qt.Key.Key_Return)
    assert await picking is None


async def test_it_can_be_closed_before_the_first_folder_has_been_read(connect, theme, show):
    state, window = await connect(), show(QWidget())
    picking = asyncio.ensure_future(pick_folder(theme, state.link, window, None))
    while not (picker := window.findChild(PathPicker)):
        await asyncio.sleep(0)
    await asyncio.sleep(0)  # Its request is on the way.
    assert not field(picker, "Path").text()
    shiboken6.delete(picker)
    assert await picking is None
