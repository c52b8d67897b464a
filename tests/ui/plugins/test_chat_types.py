from PySide6.QtWidgets import QApplication

from longwatch.core.chats import ChatOptions
from longwatch.rpc.methods.chats import Send
from longwatch.rpc.methods.mcp import ListServers
from longwatch.rpc.methods.plugins import ConfigurePlugin
from tests.support import studio_server
from tests.support.waiting import until
from tests.support.window import buttons, words
from tests.ui.composer.test_composer import offered

PARROT = '''
async def held(ctx, messages):
    while messages[-1].text == "hold" and not (ctx.folder / "go").exists():
        await asyncio.sleep(0.01)

@plugin.chat_type("Echo & co")
async def echo(ctx, messages):
    """Says it back."""
    await held(ctx, messages)
    return f"Echo {len(messages)}: {messages[-1].text}."

@plugin.chat_type("Listener", steering=True, attachments=True)
async def listener(ctx, messages):
    while not (more := await ctx.steering()):
        await asyncio.sleep(0.01)
    return f"Heard {more[0].text}."
'''


async def test_a_plugin_answers_its_chat_with_no_model_until_it_is_switched_off(app, plugins, launch):
    app.paths.config_file.write_text("")
    window = await launch()
    composer = window.frame.composer
    window.frame.memory.habits.folder = str(app.folder)
    assert not buttons(window.frame, "New chat with a plugin")
    await plugins.add("parrot", PARROT)
    await window.click("New chat with a plugin")
    window.press("Down", "Return")
    await window.in_front()
    await window.sees("Says it back")
    assert window.tabs == ["New chat", "Echo & co"]
    assert buttons(composer, "Echo && co · parrot")
    assert not buttons(composer, "Model") + buttons(composer, "Permission mode")

    window.send("hold")
    await until(lambda: window.editor.placeholderText().startswith("Queue a message"))
    window.type("next")
    await window.click("Ways to send")
    ways = [each.text().partition(":")[0] for each in QApplication.activePopupWidget().actions()]
    assert ways == ["Queue", "Send now"]
    window.press("Esc")
    await window.in_front()
    window.press("Return")
    await until(lambda: buttons(composer, "Queue"))
    (app.folder / "go").touch()
    await window.reads("Echo 3: next.")

    await window.in_front()
    window.main.actions["type.parrot/listener"].trigger()
    window.send("listen")
    await until(lambda: window.editor.placeholderText().startswith("Steer"))
    window.send("this")
    await window.reads("Heard this.")

    await app.call(ConfigurePlugin(name="parrot", enabled=False))
    await window.sees("Listener · parrot is off", composer)
    window.send("anyone?")
    await window.sees("Nothing answers this chat: the plugin parrot is off.", composer)
    assert window.editor.text() == "anyone?"
    await app.call(ConfigurePlugin(name="parrot", enabled=True))
    await until(lambda: "Nothing answers" not in words(composer))


async def test_its_history_is_read_a_page_at_a_time(app, plugins, launch):
    await plugins.add("parrot", PARROT)
    sent = await app.call(Send(text="m0", options=ChatOptions(type="parrot/echo")))
    for number in range(1, 60):
        await app.wait(sent.run)
        sent = await app.call(Send(text=f"m{number}", chat=sent.chat.id))
    window = await launch()
    window.click_chat("m0")
    await window.reads("Echo 119: m59.")
    assert "Echo 1: m0." not in window.transcript()

    def at_the_start():
        window.press("F6", "Ctrl+Home")
        return "Echo 1: m0." in window.transcript()

    await until(at_the_start)


async def test_resources_are_offered_only_where_the_type_takes_attachments(app, plugins, launch):
    app.configure(studio_server.config(app.folder))
    await plugins.add("parrot", PARROT)
    await app.call(ListServers(settled=True))
    window = await launch()
    window.main.actions["type.parrot/listener"].trigger()
    window.type("@scr")
    await until(lambda: offered(window) == ["script"])
    window.main.actions["type.parrot/echo"].trigger()
    window.type("@scr")
    assert (await app.cli("runtime", "status")).code == 0  # It takes longer than a completion would.
    assert offered(window) == []
