"""The welcome page of the first launch, which leads to a working model."""

from collections.abc import Sequence
from functools import partial
from typing import Final

from PySide6.QtGui import QResizeEvent

from longwatch.core.config import FoundProvider
from longwatch.core.models import ModelInfo, split_model
from longwatch.rpc.methods.models import DiscoverProviders, ListModels, SaveProvider
from longwatch.rpc.methods.settings import SetDefaults
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.fields import free_name
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, section, stack
from longwatch.ui.kit.pages import PageStack, TitledPage
from longwatch.ui.kit.theme import Theme
from longwatch.ui.models.local_models import AddLocalModelPage, LocalModelList
from longwatch.ui.models.model_choice import ModelChoicePage, Use
from longwatch.ui.models.page import ConfiguredProviderCards
from longwatch.ui.models.provider_form import ProviderForm
from longwatch.ui.outside_agents.form import AgentForm, fetch_installed_presets
from longwatch.ui.outside_agents.page import AgentCards
from longwatch.ui.settings.dialog import SettingsProblemCard
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.state import State

_TALLEST: Final = 590
_AGENTS: Final = "Claude Code, opencode, Gemini CLI, Codex or any ACP agent."


class Welcome(PageStack):
    """The welcome page. The window drops it once there is a default model, so that is always set last."""

    def __init__(self, theme: Theme, state: State, navigator: Navigator) -> None:
        super().__init__(ways := ModelSetupPage(theme, state, "Welcome to Longwatch"), state.form_drafts)
        servers = Card(
            theme, "plug", "Bring your MCP servers", "From Claude, Cursor, VS Code and other apps."
        )
        servers.add_buttons(button("Import…", lambda: navigator.import_servers(None)))
        ways.body.insertWidget(ways.body.count() - 1, servers)
        self.setMinimumHeight(1)  # Or the margins that centre the page would keep the window from shrinking.

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Centre the page vertically in a window that is taller than it needs."""
        spare = max(0, self.height() - _TALLEST)
        self.setContentsMargins(0, spare // 2, 0, spare // 2)


class ModelSetupPage(TitledPage):
    """Offers each way to get a first model, the quickest first."""

    def __init__(self, theme: Theme, state: State, title: str, *, back: bool = False) -> None:
        lead = "Choose a model to work with. You can add others in Settings at any time."
        super().__init__(theme, title, lead, back=back)
        self._theme, self._state = theme, state
        self._model_before = self._state.config.model
        self._discovered: Sequence[FoundProvider] | None = None
        self._found = CardList[FoundProvider, Card](self._found_card)
        self._found_section = section(state.link.with_host_name("Found on this computer"), self._found)
        self._known = section(
            "Already set up",
            ConfiguredProviderCards(theme, state, self),
            AgentCards(theme, state, self),
            LocalModelList(theme, state),
        )
        self._further = label(look="section")
        self._nothing = WrappedText(look="muted")
        self._discovery = RequestStatus(theme)
        local = Card(theme, "cpu", "Run a local model", "No key, and nothing else to install.")
        local.add_buttons(self.page_button("Set up", lambda: AddLocalModelPage(theme, state)))
        providers = "Anthropic, OpenAI, Google, OpenRouter or any compatible URL."
        remote = Card(theme, "key-round", "Connect a provider", providers)
        remote.add_buttons(
            self.page_button("Set up", lambda: ProviderForm(theme, state, self._open_model_list))
        )
        self._agent = Card(theme, "bot", "Use an agent that you have", _AGENTS)
        self._agent.add_buttons(self.page_button("Set up", lambda: AgentForm(theme, state)))
        problem = SettingsProblemCard(theme, state)
        again = beside(
            Stretch(self._nothing), button("Look again", self._discover_providers_and_agents, "quiet")
        )
        ways = stack(self._further, local, remote, self._agent, again, self._discovery)
        self.fill(problem, self._known, self._found_section, ways)
        problem.check()
        state.settings_changed.connect(self._refresh)
        state.downloads_changed.connect(self._refresh)
        if back:
            state.settings_changed.connect(self._leave_if_default_model_changed)
        self._discover_providers_and_agents()

    def _leave_if_default_model_changed(self) -> None:
        if self._state.config.model != self._model_before:
            self.left.emit()

    def _discover_providers_and_agents(self) -> None:
        async def look() -> None:
            agents = ", ".join(each.label for each in await fetch_installed_presets(self._state))
            found = self._state.link.with_host_name("Found on this computer")
            self._agent.detail.put(f"{found}: {agents}." if agents else _AGENTS)
            self._discovered = await self._state.link.call(DiscoverProviders())
            self._refresh()

        self._refresh()
        self._discovery.cancel_and_run("Looking for keys and model servers…", look())

    def _refresh(self) -> None:
        config = self._state.config
        found = [each for each in self._discovered or () if each.provider not in config.providers.values()]
        known = bool(config.sources or any(d.state != "done" for d in self._state.downloads))
        self._found.show_keys(found)
        self._found_section.setVisible(bool(found))
        self._known.setVisible(known)
        self._further.setText("Other ways" if found or known else "Get started")
        looked = "Longwatch looks for keys in the environment and for model servers on this computer."
        none = "No key was found in the environment, and no model server on this computer."
        self._nothing.put(self._state.link.with_host_name(none if self._discovered == () else looked))

    def _found_card(self, found: FoundProvider) -> Card:
        provider = found.provider
        if provider.api_key_env:
            card = Card(self._theme, "key-round", found.label, f"Key in the variable {provider.api_key_env}")
        else:
            card = Card(self._theme, "server", found.label, f"Running at {provider.base_url}")
        # Progress shows on the page, since the card is removed as soon as its provider is saved.
        run = partial(self.activity.run_if_idle, "Asking for its models…")
        card.add_buttons(button("Use", lambda: run(self._save_and_choose_model(found)), "primary"))
        return card

    async def _save_and_choose_model(self, found: FoundProvider) -> None:
        """Save the provider and open its model list. If its only model has tools, make that the default."""
        link, name = self._state.link, free_name(found.name, self._state.config.sources)
        await link.call(SaveProvider(name=name, provider=found.provider))
        match await link.call(ListModels(provider=name)):
            case [only] if only.tools:
                await link.call(SetDefaults(model=only.id))
            case models:
                self._open_model_list(name, models)

    def _open_model_list(self, provider: str, models: Sequence[ModelInfo] | None) -> None:
        self.opened.emit(ModelChoicePage(self._theme, self._state, provider, models))


def model_page(theme: Theme, state: State, current: str | None = None, use: Use | None = None) -> TitledPage:
    """Make the page that lists models, or while there is no provider, the page that sets one up."""
    config = state.config
    if not (names := config.sources):
        return ModelSetupPage(theme, state, "Choose a model", back=True)
    model = current or config.model
    provider = split_model(model)[0] if model else None
    return ModelChoicePage(
        theme, state, provider if provider in names else names[0], current=current, use=use
    )
