"""Starts Longwatch's own processes and the browser, and builds shell command lines."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Final, NoReturn

from longwatch.system.paths import Paths

TOKEN_VARIABLE: Final = "LONGWATCH_CHILD"
DETACHED_FLAGS = 0
if sys.platform == "win32":
    DETACHED_FLAGS = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP


def own_command(*arguments: str) -> list[str]:
    """Return the command line that starts Longwatch itself with these arguments."""
    if getattr(sys, "frozen", False):  # In a bundle, the executable is Longwatch itself.
        return [sys.executable, *arguments]
    # -P keeps a `longwatch` or `json.py` in the working folder from being imported.
    return [sys.executable, "-P", "-m", "longwatch", *arguments]


def shell_command(line: str) -> list[str]:
    if sys.platform == "win32":
        return ["powershell", "-NoProfile", "-NonInteractive", "-Command", line]
    return [shutil.which("bash") or "/bin/sh", "-c", line]


def users_shell_command(line: str) -> list[str]:
    """Return the command that runs `line` in the user's shell, or with no line, an interactive shell."""
    shell = shutil.which(os.environ.get("SHELL", "")) or shutil.which("bash") or "/bin/sh"
    return [shell, "-c", line] if line else [shell, "-i"]


def launch_runtime(paths: Paths, stderr: IO[bytes]) -> subprocess.Popen[bytes]:
    """Start a runtime that outlives this process. Why it could not start goes to `stderr`."""
    return _start_detached(paths, ["--serve"], stderr)


def launch_window(paths: Paths, arguments: Sequence[str]) -> None:
    """Open or raise another window, which outlives this one."""
    threading.Thread(target=_start_detached(paths, arguments, subprocess.DEVNULL).wait, daemon=True).start()


def become_runtime(paths: Paths, lock: IO[bytes]) -> NoReturn:
    """Replace this process with a runtime that never idles out. The lock is held throughout."""
    os.set_inheritable(lock.fileno(), True)
    words = own_command("--serve", str(lock.fileno()))
    os.chdir(Path(sys.executable).anchor)
    os.execve(words[0], words, own_environment(paths))


def own_environment(paths: Paths) -> dict[str, str]:
    """The environment for another Longwatch process: the same home, and no process-tree token."""
    # With a token, a runtime that an agent's command started would be ended along with that command.
    environment = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
    if home := paths.custom_home:
        environment["LONGWATCH_HOME"] = home
    return environment


def _start_detached(paths: Paths, words: Sequence[str], stderr: IO[bytes] | int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        own_command(*words),
        cwd=Path(sys.executable).anchor,
        env=own_environment(paths),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        start_new_session=True,
        creationflags=DETACHED_FLAGS,
    )


def open_in_browser(address: str) -> bool:
    """Open a web page, and return whether that worked. This may block until the browser exits."""
    import webbrowser

    # With no display, Python would start a text browser, which takes the terminal over.
    named = any(os.environ.get(name) for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))
    return (named or sys.platform in ("darwin", "win32")) and webbrowser.open(address)
