from tests.support.sandboxed import sandboxed
from tests.support.scripted_model import say, shell


async def test_the_card_of_a_move_to_the_sandboxs_home_says_that_it_is_not_the_users(app, model):
    (app.folder / "clip").touch()
    async with sandboxed(app, model, "bubblewrap"):
        model.script(shell("mkdir -p ~/Videos && mv clip ~/Videos/"), shell("ls ~"), say("Done."))
        results = await app.results(await app.ask("Go.", mode="all"))
    assert [each.summary for each in results] == ["~ is the sandbox's, not yours", ""]
