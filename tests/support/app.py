"""Longwatch in a throwaway home, reached as users reach it: by its socket and its command line."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil

from longwatch.core.chats import ChatOptions
from longwatch.core.messages import Reply, ToolCall, ToolResult
from longwatch.rpc.client import RpcClient
from longwatch.rpc.connect import connect_or_start, open_streams
from longwatch.rpc.methods.chats import ReadChat, Send, Subscribe
from longwatch.rpc.methods.inbox import Answer, ListPrompts
from longwatch.rpc.methods.runs import WaitForRun
from longwatch.rpc.methods.runtime import Hello
from longwatch.system.paths import Paths
from longwatch.system.single_instance import is_locked
from tests.support.waiting import until

LONGWATCH = [sys.executable, "-m", "longwatch"]

_KEPT = ("PATH", "LANG", "TMPDIR", "SYSTEMROOT", "LD_LIBRARY_PATH")
_KEPT_FAMILIES = ("QT_", "PYTEST_", "OPENBLAS_", "LONGWATCH_TESTS_")


def throwaway_environment(root):
    """No key, setting, display, keyring or container engine of this machine."""
    (root / "user").mkdir(exist_ok=True)
    kept = {
        name: value for name, value in os.environ.items() if name in _KEPT or name.startswith(_KEPT_FAMILIES)
    }
    return kept | {
        "HOME": str(root / "user"),
        "LONGWATCH_HOME": str(root / "home"),
        "LONGWATCH_MODEL_SERVERS": "",
        "CONTAINER_HOST": f"unix://{root}/no-podman",
        "DOCKER_HOST": f"unix://{root}/no-docker",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
    }


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


class App:
    def __init__(self, root: Path, model_url: str, forker=None):
        """The caller makes `throwaway_environment(root)` this process's own."""
        self.paths = Paths.from_environment()
        self.folder = root.resolve() / "work"
        self.folder.mkdir()
        self.paths.config.mkdir(exist_ok=True)
        self._model_url = model_url
        self._forker = forker
        self.is_sandboxed = False
        self.configure()

    @property
    def environment(self):
        return dict(os.environ)

    def configure(self, extra=""):
        provider = f'[providers.test]\napi = "openai"\nbase_url = "{self._model_url}"\ncontext_window = 32768'
        sandbox = "" if self.is_sandboxed or "[sandbox]" in extra else 'sandbox.engine = "none"\n'
        self.paths.config_file.write_text(f'model = "test/scripted"\n{sandbox}\n{provider}\n\n{extra}')

    async def call(self, request):
        with contextlib.closing(RpcClient(await connect_or_start(self.paths))) as client:
            return await client.call(request)

    async def send(self, text, *, chat=None, **options):
        """Start a turn and return its run."""
        if chat is None:
            options = {"folder": str(self.folder)} | options
        return (await self.call(Send(text=text, chat=chat, options=ChatOptions(**options)))).run

    async def wait(self, run):
        return await self.call(WaitForRun(run=run.id))

    async def ask(self, text, **options):
        """A whole turn."""
        return await self.wait(await self.send(text, **options))

    async def prompt(self):
        """The oldest open prompt, once there is one."""
        return (await until(lambda: self.call(ListPrompts())))[0]

    async def answer(self, value, note=""):
        prompt = await self.prompt()
        return await self.call(Answer(prompt=prompt.id, value=value, note=note))

    async def streamed(self, run, text):
        """Return once the runtime has got this much of the run's unfinished reply."""
        notices = []
        with contextlib.closing(RpcClient(await open_streams(self.paths), notices.append)) as client:
            await client.call(Subscribe(chat=run.chat))
            await until(
                lambda: text in "".join(each.delta.text for each in notices if each.method == "delta")
            )

    async def events(self, run, kind=object):
        """The events of the run's chat."""
        page = await self.call(ReadChat(chat=run.chat, limit=5000))
        return [entry.event for entry in page.entries if isinstance(entry.event, kind)]

    async def results(self, run):
        """In the order of their calls: those that run together may end in any."""
        events = await self.events(run)
        parts = (part for event in events if isinstance(event, Reply) for part in event.parts)
        calls = [part.id for part in parts if isinstance(part, ToolCall)]
        results = (event for event in events if isinstance(event, ToolResult))
        return sorted(results, key=lambda result: calls.index(result.call))

    async def cli(self, *arguments, stdin=b""):
        if self._forker:
            return await self._forker.command(arguments, self.folder, stdin)
        done = await asyncio.to_thread(
            subprocess.run,
            [*LONGWATCH, *arguments],
            input=stdin,
            capture_output=True,
            cwd=self.folder,
            timeout=120,
        )
        return Finished(done.returncode, done.stdout.decode(), done.stderr.decode())

    async def process(self):
        """The runtime's process, if there is one."""
        streams = await open_streams(self.paths)
        if streams is None:
            return None
        with contextlib.closing(RpcClient(streams)) as client:
            return psutil.Process((await client.call(Hello())).pid)

    async def kill(self):
        process = await self.process()
        process.kill()
        await until(lambda: not is_alive(process))

    def check_log(self):
        """Fail if the runtime has hit a fault of its own since the last check."""
        if self.paths.log_file.exists() and "Traceback" in (log := self.paths.log_file.read_text()):
            self.paths.log_file.write_text("")
            raise AssertionError(log)

    async def close(self):
        if process := await self.process():
            process.terminate()
            await until(lambda: not is_locked(self.paths) or not is_alive(process))


def is_alive(process):
    try:
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False


def command_of(process):
    """Its command line, or nothing if it has ended, as a child may at any moment."""
    try:
        return " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return ""
