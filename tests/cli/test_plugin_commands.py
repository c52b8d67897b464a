import asyncio

OPS = '''
@plugin.action()
async def scale(ctx, service: str, count: int = 2):
    """Change how many there are."""
    return Result(f"Scaled {service}.", {"count": count}) if await ctx.ui.confirm("Really?") else "Left."
'''


async def test_reload_lists_each_scope_and_plugins_are_listed_and_switched(warm, plugins):
    plugins.write("ops", OPS, 'version="1.0"')
    plugins.write("broken", "import nowhere")
    reloaded = await warm.cli("reload")
    assert (reloaded.code, reloaded.out.splitlines()[-1]) == (1, "1 failure")
    assert "broken.py, line 3" in reloaded.out
    listed = await warm.cli("plugins")
    assert ["ops", "1.0", "file", "loaded"] in [line.split() for line in listed.out.splitlines()]
    assert "ModuleNotFoundError" in listed.err

    assert (await warm.cli("plugins", "disable", "broken")).out == "broken is off.\n"
    again = await warm.cli("reload", "plugins", "--json")
    assert (again.code, [(line["scope"], line["ok"]) for line in again.json]) == (0, [("plugins", True)])
    enabled = await warm.cli("plugins", "enable", "broken")
    assert (enabled.code, "did not load" in enabled.err) == (1, True)


async def test_an_action_is_listed_and_called_and_its_question_waits_for_an_answer(warm, plugins):
    await plugins.add("ops", OPS)
    assert "service [count]" in (await warm.cli("actions")).out
    calling = asyncio.ensure_future(warm.cli("actions", "call", "ops/scale", '{"service": "api"}'))
    prompt = await warm.prompt()
    await warm.answer("yes")
    called = await calling
    assert (called.code, called.out) == (0, 'Scaled api.\n{\n  "count": 2\n}\n')
    assert f"longwatch answer {prompt.id}" in called.err
    refused = await warm.cli("actions", "call", "ops/scale")
    assert (refused.code, "service" in refused.err) == (1, True)


async def test_an_actions_result_is_exact_through_a_pipe(warm, plugins):
    await plugins.add("table", "@plugin.action()\ndef csv(ctx):\n    return '\\ufeffa,b\\r\\n\\fc'")
    assert (await warm.cli("actions", "call", "table/csv")).out == "\ufeffa,b\r\n\fc\n"
