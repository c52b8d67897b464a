"""Hashes of the keys in the keyring, by which they are recognised in text while it is locked."""

import contextlib
import hashlib
import json
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from longwatch.system.files import write_atomically

_CHARACTER: Final = r"[A-Za-z0-9_.+/=~-]"
# A password could be guessed from its hash, so only what looks like a generated key gets one.
_GENERATED: Final = re.compile(rf"(?=.*\d)(?=.*[A-Za-z]){_CHARACTER}{{20,500}}")


class KeyDigests:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._stored: dict[str, tuple[int, str]] = {}
        """Each key's length and hash, by its name."""
        self._not_loaded: dict[str, tuple[int, str]] = {}
        """Those whose value this process has not read from the keyring, so that only the hash finds them."""
        self._changing = threading.Lock()

    def load(self) -> None:
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):  # It is written again.
            stored = json.loads(self._file.read_bytes())
            self._stored = {name: (int(length), str(digest)) for name, (length, digest) in stored.items()}
            self._not_loaded = self._stored

    def record(self, name: str, value: str | None) -> None:
        """Record what the keyring holds under this name. The caller masks that value from now on."""
        with self._changing:
            self._not_loaded = {other: each for other, each in self._not_loaded.items() if other != name}
            stored = {other: each for other, each in self._stored.items() if other != name}
            if value and _GENERATED.fullmatch(value):
                stored[name] = len(value), _digest(value)
            if stored != self._stored:
                self._stored = stored
                with contextlib.suppress(OSError):  # A full disk must not keep a key from being read.
                    write_atomically(self._file, json.dumps(stored).encode(), private=True)

    def unloaded_keys_in(self, text: str) -> Iterator[str]:
        """Yield each part of the text that has the hash of a key which has not been loaded."""
        for length, digest in self._not_loaded.values():
            if len(text) >= length:
                candidates = re.findall(rf"(?<![A-Za-z0-9])(?=({_CHARACTER}{{{length}}}))", text)
                yield from (each for each in set(candidates) if _digest(each) == digest)


def _digest(value: str) -> str:
    return hashlib.sha256(value.encode()).hexdigest()[:16]
