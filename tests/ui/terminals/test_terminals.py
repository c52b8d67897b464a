import shutil
import sys

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QInputMethodEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QCheckBox

from longwatch.rpc.methods.runs import ListRuns
from tests.support.needs import needs
from tests.support.scripted_model import say, shell
from tests.support.waiting import until


def screen_of(window):
    pane = window.main.terminals.pane
    view = pane._feed.view if pane else None
    return "\n".join(row.text.rstrip() for row in view.rows).rstrip() if view else ""


async def shows(window, text):
    await until(lambda: text in screen_of(window))


async def test_a_repl_takes_keys_in_the_pane_and_outlives_its_tab_and_its_window(launch, app, model):
    window = await launch()
    window.type(f"!{sys.executable} -q")
    await window.sees("Runs on this computer")
    for spelled in ("!!/", "!/"):
        window.frame.composer.findChild(QCheckBox).click()
        assert window.editor.text().startswith(spelled)
    window.press("Return")
    await shows(window, ">>>")
    window.send("answer = 6 * 7; import getpass; len(getpass.getpass())")
    await shows(window, "Password:")
    window.send("hunter2")
    await shows(window, "Password:\n7\n>>>")
    window.send("print('busy' * 2); getpass.os.read(0, 1)")
    await shows(window, "busybusy")
    window.press("Ctrl+C")
    await shows(window, "KeyboardInterrupt\n>>>")

    window.press("Ctrl+T")
    assert (len(window.tabs), screen_of(window)) == (2, "")
    window.press("Ctrl+Tab")
    await shows(window, "KeyboardInterrupt\n>>>")
    assert window.focus is window.main.terminals.pane.screen_view
    before = screen_of(window)
    await window.close()

    window = await launch()
    [run] = await app.call(ListRuns())
    card = await window.card(f"{run.title} · Running")
    await window.sees(">>>", card)
    QTest.mouseClick(card, Qt.MouseButton.LeftButton)
    await until(lambda: screen_of(window) == before)
    QApplication.clipboard().setText("print(f'\\033[2J\\033[H\\033[31mis_{answer}\\033[m!')")
    window.press("Ctrl+Shift+V", "Return")
    await until(lambda: screen_of(window) == "is_42!\n>>>")
    QTest.mouseDClick(window.focus.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(24, 14))
    window.press("Ctrl+Shift+C")
    await until(lambda: QApplication.clipboard().text() == "is_42!")
    window.send("getpass.os._exit(3)")  # The REPL of Python 3.13.0 drops the status of exit().
    await window.sees("Exit status 3", window.frame.terminal)
    await window.sees("Exit status 3", window.frame.pages)
    assert (window.focus, model.requests) == (window.editor, [])

    model.script(say("I see."))
    await window.click("Add to message")
    await window.sees("Terminal output.txt")
    window.send("Look")
    await window.reads("I see.")
    assert "is_42!" in (sent := str(model.requests[0].body["messages"]))
    assert "hunter2" not in sent
    assert "\\x1b" not in sent


async def test_less_comes_back_as_it_was_and_a_commands_output_is_live_on_its_card(launch, app, model):
    needs(shutil.which("less"), "less is not installed.")
    app.configure('[permissions]\nmode = "all"')
    window = await launch()
    window.send("!seq 300; seq 1000 2000 | less; echo over")
    await shows(window, "1000\n1001")
    window.press("Down", "Down")
    await until(lambda: screen_of(window).startswith("1002\n"))
    before = screen_of(window)
    window.press("Ctrl+`")
    assert (screen_of(window), window.focus) == ("", window.editor)

    model.script(shell("echo so fa$(echo r); sleep 600"))
    window.send("Work")
    await window.sees("so far", window.frame.pages)
    window.press("Esc")
    await until(lambda: window.main.options.turn is None)

    await window.click("Open terminal")
    await until(lambda: screen_of(window) == before)
    window.type("q")
    await shows(window, "300\nover")
    await window.focuses(lambda widget: widget is window.editor)
    window.press("Ctrl+`", *["Shift+PgUp"] * 40)
    await until(lambda: screen_of(window).startswith("1\n2\n"))
    await window.click("Run again", window.frame.terminal)
    await shows(window, "1000\n1001")
    await window.click("Stop", window.frame.terminal)
    await window.sees("Stopped", window.frame.terminal)


async def test_the_pane_selects_by_words_and_lines_and_shows_what_is_being_composed(launch):
    window, left = await launch(), Qt.MouseButton.LeftButton
    word, shade = "w" * 300, r"\033[38;2;240;240;240;48;2;255;255;255m\342\226\210\033[m"
    window.send(rf"!printf '\033[2J\033[Hsee {word} here\n{shade}'; cat")
    await shows(window, "█")
    screen, at = window.focus, QPoint(100, 14)

    async def copies(text):
        window.press("Ctrl+Shift+C")
        await until(lambda: QApplication.clipboard().text() == text)

    QTest.mouseDClick(screen.viewport(), left, pos=at)
    await copies(word)
    QTest.mousePress(screen.viewport(), left, pos=at)
    QTest.mouseMove(screen.viewport(), at + QPoint(1, 0))
    QTest.mouseRelease(screen.viewport(), left, pos=at)
    await copies(f"see {word} here")

    cursor, before = screen.inputMethodQuery(Qt.InputMethodQuery.ImCursorRectangle), screen.grab().toImage()
    assert before.pixelColor(cursor.center() - QPoint(cursor.width(), 0)).name() == "#f0f0f0"
    QApplication.sendEvent(screen, QInputMethodEvent("nihon", []))
    assert screen.grab().toImage() != before
    (committed := QInputMethodEvent()).setCommitString("日本")
    QApplication.sendEvent(screen, committed)
    await shows(window, "█日本")

    assert not screen.horizontalScrollBar().isEnabled()
    screen.setMaximumWidth(300)
    await until(lambda: screen.horizontalScrollBar().isEnabled())
