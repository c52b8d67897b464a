"""The child process that serves one model. It lives as long as its standard input is open."""

import json
import os
import sys
import threading
from typing import Final

READY: Final = "longwatch engine at "
"""Begins the line of output that gives the server's address."""

_PROMPT_CACHE_MIB: Final = 1024
_WARNINGS_AND_ERRORS: Final = 2


def serve_model() -> int:
    # Not in the arguments, where every user of this computer could read the key.
    settings = json.loads(sys.stdin.buffer.readline())
    watcher = threading.Thread(target=_exit_with_parent, daemon=True)
    watcher.start()

    from xllamacpp import CommonParams, Server  # type: ignore[attr-defined]

    parameters = CommonParams()
    parameters.model.path = settings["path"]
    parameters.n_ctx = settings["context_window"]
    parameters.api_keys = [settings["key"]]
    parameters.hostnames = ["127.0.0.1"]
    parameters.port = 0
    parameters.use_jinja = True
    parameters.ui = False
    parameters.endpoint_slots = False
    parameters.cache_ram_mib = _PROMPT_CACHE_MIB
    parameters.verbosity = _WARNINGS_AND_ERRORS
    try:
        server = Server(parameters)
    except RuntimeError:
        return 1  # llama.cpp has printed the cause.
    print(f"\n{READY}{server.listening_address}", flush=True)
    watcher.join()
    return 0


def _exit_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os._exit(0)  # An orderly exit would wait for the reply that is being generated.
