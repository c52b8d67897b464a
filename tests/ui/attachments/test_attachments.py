import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDragLeaveEvent, QDragMoveEvent, QDropEvent, QImage
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QPlainTextEdit, QProgressBar, QPushButton

from longwatch.core.chats import ChatOptions
from longwatch.core.messages import UserMessage
from longwatch.rpc.methods.runs import ListRuns
from longwatch.ui.attachments.chip_strip import AttachmentStrip
from longwatch.ui.attachments.draft_chip import DraftChip, FileName
from longwatch.ui.kit.controls import Line
from longwatch.ui.kit.viewers import Picture
from longwatch.ui.transcript.block_views import UserMessageBubbleView
from tests.support import documents
from tests.support.scripted_model import hang, say
from tests.support.waiting import until
from tests.support.window import buttons, words
from tests.ui.composer.test_composer import offered


@pytest.fixture
def app(warm):
    return warm


@pytest.fixture
def write(tmp_path):
    def write(name, content=b"some words"):
        (path := tmp_path / name).write_bytes(content)
        return path

    return write


def holding(*paths):
    data = QMimeData()
    data.setUrls([QUrl(each) if isinstance(each, str) else QUrl.fromLocalFile(each) for each in paths])
    return data


def drag(window, data, over, kinds=(QDragEnterEvent, QDragMoveEvent, QDropEvent)):
    place = over.mapTo(window.frame, QPointF(5, 5))
    ways = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
    for kind in kinds:
        event = kind(place, ways, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier)
        QApplication.sendEvent(window.frame.windowHandle(), event)
    return event


def chips(window):
    return [each for each in window.frame.findChildren(DraftChip) if each.isVisible()]


def names(window):
    return [chip.accessibleName().partition(" · ")[0] for chip in chips(window)]


async def ready(window, *expected):
    await until(lambda: names(window) == [*expected] and all(chip.attachment for chip in chips(window)))


async def test_dropped_files_become_chips_and_those_that_fail_are_named(app, model, launch, write, tmp_path):
    model.script(say("Read."), say("Again."), say("Forked."))
    window = await launch()
    window.type("look")
    (folder := tmp_path / "sources").mkdir()
    write("sources/main.py")
    notes = write("<b>notes.txt", b"the cellar is dry")
    data = holding(notes, write("empty.txt", b""), folder, tmp_path / "gone", "https://example.com/a.pdf")
    drag(window, data, window.editor, [QDragEnterEvent])
    assert "Drop to attach 4 items\nto your message in “New chat”" in words(window.frame)
    QApplication.sendEvent(window.frame.windowHandle(), QDragLeaveEvent())
    assert "Drop to" not in words(window.frame)

    dropped = drag(window, data, window.main.chats.search)
    assert (dropped.isAccepted(), dropped.dropAction()) == (True, Qt.DropAction.CopyAction)
    await ready(window, "<b>notes.txt", "sources")
    for problem in ("empty.txt is empty.", "gone cannot be read: no such file", "a.pdf is not on this"):
        await window.sees(problem)
    assert (window.editor.text(), window.main.chats.search.text()) == ("look", "")

    window.press("Shift+Tab", "Shift+Tab", "Return")
    preview = await window.dialog()
    await until(lambda: preview.findChild(QPlainTextEdit).toPlainText() == "the cellar is dry")
    window.press("Escape")
    await window.in_front()
    window.press("Tab", "Delete")
    assert names(window) == ["<b>notes.txt"]

    notes.unlink()
    window.press("Ctrl+L", "Return")
    await window.reads("Read.")
    assert not window.frame.findChild(AttachmentStrip).isVisible()
    await until(lambda: buttons(window.frame, "<b>notes.txt · 5 tokens"))
    buttons(window.frame, "Retry")[0].click()
    await window.reads("Again.")
    await until(lambda: buttons(window.frame, "Edit into a new chat"))
    buttons(window.frame, "Edit into a new chat")[-1].click()
    await until(lambda: buttons(window.frame, "Send in a new chat"))
    window.press("Ctrl+A", "Delete", "Return")
    await window.reads("Forked.")
    assert ["the cellar is dry" in str(request) for request in model.requests] == [True] * 3


async def test_a_message_waits_for_its_files_and_comes_back_whole_if_one_is_lost(app, model, launch, write):
    model.script(hang("Working"), say("Seen."))
    window = await launch()
    good, large = write("good.txt"), write("large.txt", b"many words\n" * 2_000_000)
    window.attach([good, write("empty.txt", b"")])
    window.send("first")
    await window.sees("Your message was not sent, because empty.txt is not attached.")
    await ready(window, "good.txt")
    assert window.editor.text() == "first"

    window.attach([large])
    window.press("Return")
    await until(lambda: buttons(window.frame, "large.txt · Copying"))
    await window.click("Cancel large.txt")
    await window.sees("because large.txt is not attached")

    window.attach([write("late.txt")])
    window.press("Return")
    await window.reads("Working")
    window.attach([write("queued.txt")])
    window.press("Alt+Return")
    await window.sees("with queued.txt", window.frame.composer)
    (run,) = [each for each in await app.call(ListRuns()) if each.is_live]
    (message,) = await app.events(run, UserMessage)
    assert (message.text, [each.name for each in message.attachments]) == ("first", ["good.txt", "late.txt"])
    model.release()
    await window.reads("Seen.")
    await until(lambda: buttons(window.frame, "queued.txt · 3 tokens"))


async def test_pasted_and_picked_files_stay_with_their_tab_over_a_restart(launch, write):
    window = await launch()
    clipboard, cells = QApplication.clipboard(), QMimeData()
    cells.setImageData(image := QImage.fromData(documents.picture()))
    cells.setText("1\t2")
    clipboard.setMimeData(cells)
    window.press("Ctrl+V")
    clipboard.setImage(image)
    window.press("Ctrl+V")
    clipboard.setMimeData(holding(write("copied.txt")))
    window.press("Ctrl+V", "Ctrl+N")
    clipboard.clear()
    assert not chips(window)
    window.press("Ctrl+Shift+O")
    (await window.dialog()).findChild(QLineEdit).setText(str(write("picked.txt")))
    window.press("Return")
    await ready(window, "picked.txt")
    await window.in_front()
    window.press("Ctrl+Tab")
    await ready(window, pasted := names(window)[0], "copied.txt")
    window.attach([write("unfinished.txt")])
    await window.close()

    window = await launch()
    await ready(window, pasted, "copied.txt")
    await until(lambda: chips(window)[0].icon().availableSizes())
    await window.sees("unfinished.txt was not ready when the window closed.")
    assert (pasted[:5], window.editor.text()) == ("Image", "1\t2")
    window.press("Ctrl+Tab")
    await ready(window, "picked.txt")


async def test_files_are_picked_from_the_folder_of_a_chat_that_was_opened_from_the_list(app, launch):
    await app.ask("/title Earlier")
    window = await launch()
    await until(lambda: "Earlier" in window.chat_list)
    window.click_chat("Earlier")
    window.press("Ctrl+Shift+O")
    await window.dialog()
    assert window.frame.findChild(QFileDialog).directory().path() == str(app.folder)


async def test_a_message_of_files_alone_has_no_empty_bubble(model, launch, write):
    model.script(say("Read it"))
    window = await launch()
    window.attach([write("notes.txt")])
    await ready(window, "notes.txt")
    window.press("Return")
    await window.reads("Read it")
    await window.sees("notes.txt", window.main.chat_area.transcript)
    assert not window.frame.findChildren(UserMessageBubbleView)


async def test_a_hundred_chips_fit_a_small_window_and_the_rest_are_named(launch, write):
    window = await launch(size=(800, 560))
    window.attach([write(f"{number}.txt") for number in range(102)])
    await window.sees("100.txt and 1 more were not attached. A message takes 100 files.")
    await window.sees("100 attachments")
    assert (window.frame.height(), len(chips(window))) == (560, 100)
    assert window.frame.composer.height() < 360
    await window.click("Remove all")
    await window.click("Dismiss")
    assert not window.frame.findChild(AttachmentStrip).isVisible()


async def test_many_files_of_like_names_can_be_told_apart_and_do_not_bury_the_chat(model, launch, write):
    window = await launch()
    files = [write(f"Invoice of the year 2026-{n:03} for the Harbour Tea Company.txt") for n in range(1, 13)]
    window.attach(files)
    assert "0 of 12 attachments ready" in words(window.frame)
    await ready(window, *(each.name for each in files))
    for number, chip in enumerate(chips(window), 1):
        assert f"{number:03}" in chip.findChild(FileName).elided_text()

    def sent():
        return [
            each for each in window.frame.pages.findChildren(QPushButton, "attachment") if each.isVisible()
        ]

    model.script(say("Totalled."))
    window.send("Total these")
    await window.reads("Totalled.")
    await until(lambda: len(sent()) == 4)
    await window.click("Show 8 more", window.frame.pages)
    assert len(sent()) == 12
    assert not buttons(window.frame.pages, "Show 8 more")


async def test_a_small_window_shows_each_files_state_and_what_the_model_will_really_get(launch, write):
    window = await launch(size=(800, 560))
    long = write("A long log of the night before the release.log", b"many words\n" * 20_000)
    files = [write("red.png", documents.picture()), long, *(write(f"{n}.txt") for n in range(7))]
    window.attach([*files, write("empty.txt", b""), write("blank.txt", b" ")])
    (chip := chips(window)[-1]).layout().activate()
    assert chip.findChild(QProgressBar).isVisible()
    assert all(each.width() >= each.sizeHint().width() for each in chip.findChildren(Line))
    await ready(window, *(each.name for each in files))
    await window.sees(f"test/scripted has room for only a part of {long.name}.")
    strip = window.frame.findChild(AttachmentStrip)
    await until(lambda: strip.height() >= strip.layout().totalHeightForWidth(strip.width()))

    chips(window)[0].click()
    preview = await window.dialog()
    await until(lambda: [each for each in preview.findChildren(Picture) if each.isVisible()])
    assert not preview.findChild(QPlainTextEdit)
    window.press("Escape")
    await window.in_front()
    chips(window)[1].click()
    await window.sees("only its start", await window.dialog())
    window.press("Escape")


async def test_a_blind_model_is_pointed_out_and_a_failed_send_keeps_everything(app, model, launch, write):
    model.pages["/v1/models"] = {"data": [{"id": "blind", "architecture": {"input_modalities": ["text"]}}]}
    window = await launch()
    window.main.options.remember(ChatOptions(model="test/blind", folder=str(app.folder)))
    window.attach([write("red.png", documents.picture())])
    window.send("/help")
    await window.sees("so that you see the warning below first")
    await window.sees("test/blind cannot see images, so it would miss those of red.png.")
    window.press("Return")
    await window.sees("A command takes no attachments.")
    assert (window.editor.text(), names(window)) == ("/help", ["red.png"])

    (app.folder / "menu.txt").write_text("oolong")
    model.script(say("Tea."))
    window.press("Ctrl+A")
    window.type("see @men")
    await until(lambda: offered(window) == ["menu.txt"])
    window.press("Tab", "Return")
    await window.reads("Tea.")
    await until(lambda: buttons(window.frame, "menu.txt · 2 tokens"))


async def test_a_type_of_chat_that_takes_no_attachments_refuses_them(plugins, launch, write):
    await plugins.add("parrot", '@plugin.chat_type("Echo")\nasync def echo(ctx, messages):\n    return ""')
    window = await launch()
    await until(lambda: window.main.state.plugins)
    window.main.actions["type.parrot/echo"].trigger()
    drag(window, data := holding(write("notes.txt")), window.editor, [QDragEnterEvent])
    assert "Echo takes no attachments." in words(window.frame)
    drag(window, data, window.editor, [QDropEvent])
    await window.sees("notes.txt was not attached. Echo takes no attachments.")
    assert not chips(window)
