import sys
from pathlib import Path

import pytest

from longwatch.core.errors import UserError
from longwatch.rpc.methods.mcp import CallServerTool, ListServers

OLD_SERVER = str(Path(__file__).with_name("old_server.py"))


async def test_a_server_connects_whatever_it_does_about_the_newer_greeting(warm):
    ways = ("refuses", "exits", "ignores")
    warm.configure(
        "".join(f"[mcp.{way}]\ncommand = '{sys.executable}'\nargs = {[OLD_SERVER, way]}\n" for way in ways)
    )
    states = await warm.call(ListServers(settled=True))
    assert [(state.error, state.tools, state.revision) for state in states] == [(None, 4, "2024-11-05")] * 3


async def test_odd_answers_arrive_and_a_server_that_closes_its_output_is_started_again(app):
    script = Path.home() / "serve.sh"
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{OLD_SERVER}" refuses "$@"')
    script.chmod(0o755)
    app.configure("[mcp.old]\ncommand = './serve.sh'\nargs = ['~/notes', 'a~']")

    async def call(tool):
        return (await app.call(CallServerTool(server="old", tool=tool))).text

    with pytest.raises(UserError, match="Quota exceeded"):
        await call("quota")
    assert await call("stray") == "caf\ufffd"
    with pytest.raises(UserError, match="outcome unknown"):
        await call("mute")
    assert await call("arguments") == f"{Path.home()}/notes a~"
