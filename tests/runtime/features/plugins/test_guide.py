"""Each example of the plugin guide, as it stands there."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from longwatch.core.errors import UserError
from longwatch.core.messages import Reply
from longwatch.rpc.methods.plugins import CallAction, ConfigurePlugin, ListPlugins
from longwatch.rpc.methods.runtime import Diagnose
from longwatch.rpc.methods.schedules import ListSchedules, SaveSchedule
from tests.support.needs import needs
from tests.support.scripted_model import call, say, shell, together

GUIDE = (Path(__file__).parents[4] / "docs/plugins.md").read_text()
CODE = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
EXAMPLES = {re.search(r'Plugin\("(\w+)"', code)[1]: code for code in CODE}


async def try_deploy(app, model):
    run = await app.send("/deploy api --replicas 3")
    for value in ("staging", "yes", "Faster"):
        await app.answer(value)
    assert (await app.wait(run)).result == "api x3 to staging: Faster"
    with pytest.raises(UserError, match="SERVICE must be given"):  # Now, and not when nobody is there.
        await app.call(SaveSchedule(cron="0 9 * * *", text="/deploy"))


async def try_review(app, model):
    needs(shutil.which("git"), "needs git")
    subprocess.run(
        "git init -q && echo old > a && git add a && echo new > a", shell=True, cwd=app.folder, check=True
    )
    model.script(say("Fine."))
    assert (await app.ask("/review a --tone stern")).result == "Fine."
    system, user = (message["content"] for message in model.requests[0].body["messages"])
    assert (system.endswith("Be stern. Change nothing."), "+new" in user) == (True, True)


async def try_cluster(app, model):
    calls = call("replicas", service="api"), shell("kubectl delete"), shell("echo kubectl $KUBECONFIG")
    model.script(together(*calls, shell("echo kubectl prod")), say("Done."))
    run = await app.send("go", mode="all")
    assert (await app.answer("deny")).caution == "cluster: this is production"
    counted, denied, echoed, _ = (result.text for result in await app.results(await app.wait(run)))
    assert (counted, "left to people" in denied, echoed) == ("0", True, "kubectl dev.yaml\n")
    assert "Count the replicas" in model.requests[0].body["messages"][0]["content"]


async def try_water(app, model):
    await app.call(CallAction(action="water/drink"))
    assert (await app.call(CallAction(action="water/drink", args={"glasses": 2}))).data == {"total": 3}
    assert "water/reset" in [schedule.id for schedule in await app.call(ListSchedules())]
    with pytest.raises(UserError, match="goal: Input should be a valid integer"):
        await app.call(ConfigurePlugin(name="water", settings={"goal": "many"}))
    await app.call(ConfigurePlugin(name="water", settings={"goal": 30}))
    assert any("The goal is too high." in each.text for each in await app.call(Diagnose()))


async def try_parrot(app, model):
    run = await app.ask("pieces of eight", type="parrot/chat")
    assert [reply.text for reply in await app.events(run, Reply)] == ["pieces! of! eight! "]


@pytest.mark.parametrize("name", EXAMPLES)
async def test_the_example_works(warm, model, plugins, name):
    plugins.write(name, "").write_text(EXAMPLES[name])
    assert (await plugins.reload()).ok
    await globals()[f"try_{name}"](warm, model)
    assert (await warm.call(ListPlugins()))[-1].faults == ()
