"""The first launch: from nothing to a model that answers."""

from collections.abc import Sequence
from typing import Final

from PySide6.QtGui import QResizeEvent

from longwatch.core.config import FoundProvider, Provider
from longwatch.core.models import ModelInfo, split_model
from longwatch.rpc.methods.models import DiscoverProviders, ListModels, SaveProvider
from longwatch.rpc.methods.settings import SetDefaults
from longwatch.ui.kit.activity import Activity
from longwatch.ui.kit.cards import Card, Cards
from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.fields import free_name
from longwatch.ui.kit.layout import Text, beside, section, stack
from longwatch.ui.kit.pages import Page, Trail
from longwatch.ui.kit.theme import Theme
from longwatch.ui.models.local_models import LocalModels, LocalPage
from longwatch.ui.models.model_choice import ModelChoice, Use
from longwatch.ui.models.provider_form import ProviderForm
from longwatch.ui.models.providers import Providers
from longwatch.ui.outside_agents.form import AgentForm, installed_presets
from longwatch.ui.outside_agents.page import AgentCards
from longwatch.ui.settings.problem_card import Problem
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.state import State

_TALLEST: Final = 590
_AGENTS: Final = "Claude Code, opencode, Gemini CLI, Codex or any ACP agent."


class Welcome(Trail):
    """Setting the default model is the last step of every way through, since the window then drops this."""

    def __init__(self, theme: Theme, state: State, navigator: Navigator) -> None:
        super().__init__(ways := Ways(theme, state, "Welcome to Longwatch"), state.form_drafts)
        servers = Card(
            theme, "plug", "Bring your MCP servers", "From Claude, Cursor, VS Code and other apps."
        )
        servers.offer(button("Import…", lambda: navigator.import_servers(None)))
        ways.body.insertWidget(ways.body.count() - 1, servers)
        self.setMinimumHeight(1)  # Or the margins that centre the page would keep the window from shrinking.

    def resizeEvent(self, event: QResizeEvent) -> None:
        spare = max(0, self.height() - _TALLEST)
        self.setContentsMargins(0, spare // 2, 0, spare // 2)


class Ways(Page):
    """Every way to a first model, the shortest first."""

    def __init__(self, theme: Theme, state: State, title: str, *, back: bool = False) -> None:
        lead = "Choose a model to work with. You can add others in Settings at any time."
        super().__init__(theme, title, lead, back=back)
        self._theme, self._state = theme, state
        self._model_before = self._state.config.model
        self._discovered: Sequence[FoundProvider] | None = None
        self._found = Cards[FoundProvider, Card](self._found_card)
        self._found_section = section(state.link.with_host_name("Found on this computer"), self._found)
        self._known = section(
            "Already set up",
            Providers(theme, state, self),
            AgentCards(theme, state, self),
            LocalModels(theme, state),
        )
        self._further = label(look="section")
        self._nothing = Text(look="muted")
        self._looking = Activity(theme)
        local = Card(theme, "cpu", "Run a local model", "No key, and nothing else to install.")
        local.offer(button("Set up", lambda: self.opened.emit(LocalPage(theme, state))))
        remote = Card(
            theme,
            "key-round",
            "Connect a provider",
            "Anthropic, OpenAI, Google, OpenRouter or any compatible URL.",
        )
        remote.offer(button("Set up", lambda: self.opened.emit(ProviderForm(theme, state, self._choose))))
        self._agent = Card(theme, "bot", "Use an agent that you have", _AGENTS)
        self._agent.offer(button("Set up", lambda: self.opened.emit(AgentForm(theme, state))))
        problem = Problem(theme, state)
        again = beside(self._nothing, button("Look again", self._look, "quiet"))
        again.setStretch(0, 1)
        self.fill(
            problem,
            self._known,
            self._found_section,
            stack(self._further, local, remote, self._agent, again, self._looking),
        )
        problem.check()
        state.settings_changed.connect(self._refresh)
        state.downloads_changed.connect(self._refresh)
        if back:
            state.settings_changed.connect(self._leave_if_chosen)
        self._look()

    def _leave_if_chosen(self) -> None:
        if self._state.config.model != self._model_before:
            self.left.emit()

    def _look(self) -> None:
        async def look() -> None:
            agents = ", ".join(each.label for each in await installed_presets(self._state))
            found = self._state.link.with_host_name("Found on this computer")
            self._agent.detail.put(f"{found}: {agents}." if agents else _AGENTS)
            self._discovered = await self._state.link.call(DiscoverProviders())
            self._refresh()

        self._refresh()
        self._looking.cancel()
        self._looking.run("Looking for keys and model servers…", look())

    def _refresh(self) -> None:
        config = self._state.config
        found = [each for each in self._discovered or () if each.provider not in config.providers.values()]
        known = bool(config.sources or any(d.state != "done" for d in self._state.downloads))
        self._found.keep(found)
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
        card.offer(button("Use", lambda: self._adopt(found.name, provider), "primary"))
        return card

    def _adopt(self, wanted: str, provider: Provider) -> None:
        async def adopt(name: str) -> None:
            await link.call(SaveProvider(name=name, provider=provider))
            match await link.call(ListModels(provider=name)):
                case [only] if only.tools:
                    await link.call(SetDefaults(model=only.id))
                case models:
                    self._choose(name, models)

        link = self._state.link
        # The page reports, since the card goes as soon as its provider is saved.
        if not self.activity.busy:
            self.activity.run("Asking for its models…", adopt(free_name(wanted, self._state.config.sources)))

    def _choose(self, provider: str, models: Sequence[ModelInfo] | None) -> None:
        self.opened.emit(ModelChoice(self._theme, self._state, provider, models))


def model_page(theme: Theme, state: State, current: str | None = None, use: Use | None = None) -> Page:
    """The models to choose from, or while there is no provider, the ways to get one."""
    config = state.config
    if not (names := config.sources):
        return Ways(theme, state, "Choose a model", back=True)
    model = current or config.model
    provider = split_model(model)[0] if model else None
    return ModelChoice(theme, state, provider if provider in names else names[0], current=current, use=use)
