"""The hosts that a window has connected to, newest first. All windows share the one file."""

import contextlib
from typing import Final

from longwatch.core.errors import UserError
from longwatch.system.files import write_atomically
from longwatch.system.paths import Paths
from longwatch.system.remote_host import RemoteHost

_MOST: Final = 5


class RecentHosts:
    def __init__(self, paths: Paths) -> None:
        self._file = paths.data / "hosts" / "recent.txt"

    def read(self) -> list[RemoteHost]:
        try:
            return [RemoteHost(target) for target in self._file.read_text("utf-8").split()]
        except (OSError, ValueError, UserError):
            return []

    def add(self, host: RemoteHost) -> None:
        if (known := self.read())[:1] != [host]:
            self._write([host, *(each for each in known if each != host)])

    def forget(self, host: RemoteHost) -> None:
        self._write([each for each in self.read() if each != host])

    def _write(self, hosts: list[RemoteHost]) -> None:
        with contextlib.suppress(OSError):
            write_atomically(
                self._file, "\n".join(each.target for each in hosts[:_MOST]).encode(), private=True
            )
