"""The providers that are set up, each with where its key is."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QWidget

from longwatch.core.config import Keys, KeySource, Provider
from longwatch.core.models import ModelInfo
from longwatch.rpc.methods.models import CheckProvider, GetKeys, RemoveProvider, UnlockKeyring
from longwatch.ui.kit.activity import Activity
from longwatch.ui.kit.cards import Card, Cards
from longwatch.ui.kit.controls import button, icon_button
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import Text, show_part, stack
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.theme import Theme
from longwatch.ui.models.model_choice import ModelChoice, connected
from longwatch.ui.models.provider_form import APIS, ProviderForm, key_in_words
from longwatch.ui.shell.state import State


class Providers(QWidget):
    def __init__(self, theme: Theme, state: State, page: Page, empty: str = "") -> None:
        """Forms open over `page`."""
        super().__init__()
        self._theme, self._state, self._page = theme, state, page
        self._keys: Keys | None = None
        self._cards = Cards[str, _ProviderCard](self._card, empty)
        self._looking = Activity(theme)
        self._keyring = _KeyringCard(theme, state, self._reload)
        self.setLayout(stack(self._keyring, self._cards, self._looking))
        state.keyring_changed.connect(self._reload)
        state.settings_changed.connect(self._reload)
        self._reload()

    def add(self) -> None:
        self._page.opened.emit(ProviderForm(self._theme, self._state, self._saved))

    def _saved(self, name: str, models: Sequence[ModelInfo] | None) -> None:
        self._reload()  # A new key changes no setting.
        if self._state.settings and not self._state.settings.config.model:
            self._choose(name, models)

    def _choose(self, name: str, models: Sequence[ModelInfo] | None = None) -> None:
        self._page.opened.emit(ModelChoice(self._theme, self._state, name, models))

    def _edit(self, name: str) -> None:
        self._page.opened.emit(ProviderForm(self._theme, self._state, self._saved, editing=name))

    def _card(self, name: str) -> "_ProviderCard":
        card = _ProviderCard(self._theme, self._state, name)
        card.offer(
            button("Use…", lambda: self._choose(name)),
            button("Test", card.test),
            icon_button(icon(self._theme, "pencil"), f"Edit {name}", lambda: self._edit(name)),
            icon_button(icon(self._theme, "trash-2"), f"Remove {name}", card.remove),
        )
        return card

    def _reload(self) -> None:
        async def load() -> None:
            self._keys = await self._state.link.call(GetKeys())
            self._refresh()

        self._refresh()
        self._looking.cancel()
        if self._state.config.providers or self._keys or self._state.keyring_locked:
            self._looking.run("Looking for the keys…", load())

    def _refresh(self) -> None:
        config = self._state.config
        self._keyring.refresh(self._keys)
        for name, card in self._cards.keep(config.providers).items():
            card.mark("Default" if (config.model or "").startswith(f"{name}/") else "")
            card.refresh(config.providers[name], self._keys.sources.get(name) if self._keys else None)


class _KeyringCard(Card):
    """Shown while the keyring holds keys that Longwatch cannot read or delete."""

    def __init__(self, theme: Theme, state: State, on_unlocked: Callable[[], None]) -> None:
        super().__init__(theme, "key-round", "Keyring")
        self._link, self._on_unlocked = state.link, on_unlocked
        self._unlock = button("Unlock", self._start_unlocking, "primary")
        self.offer(self._unlock)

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
    def __init__(self, theme: Theme, state: State, name: str) -> None:
        super().__init__(theme, "server", name)
        self._link, self._name = state.link, name
        self._provider = Provider()
        self._key = Text(look="muted")
        self.lines.addWidget(self._key)

    def refresh(self, provider: Provider, source: KeySource | None) -> None:
        if provider != self._provider:
            self.activity.cancel()
        self._provider = provider
        self.detail.put(provider.base_url or APIS[provider.api])
        unset = provider.api_key_env and source != "environment"
        self._key.put(key_in_words(provider, source) if source else "", "attention" if unset else "muted")

    def test(self) -> None:
        async def test() -> None:
            models = await self._link.call(CheckProvider(name=self._name, provider=self._provider))
            self.activity.succeed(connected(models))

        self.activity.cancel()
        self.activity.run("Testing the connection…", test())

    def remove(self) -> None:
        text = "Its stored key is deleted too. Chats that use it will need another model."
        self.ask_then(f"Remove {self._name}?", text, "Remove", self._link, RemoveProvider(name=self._name))
