"""Settings: who answers."""

from longwatch.ui.kit.controls import button
from longwatch.ui.kit.layout import section
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.theme import Theme
from longwatch.ui.models.local_models import LocalModels, LocalPage
from longwatch.ui.models.providers import Providers
from longwatch.ui.shell.state import State


class ModelsPage(Page):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Models", "A chat can use any of these, and change model midway.")
        providers = Providers(
            theme, state, self, "No provider yet. Add one with a key, or a model server's address."
        )
        local = LocalModels(theme, state, "No local model yet. Download one, or add a GGUF file.")
        self.fill(
            section("Providers", providers, action=button("Add a provider", providers.add)),
            section(
                "Local models",
                local,
                action=button("Add a local model", lambda: self.opened.emit(LocalPage(theme, state))),
            ),
        )
