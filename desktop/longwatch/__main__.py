"""Starts the window, the command line or one of Longwatch's child processes, and imports only that one."""

import atexit
import gc
import os
import sys


def main() -> None:
    # Python's last search for garbage would take a sixth as long as all the imports did, for nothing.
    atexit.register(gc.freeze)
    target, rest = _split_host(sys.argv[1:])
    match rest:
        case [] | ["--quick"] | ["--tray"] as words:
            from longwatch.ui.app import open_window

            sys.exit(
                open_window("quick" if "--quick" in words else "tray" if words else "window", (), target)
            )
        case ["--serve"] | ["--serve", _]:
            from longwatch.runtime.process import serve

            sys.exit(serve(*map(int, rest[1:])))
        case ["--convert", folder, name]:
            from longwatch.attachments.formats import run_conversion_child

            run_conversion_child(folder, name)
        case ["--bridge", address]:
            from longwatch.system.sockets import relay_stdio

            sys.exit(relay_stdio(address))
        case ["--askpass", address, question]:
            from longwatch.system.ssh import run_askpass

            sys.exit(run_askpass(address, question))
        case ["--after-crash"]:
            from longwatch.sandbox.git.after_crash import after_crash

            after_crash()
        case ["--local-engine"]:
            from longwatch.backends.local.engine_process import serve_model

            sys.exit(serve_model())
        case ["runs"] | ["runs", "--json"] as words if target is None and _try_list_runs(
            as_json="--json" in words
        ):
            pass
        case ["rpc", "--start", "always" | "unless-stopped" | "never" as start] if target is None:
            from longwatch.cli.rpc_pipe import connect_and_pipe

            connect_and_pipe(start)
        case [first, *_] as files if _is_file_argument(first):
            from longwatch.ui.app import open_window

            sys.exit(open_window("window", files, target))
        case _:
            from longwatch.cli.main import cli

            cli(prog_name="longwatch")


def _split_host(words: list[str]) -> tuple[str | None, list[str]]:
    """Split a leading `--host` from the other arguments. The window cannot wait for click's import."""
    match words:
        case ["--host", target, *rest]:
            return target, rest
        case [first, *rest] if first.startswith("--host="):
            return first.partition("=")[2], rest
    return None, words


def _try_list_runs(*, as_json: bool) -> bool:
    from longwatch.cli.run_list import try_list_runs

    return try_list_runs(as_json=as_json)


def _is_file_argument(word: str) -> bool:
    """Whether the word names a file and no command. The commands load slowly, and only for a plain word."""
    if word.startswith("-") or not os.path.lexists(word):
        return False
    if not word.isalpha():
        return True
    from longwatch.cli.main import cli

    return word not in cli.commands


if __name__ == "__main__":
    main()
