import json

from PySide6.QtWidgets import QApplication, QTreeWidget

from longwatch.rpc.methods.plugins import ConfigurePlugin
from longwatch.ui.palette.popup import PaletteEntry, rank_entries
from tests.support.plugins import DEPLOY
from tests.support.waiting import until
from tests.support.widgets import field, fill, sees
from tests.support.window import words

OPS = '''
@plugin.action(title="Where & when", tray=True)
def where(ctx):
    return Result(f"In {ctx.chat}.")

@plugin.action()
def scale(ctx, service: str, count: int = 2):
    """Change how many there are."""
    if service == "db":
        raise PluginError("Leave the database alone.")
    return Result(f"Scaled {service}.", {"service": service, "count": count})

@plugin.command()
def ship(ctx, to: typing.Literal["staging", "production"], *, dry_run: bool = False):
    """Ship it."""
    return f"To {to}, dry: {dry_run}."
'''


def listed():
    rows = QApplication.activePopupWidget().findChild(QTreeWidget)
    items = (rows.topLevelItem(row) for row in range(rows.topLevelItemCount()))
    return {item.text(0): item.text(2) for item in items}


async def pick(window, typed, title):
    await window.in_front()
    window.press("Ctrl+Shift+P")
    window.type(typed)
    await until(lambda: next(iter(listed()), None) == title)
    window.press("Return")


def offered(window):
    return [offer.title for offer in window.main.composer.completion.list.suggestions.offers]


def test_the_closest_match_comes_first():
    titles = ["Reopen closed tab", "/reload", "Reload all", "Reload", "Resume run", "New run…", "Next tab"]
    entries = [
        *(PaletteEntry(title, list) for title in titles),
        PaletteEntry("Scale", list, "Change how many"),
    ]

    def found(typed):
        return [entry.title for entry in rank_entries(entries, typed)]

    assert found("") == [*titles, "Scale"]
    assert found("RELOAD") == ["Reload", "Reload all", "/reload"]
    assert found("run new") == ["New run…"]
    assert found("nt")[0] == "Next tab"
    assert found("rsm") == ["Resume run"]
    assert found("many") == ["Scale"]
    assert found("/rld") == ["/reload"]
    assert found("(*") == []


async def test_the_palette_reaches_actions_commands_and_what_plugins_add(app, plugins, launch):
    window = await launch()
    window.press("Ctrl+Shift+P")
    assert listed()["New chat"] == "Ctrl+N"
    assert "Stop run" not in listed()
    await until(lambda: "/help" in listed())
    window.press("Down")
    await plugins.add("ops", OPS)
    await until(lambda: {"Where & when", "Scale…", "/ship"} <= listed().keys())
    window.press("Return")
    await window.focuses(lambda widget: widget is window.main.chats.search)
    window.press("Ctrl+P")
    window.type("qqq")
    assert "Nothing matches." in words(QApplication.activePopupWidget())
    window.press("Return", "Down", "Esc")
    assert QApplication.activePopupWidget() is None

    await pick(window, "/shp", "/ship")
    assert (window.focus, window.editor.text()) == (window.editor, "/ship ")
    window.send("staging")
    await window.reads("To staging, dry: False.")
    await pick(window, "where", "Where & when")
    await window.sees(f"In {window.main.tabs.current.chat}.")

    await pick(window, "scale", "Scale…")
    form = await window.dialog()
    window.press("Return")
    await sees(form, "service is required.")
    window.send("db")
    await sees(form, "Leave the database alone.")
    fill(form, "service", "api")
    window.press("Return")
    await window.in_front()
    await window.sees("Scaled api.")
    await window.click("View result")
    viewer = await window.dialog()
    await until(lambda: '"count": 2' in field(viewer, "Text").toPlainText())
    await window.click("Copy", viewer)
    assert json.loads(QApplication.clipboard().text()) == {"service": "api", "count": 2}
    window.press("Esc")
    await window.in_front()

    menu = window.main.actions.submenu("plugin")
    assert [each.text() for each in menu.actions()][-2:] == ["Where && when", "Scale…"]
    assert "Where & when" in [each.title for each in window.main.actions.enabled_in_order() if each.tray]
    await app.call(ConfigurePlugin(name="ops", enabled=False))
    await until(lambda: "Scale…" not in [each.text() for each in menu.actions()])

    plugins.write("broken", "import nowhere")
    await pick(window, "reload", "Reload")
    report = await window.dialog()
    await sees(report, "broken.py, line 3)")
    await sees(report, "1 failure")
    assert {"config", "plugins", "mcp", "schedules"} <= set(words(report).splitlines())


async def test_a_plugins_command_completes_and_a_mistake_keeps_the_draft(plugins, launch):
    window = await launch()
    window.type("/sh")
    await plugins.add("ops", OPS + DEPLOY)
    await until(lambda: offered(window) and offered(window)[0].startswith("/ship"))
    window.press("Tab")
    await until(lambda: offered(window) == ["staging", "production"])
    assert "[--dry-run]" in words(window.main.composer.completion.list)
    window.press("Down", "Tab")
    window.type("--d")
    await until(lambda: offered(window) == ["--dry-run"])
    window.press("Tab")
    assert window.editor.text() == "/ship production --dry-run "

    window.send("--fast")
    await until(lambda: window.editor.text() == "/ship production --dry-run --fast")
    assert any(line.startswith("Usage: /ship") for line in words(window.frame.composer).splitlines())
