"""Files that the model knows without `read`."""

from tests.support.scripted_model import call, say, shell


def writes(*names):
    return [call("write", path=name, content="new") for name in names]


async def test_a_file_that_was_attached_whole_may_be_replaced(warm, model):
    files = {"short": "a\r\n", "long": "a line\n" * 400_000, "changed": "b\n"}
    for name, text in files.items():
        (warm.folder / name).write_text(text)
    model.script(shell("echo more >> changed"), *writes(*files), say("Done."))
    run = await warm.ask("see @short @long @changed", mode="all")
    assert [each.status for each in await warm.results(run)] == ["ok", "ok", "error", "error"]


async def test_a_file_that_the_chats_own_command_made_may_be_replaced(warm, model):
    for name in ("old", "extended"):
        (warm.folder / name).write_text(name)
    model.script(shell("echo a > made; echo b > edited; mv old moved; echo c >> extended"), say("Done."))
    run = await warm.ask("go", mode="all")
    (warm.folder / "edited").write_text("the user's")
    model.script(*writes("made", "edited", "moved", "extended"), say("Done."))
    run = await warm.ask("go on", chat=run.chat)
    assert [each.status for each in await warm.results(run)][1:] == ["ok", "error", "error", "error"]
