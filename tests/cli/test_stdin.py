"""The commands that read stdin to its end, or wait for one line of it."""

import asyncio
import os
import pty
import signal
import subprocess
import termios

import pytest

from tests.cli.test_commands import start
from tests.support.app import LONGWATCH


@pytest.mark.parametrize("words", [("answer", "p1", "-"), ("mcp", "secret", "NAME")])
async def test_one_ctrl_c_ends_the_wait_for_a_secret_and_the_terminal_echoes_again(app, words):
    keyboard, terminal = pty.openpty()
    asking = await start(app, *words, stdin=terminal)
    try:
        await asking.stderr.readuntil(b": ")
        asking.send_signal(signal.SIGINT)
        assert await asyncio.wait_for(asking.wait(), 20) == 1
        assert termios.tcgetattr(terminal)[3] & termios.ECHO
    finally:
        os.close(keyboard), os.close(terminal)
        await asking.communicate()


@pytest.mark.parametrize(
    "words", [("ask", "-"), ("answer", "p1", "-"), ("mcp", "secret", "NAME"), ("mcp", "import", "-")]
)
def test_a_closed_stdin_is_a_sentence(words):
    done = subprocess.run(["sh", "-c", '"$@" <&-', "sh", *LONGWATCH, *words], capture_output=True, text=True)
    assert ("There is no stdin" in done.stderr, "Traceback" in done.stderr) == (True, False)


@pytest.mark.parametrize("words", [("answer", "p1", "-"), ("mcp", "secret", "NAME")])
async def test_a_secret_that_is_not_text_is_refused_rather_than_garbled(app, words):
    done = await app.cli(*words, stdin=b"caf\xe9\n")
    assert (done.code, "is not text" in done.err) == (1, True)
