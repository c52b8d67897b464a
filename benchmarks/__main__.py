"""Runs the benchmarks against the real processes, each in a throwaway home. Exits with 1 on a miss.

Arguments choose among them, by any part of a name such as `sandbox.restart_pause`.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from benchmarks import (
    attachments,
    changes,
    command_line,
    crews,
    long_chat,
    recovery,
    sandbox,
    search,
    servers,
    steps,
    streaming,
    terminals,
    window,
)
from benchmarks.screen import virtual_screen
from tests.support.app import App, throwaway_environment
from tests.support.loopback import INSIDE, namespace
from tests.support.scripted_model import ScriptedModel

BENCHMARKS = [
    window.start,
    window.idle,
    streaming.delta,
    streaming.keys,
    long_chat.handling,
    steps.tool_step,
    command_line.runs,
    recovery.recovery,
    search.search,
    servers.call,
    servers.first_request,
    crews.workers,
    attachments.pages,
    attachments.rows,
    sandbox.bubblewrap_command,
    sandbox.bubblewrap_command_beside_node_modules,
    sandbox.podman_command,
    sandbox.restart_pause,
    changes.snapshot,
    changes.created_file,
    changes.pip_install,
    terminals.flood_memory,
    terminals.flood_typing,
]
CALL_HOME = [steps.tool_step]
"""These run a program that is given no network but loopback."""


async def measure(benchmark):
    with (
        tempfile.TemporaryDirectory() as root,
        mock.patch.dict(os.environ, throwaway_environment(Path(root)), clear=True),
        virtual_screen() as screen,
        ScriptedModel() as model,
    ):
        app = App(Path(root), model.base_url)
        try:
            found = await benchmark(screen, app, model)
        except pytest.skip.Exception as missing:
            print(f"{name_of(benchmark):42}skipped: {missing}", flush=True)
            return True
        finally:
            await app.close()
    ratios = found if isinstance(found, list) else [found]
    print(*ratios, sep="\n", flush=True)
    return all(ratio.holds for ratio in ratios)


def holds(benchmark):
    if benchmark in CALL_HOME and not os.environ.get(INSIDE):
        if not (prefix := namespace()):
            print(f"{name_of(benchmark):42}skipped: it needs a network namespace", flush=True)
            return True
        command = [*prefix, sys.executable, "-m", "benchmarks", name_of(benchmark)]
        return subprocess.run(command, env=os.environ | {INSIDE: "1"}).returncode == 0
    return asyncio.run(measure(benchmark))


def name_of(benchmark):
    return f"{benchmark.__module__.removeprefix('benchmarks.')}.{benchmark.__name__}"


chosen = [each for each in BENCHMARKS if any(word in name_of(each) for word in sys.argv[1:] or [""])]
if not chosen:
    sys.exit(f"The benchmarks are: {', '.join(map(name_of, BENCHMARKS))}.")
sys.exit(not all([*map(holds, chosen)]))
