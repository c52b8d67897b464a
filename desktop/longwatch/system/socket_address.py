"""The address of the runtime's socket, and a blocking way to use it that needs no event loop."""

import io
import os
import socket
import stat
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from longwatch.core.errors import UserError
from longwatch.system.paths import Paths

_LONGEST_ADDRESS: Final = 100
_TIMEOUT_SECONDS: Final = 5

if sys.platform == "win32":

    def address(paths: Paths) -> str:
        # A pipe's default access list lets only its creator and administrators write to it.
        return rf"\\.\pipe\longwatch-{paths.identity}"

    def send_and_receive(paths: Paths, lines: Sequence[bytes]) -> list[bytes]:
        with Path(address(paths)).open("r+b", buffering=0) as pipe:
            pipe.write(b"".join(lines))
            answers = io.BufferedReader(pipe)
            return [answers.readline() for _ in lines]

else:

    def address(paths: Paths) -> str:
        place = paths.data / "run" / "socket"
        if len(os.fsencode(place)) > _LONGEST_ADDRESS:
            # Not $TMPDIR: clients with different environments must agree on the place.
            place = Path(f"/tmp/longwatch-{os.getuid()}-{paths.identity}") / "socket"
        return str(place)

    def ensure_private(folder: Path) -> None:
        """Close a folder to other users. Raises UserError if it is not a folder that the user owns."""
        found = folder.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid():
            raise UserError(f"{folder} is not a folder of yours, so it cannot hold the socket. Remove it.")
        if stat.S_IMODE(found.st_mode) != 0o700:
            folder.chmod(0o700)

    def send_and_receive(paths: Paths, lines: Sequence[bytes]) -> list[bytes]:
        """Send these lines to the runtime, and read as many."""
        ensure_private(Path(address(paths)).parent)
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answers:
            connection.settimeout(_TIMEOUT_SECONDS)
            connection.connect(address(paths))
            connection.sendall(b"".join(lines))
            return [answers.readline() for _ in lines]
