"""Working the pages as a person does: by what they say, with the mouse and the keys."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QApplication, QDialog, QWidget

from longwatch.ui.kit.pages import TitledPage
from tests.support.waiting import until
from tests.support.window import buttons, click, words


def field(root, name):
    (found,) = [
        widget
        for widget in root.findChildren(QWidget)
        if widget.isVisible() and widget.accessibleName() == name and not isinstance(widget, TitledPage)
    ]
    return found


def fill(root, name, text):
    widget = field(root, name)
    widget.setFocus()
    widget.selectAll()
    QTest.keyClick(widget, Qt.Key.Key_Delete)
    for number, line in enumerate(text.split("\n")):
        if number:
            QTest.keyClick(widget, Qt.Key.Key_Return)
        QTest.keyClicks(widget, line)


def choose(root, name, option):
    box = field(root, name)
    assert option in options(box)
    wanted = box.findText(option)
    for _ in range(abs(wanted - box.currentIndex())):
        QTest.keyClick(box, Qt.Key.Key_Down if wanted > box.currentIndex() else Qt.Key.Key_Up)


def options(box):
    return [box.itemText(index) for index in range(box.count())]


def rows(view: QAbstractItemView):
    model = view.model()
    return [model.index(row, 0).data() for row in range(model.rowCount())]


def key(root, which, modifier=Qt.KeyboardModifier.NoModifier):
    QTest.keyClick(root.window().focusWidget(), which, modifier)


async def press(root, name):
    await _wait(root, lambda: buttons(root, name), f"a button {name!r}")
    click(root, name)


async def sees(root, text):
    await _wait(root, lambda: text in words(root).replace("\N{ZERO WIDTH SPACE}", ""), repr(text))


async def dialog_over(root):
    return await until(lambda: next((each for each in root.findChildren(QDialog) if each.isVisible()), None))


def tab_stops(root):
    """The name of each place that Tab visits in one round."""
    names, first = [], QApplication.focusWidget()
    while not names or QApplication.focusWidget() is not first:
        key(root, Qt.Key.Key_Tab)
        focus = QApplication.focusWidget()
        names.append(focus.accessibleName() or (focus.text() if isinstance(focus, QAbstractButton) else ""))
        assert len(names) < 100
    return names


async def _wait(root, condition, what):
    try:
        await until(condition, 40)
    except AssertionError:
        raise AssertionError(f"Never saw {what} in:\n{words(root)}") from None
