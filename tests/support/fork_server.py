"""A process that does once what every runtime does first, and is then forked for each runtime and command.

Its argument is the descriptor of a listening socket. It lives until its input ends.
"""

import asyncio
import contextlib
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
import threading
import traceback
from functools import partial
from pathlib import Path

import psutil

import longwatch
from longwatch.__main__ import main
from longwatch.backends.contract import Query
from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.backends.provider_connection import ProviderConnection
from longwatch.core.messages import ToolSpec, UserMessage
from longwatch.core.models import Effort
from longwatch.core.record import Record
from longwatch.rpc.requests import Request, result_adapter
from tests.support.scripted_model import ScriptedModel, call, say, together
from tests.support.waiting import until

# No runtime loads these, or few do. What is loaded makes every fork dearer.
_LEFT_OUT = (
    "longwatch.attachments.",
    "longwatch.backends.apis.",
    "longwatch.backends.local.",
    "longwatch.ui",
)
_LIBRARIES = ("jsonschema", "keyring", "mcp.server.mcpserver", "tzdata", "tzlocal", "yaml")


def _prepare():
    ours = (module.name for module in pkgutil.walk_packages(longwatch.__path__, "longwatch."))
    for name in (*_LIBRARIES, *(name for name in ours if not name.startswith(_LEFT_OUT))):
        with contextlib.suppress(ImportError):  # Some are for another system.
            importlib.import_module(name)
    for shape in _descendants(Record):
        shape.model_rebuild()
        if issubclass(shape, Request) and "method" in vars(shape):
            result_adapter(shape)
    process = psutil.Process()
    threads = process.num_threads()
    asyncio.run(_rehearse())
    # A thread that is joined is still ending, and holds a lock of OpenSSL's that a fork would never get back.
    asyncio.run(until(lambda: process.num_threads() <= threads))


def _descendants(shape):
    for each in shape.__subclasses__():
        yield each
        yield from _descendants(each)


async def _rehearse():
    """The SDKs put off many imports and validators until their first reply."""
    tool = ToolSpec(name="read", description="Read.", input_schema={"type": "object"})
    query = Query("chat", "test/scripted", Effort.DEFAULT, "", [UserMessage(text="Hello")], [tool], bytes)
    with ScriptedModel() as model:
        model.script(together(say("Hello"), call("read")))
        connection = await ProviderConnection.open(ProviderEndpoint("test", "openai", model.base_url), 60)
        await (await connection.model_client("scripted")).reply(query, lambda _: None)
        await connection.aclose()


def _serve(listener):
    """Each client gets a copy of this process, so that no other reaps the children that it watches."""
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        _reap()
        with listener.accept()[0] as client:
            if not os.fork():
                listener.close()
                if streams := socket.recv_fds(client, 1, 3)[1]:
                    _run_script(client, streams)
                else:
                    _fork_on_request(client)
                os._exit(0)


def _reap():
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _fork_on_request(client):
    """For a `Forker`. An order's `files` is a folder for its input, its output and its exit code."""
    for line in client.makefile():
        _reap()
        if pid := os.fork():
            client.sendall(b"%d\n" % pid)
            continue
        os.close(client.detach())
        environment, arguments, folder, files = json.loads(line)
        names = [f"{files}/{number}" for number in (0, 1, 2)] if files else [os.devnull] * 2
        streams = [os.open(name, os.O_RDWR | os.O_CREAT) for name in names]
        code = _become(main, environment, ["longwatch", *arguments], folder, streams)
        if files:
            Path(files, "code").write_text(str(code))
        os._exit(code)


def _run_script(client, streams):
    """For `quick_python`."""
    environment, arguments, folder = json.loads(client.makefile().readline())
    if not (pid := os.fork()):
        script = partial(runpy.run_path, arguments[0], run_name="__main__")
        os._exit(_become(script, environment, arguments, folder, streams))

    def kill_when_the_client_goes():
        with contextlib.suppress(OSError):
            client.recv(1)
            os.kill(pid, signal.SIGKILL)

    threading.Thread(target=kill_when_the_client_goes).start()
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with contextlib.suppress(OSError):
        client.sendall(b"%d" % code)


def _become(program, environment, arguments, folder, streams):
    """Run it as a process of its own would, and return its exit code."""
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv[:], sys.stdin, code = arguments, os.fdopen(0, closefd=False), 0
    gc.enable()
    try:
        program()
    except SystemExit as leaving:
        code = leaving.code or 0
    except BaseException:  # noqa: BLE001 - as the interpreter would
        code = traceback.print_exc() or 1
    with contextlib.suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    return code


if __name__ == "__main__":
    gc.disable()
    _prepare()
    gc.freeze()
    _serve(socket.socket(fileno=int(sys.argv[1])))
