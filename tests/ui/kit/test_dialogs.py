import asyncio

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QWidget

from longwatch.ui.kit.dialogs import ask_text, confirm
from tests.support.waiting import until
from tests.support.window import click, words


async def opened() -> QDialog:
    await until(lambda: isinstance(QApplication.activeWindow(), QDialog))
    return QApplication.activeWindow()


async def test_enter_does_not_confirm_what_destroys(show):
    parent = show(QWidget())
    asking = asyncio.ensure_future(confirm(parent, "Delete?", "<b>All</b> goes.", "Delete", danger=True))
    dialog = await opened()
    assert "<b>All</b> goes." in words(dialog)
    QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)
    assert await asking is False


async def test_a_blank_text_cannot_be_saved(show):
    asking = asyncio.ensure_future(ask_text(show(QWidget()), "Rename", "old"))
    dialog = await opened()
    field = dialog.focusWidget()
    QTest.keyClicks(field, " ")
    click(dialog, "Save")
    assert dialog.isVisible()
    QTest.keyClicks(field, "new\r")
    assert await asking == "new"


async def test_a_dialog_closes_when_nobody_waits_for_it(show):
    asking = asyncio.ensure_future(confirm(show(QWidget()), "Go?", "Really.", "Go"))
    await opened()
    asking.cancel()
    await until(lambda: QApplication.activeModalWidget() is None)
