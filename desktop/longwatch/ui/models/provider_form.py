"""Adding or changing a provider, with a test of the connection."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Final, Literal, NamedTuple, TypeAlias

from pydantic import ValidationError
from PySide6.QtWidgets import QLineEdit

from longwatch.core.config import Keys, KeySource, KeyStore, Provider
from longwatch.core.errors import UserError
from longwatch.core.models import LOCAL, PRESETS, Api, ModelInfo, Preset
from longwatch.rpc.methods.models import CheckProvider, GetKeys, SaveProvider
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.fields import Dropdown, Form, free_name, new_name, refuse
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import beside
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import Theme
from longwatch.ui.models.model_choice import connection_summary
from longwatch.ui.shell.state import State

KeyLocation: TypeAlias = KeyStore | Literal["environment"]

_PLACES: Final[Mapping[KeyLocation, str]] = {
    "keyring": "The system's keyring",
    "file": "A private file",
    "environment": "An environment variable",
}
_VARIABLE: Final = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# Many keys would pass for a variable's name, and the name is written to config.toml.
_LIKE_A_KEY: Final = re.compile(r"(?=\w*[a-z])(?=\w*\d)\w*[^\W_]{20}")


def key_source_text(provider: Provider, source: KeySource) -> str:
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
    """The rows of a form for a key and where it is kept. A stored key is never fetched or shown."""

    def __init__(self, form: Form, variable: str | None) -> None:
        self._form = form
        self._keys: Keys | None = None
        self._source: KeySource = "none"
        self._shown = True
        self._required = False
        self._place = Dropdown(_PLACES)
        self.key = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
        self._variable = QLineEdit(variable or "")
        form.add("Key", self.key)
        form.add("Variable", self._variable)
        self._note = form.add("Kept in", self._place)
        self._place.select("environment" if variable else "keyring")
        self._place.activated.connect(self._refresh)

    def set_key_state(self, keys: Keys, source: KeySource) -> None:
        """Set which key stores the system offers, and where this provider's key is now."""
        chosen = self._place.value
        self._keys, self._source = keys, source
        has_keyring = keys.keyring or keys.locked or source == "keyring"
        self._place.set_options({p: words for p, words in _PLACES.items() if has_keyring or p != "keyring"})
        self._place.select("file" if (source, chosen) == ("file", "keyring") else chosen)
        self._refresh()

    def set_requirements(self, *, shown: bool, required: bool, variable: str) -> None:
        """Set whether a key is asked for and required, and the usual variable's name."""
        self._shown, self._required = shown, required
        self._variable.setPlaceholderText(variable)
        self._refresh()

    def validate_and_read(self) -> KeyEntry:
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


APIS: Final[Mapping[Api, str]] = {
    "openai": "OpenAI chat completions",
    "openai-responses": "OpenAI Responses",
    "anthropic": "Anthropic Messages",
    "google": "Google Gemini",
}


class ProviderForm(TitledPage):
    def __init__(
        self,
        theme: Theme,
        state: State,
        on_saved: Callable[[str, Sequence[ModelInfo] | None], None],
        editing: str | None = None,
    ) -> None:
        """`on_saved` gets the name, and the models unless the test was passed over."""
        super().__init__(theme, f"Edit {editing}" if editing else "Connect a provider", back=True)
        self._state, self._on_saved, self._editing = state, on_saved, editing
        self._before = old = self._state.config.providers[editing] if editing else Provider()
        presets: dict[Preset | None, str] = {preset: preset.label for preset in PRESETS}
        self._preset = Dropdown(presets | {None: "Any compatible URL"})
        self._address = QLineEdit(old.base_url or "", placeholderText="https://example.com/v1")
        self._api = Dropdown(APIS)
        self._name = QLineEdit()
        self._context = QLineEdit(str(old.context_window or ""), placeholderText="Automatic")
        self._more = button("More options", self._show_all_rows, "quiet")
        self._anyway = button("Save anyway", lambda: self._submit(test=False, save=True))
        self._keyring_lookup = RequestStatus(theme)
        self._form = form = Form()
        form.add("Provider", self._preset)
        form.add("Address", self._address)
        form.add("API", self._api)
        self._key = KeyFields(form, old.api_key_env)
        form.add("Name", self._name, "Its models are written as name/model.")
        form.add("Context size", self._context, "In tokens. Set it if the server does not tell.")
        self._more.setIcon(icon(theme, "chevron-down"))
        form.add("", self._more, within=beside(self._more, None))
        self.fill(form, self._keyring_lookup)
        self.add_footer_buttons(
            self._anyway,
            button("Test connection", lambda: self._submit(test=True, save=False)),
            button("Save" if editing else "Connect", lambda: self._submit(test=True, save=True), "primary"),
        )
        self._anyway.hide()
        self._preset.activated.connect(self._apply_preset)
        self.restored.connect(self._show_all_rows)  # The key must not go to an address that is out of sight.
        if editing:
            self._preset.select(None)
            self._api.select(old.api)
            self._address.setPlaceholderText("" if old.base_url else "The API's usual address")
            self._show_all_rows()
        else:
            self._apply_preset()
        self._keyring_lookup.run("Looking for a keyring…", self._fetch_key_sources())

    async def _fetch_key_sources(self) -> None:
        keys = await self._state.link.call(GetKeys())
        with self.filling_in():
            self._key.set_key_state(keys, keys.sources.get(self._editing or "", "none"))

    def _apply_preset(self) -> None:
        preset = self._preset.value
        self._address.setText(preset.base_url if preset else "")
        self._api.select(preset.api if preset else "openai")
        if not self._name.isModified():
            self._name.setText(free_name(preset.name if preset else "custom", self._state.config.sources))
        self.activity.cancel()
        self._anyway.hide()
        self._show_rows(everything=False)

    def _show_all_rows(self) -> None:
        self._show_rows(everything=True)

    def _show_rows(self, *, everything: bool) -> None:
        preset = self._preset.value
        variables = preset.key_variables if preset else ()
        self._form.show_row(self._preset, not self._editing)
        self._form.show_row(self._address, everything or not variables)
        self._form.show_row(self._api, everything or not preset)
        self._form.show_row(self._name, not self._editing and (everything or not preset))
        self._form.show_row(self._context, everything)
        self._form.show_row(self._more, not everything)
        self._key.set_requirements(
            shown=everything or not preset or bool(variables),
            required=bool(variables),
            variable=next(iter(variables), ""),
        )

    def _validate_and_build_request(self) -> SaveProvider:
        address = self._address.text().strip()
        # With no address the key goes to the API's vendor. Allow that only if it was saved that way.
        if not address and (self._before.base_url or not self._editing):
            refuse(self._address, "Give the server's address, such as http://127.0.0.1:8080/v1.")
        try:
            provider = Provider(api=self._api.value, base_url=address or None)
        except ValidationError:
            refuse(self._address, "Give a whole address that starts with http:// or https://.")
        key = self._key.validate_and_read()
        name = self._editing or new_name(self._name, {*self._state.config.sources, LOCAL})
        context = self._context.text().strip().replace(",", "")
        if context and not (context.isdecimal() and int(context)):
            refuse(self._context, "Give the context size as a number of tokens, such as 32768.")
        provider = provider.but(api_key_env=key.variable, context_window=int(context) if context else None)
        return SaveProvider(name=name, provider=provider, key=key.key, store=key.store)

    def _submit(self, *, test: bool, save: bool) -> None:
        self._anyway.hide()
        doing = "Testing the connection…" if test else "Saving…"
        self.activity.cancel_and_run(doing, self._test_and_save(test, save))

    async def _test_and_save(self, test: bool, save: bool) -> None:
        request = self._validate_and_build_request()
        models = await self._test_connection(request) if test else None
        if save:
            await self._state.link.call(request)
            self._key.key.clear()
            self.left.emit()
            self._on_saved(request.name, models)
        else:
            self.activity.succeed(connection_summary(models or ()))

    async def _test_connection(self, request: SaveProvider) -> Sequence[ModelInfo]:
        """Return the provider's models. If it cannot be reached, offer "Save anyway" and raise the error."""
        check = CheckProvider(name=request.name, provider=request.provider, key=request.key)
        try:
            return await self._state.link.call(check)
        except UserError:
            self._anyway.show()  # The server may be off for now, or have no list of models.
            raise
