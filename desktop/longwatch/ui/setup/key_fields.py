"""A provider's key, and where it is kept."""

import re
from collections.abc import Mapping
from typing import Final, Literal, NamedTuple, TypeAlias

from PySide6.QtWidgets import QLineEdit

from longwatch.core.config import Provider
from longwatch.core.settings import Keys, KeySource, KeyStore
from longwatch.ui.setup.fields import Choice, Form, refuse

Place: TypeAlias = KeyStore | Literal["environment"]

_PLACES: Final[Mapping[Place, str]] = {
    "keyring": "The system's keyring",
    "file": "A private file",
    "environment": "An environment variable",
}
_VARIABLE: Final = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# Many keys would pass for a variable's name, and the name is written to config.toml.
_LIKE_A_KEY: Final = re.compile(r"(?=\w*[a-z])(?=\w*\d)\w*[^\W_]{20}")


def key_in_words(provider: Provider, source: KeySource) -> str:
    if source == "environment":
        return f"Key from the variable {provider.api_key_env}"
    where = {"keyring": "Key in the system's keyring", "file": "Key in a private file", "none": "No key"}
    unset = f": the variable {provider.api_key_env} is not set" if provider.api_key_env else ""
    return where[source] + unset


class KeyEntry(NamedTuple):
    key: str | None
    store: KeyStore
    variable: str | None


class KeyFields:
    """Rows of a form. A stored key is never fetched, so it cannot be shown."""

    def __init__(self, form: Form, variable: str | None) -> None:
        self._form = form
        self._keys: Keys | None = None
        self._source: KeySource = "none"
        self._shown = True
        self._required = False
        self._place = Choice(_PLACES)
        self.key = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
        self._variable = QLineEdit(variable or "")
        form.add("Key", self.key)
        form.add("Variable", self._variable)
        self._note = form.add("Kept in", self._place)
        self._place.select("environment" if variable else "keyring")
        self._place.activated.connect(self._refresh)

    def learn(self, keys: Keys, source: KeySource) -> None:
        """Take in what the system offers, and where this provider's key is now."""
        chosen = self._place.value
        self._keys, self._source = keys, source
        has_keyring = keys.keyring or keys.locked or source == "keyring"
        self._place.offer({p: words for p, words in _PLACES.items() if has_keyring or p != "keyring"})
        self._place.select("file" if (source, chosen) == ("file", "keyring") else chosen)
        self._refresh()

    def expect(self, *, shown: bool, required: bool, variable: str) -> None:
        self._shown, self._required = shown, required
        self._variable.setPlaceholderText(variable)
        self._refresh()

    def read(self) -> KeyEntry:
        place = self._place.value
        if not self._shown:
            return KeyEntry(None, "keyring", None)
        if place == "environment":
            return KeyEntry(None, "keyring", self._read_variable())
        key = self.key.text().strip() or None
        if not key and self._required:
            refuse(self.key, "This provider needs a key. Paste it, or name a variable that holds it.")
        if not key and self._source in ("keyring", "file") and self._source != place:
            refuse(self.key, "To move the key, paste it again.")
        return KeyEntry(key, place, None)

    def _read_variable(self) -> str:
        name = self._variable.text().strip().removeprefix("$") or self._variable.placeholderText()
        if not _VARIABLE.fullmatch(name) or _LIKE_A_KEY.match(name):
            refuse(self._variable, "Give the variable's name, such as WORK_KEY, and not the key itself.")
        return name

    def _refresh(self) -> None:
        place = self._place.value
        self._form.show_row(self._place, self._shown)
        self._form.show_row(self.key, self._shown and place != "environment")
        self._form.show_row(self._variable, self._shown and place == "environment")
        if self._source in ("keyring", "file"):
            self.key.setPlaceholderText("Leave empty to keep the saved key")
        else:
            self.key.setPlaceholderText("Paste your key" if self._required else "If the server needs one")
        locked = bool(self._keys and self._keys.locked)
        notes = {
            "keyring": "The keyring is locked. It asks for its password when you save a key." * locked,
            "file": f"Only you can read {self._keys.file if self._keys else 'it'} (mode 0600).",
            "environment": "Set it where Longwatch is started. For a new value, "
            "run “longwatch runtime restart” there.",
        }
        missing = "This system has no keyring. " if self._keys and not (self._keys.keyring or locked) else ""
        self._note.put(missing + notes[place])
