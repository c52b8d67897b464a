from longwatch.rpc.methods.runtime import Reload
from tests.support.library import REVIEWER, SKILL, write
from tests.support.scripted_model import say
from tests.support.waiting import until
from tests.support.widgets import field, press, sees
from tests.support.window import words


async def test_the_skills_page_shows_what_is_loaded_and_what_is_wrong(app, open_settings):
    dialog, _ = await open_settings("skills")
    await sees(dialog, "Save one as skills/NAME/SKILL.md")
    write(app.paths.config, {"skills/pdf/SKILL.md": SKILL, "roles/reviewer.md": REVIEWER, "prompts/x.md": ""})
    await press(dialog, "Reload")
    for text in ("Fills forms.", "test/strict · high effort · tools: read, grep", "It has no text to send."):
        await sees(dialog, text)


async def test_the_doctor_page_fixes_what_it_finds(app, open_settings):
    app.paths.config_file.chmod(0o666)
    dialog, _ = await open_settings("doctor")
    await sees(dialog, "0 errors, 3 warnings")
    await press(dialog, "Restrict")
    await sees(dialog, "is now 664")
    assert "0 errors, 2 warnings" in words(dialog)


async def test_the_role_chip_comes_with_the_first_role_and_chooses_it(app, model, launch):
    driver = await launch()
    choices, state = driver.main.composer.choices, driver.main.state
    assert "No role" not in words(choices)
    write(app.paths.config, {"roles/reviewer.md": REVIEWER})
    await app.call(Reload(scope="skills"))
    await driver.click("No role")
    driver.press("Down", "Return")
    await driver.sees("strict", choices)
    model.script(say("Fine."))
    driver.send("go")
    [chat] = await until(lambda: list(state.chats.values()))
    assert (chat.role, chat.model, field(choices, "Role").text()) == ("reviewer", "test/strict", "reviewer")
