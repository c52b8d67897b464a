"""Filling in forms and answering dialogs as a user would."""

import contextlib
from collections.abc import Iterator

from PySide6.QtCore import QObject, Qt, QUrl, Slot
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QCheckBox, QComboBox, QPushButton, QWidget

from longwatch.ui.kit.form_view import FieldRow
from longwatch.ui.prompt_dialogs.dialog import PromptDialog
from tests.support.waiting import until
from tests.support.window import click


def shown_dialog() -> PromptDialog | None:
    dialog = QApplication.activeModalWidget()
    return dialog if isinstance(dialog, PromptDialog) else None


async def prompt_dialog() -> PromptDialog:
    """The dialog of a prompt, once it has opened and takes answers."""
    dialog = await until(shown_dialog)
    await until(lambda: all(each.isEnabled() for each in dialog.findChildren(QPushButton)))
    return dialog


async def answer_dialog(window, button: str = "Submit", /, **entries) -> None:
    """Wait for a prompt's dialog, `fill` it, press a button, and wait until it has closed."""
    dialog, closed = await prompt_dialog(), []
    dialog.finished.connect(closed.append)
    fill(dialog, **entries)
    click(dialog, button)
    assert button != "Submit" or not faults(dialog), faults(dialog)
    await until(lambda: closed)
    # Without a window manager, nothing gives the focus back.
    (QApplication.activeModalWidget() or window.frame).activateWindow()


@contextlib.contextmanager
def browser() -> Iterator[list[str]]:
    """The addresses that the window opens meanwhile. No real browser gets them."""
    visits = _Visits()
    for scheme in ("http", "https"):
        QDesktopServices.setUrlHandler(scheme, visits, "take")
    try:
        yield visits.addresses
    finally:
        for scheme in ("http", "https"):
            QDesktopServices.unsetUrlHandler(scheme)


class _Visits(QObject):
    def __init__(self) -> None:
        super().__init__()
        self.addresses: list[str] = []

    @Slot(QUrl)
    def take(self, address: QUrl) -> None:
        self.addresses.append(address.toString())


def rows(within: QWidget) -> dict[str, FieldRow]:
    return {row.field.name: row for row in within.findChildren(FieldRow)}


def fill(within: QWidget, /, **entries) -> None:
    """By each field's name: text to type, True or False, a choice's label, or the labels to have ticked."""
    for name, entry in entries.items():
        control = rows(within)[name].input.widget
        if isinstance(entry, bool):
            [choice] = (b for b in control.findChildren(QAbstractButton) if b.text() == ("No", "Yes")[entry])
            choice.click()
        elif isinstance(entry, list):
            boxes = {box.accessibleName(): box for box in control.findChildren(QCheckBox)}
            assert set(entry) <= set(boxes), list(boxes)
            for text, box in boxes.items():
                if box.isChecked() != (text in entry):
                    QTest.keyClick(box, Qt.Key.Key_Space)
        elif isinstance(control, QComboBox):
            assert control.findText(entry) >= 0, f"{name} does not offer {entry}"
            control.setCurrentText(entry)
        else:
            control.selectAll()
            QTest.keyClick(control, Qt.Key.Key_Delete)
            QTest.keyClicks(control, str(entry))


def faults(within: QWidget) -> dict[str, str]:
    return {name: row.fault.plain for name, row in rows(within).items() if row.fault.isVisible()}
