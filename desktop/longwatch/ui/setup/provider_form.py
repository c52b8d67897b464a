"""Adding or changing a provider, with a test of the connection."""

from collections.abc import Callable, Mapping, Sequence
from typing import Final

from pydantic import ValidationError
from PySide6.QtWidgets import QLineEdit

from longwatch.core.config import Provider
from longwatch.core.errors import UserError
from longwatch.core.models import LOCAL, PRESETS, Api, ModelInfo, Preset
from longwatch.rpc.methods.models import CheckProvider, GetKeys, SaveProvider
from longwatch.ui.controls import button
from longwatch.ui.icons import icon
from longwatch.ui.setup.activity import Activity
from longwatch.ui.setup.fields import Choice, Form, config_of, free_name, new_name, refuse
from longwatch.ui.setup.key_fields import KeyFields
from longwatch.ui.setup.layout import beside
from longwatch.ui.setup.model_choice import connected
from longwatch.ui.setup.pages import Page
from longwatch.ui.state import State
from longwatch.ui.theme import Theme

APIS: Final[Mapping[Api, str]] = {
    "openai": "OpenAI chat completions",
    "openai-responses": "OpenAI Responses",
    "anthropic": "Anthropic Messages",
    "google": "Google Gemini",
}


class ProviderForm(Page):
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
        self._before = old = config_of(self._state).providers[editing] if editing else Provider()
        presets: dict[Preset | None, str] = {preset: preset.label for preset in PRESETS}
        self._preset = Choice(presets | {None: "Any compatible URL"})
        self._address = QLineEdit(old.base_url or "", placeholderText="https://example.com/v1")
        self._api = Choice(APIS)
        self._name = QLineEdit()
        self._context = QLineEdit(str(old.context_window or ""), placeholderText="Automatic")
        self._more = button("More options", self._show_all, "quiet")
        self._anyway = button("Save anyway", lambda: self._submit(test=False, save=True))
        self._looking = Activity(theme)
        self._form = form = Form()
        form.add("Provider", self._preset)
        form.add("Address", self._address)
        form.add("API", self._api)
        self._key = KeyFields(form, old.api_key_env)
        form.add("Name", self._name, "Its models are written as name/model.")
        form.add("Context size", self._context, "In tokens. Set it if the server does not tell.")
        self._more.setIcon(icon(theme, "chevron-down"))
        form.add("", self._more, within=beside(self._more, None))
        self.fill(form, self._looking)
        self.finish_with(
            self._anyway,
            button("Test connection", lambda: self._submit(test=True, save=False)),
            button("Save" if editing else "Connect", lambda: self._submit(test=True, save=True), "primary"),
        )
        self._anyway.hide()
        self._preset.activated.connect(self._follow_preset)
        self.restored.connect(self._show_all)  # The key must not go to an address that is out of sight.
        if editing:
            self._preset.select(None)
            self._api.select(old.api)
            self._address.setPlaceholderText("" if old.base_url else "The API's usual address")
            self._show_all()
        else:
            self._follow_preset()
        self._looking.run("Looking for a keyring…", self._learn_keys())

    async def _learn_keys(self) -> None:
        keys = await self._state.link.call(GetKeys())
        with self.filling_in():
            self._key.learn(keys, keys.sources.get(self._editing or "", "none"))

    def _follow_preset(self) -> None:
        preset = self._preset.value
        self._address.setText(preset.base_url if preset else "")
        self._api.select(preset.api if preset else "openai")
        if not self._name.isModified():
            self._name.setText(free_name(preset.name if preset else "custom", config_of(self._state).sources))
        self.activity.cancel()
        self._anyway.hide()
        self._show_rows(everything=False)

    def _show_all(self) -> None:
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
        self._key.expect(
            shown=everything or not preset or bool(variables),
            required=bool(variables),
            variable=next(iter(variables), ""),
        )

    def _read(self) -> SaveProvider:
        address = self._address.text().strip()
        # With no address the key would go to the API's maker, which only a saved provider may mean.
        if not address and (self._before.base_url or not self._editing):
            refuse(self._address, "Give the server's address, such as http://127.0.0.1:8080/v1.")
        try:
            provider = Provider(api=self._api.value, base_url=address or None)
        except ValidationError:
            refuse(self._address, "Give a whole address that starts with http:// or https://.")
        key = self._key.read()
        name = self._editing or new_name(self._name, {*config_of(self._state).sources, LOCAL})
        context = self._context.text().strip().replace(",", "")
        if context and not (context.isdecimal() and int(context)):
            refuse(self._context, "Give the context size as a number of tokens, such as 32768.")
        provider = provider.but(api_key_env=key.variable, context_window=int(context) if context else None)
        return SaveProvider(name=name, provider=provider, key=key.key, store=key.store)

    def _submit(self, *, test: bool, save: bool) -> None:
        self.activity.cancel()
        self._anyway.hide()
        self.activity.run("Testing the connection…" if test else "Saving…", self._send(test, save))

    async def _send(self, test: bool, save: bool) -> None:
        request = self._read()
        models = await self._test(request) if test else None
        if save:
            await self._state.link.call(request)
            self._key.key.clear()
            self.left.emit()
            self._on_saved(request.name, models)
        else:
            self.activity.succeed(connected(models or ()))

    async def _test(self, request: SaveProvider) -> Sequence[ModelInfo]:
        check = CheckProvider(name=request.name, provider=request.provider, key=request.key)
        try:
            return await self._state.link.call(check)
        except UserError:
            self._anyway.show()  # The server may be off for now, or have no list of models.
            raise
