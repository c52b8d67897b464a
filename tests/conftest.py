import contextlib
import gc
import os
import signal
import subprocess
import time
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from longwatch.rpc import connect
from longwatch.rpc.methods.runs import ListRuns, StopRun
from longwatch.rpc.methods.runtime import Hello
from tests.support.app import LONGWATCH, App, throwaway_environment
from tests.support.forked_runtime import Forker, ForkServer
from tests.support.needs import needs
from tests.support.plugins import Plugins
from tests.support.quick_python import ADDRESS_VARIABLE
from tests.support.scripted_model import ScriptedModel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl+C, and every process that the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

_FORK_SERVER = pytest.StashKey[ForkServer]()


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # A worker uses its controller's.
        server = config.stash[_FORK_SERVER] = ForkServer(config.rootpath)
        config.add_cleanup(server.close)
        os.environ[ADDRESS_VARIABLE] = server.address


def pytest_configure_node(node):
    node.config.stash[_FORK_SERVER].start()


@pytest.hookimpl(wrapper=True)
def pytest_collection(session):
    gc.disable()  # What is imported stays to the end, so looking through it for garbage is wasted time.
    try:
        with _after_the_first_worker(session.config):
            return (yield)
    finally:
        gc.freeze()
        gc.enable()


@contextlib.contextmanager
def _after_the_first_worker(config):
    """In a fresh environment, workers that import side by side would each compile every module."""
    worker = getattr(config, "workerinput", {}).get("workerid")
    done = Path(os.environ[ADDRESS_VARIABLE]).with_name("collected")
    deadline = time.monotonic() + 180
    while worker not in (None, "gw0") and not done.exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    try:
        yield
    finally:
        if worker:  # The controller passes here first, and collects nothing.
            done.touch()


def pytest_runtest_logfinish():
    if not gc.isenabled():  # A test of the window took collection over, and Qt's loop may not run again.
        from longwatch.ui.kit.garbage_collection import collect_if_due

        collect_if_due()


@pytest.fixture(autouse=True)
def throwaway_home(tmp_path):
    with mock.patch.dict(os.environ, throwaway_environment(tmp_path), clear=True):
        yield


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def shortcut(request):
    """Where it can be, what an app starts is forked. The end-to-end tests start it as users do."""
    return request.getfixturevalue("forked") if hasattr(os, "fork") else None


@pytest.fixture
async def app(tmp_path, model, shortcut):
    app = App(tmp_path, model.base_url, shortcut)
    yield app
    await app.close()
    app.check_log()


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    root = tmp_path_factory.mktemp("shared")
    yield root / "home"
    subprocess.run([*LONGWATCH, "runtime", "stop"], env=throwaway_environment(root), check=True)


@pytest.fixture
async def warm(tmp_path, model, shared_home, shortcut):
    """Like `app`, with a config and a folder of its own, but on a runtime that other tests have used.

    That saves the seconds which loading a model's SDK takes.
    """
    os.environ["LONGWATCH_HOME"] = str(shared_home)
    app = App(tmp_path, model.base_url, shortcut)
    (app.paths.data / "window.json").unlink(missing_ok=True)  # The tabs of the last test.
    await app.call(Hello())  # One that a command started would not be forked.
    yield app
    for run in await app.call(ListRuns()):
        if not run.has_ended:
            await app.call(StopRun(run=run.id))
    app.check_log()


@pytest.fixture(scope="session")
def forker(pytestconfig):
    needs(hasattr(os, "fork"), "This system cannot fork.")
    if server := pytestconfig.stash.get(_FORK_SERVER, None):
        server.start()
    forker = Forker(os.environ[ADDRESS_VARIABLE])
    yield forker
    forker.close()


@pytest.fixture
def forked(forker, monkeypatch):
    """The runtimes that this test's own clients start are forked, which spares each its imports."""
    monkeypatch.setattr(connect, "launch_runtime", forker.launch)
    yield forker
    forker.on_launch = lambda: None


@pytest.fixture
async def plugins(warm):
    yield (plugins := Plugins(warm))
    await plugins.clear()
