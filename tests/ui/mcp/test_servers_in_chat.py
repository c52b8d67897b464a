"""What an MCP server brings to a chat, in the real window: progress, files, resources and prompts."""

from pathlib import Path

import pytest
from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QAbstractButton, QFileDialog, QLineEdit

from longwatch.core.messages import UserMessage
from longwatch.rpc.methods.mcp import ListServers
from longwatch.rpc.methods.runs import ListRuns
from longwatch.ui.transcript.message_views import ActionsView
from tests.support import studio_server
from tests.support.scripted_model import call, say
from tests.support.waiting import until
from tests.support.window import buttons, words
from tests.ui.composer.test_composer import offered
from tests.ui.transcript.test_view import Browser, said, shown


@pytest.fixture
async def window(app, launch):
    app.configure(f'[permissions]\nmode = "all"\n{studio_server.config(app.folder)}')
    window = await launch()
    (server,) = await app.call(ListServers(settled=True))
    assert server.status == "connected", server.error
    return window


@pytest.fixture
def opened():
    """What the desktop was asked to open."""
    desktop = Browser()
    for scheme in ("https", "file"):
        QDesktopServices.setUrlHandler(scheme, desktop, "visit")
    yield desktop.opened
    for scheme in ("https", "file"):
        QDesktopServices.unsetUrlHandler(scheme)


async def shows(window, text):
    await until(lambda: text in said(window.frame))


async def press(window, start):
    def found():
        named = (each.accessibleName() for each in window.frame.findChildren(QAbstractButton))
        return next((name for name in named if name.startswith(start) and buttons(window.frame, name)), None)

    buttons(window.frame, await until(found))[-1].click()


async def views(window, text):
    """Wait for a dialog with that text, and close it."""
    dialog = await window.dialog()
    await until(lambda: text in said(dialog))
    window.press("Esc")
    await window.in_front()


async def test_a_card_shows_progress_then_files_that_open_safely_and_a_whole_error(
    app, model, window, opened
):
    model.script(
        call("mcp_call", server="studio", tool="render"),
        call("mcp_call", server="studio", tool="jam"),
        say("Cut."),
    )
    window.send("film it")
    await shows(window, "studio render, <b>Scene 1, 25%")
    transcript, layouts = window.main.chat_area.transcript, []
    transcript.scroller.lay_out()
    (app.folder / "step1").touch()
    await shows(window, "Scene 2, 50%")
    transcript.scroller.lay_out()
    transcript.scroller.laid_out.connect(lambda: layouts.append(1))
    (app.folder / "step2").touch()
    await shows(window, "Scene 3, 75%")
    assert not layouts
    (app.folder / "step3").touch()
    await window.reads("Cut.")
    await shows(window, studio_server.WEB_LINK)
    assert "audio/wav · 2 KiB" in words(transcript)
    assert "Scene" not in said(transcript)
    assert not opened

    await press(window, "Open Guide")
    await press(window, "Open audio")
    await until(lambda: len(opened) == 2)
    copy = Path(QUrl(opened[1]).toLocalFile())
    assert (opened[0], copy.suffix, copy.read_bytes()) == (
        studio_server.WEB_LINK,
        ".wav",
        studio_server.sound(),
    )
    await press(window, "Open run.wav")
    await shows(window, "opening it might run it")
    await press(window, "Open Gone")
    await until(lambda: "studio://gone" in words(transcript))
    await press(window, "Open ../../script")
    await views(window, "<script>alert(1)</script>")
    await press(window, "Image, ")
    await views(window, "1 × 1 pixels")
    assert len(opened) == 2

    await press(window, "Save run.wav")
    chooser = await until(lambda: window.frame.findChild(QFileDialog))
    assert chooser.findChild(QLineEdit).text() == "run.wav"
    chooser.findChild(QLineEdit).setText(str(app.folder / "kept"))
    chooser.accept()
    await until((app.folder / "kept").exists)
    assert (app.folder / "kept").read_bytes() == studio_server.PROGRAM

    await press(window, "studio jam")
    await shows(window, studio_server.LONG_ERROR)
    assert "The model got a shortened error" in words(transcript)
    assert studio_server.LONG_ERROR not in str(model.requests[-1].body)


async def test_prompts_and_resources_complete_and_go_with_the_message(app, model, window):
    model.script(say("Stormy."), call("mcp_call", server="studio", tool="learn"), say("Read."), say("Again."))
    hints = window.main.composer.completion.list
    window.type("/SCENE")
    await until(lambda: [each for each in offered(window) if each.startswith("/studio:review_scene ")])
    window.press("Tab")
    await until(lambda: offered(window) == ["storm", "supper", "duel"])
    assert words(hints) == "scene"

    window.type("s")
    await until((app.folder / "asked").exists)
    window.type("t")
    assert offered(window) == ["storm"]
    (app.folder / "answer").touch()
    await until(lambda: (app.folder / "answered").exists() and words(hints) == "scene")
    assert offered(window) == ["storm"]
    window.press("Return")
    await until(lambda: words(hints) == "tone (optional)")
    assert (window.editor.text(), offered(window)) == ("/studio:review_scene storm ", [])
    window.press("Return")
    await window.reads("Stormy.")
    assert "Review storm in a kind tone." in str(model.requests[0].body)

    window.type("ada@scr")
    assert hints.isHidden()
    window.editor.insertPlainText(" 🎭 and @studio:studio://gone")
    window.press("Home", *["Right"] * len("ada@scr 🎭 "))
    window.type("@scr")
    await until(lambda: offered(window) == ["script"])
    window.press("Return")
    text = "ada@scr 🎭 @studio:studio://script and @studio:studio://gone"
    assert window.editor.text() == text
    window.press("Return")
    await window.reads("Read.")
    transcript = window.main.chat_area.transcript
    assert "not attached" in words(transcript)
    assert "Longwatch told" not in said(transcript)
    (chip,) = (
        each for each in transcript.findChildren(QAbstractButton) if "//script" in each.accessibleName()
    )
    chip.click()
    await views(window, "Enter Hamlet.")

    window.type("/enc")
    await until(lambda: offered(window) == ["/studio:Encore"])
    buttons(shown(transcript, ActionsView)[-1], "Retry")[0].click()
    await window.reads("Again.")
    typed = [
        each.text for each in await app.events((await app.call(ListRuns()))[0], UserMessage) if each.text
    ]
    assert typed[-2:] == [text, text]
    assert "Enter Hamlet." in str(model.requests[-1].body)
