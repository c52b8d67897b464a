"""The transcript against the real runtime."""

import pytest
from PySide6.QtCore import QObject, QPoint, Qt, QTimer, QUrl, Slot
from PySide6.QtGui import QDesktopServices, QGuiApplication, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QFileDialog, QLineEdit, QPlainTextEdit, QSpinBox, QWidget

from longwatch.core.events import RunMoved
from longwatch.core.messages import UserMessage
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.runs import StopRun, SuspendRun
from longwatch.rpc.methods.runtime import StopRuntime
from longwatch.rpc.reconnecting_link import Link, LinkState
from longwatch.ui.changes.cards import ChangesSummaryView
from longwatch.ui.kit.viewers import OutputDialog
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.transcript.prompt_cards import ApprovalCard, QuestionCard
from longwatch.ui.transcript.rows import ChangesRow
from longwatch.ui.transcript.text_view import TextView
from longwatch.ui.transcript.tool_card import ToolCard
from longwatch.ui.transcript.view import RowCard, Transcript
from tests.support.scripted_model import call, drop, fail, hang, say, shell, together
from tests.support.waiting import until
from tests.support.window import buttons, click, words

LEFT = Qt.MouseButton.LeftButton
CONTROL = Qt.KeyboardModifier.ControlModifier


@pytest.fixture
async def link(app):
    link = Link(app.paths)
    yield link
    await link.close()


@pytest.fixture
def navigator():
    return Navigator()


@pytest.fixture
async def open_chat(theme, link, show, navigator):
    errors, opened = [], []

    def open_chat(chat, position=None):
        cards = [RowCard(ChangesRow, ChangesSummaryView, lambda row: True)]
        transcript = Transcript(theme, link, chat, navigator, cards, position, {})
        transcript.conversation.failed.connect(errors.append)
        transcript.resize(700, 500)
        opened.append(transcript)
        return show(transcript)

    yield open_chat
    for transcript in opened:
        transcript.conversation.release()
    assert not errors


def shown(transcript, kind):
    return [view for view in transcript.scroller.shown if isinstance(view, kind)]


def said(root):
    """What a screen reader would find, and what the text boxes hold."""
    visible = [widget for widget in root.findChildren(QWidget) if widget.isVisible()]
    boxes = [widget.toPlainText() for widget in visible if isinstance(widget, QPlainTextEdit)]
    return "\n".join([*(widget.accessibleName() for widget in visible), *boxes, words(root)])


async def press(root, name):
    await until(lambda: [button for button in buttons(root, name) if button.isEnabled()])
    click(root, name)


async def text_view(transcript, start):
    return (await until(lambda: [v for v in shown(transcript, TextView) if v.text.startswith(start)]))[-1]


def start_of(view):
    return view.passages[0].area.topLeft().toPoint() + QPoint(1, 8)


class Browser(QObject):
    def __init__(self):
        super().__init__()
        self.opened = []

    @Slot(QUrl)
    def visit(self, url):
        self.opened.append(url.toString())


async def test_a_reply_is_selected_while_it_streams_then_copied_retried_and_forked(
    app, model, open_chat, theme
):
    text = (
        "First 😀 **bold**\n\n[site](https://example.com/)\n\n[disk](ftp://example.com/)\n\n```py\nx = 1\n```"
    )
    model.script(hang(text), say("Second try", reasoning="Pondering"), say("Forked"))
    run = await app.send("<b>hello</b>")
    transcript = open_chat(run.chat)
    code, first = await text_view(transcript, "x = 1"), await text_view(transcript, "First")
    assert "<b>hello</b>" in said(transcript)
    QTest.mousePress(first, LEFT, pos=start_of(first))
    QTest.mouseMove(first, first.mapFrom(transcript, code.geometry().bottomRight()))
    QTest.mouseRelease(first, LEFT, pos=first.mapFrom(transcript, code.geometry().bottomRight()))
    model.release()
    await until(lambda: "test/scripted" in said(transcript))
    QTest.keyClick(transcript.scroller, Qt.Key.Key_C, CONTROL)
    assert QGuiApplication.clipboard().text() == "First 😀 bold\n\nsite\n\ndisk\n\nx = 1"
    click(transcript, "Copy code")
    assert QGuiApplication.clipboard().text() == "x = 1"
    buttons(transcript, "Copy message")[-1].click()
    assert QGuiApplication.clipboard().text() == text

    browser = Browser()
    for scheme in ("https", "ftp"):
        QDesktopServices.setUrlHandler(scheme, browser, "visit")
    for name in ("disk", "site"):
        view = await text_view(transcript, name)
        QTest.mouseClick(view, LEFT, pos=start_of(view) + QPoint(4, 0))
    for scheme in ("https", "ftp"):
        QDesktopServices.unsetUrlHandler(scheme)
    assert browser.opened == ["https://example.com/"]

    await app.wait(run)
    buttons(transcript, "Retry")[-1].click()
    await text_view(transcript, "Second try")
    assert [message.retry_of for message in await app.events(run, UserMessage)] == [None, 1]
    assert "Retried" in said(transcript)
    assert "Pondering" not in said(transcript)
    await press(transcript, "Reasoning")
    await text_view(transcript, "Pondering")

    forks = []
    transcript.conversation.forked.connect(forks.append)
    buttons(transcript, "Edit into a new chat")[-1].click()
    editor = await until(lambda: transcript.findChild(QPlainTextEdit))
    QTest.keyClicks(editor, " again")
    QTest.keyClick(editor, Qt.Key.Key_Escape)
    await until(lambda: not transcript.findChild(QPlainTextEdit))
    buttons(transcript, "Edit into a new chat")[-1].click()
    editor = await until(lambda: transcript.findChild(QPlainTextEdit))
    theme.set_appearance("dark")
    QTest.keyClick(editor, Qt.Key.Key_Return)
    (sent,) = await until(lambda: forks)
    assert sent.chat.id != run.chat
    assert (await app.events(sent.run, UserMessage))[-1].text == "<b>hello</b> again"
    await until(lambda: not any(timer.isActive() for timer in transcript.findChildren(QTimer)))


async def test_prompts_are_answered_on_their_cards_and_never_by_accident(app, model, open_chat, tmp_path):
    questions = [{"question": "Which?", "options": ["A & B", "C"], "many": True}, {"question": "Why?"}]
    model.script(
        shell("touch \u202eno"),
        call("write", path="new.txt", content="one\ntwo\n"),
        shell("seq 60000"),
        call("ask_user", questions=questions),
        say("Done"),
    )
    run = await app.send("go\n" * 80)
    prompt = await app.prompt()
    transcript = open_chat(run.chat, (1, 0))
    transcript.show_prompt(prompt.id)
    (card,) = await until(lambda: shown(transcript, ApprovalCard))
    assert not card.controls.isEnabled()
    assert "touch ⟨U+202E⟩no" in said(card)
    await until(card.controls.isEnabled)
    assert transcript.focusWidget() is card.card
    for key in (Qt.Key.Key_Return, Qt.Key.Key_Space):
        QTest.keyClick(transcript.focusWidget(), key)
    click(card, "Deny…")
    QTest.keyClicks(transcript.focusWidget(), "Not that\r")
    await until(lambda: "denied" in said(transcript) and "one\ntwo" in said(transcript))
    assert transcript.focusWidget() is transcript.scroller
    assert "Not that" in (await app.results(run))[0].text

    await press(transcript, "Allow once")
    await until(lambda: "Write new.txt, +2, −0" in said(transcript) and "seq 60000" in said(transcript))
    await app.answer("allow")
    (card,) = await until(lambda: shown(transcript, QuestionCard))
    assert not shown(transcript, ApprovalCard)
    await until(card.controls.isEnabled)
    buttons(card, "A & B")[0].click()
    QTest.keyClicks(card.findChildren(QLineEdit)[1], "Because")
    QTest.keyClick(transcript.scroller, Qt.Key.Key_Home)
    await until(lambda: not shown(transcript, QuestionCard))
    await press(transcript, "Go to the end")
    await until(lambda: shown(transcript, QuestionCard))
    await press(transcript, "Answer")
    await text_view(transcript, "Done")
    answers = " ".join((await app.results(run))[-1].text.split())
    assert '"answer": [ "A & B" ]' in answers
    assert '"answer": "Because"' in answers
    assert not await app.call(ListPrompts())

    next(each for each in transcript.findChildren(QAbstractButton) if "seq" in each.accessibleName()).click()
    next(each for each in transcript.findChildren(QAbstractButton) if "Show all" in each.text()).click()
    dialog = transcript.findChild(OutputDialog)
    page, pages = dialog.findChild(QPlainTextEdit), []
    for _ in range(dialog.findChild(QSpinBox).maximum()):
        pages.append(await until(lambda: page.toPlainText() not in pages and page.toPlainText()))
        click(dialog, "Next")
    assert "".join(f"{number}\n" for number in range(1, 60001)) in "".join(pages)
    click(dialog, "Save as…")
    chooser = dialog.findChild(QFileDialog)
    chooser.findChild(QLineEdit).setText(str(tmp_path / "all.txt"))
    chooser.accept()
    await until(lambda: "Saved as all.txt" in words(dialog))
    assert (tmp_path / "all.txt").read_text() == "".join(pages)


async def test_an_opened_card_shows_the_arguments_and_the_image(app, model, open_chat):
    QImage(30, 20, QImage.Format.Format_RGB32).save(str(app.folder / "shot.png"))
    model.script(call("read", path="shot.png"), say("Seen"))
    transcript = open_chat((await app.ask("look")).chat)
    await press(transcript, "Read shot.png, image")
    await until(lambda: "Image, " in said(transcript))
    assert "path: shot.png" in said(transcript)


async def test_an_edited_message_keeps_its_no_break_spaces(app, model, open_chat):
    model.script(say("One"), say("Two"))
    transcript, forks = open_chat((await app.ask("10\N{NO-BREAK SPACE}km")).chat), []
    transcript.conversation.forked.connect(forks.append)
    await until(lambda: buttons(transcript, "Edit into a new chat"))
    buttons(transcript, "Edit into a new chat")[0].click()
    editor = await until(lambda: transcript.findChild(QPlainTextEdit))
    QTest.keyClick(editor, Qt.Key.Key_Return, Qt.KeyboardModifier.ShiftModifier)
    QTest.keyClicks(editor, "far\r")
    (sent,) = await until(lambda: forks)
    assert (await app.events(sent.run, UserMessage))[-1].text == "10\N{NO-BREAK SPACE}km\nfar"


async def test_a_long_paste_into_an_answer_is_not_cut_short(app, model, open_chat):
    model.script(call("ask_user", questions=[{"question": "The log?"}]), say("Done"))
    run, log = await app.send("go"), "line " * 7000 + "end"
    transcript = open_chat(run.chat)
    (card,) = await until(lambda: shown(transcript, QuestionCard))
    await until(card.controls.isEnabled)
    QGuiApplication.clipboard().setText(log)
    QTest.keyClick(card.findChild(QLineEdit), Qt.Key.Key_V, CONTROL)
    await press(card, "Answer")
    await app.wait(run)
    assert "line end" in (await app.results(run))[0].text


async def test_the_focus_stays_on_a_card_when_its_result_comes(app, model, open_chat):
    model.script(shell("until [ -e go ]; do sleep 0.05; done"), say("Done"))
    transcript = open_chat((await app.send("go", mode="all")).chat)
    await until(lambda: "running" in said(transcript))
    (card,) = shown(transcript, ToolCard)
    card.findChild(QAbstractButton).click()
    card.findChild(QPlainTextEdit).setFocus()
    (app.folder / "go").touch()
    await text_view(transcript, "Done")
    assert card.isAncestorOf(transcript.focusWidget())


async def test_a_double_click_on_an_offer_asks_once(app, model, open_chat):
    model.script(fail(401, "Bad key"), say("Two"), say("Three"))
    run = await app.ask("go")
    transcript = open_chat(run.chat)
    (again,) = await until(lambda: buttons(transcript, "Try again"))
    again.click()
    again.click()
    await text_view(transcript, "Two")
    await app.wait(await app.send("more", chat=run.chat))
    assert len(model.requests) == 3


async def test_tab_walks_down_the_transcript_and_scrolls_as_it_goes(app, open_chat):
    chat = (await app.ask("/mode")).chat
    for _ in range(11):
        await app.send("/mode", chat=chat)
    transcript = open_chat(chat, (1, 0))
    await until(lambda: transcript.scroller.anchor.key.event == 1 and transcript.isActiveWindow())
    transcript.setFocus()
    for number in range(1, 13):
        QTest.keyClick(transcript.focusWidget(), Qt.Key.Key_Tab)
        focused = transcript.focusWidget()
        assert focused.parent().row.key.event == number
        assert transcript.rect().contains(focused.mapTo(transcript, focused.rect().center()))


async def test_a_turn_that_did_not_finish_says_why_and_offers_the_way_on(app, model, open_chat, navigator):
    model.script(drop("Void"), fail(401, "Bad key"), hang("One"), hang("Two"), say("Three"))
    run = await app.send("go")
    transcript = open_chat(run.chat)
    wanted = []
    navigator.open_model_settings.add_handler(lambda: wanted.append(True))
    await press(transcript, "Open Settings")
    assert wanted
    assert (await app.events(run, RunMoved))[-1].detail in said(transcript)
    assert "Attempt 1 of" in said(transcript)
    assert "Void" not in said(transcript)

    await press(transcript, "Try again")
    await text_view(transcript, "One")
    assert not buttons(transcript, "Try again")
    second = (await app.cli("runs", "--json")).json[0]["id"]
    await app.call(SuspendRun(run=second))
    await press(transcript, "Resume")
    await text_view(transcript, "Two")
    await app.call(StopRun(run=second))
    await press(transcript, "Continue")
    await text_view(transcript, "Three")
    assert "This reply is unfinished." in said(transcript)


async def test_a_long_chat_loads_by_pages_holds_still_and_reopens_where_it_was(app, model, link, open_chat):
    model.script(say("Early.\n\n" * 50))
    chat = (await app.ask("go")).chat
    for _ in range(210):
        await app.send("/mode", chat=chat)
    await app.call(StopRuntime())
    await until(lambda: link.state is LinkState.DOWN)
    transcript = open_chat(chat)
    link.start_runtime()
    await text_view(transcript, "/mode")
    history, scroller = transcript.conversation.model, transcript.scroller
    assert history.first > 1
    assert transcript.scroll_position() is None
    assert len(transcript.findChildren(TextView)) < 30

    scroller.scroll_to(history.rows[10].key, 7)
    scroller.lay_out()
    places = [(view.row.key, view.y()) for view in scroller.shown if view.y() > 0]
    await until(lambda: history.first == 1)
    last = history.last
    await app.send("/help", chat=chat)
    await until(lambda: history.last > last)
    scroller.lay_out()
    assert [(view.row.key, view.y()) for view in scroller.shown if view.y() > 0] == places

    position = transcript.scroll_position()
    transcript.conversation.release()
    transcript.hide()
    again = open_chat(chat, position)
    await until(lambda: [(view.row.key, view.y()) for view in again.scroller.shown if view.y() > 0] == places)
    QTest.keyClick(again.scroller, Qt.Key.Key_End)
    await text_view(again, "/help")
    assert again.scroll_position() is None


async def test_prose_runs_in_its_own_direction_and_tab_goes_from_an_approval_to_its_buttons(
    app, model, open_chat
):
    model.script(together(say("שלום."), shell("echo x > made")), say("Done"))
    transcript = open_chat((await app.send("go")).chat)
    (card,) = await until(lambda: shown(transcript, ApprovalCard))
    (passage,) = (await text_view(transcript, "שלום")).passages
    assert passage.offset_at(passage.area.topRight()) == 0
    assert passage.offset_at(passage.area.center()) == len("שלום.")
    await until(lambda: buttons(card, "Allow once")[0].isEnabled())
    card.card.setFocus()
    QTest.keyClick(card.card, Qt.Key.Key_Tab)
    assert transcript.focusWidget() is buttons(card, "Allow once")[0]
