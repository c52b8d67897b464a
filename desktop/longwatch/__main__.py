"""Picks the window, the command line or one of our own processes, and imports only that."""

import atexit
import gc
import os
import sys


def main() -> None:
    # Python's last search for garbage would take a sixth as long as all the imports did, for nothing.
    atexit.register(gc.freeze)
    match sys.argv[1:]:
        case [] | ["--quick"] | ["--tray"] as words:
            from longwatch.ui.app import open_window

            sys.exit(open_window("quick" if "--quick" in words else "tray" if words else "window"))
        case ["--serve"]:
            from longwatch.runtime.process import serve

            sys.exit(serve())
        case ["--convert", folder, name]:
            from longwatch.attachments.child import convert_in

            convert_in(folder, name)
        case ["--bridge", address]:
            from longwatch.system.relay import relay

            sys.exit(relay(address))
        case ["--local-engine"]:
            from longwatch.backends.local.server import serve_model

            sys.exit(serve_model())
        case ["runs"] | ["runs", "--json"] as words if _lists_runs(as_json="--json" in words):
            pass
        case [first, *_] as files if _is_file(first):
            from longwatch.ui.app import open_window

            sys.exit(open_window("window", files))
        case _:
            from longwatch.cli.main import cli

            cli(prog_name="longwatch")


def _lists_runs(*, as_json: bool) -> bool:
    from longwatch.cli.run_list import list_at_once

    return list_at_once(as_json=as_json)


def _is_file(word: str) -> bool:
    """A command wins over a file of its name. They take long to import, and each is a plain word."""
    if word.startswith("-") or not os.path.lexists(word):
        return False
    if not word.isalpha():
        return True
    from longwatch.cli.main import cli

    return word not in cli.commands


if __name__ == "__main__":
    main()
