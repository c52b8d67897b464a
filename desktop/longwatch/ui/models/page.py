"""Settings: the model providers, each with where its key is, and the local models."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from longwatch.core.config import Keys, KeySource, Provider
from longwatch.core.models import ModelInfo
from longwatch.rpc.methods.models import CheckProvider, GetKeys, RemoveProvider, UnlockKeyring
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import button, icon_button
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import section, show_part, stack
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import Theme
from longwatch.ui.models.local_models import AddLocalModelPage, LocalModelList
from longwatch.ui.models.model_choice import ModelChoicePage, connection_summary
from longwatch.ui.models.provider_form import APIS, ProviderForm, key_source_text
from longwatch.ui.shell.state import State


class ConfiguredProviderCards(QWidget):
    def __init__(self, theme: Theme, state: State, page: TitledPage, empty: str = "") -> None:
        """Forms open over `page`."""
        super().__init__()
        self._theme, self._state, self._page = theme, state, page
        self._keys: Keys | None = None
        make = partial(_ProviderCard, theme, state, page, self.open_form)
        self._cards = CardList[str, _ProviderCard](make, empty)
        self._key_lookup = RequestStatus(theme)
        self._keyring = _KeyringCard(theme, state, self._fetch_key_sources)
        self.setLayout(stack(self._keyring, self._cards, self._key_lookup))
        state.keyring_changed.connect(self._fetch_key_sources)
        state.settings_changed.connect(self._fetch_key_sources)
        self._fetch_key_sources()

    def open_form(self, editing: str | None = None) -> None:
        self._page.opened.emit(ProviderForm(self._theme, self._state, self._on_saved, editing))

    def _on_saved(self, name: str, models: Sequence[ModelInfo] | None) -> None:
        """Look up the keys again, and open the model list if there is no default model yet."""
        self._fetch_key_sources()  # A new key changes no setting, so no signal announces it.
        if self._state.settings and not self._state.settings.config.model:
            self._page.opened.emit(ModelChoicePage(self._theme, self._state, name, models))

    def _fetch_key_sources(self) -> None:
        async def load() -> None:
            self._keys = await self._state.link.call(GetKeys())
            self._refresh()

        self._refresh()
        self._key_lookup.cancel()
        if self._state.config.providers or self._keys or self._state.keyring_locked:
            self._key_lookup.run("Looking for the keys…", load())

    def _refresh(self) -> None:
        config = self._state.config
        self._keyring.refresh(self._keys)
        for name, card in self._cards.show_keys(config.providers).items():
            card.set_badge("Default" if (config.model or "").startswith(f"{name}/") else "")
            card.refresh(config.providers[name], self._keys.sources.get(name) if self._keys else None)


class _KeyringCard(Card):
    """Shown while the keyring holds keys that Longwatch cannot read or delete."""

    def __init__(self, theme: Theme, state: State, on_unlocked: Callable[[], None]) -> None:
        super().__init__(theme, "key-round", "Keyring")
        self._link, self._on_unlocked = state.link, on_unlocked
        self._unlock = button("Unlock", self._start_unlocking, "primary")
        self.add_buttons(self._unlock)

    def refresh(self, keys: Keys | None) -> None:
        unread = bool(keys and not keys.keyring and "keyring" in keys.sources.values())
        show_part(self, unread or bool(keys and keys.pending_deletions))
        if keys:
            self.title.put("The keyring is locked" if keys.locked else "The keyring cannot be reached")
            pending = f"These are deleted from it when it next opens: {', '.join(keys.pending_deletions)}."
            self.detail.put(
                pending if keys.pending_deletions else "Providers whose key is in it cannot be used."
            )
            self._unlock.setVisible(keys.locked)

    def _start_unlocking(self) -> None:
        async def unlock() -> None:
            await self._link.call(UnlockKeyring())
            self._on_unlocked()

        self.activity.run("Waiting for the keyring's password…", unlock())


class _ProviderCard(Card):
    def __init__(
        self, theme: Theme, state: State, page: TitledPage, edit: Callable[[str], None], name: str
    ) -> None:
        super().__init__(theme, "server", name)
        self._link, self._name = state.link, name
        self._provider = Provider()
        self._key = self.add_line()
        self.add_buttons(
            page.page_button("Use…", lambda: ModelChoicePage(theme, state, name)),
            button(
                "Test",
                lambda: self.activity.cancel_and_run("Testing the connection…", self._test_connection()),
            ),
            icon_button(icon(theme, "pencil"), f"Edit {name}", lambda: edit(name)),
            icon_button(icon(theme, "trash-2"), f"Remove {name}", self._ask_to_remove),
        )

    def refresh(self, provider: Provider, source: KeySource | None) -> None:
        if provider != self._provider:
            self.activity.cancel()
        self._provider = provider
        self.detail.put(provider.base_url or APIS[provider.api])
        unset = provider.api_key_env and source != "environment"
        self._key.put(key_source_text(provider, source) if source else "", "attention" if unset else "muted")

    async def _test_connection(self) -> None:
        models = await self._link.call(CheckProvider(name=self._name, provider=self._provider))
        self.activity.succeed(connection_summary(models))

    def _ask_to_remove(self) -> None:
        text = "Its stored key is deleted too. Chats that use it will need another model."
        self.confirm_and_send(f"Remove {self._name}?", text, self._link, RemoveProvider(name=self._name))


class ModelsPage(TitledPage):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Models", "A chat can use any of these, and change model midway.")
        providers = ConfiguredProviderCards(
            theme, state, self, "No provider yet. Add one with a key, or a model server's address."
        )
        local = LocalModelList(theme, state, "No local model yet. Download one, or add a GGUF file.")
        add_local = self.page_button("Add a local model", lambda: AddLocalModelPage(theme, state))
        self.fill(
            section("Providers", providers, action=button("Add a provider", providers.open_form)),
            section("Local models", local, action=add_local),
        )
