"""The window says why the sandbox has stopped working, and what to do."""

from longwatch.rpc.methods.sandbox import GetSandboxes
from tests.sandbox.test_lost import broken
from tests.support.scripted_model import say, shell
from tests.support.widgets import press, sees

__all__ = ["broken"]


async def test_the_question_and_the_sandbox_page_give_the_cause_until_it_is_mended(
    bubblewrap, broken, window_in
):
    app = bubblewrap.app
    await app.call(GetSandboxes())
    await app.close()
    broken.touch()
    bubblewrap.model.script(shell("make test"), say("Done."))
    window = await window_in(app.folder)
    window.send("Run the tests.")
    await window.sees("This would run with no sandbox")
    await window.sees("setting up uid map")
    await window.click("Sandbox: stopped working")
    settings = await window.dialog()
    await sees(settings, "The sandbox has stopped working: bubblewrap does not work")
    broken.unlink()
    await press(settings, "Check again")
    await sees(settings, "In use: bubblewrap")
