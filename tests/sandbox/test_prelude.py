"""A plugin's shell code is for POSIX shells."""

import sys
from types import SimpleNamespace

from longwatch.sandbox.command import run_line
from longwatch.sandbox.engines.container.container import Container
from longwatch.system.launch import shell_command


async def test_powershell_gets_the_command_alone_and_a_container_gets_the_prelude(monkeypatch, tmp_path):
    async def line_for(shell):
        def spawn(launch):
            raise InterruptedError(launch.command[-1])

        try:
            await run_line(
                SimpleNamespace(shell=shell, spawn=spawn), "dir", tmp_path, {}, print, "f() { :; }"
            )
        except InterruptedError as started:
            return str(started)

    monkeypatch.setattr(sys, "platform", "win32")
    assert await line_for(shell_command) == "dir"
    assert "PRELUDE" in await line_for(Container.shell)
