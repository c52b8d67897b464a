"""Makes a program of this computer runnable in a container, which has a system of its own."""

import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.sandbox.engines.container import scripts
from longwatch.sandbox.toolchains import install_of
from longwatch.system.paths import Paths, real_path

_THE_SYSTEMS: Final = tuple(map(Path, ("/", "/usr", "/usr/local")))
_INTERPRETER: Final = re.compile(rb"#!\s*\S*/env\s+(?:-S\s+)?([\w.-]+)")


class HostProgram(NamedTuple):
    command: Sequence[str]
    places: Sequence[Path]
    """The paths that the container must be able to read."""


def program_for_container(written: str, found: Path, path: str, folder: Path, paths: Paths) -> HostProgram:
    """Return how to run a program in a container. The image's own program of that name is preferred."""
    if sys.platform != "linux":  # No program of this computer would run there.
        return HostProgram([found.name], [])
    program = real_path(found)
    interpreters = _interpreters(program, path)
    # A command could have left a link in the folder, to whatever it wants to see.
    places = [] if found.is_relative_to(folder) else [program, *interpreters]
    searched = ":".join(str(each.parent) for each in interpreters)
    command = ["/bin/sh", "-c", scripts.VISITOR, "sh", searched, written, str(program)]
    return HostProgram(command, [_install_or_program(each, paths) for each in places])


def _interpreters(program: Path, path: str) -> list[Path]:
    """Find a script's interpreter, such as Node, unless it is the system's and needs its libraries."""
    try:
        with program.open("rb") as file:
            named = _INTERPRETER.match(file.read(200))
    except OSError:
        return []
    found = named and shutil.which(named[1].decode(), path=path)
    return [real] if found and not (real := real_path(found)).is_relative_to("/usr/bin") else []


def _install_or_program(program: Path, paths: Paths) -> Path:
    install = install_of(program.parent, paths)
    return install if install and install not in _THE_SYSTEMS else program
