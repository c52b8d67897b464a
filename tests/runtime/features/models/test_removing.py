from longwatch.rpc.methods.models import RemoveProvider
from longwatch.rpc.methods.outside_agents import RemoveAgent
from longwatch.rpc.methods.settings import SetDefaults


async def test_the_default_model_goes_with_its_source_and_with_no_other(warm):
    warm.configure("[agents.mine]\nkind = 'claude-code'")
    assert (await warm.call(RemoveAgent(name="test"))).config.model == "test/scripted"
    assert (await warm.call(RemoveProvider(name="test"))).config.model is None
    await warm.call(SetDefaults(model="mine/default"))
    assert (await warm.call(RemoveProvider(name="mine"))).config.model == "mine/default"
    assert (await warm.call(RemoveAgent(name="mine"))).config.model is None
