import threading

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QInputMethodEvent
from PySide6.QtWidgets import QApplication, QListWidget, QTreeWidget

from longwatch.core.messages import UserMessage
from longwatch.rpc.methods.chats import ListChats
from longwatch.rpc.methods.runs import ListRuns
from tests.support.scripted_model import ScriptedModel, call, hang, say
from tests.support.waiting import until
from tests.support.widgets import field
from tests.support.window import buttons, words


def offered(window):
    completion = window.main.composer.completion.list.findChild(QTreeWidget)
    titles = [completion.topLevelItem(row).text(0) for row in range(completion.topLevelItemCount())]
    return titles if completion.isVisible() else []


def listed_models():
    models = QApplication.activePopupWidget().findChild(QListWidget)
    return [models.item(row).text() for row in range(models.count())]


async def test_the_editor_grows_and_only_a_plain_enter_sends(launch):
    window = await launch(ready=False)
    editor, height = window.editor, window.editor.height()
    window.send("  ")
    assert editor.text() == "  "
    for line in range(30):
        window.type(str(line))
        window.press("Shift+Return")
    await until(lambda: height < editor.height() < 300)

    QApplication.sendEvent(editor, QInputMethodEvent("にほん", []))
    window.press("Return")
    assert editor.text().endswith("28\n29\n")
    committed = QInputMethodEvent()
    committed.setCommitString("日本\N{NO-BREAK SPACE}")
    QApplication.sendEvent(editor, committed)
    window.press("Return")
    await window.sees("Sending: 0 1 2")
    assert window.frame.memory.current.outbox[0].text.endswith("29\n日本\N{NO-BREAK SPACE}")
    assert (editor.text(), editor.height()) == ("", height)


async def test_messages_sent_before_the_window_is_complete_steer_one_turn_until_escape(app, model, launch):
    model.script(hang("Working"), say("Noted."), hang())
    window = await launch(ready=False)
    window.send("first")
    window.type("second")
    await window.ready()
    await window.reads("Working")
    window.press("Return")
    await until(lambda: buttons(window.frame.composer, "Steer"))
    model.release()
    await window.reads("Noted.")
    await until(lambda: window.tabs == ["first"])
    assert not buttons(window.frame.composer, "Steer")
    (run,) = await app.call(ListRuns())
    assert [message.text for message in await app.events(run, UserMessage)] == ["first", "second"]
    assert "context 1%" in words(window.frame.composer)
    await window.sees("Today 300 tokens")

    window.press("Up")
    await until(lambda: window.editor.text() == "second")
    window.press("Return")
    await model.reached(3)
    await until(lambda: buttons(window.frame.composer, "Stop"))
    window.type("/")
    await until(lambda: offered(window))
    window.press("Esc")
    assert not offered(window)
    assert (await app.call(ListRuns()))[0].is_live
    window.press("Esc")
    await until(lambda: not buttons(window.frame.composer, "Stop"))
    assert (await app.call(ListRuns()))[0].status == "stopped"


async def test_commands_complete_and_a_refused_one_comes_back_with_the_reason(launch):
    window = await launch()
    window.type("/mo")
    await until(lambda: offered(window) == ["/model PROVIDER/NAME", "/mode MODE"])
    window.press("Down", "Tab")
    assert offered(window) == ["read-only", "ask", "edits", "all"]
    window.send("e")
    assert window.editor.text() == "/mode edits"
    window.press("Return")
    await window.sees("Allow edits")

    window.send("/hlep")
    window.type("typed meanwhile")
    await window.sees("Did you mean /help?")
    assert window.editor.text() == "/hlep\n\ntyped meanwhile"
    await window.click("Dismiss")
    assert "/help" not in words(window.frame.composer)


async def test_the_chips_set_up_a_new_chat_change_it_later_and_carry_over(app, model, launch):
    model.names = ["scripted", "gpt-5", "<b>&other"]
    app.configure(f'[providers.lost]\nbase_url = "{model.base_url}/nowhere"')
    await app.ask("/usage")
    window = await launch()

    async def chat():
        return (await app.call(ListChats()))[0]

    window.press("Ctrl+Shift+M")
    await until(lambda: "gpt-5" in listed_models() and "Loading…" not in listed_models())
    assert listed_models()[:5] == ["test", "<b>&other", "gpt-5", "scripted", "lost"]
    assert "does not serve a list" in listed_models()[5]
    assert not buttons(window.frame, "Reasoning effort")
    window.send("gpt")
    await window.click("Reasoning effort")
    window.press("Up", "Return")
    effort = buttons(window.frame, "Reasoning effort")[0].text().lower()
    for keys in ("Ctrl+O", "Ctrl+Shift+A"):
        await window.in_front()
        window.press(keys, "Up", "Return")
    await window.in_front()
    assert len(await app.call(ListChats())) == 1
    window.send("/title Mine")
    await until(lambda: window.tabs == ["Mine"])
    made = await chat()
    assert (made.folder, made.model, made.mode) == (str(app.folder), "test/gpt-5", "read-only")
    assert made.effort == effort != "default"

    window.frame.resize(800, 560)
    window.press("Ctrl+Shift+B")
    chips = [
        buttons(window.frame, name)[0] for name in ("Folder", "Model", "Permission mode", "Reasoning effort")
    ]
    await until(lambda: sum(chip.width() for chip in chips) <= window.main.composer.choices.width() < 400)
    assert chips[1].width() > chips[1].fontMetrics().horizontalAdvance("gpt-5") + 28

    window.press("Ctrl+Shift+M")
    window.send("lost/unlisted")
    await window.sees("unlisted")
    assert (await chat()).model == "lost/unlisted"

    await window.in_front()
    window.press("Ctrl+N")
    assert {str(app.folder), "unlisted", "Ask first"} <= set(words(window.frame.composer).splitlines())
    app.paths.config_file.write_text(app.paths.config_file.read_text().replace("test/scripted", "test/newer"))
    window.frame.activated.emit()
    await window.sees("newer", window.frame.composer)


async def test_a_slow_provider_does_not_put_another_model_under_enter(app, model, launch):
    answers = threading.Event()

    class SlowNames(list):
        def __iter__(self):
            answers.wait(60)
            return super().__iter__()

    model.names = ["other", "scripted"]
    with ScriptedModel() as slow:
        slow.names = SlowNames(["late"])
        app.configure(f'[providers.slow]\nbase_url = "{slow.base_url}"')
        window = await launch()
        window.press("Ctrl+Shift+M")
        await until(lambda: "other" in listed_models())
        window.press("Up")
        answers.set()
        await until(lambda: "late" in listed_models())
        window.press("Return")
        assert buttons(window.frame, "Model")[0].text() == "other"


class Painted(QObject):
    def __init__(self, widget):
        super().__init__(widget)
        self.widest = 0
        widget.installEventFilter(self)

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint:
            self.widest = max(self.widest, event.rect().width())
        return False


async def test_a_new_hint_is_painted_and_typing_anywhere_reaches_the_composer(launch):
    window = await launch(ready=False)
    await window.frame.painted.wait()
    painted = Painted(window.editor.viewport())
    window.editor.show_hint("Another hint")
    await until(lambda: painted.widest == window.editor.viewport().width())

    window.frame.setFocus()
    window.press("Space", "Ctrl+E", "H")
    window.type("i")
    assert window.editor.text() == "hi"


async def test_a_message_without_a_model_is_kept_and_the_refusal_goes_with_its_cause(app, launch):
    config = app.paths.config_file.read_text()
    app.paths.config_file.write_text("")
    window = await launch()
    window.send("hello")
    await window.sees("Choose a model first.", window.frame.composer)
    app.paths.config_file.write_text(config)
    window.frame.activated.emit()
    await until(lambda: "Choose a model" not in words(window.frame.composer))
    assert window.editor.text() == "hello"


async def test_up_recalls_a_message_from_before_a_long_run(app, model, launch):
    model.script(*(call("read", path=f"missing-{step}") for step in range(120)), say("Done."))
    await app.ask("Long ago")
    window = await launch()
    await until(lambda: "Long ago" in window.chat_list)
    window.click_chat("Long ago")
    await window.reads("Done.")
    assert "Long ago" not in window.transcript()
    window.press("Up")
    await until(lambda: window.editor.text() == "Long ago")


async def test_the_model_picker_leads_to_the_models_page(launch):
    window = await launch()
    window.press("Ctrl+Shift+M")
    await window.click("Manage models…", await until(QApplication.activePopupWidget))
    pages = field(await window.dialog(), "Settings pages")
    assert pages.currentItem().text() == "Models"
