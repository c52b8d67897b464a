"""Runs the benchmarks against the real processes, each in a throwaway home. Exits with 1 on a miss.

Arguments choose among them, by any part of a name such as `sandbox.restart_pause`.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from benchmarks import attachments, changes, crews, recovery, sandbox, search, servers, terminals, window
from benchmarks.screen import virtual_screen
from tests.support.app import App, throwaway_environment
from tests.support.scripted_model import ScriptedModel

BENCHMARKS = [
    window.start,
    window.memory,
    recovery.recovery,
    search.search,
    servers.call,
    servers.first_request,
    crews.workers,
    attachments.pages,
    attachments.rows,
    sandbox.bubblewrap_command,
    sandbox.podman_command,
    sandbox.restart_pause,
    changes.snapshot,
    terminals.flood_memory,
    terminals.flood_typing,
]


async def measure(benchmark):
    with (
        tempfile.TemporaryDirectory() as root,
        mock.patch.dict(os.environ, throwaway_environment(Path(root)), clear=True),
        virtual_screen() as screen,
        ScriptedModel() as model,
    ):
        app = App(Path(root), model.base_url)
        try:
            ratio = await benchmark(screen, app, model)
        except pytest.skip.Exception as missing:
            print(f"{name_of(benchmark):42}skipped: {missing}", flush=True)
            return None
        finally:
            await app.close()
    print(ratio, flush=True)
    return ratio


def name_of(benchmark):
    return f"{benchmark.__module__.removeprefix('benchmarks.')}.{benchmark.__name__}"


chosen = [each for each in BENCHMARKS if any(word in name_of(each) for word in sys.argv[1:] or [""])]
if not chosen:
    sys.exit(f"The benchmarks are: {', '.join(map(name_of, BENCHMARKS))}.")
ratios = [asyncio.run(measure(benchmark)) for benchmark in chosen]
sys.exit(not all(ratio.holds for ratio in ratios if ratio))
