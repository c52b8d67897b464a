"""A plugin's questions and results on the command line."""

import json
import os
import pty
import shlex
import termios

from longwatch.rpc.methods.runs import StopRun, WaitForRun
from tests.cli.test_commands import start
from tests.support.plugins import DEPLOY

LOGIN = """
@plugin.command()
async def login(ctx):
    zones = await ctx.ui.select("Zones?", [Option("North pole", "-n", "Cold"), "south", "west"], many=True)
    pin = await ctx.ui.input("Pin", secret=True)
    return Result(data=[zones, pin and pin[::-1], await ctx.ui.input("Why?", multiline=True)])
"""


async def test_a_terminal_asks_each_kind_and_does_not_echo_a_secret(warm, plugins):
    await plugins.add("deploy", DEPLOY + LOGIN)
    keyboard, terminal = pty.openpty()

    async def converse(arguments, *exchanges):
        asking = await start(warm, "ask", *arguments, stdin=terminal)
        for label, line in exchanges:
            await asking.stderr.readuntil(label)
            os.write(keyboard, line + b"\n")
        return (await asking.communicate())[0]

    deploy = (b"name: ", b"moon"), (b"name: ", b"Production"), (b"no: ", b"y"), (b"> ", b" new")
    assert await converse(["/deploy api"], *deploy) == b"api x1 to production:  new\n"
    login = (b"none: ", b"3, 1"), (b"type: ", b"sesame"), (b"> ", b"a\n\nb\n.")
    out = await converse(["/login", "--json"], *login)
    assert json.loads(out)["data"] == [["-n", "west"], "emases", "a\n\nb"]
    echoed, echoes_again = os.read(keyboard, 4096), termios.tcgetattr(terminal)[3] & termios.ECHO
    os.close(keyboard), os.close(terminal)
    assert (b"3, 1" in echoed, b"sesame" in echoed, bool(echoes_again)) == (True, False, True)


async def test_an_answer_comes_from_the_inbox_from_stdin_or_not_at_all(warm, plugins):
    await plugins.add("login", LOGIN)
    stopped = await warm.send("/login")
    await warm.prompt()
    await warm.call(StopRun(run=stopped.id))
    again = (await warm.cli("runs", "again", stopped.id)).out.strip()
    await warm.prompt()
    listed = (await warm.cli("inbox")).out
    assert "- -n: North pole: Cold" in listed
    example = next(line for line in listed.splitlines() if "longwatch answer" in line)
    assert (await warm.cli(*shlex.split(example)[1:])).code == 0
    assert (await warm.cli("answer", (await warm.prompt()).id, "-", stdin=b"sesame\n")).code == 0
    assert (await warm.cli("answer", (await warm.prompt()).id, "--dismiss")).out == "Dismissed.\n"
    assert (await warm.call(WaitForRun(run=again))).data == [["-n", "south"], "emases", None]
