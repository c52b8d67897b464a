"""Keys and secrets: in the keyring, or where there is none, in a file that only the user can read.

The file also notes, with a null, which keys are in the keyring. So a provider that needs no key never makes
the keyring ask to be unlocked. That asking blocks: call this from a thread.
"""

import contextlib
import json
import os
import threading
from typing import Final, NamedTuple

from longwatch.core.config import Provider
from longwatch.core.errors import UserError
from longwatch.core.settings import KeySource, KeyStore
from longwatch.system.files import write_atomically
from longwatch.system.paths import Paths

KEY_MASK: Final = "[key hidden]"


class Key(NamedTuple):
    value: str | None
    source: KeySource


class KeyChain:
    def __init__(self, paths: Paths) -> None:
        self._file = paths.key_file
        self._service = f"longwatch-{paths.identity}"
        self._seen: tuple[str, ...] = ()
        """The longest first, or hiding one would leave the rest of another that holds it."""
        self._concealing = threading.Lock()
        self._changing = threading.Lock()

    def find(self, name: str, provider: Provider) -> Key:
        """The provider's variable if it names one that is set, then the key file, then the keyring."""
        if provider.api_key_env and (value := os.environ.get(provider.api_key_env, "").strip()):
            key = Key(value, "environment")
        elif stored := (file := self._read_file()).get(name):
            key = Key(stored, "file")
        elif name in file and (stored := self._read_keyring(name)):
            key = Key(stored, "keyring")
        else:
            return Key(None, "none")
        self.conceal(key.value)
        return key

    def save(self, name: str, value: str, store: KeyStore) -> None:
        self._put(name, self.checked(value), store)

    def remove(self, name: str) -> None:
        self._drop_from_keyring(name)
        with self._changing:
            if name in (keys := self._read_file()):
                self._write_file({other: value for other, value in keys.items() if other != name})

    def secret(self, name: str) -> str | None:
        """Secrets are kept beside the keys, under names that no provider can have."""
        return self.find(f"secret:{name}", Provider()).value

    def save_secret(self, name: str, value: str) -> KeyStore:
        """In the keyring if that works, and otherwise in the file. It may be any text."""
        self.conceal(value)
        try:
            self._put(f"secret:{name}", value, "keyring")
        except UserError:
            self._put(f"secret:{name}", value, "file")
            return "file"
        return "keyring"

    def remove_secret(self, name: str) -> None:
        self.remove(f"secret:{name}")

    def checked(self, value: str) -> str:
        """A pasted key without the space around it, if it can be sent in a header."""
        value = value.strip()
        if not (value and value.isascii() and value.isprintable()):
            raise UserError("That key is empty or holds characters that no key has. Copy it again.")
        self.conceal(value)
        return value

    def in_keyring(self) -> list[str]:
        """The names of the keys and secrets that were put there."""
        return [name.removeprefix("secret:") for name, value in self._read_file().items() if value is None]

    def has_keyring(self) -> bool:
        import keyring

        try:
            keyring.get_password(self._service, "-")
        except Exception:  # noqa: BLE001 - each keyring backend fails in its own way
            return False
        return True

    def conceal(self, value: str | None) -> None:
        """Have `mask` hide this value. Stand-ins such as `ollama` or `not-needed` are left alone."""
        if value and value not in self._seen and _looks_secret(value):
            forms = {value, json.dumps(value)[1:-1]}  # A tool call's arguments are JSON.
            with self._concealing:
                self._seen = tuple(sorted(forms.union(self._seen), key=len, reverse=True))

    def conceal_filed_keys(self) -> None:
        """Those in the keyring are known only once they are used: reading one may need the user."""
        with contextlib.suppress(UserError):  # The first use of a key will say what is wrong.
            self._read_file()

    def mask(self, text: str) -> str:
        """The text without any key that this process has handled. It never blocks."""
        for value in self._seen:
            text = text.replace(value, KEY_MASK)
        return text

    def _put(self, name: str, value: str, store: KeyStore) -> None:
        if store == "file":
            self._drop_from_keyring(name)
        else:
            import keyring

            try:
                keyring.set_password(self._service, name, value)
            except Exception as error:  # Each keyring backend fails in its own way.
                raise UserError(
                    "The system has no keyring, or it is locked. "
                    "Keep the key in an environment variable or a private file instead."
                ) from error
        with self._changing:
            self._write_file(self._read_file() | {name: value if store == "file" else None})

    def _read_keyring(self, name: str) -> str | None:
        import keyring

        try:
            return keyring.get_password(self._service, name)
        except Exception:  # noqa: BLE001 - no keyring means no key in it
            return None

    def _drop_from_keyring(self, name: str) -> None:
        if self._read_file().get(name, "") is None:
            import keyring

            with contextlib.suppress(Exception):
                keyring.delete_password(self._service, name)

    def _read_file(self) -> dict[str, str | None]:
        try:
            stored = json.loads(self._file.read_bytes())
            keys = {str(name): None if value is None else str(value) for name, value in stored.items()}
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, AttributeError):
            raise UserError(f"The key file {self._file} cannot be read. Mend it or remove it.") from None
        for value in keys.values():
            self.conceal(value)
        return keys

    def _write_file(self, keys: dict[str, str | None]) -> None:
        write_atomically(self._file, json.dumps(keys, indent=2).encode(), private=True)


def _looks_secret(value: str) -> bool:
    # What a server asks for may be a folder, and hiding that would garble every path below it.
    if os.path.isabs(value) and os.path.exists(value):  # noqa: PTH110, PTH117 - it need not be a path at all
        return False
    return len(value) >= 16 or (len(value) >= 8 and (value.startswith("sk-") or any(map(str.isdigit, value))))
