"""Stores and masks API keys and secrets: in the keyring, or without one, in a file only the user can read.

The file also notes, with a null, which keys are in the keyring. So a provider that needs no key never makes
the keyring ask to be unlocked. That asking blocks: call this from a thread. A key that could not be deleted
from the keyring stays noted, under `_PENDING_DELETION` and its name, until it can be.
"""

import contextlib
import hashlib
import json
import os
import re
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.core.config import KeySource, KeyStore, Provider
from longwatch.core.errors import UserError
from longwatch.system.files import write_atomically
from longwatch.system.paths import Paths
from longwatch.system.system_keyring import KeyringLocked, KeyringMissing, ShowDialog, SystemKeyring

_CHARACTER: Final = r"[A-Za-z0-9_.+/=~-]"
# A password could be guessed from its hash, so only what looks like a generated key gets one.
_GENERATED_KEY: Final = re.compile(rf"(?=.*\d)(?=.*[A-Za-z]){_CHARACTER}{{20,500}}")
KEY_MASK: Final = "[key hidden]"
_PENDING_DELETION: Final = "pending-deletion:"


class _KeyDigests:
    """Hashes of the keyring's keys, by which they are recognised in text while it is locked."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._stored: dict[str, tuple[int, str]] = {}
        """Each key's length and hash, by its name."""
        self._not_loaded: dict[str, tuple[int, str]] = {}
        """The keys that this process has not read from the keyring, so that only their hash finds them."""
        self._changing = threading.Lock()

    def load(self) -> None:
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):  # A bad file is rebuilt.
            stored = json.loads(self._file.read_bytes())
            self._stored = {name: (int(length), str(digest)) for name, (length, digest) in stored.items()}
            self._not_loaded = self._stored

    def record(self, name: str, value: str | None) -> None:
        """Record what the keyring holds under this name. The caller masks that value from now on."""
        with self._changing:
            self._not_loaded = {other: each for other, each in self._not_loaded.items() if other != name}
            stored = {other: each for other, each in self._stored.items() if other != name}
            if value and _GENERATED_KEY.fullmatch(value):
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


class ApiKey(NamedTuple):
    value: str | None
    source: KeySource


class KeyChain:
    def __init__(self, paths: Paths) -> None:
        self._file = paths.key_file
        self.keyring = SystemKeyring(f"longwatch-{paths.identity}")
        self._from_keyring: dict[str, str] = {}
        """A cache, so that keys stay usable if the keyring locks itself while a run works."""
        self._digests = _KeyDigests(paths.key_file.with_name("key-digests.json"))
        self._masked_values: tuple[str, ...] = ()
        self._concealing = threading.Lock()
        self._changing = threading.Lock()
        self._writing_keyring = threading.Lock()
        """Keeps a delayed deletion from removing a new key of the same name."""

    def find(self, name: str, provider: Provider) -> ApiKey:
        """Find a provider's key in its variable, the key file or the keyring, and have it masked.

        A key that was put in the keyring and cannot be had from it is an error, never "no key".
        """
        value: str | None = None
        if (source := self.source(name, provider)) == "environment":
            value = os.environ[provider.api_key_env or ""].strip()
        elif source != "none" and not (value := self._read_stored(name, f"the key of {name}")):
            raise UserError(
                f"The key of {name} is no longer in the system's keyring. Enter it again in Settings."
            )
        self.conceal(value)
        return ApiKey(value, source)

    def source(self, name: str, provider: Provider) -> KeySource:
        """Return where `find` would get the key. This does not touch the keyring."""
        if provider.api_key_env and os.environ.get(provider.api_key_env, "").strip():
            return "environment"
        stored = self._read_file().get(name, "")
        return "keyring" if stored is None else "file" if stored else "none"

    def save(self, name: str, value: str, store: KeyStore) -> None:
        self._store_value(name, self.validate_key(value), store, "always")

    def remove(self, name: str) -> None:
        """Delete a provider's key. While the keyring that holds it stays locked, nothing is changed."""
        if self._is_noted_as_in_keyring(name):
            try:
                self.keyring.delete(name, "always")
            except KeyringLocked:
                raise KeyringLocked(f", so {name} and its key were not removed") from None
            except KeyringMissing:
                pass  # It may be gone for good, and that must not keep the provider for ever.
        self._replace_entries(name, {})

    def secret(self, name: str) -> str | None:
        """Read a secret. Secrets are kept beside the keys, under names that no provider can have."""
        what = "a stored secret" if name[:1] == "{" else f"the secret {name}"
        return self._read_stored(f"secret:{name}", what)

    def save_secret(self, name: str, value: str, dialog: ShowDialog = "always") -> None:
        """Store any text in the keyring, or if the system has none, in the file."""
        self.conceal(value)
        try:
            self._store_value(f"secret:{name}", value, "keyring", dialog)
        except KeyringMissing:
            self._store_value(f"secret:{name}", value, "file", dialog)

    def remove_secret(self, name: str) -> None:
        self._replace_entries(f"secret:{name}", {})

    def load_keyring(self) -> None:
        """Read the keyring's keys, so that they are masked, and carry out pending deletions."""
        with contextlib.suppress(UserError):  # The first use of a key will say what is wrong.
            for name in filter(self._is_noted_as_in_keyring, self._read_file()):
                if not name.startswith(_PENDING_DELETION):
                    self._read_keyring(name, "never")
        self._run_pending_deletions()

    def unlock(self) -> None:
        """Show the unlock dialog if need be, then load the keys. Raises UserError if it stays locked."""
        try:
            self.keyring.get("-", "always")
        except KeyringLocked:
            raise UserError("The system's keyring is still locked.") from None
        self.load_keyring()

    def validate_key(self, value: str) -> str:
        """Strip a pasted key and have it masked. Raises UserError if it cannot be sent in a header."""
        value = value.strip()
        if not (value and value.isascii() and value.isprintable()):
            raise UserError("That key is empty or holds characters that no key has. Copy it again.")
        self.conceal(value)
        return value

    def names_in_keyring(self) -> list[str]:
        names = (name for name, value in self._read_file().items() if value is None)
        return [name.removeprefix("secret:") for name in names if not name.startswith(_PENDING_DELETION)]

    def pending_deletions(self) -> list[str]:
        """List the keys that were removed or moved while the keyring could not be opened."""
        names = (name for name in self._read_file() if name.startswith(_PENDING_DELETION))
        return [name.removeprefix(_PENDING_DELETION).removeprefix("secret:") for name in names]

    def conceal(self, value: str | None) -> None:
        """Have `mask` hide this value. Stand-ins such as `ollama` or `not-needed` are left alone."""
        if value and value not in self._masked_values and _looks_secret(value):
            forms = {value, json.dumps(value)[1:-1]}  # A tool call's arguments are JSON.
            with self._concealing:
                self._masked_values = tuple(forms.union(self._masked_values))

    def conceal_filed_keys(self) -> None:
        """Mask the keys that the data folder holds, or has hashes of. `load_keyring` adds the rest."""
        self._digests.load()
        with contextlib.suppress(UserError):  # The first use of a key will say what is wrong.
            self._read_file()

    def mask(self, text: str) -> str:
        """Replace every key that this process knows with a placeholder. This never blocks."""
        for value in self._digests.unloaded_keys_in(text):
            self.conceal(value)
        return mask_texts(self._masked_values, text)

    def _is_noted_as_in_keyring(self, name: str) -> bool:
        return self._read_file().get(name, "") is None

    def _read_stored(self, name: str, what: str) -> str | None:
        if (filed := self._read_file().get(name, "")) is not None:
            return filed or None
        try:
            return self._read_keyring(name, "unless_cancelled")
        except KeyringLocked:
            raise KeyringLocked(f", so {what} cannot be read") from None
        except KeyringMissing:
            raise KeyringMissing(
                f"The system's keyring holds {what}, but the runtime cannot reach it. "
                "Run `longwatch runtime restart` in your desktop session, or enter the value again."
            ) from None

    def _read_keyring(self, name: str, dialog: ShowDialog) -> str | None:
        if name not in self._from_keyring:
            self._cache_keyring_value(name, self.keyring.get(name, dialog))
        return self._from_keyring.get(name)

    def _cache_keyring_value(self, name: str, value: str | None) -> None:
        self.conceal(value)
        self._digests.record(name, value)
        if value:
            self._from_keyring[name] = value
        else:
            self._from_keyring.pop(name, None)

    def _store_value(self, name: str, value: str, store: KeyStore, dialog: ShowDialog) -> None:
        if store == "file":
            self._replace_entries(name, {name: value})
            return
        with self._writing_keyring:
            try:
                self.keyring.set(name, value, dialog)
            except KeyringLocked:
                raise KeyringLocked(", so nothing was saved") from None
            self._cache_keyring_value(name, value)
            self._change_file(_PENDING_DELETION + name, {name: None})

    def _replace_entries(self, name: str, entries: dict[str, str | None]) -> None:
        """Put `entries` in the place of a name, and delete its value from the keyring now or later."""
        if was_in_keyring := self._is_noted_as_in_keyring(name):
            entries = entries | {_PENDING_DELETION + name: None}
        self._change_file(name, entries)
        if was_in_keyring:
            self._cache_keyring_value(name, None)
            self._run_pending_deletions()

    def _run_pending_deletions(self) -> None:
        if self.keyring.state != "locked" or self.keyring.check() != "locked":
            with self._writing_keyring, contextlib.suppress(UserError):  # The doctor lists any left.
                for name in self._read_file():
                    if name.startswith(_PENDING_DELETION):
                        self.keyring.delete(name.removeprefix(_PENDING_DELETION), "never")
                        self._change_file(name, {})

    def _change_file(self, dropped: str, added: dict[str, str | None]) -> None:
        """Rewrite the key file without the entry `dropped`, and with those in `added`."""
        with self._changing:
            before = self._read_file()
            after = {name: value for name, value in before.items() if name != dropped} | added
            if after != before:
                write_atomically(self._file, json.dumps(after, indent=2).encode(), private=True)

    def _read_file(self) -> dict[str, str | None]:
        """Read the key file, and register its values for masking. None marks a value in the keyring."""
        try:
            stored = json.loads(self._file.read_bytes())
            keys = {str(name): None if value is None else str(value) for name, value in stored.items()}
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, AttributeError):
            raise UserError(f"The key file {self._file} cannot be read. Fix it or remove it.") from None
        for value in keys.values():
            self.conceal(value)
        return keys


def mask_texts(texts: Iterable[str], text: str) -> str:
    """Mask each of `texts`, the longest first, so that none is left half shown."""
    for each in sorted((each for each in texts if each in text), key=len, reverse=True):
        text = text.replace(each, KEY_MASK)
    return text


def _looks_secret(value: str) -> bool:
    # What a server asks for may be a folder, and hiding that would garble every path below it.
    if os.path.isabs(value) and os.path.exists(value):  # noqa: PTH110, PTH117 - it need not be a path at all
        return False
    return len(value) >= 16 or (len(value) >= 8 and (value.startswith("sk-") or any(map(str.isdigit, value))))
