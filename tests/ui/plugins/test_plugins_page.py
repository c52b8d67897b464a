import tomllib

from PySide6.QtWidgets import QApplication

from longwatch.rpc.methods.schedules import ListSchedules, SaveSchedule
from tests.support.plugins import DEPLOY
from tests.support.waiting import until
from tests.support.widgets import choose, field, fill, press, sees
from tests.support.window import buttons, words

GREETER = """
@dataclasses.dataclass
class Config:
    greeting: str = "Hello"
    times: int = 1

    def __post_init__(self):
        if self.greeting == "Bye":
            raise ValueError("that is no greeting")

plugin = Plugin("greeter", version="1.2", description="Says <b>hello</b>.", config=Config)

@plugin.command()
def greet(ctx):
    return ctx.config(Config).greeting * ctx.config(Config).times

@plugin.command()
def trip(ctx):
    return 1 / 0
"""


async def test_a_plugin_is_added_configured_broken_and_switched_off(app, plugins, launch):
    window = await launch()
    settings = window.open_settings("plugins")
    await sees(settings, "trusted code")
    await press(settings, "Copy the folder's path")
    assert QApplication.clipboard().text() == str(app.paths.plugins)
    await press(settings, "Copy the example")
    path = plugins.write("greeter", GREETER)
    path.with_name("hello.py").write_text(QApplication.clipboard().text())
    await press(settings, "Reload all")
    await sees(settings, "greeter 1.2\nSays <b>hello</b>.")
    await sees(settings, "Commands: /hello")
    assert "None yet" not in words(settings)

    await press(settings, "Settings of greeter")
    fill(settings, "Greeting", "Bye")
    await press(settings, "Save")
    await sees(settings, "that is no greeting")
    fill(settings, "Greeting", "Hei")
    await press(settings, "Back")
    await press(settings, "Settings of greeter")
    await press(settings, "Save")
    await sees(settings, "trusted code")
    assert tomllib.loads(app.paths.config_file.read_text())["plugins"] == {"greeter": {"greeting": "Hei"}}
    await press(settings, "Settings of greeter")
    assert field(settings, "Greeting").toPlainText() == "Hei"
    await press(settings, "Cancel")

    await app.ask("/trip")
    await sees(settings, "greeter.py, line 20)")
    path.write_text(path.read_text() + "def (")
    await press(settings, "Reload greeter")
    await sees(settings, "greeter.py, line 21).\nIts last good version is still at work.")
    await window.sees("The plugin greeter did not load.", window.frame.banner)
    assert (await app.ask("/greet")).result == "Hei"

    await press(settings, "Enable greeter")
    await until(lambda: not field(settings, "Enable greeter").isChecked())
    assert "did not load" not in words(window.frame.banner)
    await press(settings, "Enable greeter")
    await sees(settings, "SyntaxError")
    await press(settings, "Close")
    await window.in_front()
    await window.click("Dismiss", window.frame.banner)
    assert "did not load" not in words(window.frame.banner)


async def test_a_second_plugin_of_one_name_is_told_by_its_file(app, plugins, launch):
    first = await plugins.add("deploy", DEPLOY)
    first.with_name("second.py").write_text(first.read_text())
    window = await launch()
    await app.ask("/reload")
    await window.sees("second.py did not load: another plugin is named deploy.", window.frame.banner)
    settings = window.open_settings("plugins")
    await sees(settings, f"The name deploy is taken by {first}.")
    assert len(buttons(settings, "Reload deploy")) == len(buttons(settings, "Enable deploy")) == 1


async def test_its_tools_can_be_listed_and_its_jobs_only_switched_off(app, plugins, launch):
    await plugins.add("deploy", DEPLOY + '@plugin.job("0 3 * * *")\ndef tidy(ctx): ...')
    window = await launch()
    settings = window.open_settings("schedules")
    await sees(settings, "A job of the plugin deploy")
    assert not buttons(settings, "Edit deploy/tidy") + buttons(settings, "Remove deploy/tidy")
    field(settings, "Enable deploy/tidy").click()
    await sees(settings, "Switched off")

    await press(settings, "Add a schedule")
    fill(settings, "Prompt", "/deploy api --replicas 2")
    await press(settings, "Tools and budget")
    choose(settings, "Tools", "Only those I choose")
    assert field(settings, "Added tools: replicas").isChecked()
    await press(settings, "Save schedule")
    await sees(settings, "/deploy api --replicas 2")
    (own,) = [each for each in await app.call(ListSchedules()) if not each.plugin]
    assert "replicas" in own.tools

    await app.call(SaveSchedule(schedule=own.id, text=own.text, cron="* * * * * *"))
    assert (await app.prompt()).title == "Deploy where?"
