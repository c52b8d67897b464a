import asyncio
import json

from PySide6.QtWidgets import QApplication, QPlainTextEdit

from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.mcp import CallServerTool
from longwatch.rpc.methods.runtime import StopRuntime
from longwatch.system.single_instance import is_locked
from longwatch.ui.transcript.tool_card import CallLine
from tests.support.asking_server import config, form, page, sampling
from tests.support.forms import answer_dialog, browser, faults, prompt_dialog, shown_dialog
from tests.support.scripted_model import call, say
from tests.support.waiting import until
from tests.support.window import click, words

BOOKING = form(
    "Who <i>travels</i>?", ["name"], name={"type": "string"}, seats={"type": "integer", "default": 2}
)
ADDRESS = "https://bank.example@pay.example.com/confirm?id=1"


def asks(server, *requests):
    return call("mcp_call", server=server, tool="ask", args={"requests": requests})


def answers(model):
    return json.loads(model.requests[-1].body["messages"][-1]["content"].partition("\n")[0])


def boxes(root):
    return [box.toPlainText() for box in root.findChildren(QPlainTextEdit) if box.isVisible()]


async def test_a_form_keeps_what_was_typed_through_escape_a_refusal_and_a_restart(app, model, launch):
    app.configure(config("new"))
    model.script(asks("new", BOOKING), say("Booked."))
    window = await launch()
    window.send("Book a trip")
    dialog = await prompt_dialog()
    assert "new asks for input\nFor the run “Book a trip”" in words(dialog)
    assert "Who <i>travels</i>?" in words(dialog)
    stops = []
    for _ in range(6):
        window.press("Tab")
        stops.append(window.focus.accessibleName() or window.focus.text())
    assert stops == ["seats", "Later", "Decline", "Cancel", "Submit", "name"]
    window.press("Return")
    assert faults(dialog) == {"name": "name is required."}
    window.type("Ad")
    window.press("Esc")
    await window.in_front()
    await window.sees("new: Who <i>travels</i>?", window.frame.runs)
    await window.click("Fill in…")
    assert await prompt_dialog() is dialog

    await app.call(StopRuntime())
    await window.sees("stopped", window.frame.banner)
    window.press("Return")
    await window.sees("The runtime was stopped.", dialog)
    await until(lambda: not is_locked(app.paths))
    await app.prompt()
    await window.sees("Connected", window.frame.status)
    window.send("a")
    await window.in_front()
    await window.click("Resume", window.frame.runs)
    await window.reads("Booked.")
    assert answers(model) == [{"action": "accept", "content": {"name": "Ada", "seats": 2}}]
    assert not shown_dialog()


async def test_prompts_take_turns_and_a_page_opens_only_on_the_users_own_yes(app, model, launch):
    app.configure(config("new"))
    pages = [page("Pay", ADDRESS), page("Other", "https://example.com/other")]
    model.script(asks("new", BOOKING, *pages, sampling("Rhyme it")), say("A rhyme."), say("Done."))
    window = await launch()
    with browser() as visited:
        window.send("go")
        await answer_dialog(window, "Decline")
        dialog = await prompt_dialog()
        assert any(ADDRESS in text for text in boxes(dialog))
        window.press("Return", "Space")
        assert (shown_dialog(), visited) == (dialog, [])
        await answer_dialog(window, "Open in browser")
        assert visited == [ADDRESS]
        await prompt_dialog()
        await app.answer("yes")
        await window.in_front()
        await window.click("Allow once")
        await window.reads("Done.")
        assert visited == [ADDRESS]
    assert [each.get("action") for each in answers(model)] == ["decline", "accept", "accept", None]


async def test_a_dialog_never_takes_the_keys_of_someone_typing_and_says_when_it_expires(app, model, launch):
    app.configure(config("old"))
    model.script(asks("old", BOOKING), asks("old", BOOKING), say("Gone."))
    window = await launch()
    window.send("go")
    window.type("my next thought")
    await window.sees("Fill in…")
    assert not shown_dialog()
    assert "waiting for you" in window.frame.findChild(CallLine).accessibleName()
    window.editor.clear()
    await app.answer("cancel")

    await window.dialog()
    window.type("w")
    await window.in_front()
    assert window.editor.text() == "w"
    window.press("Ctrl+J")
    dialog = await prompt_dialog()
    window.type("Ada")
    await app.kill()
    await window.sees("Close", dialog)
    assert ("Submit" in words(dialog), "Ada" in boxes(dialog)) == (False, True)
    click(dialog, "Close")
    await window.sees("This has expired: old is no longer waiting")


async def test_a_call_by_hand_asks_over_settings_and_a_background_run_only_waits(app, model, launch):
    app.configure(config("new", "old"))
    window = await launch()
    model.script(asks("new", BOOKING))
    await app.send("in the background")
    await window.sees("Needs you · 1", window.frame.runs)
    assert not shown_dialog()

    window.press("Ctrl+,")
    settings = await window.dialog()
    request = CallServerTool(server="old", tool="ask", args={"requests": [page("Pay", ADDRESS)]})
    called = asyncio.ensure_future(app.call(request))
    dialog = await prompt_dialog()
    assert dialog.parentWidget() is settings
    click(dialog, "Later")
    click(settings, "Close")
    await window.in_front()
    await window.sees("Needs you · 2", window.frame.runs)
    await window.click("Review", await window.card("old · Needs you"))
    click(await prompt_dialog(), "Open in browser")
    await window.click("Copy address", dialog)
    assert QApplication.clipboard().text() == ADDRESS
    assert "accept" in (await called).text
    assert len(await app.call(ListPrompts())) == 1
