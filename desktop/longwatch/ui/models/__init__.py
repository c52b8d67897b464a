"""Setting up model providers and local models, and choosing a model."""

from typing import TYPE_CHECKING, Final

from longwatch.ui.shell.window import PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.kit.pages import TitledPage


def _make_page(context: PageContext) -> "TitledPage":
    from longwatch.ui.models.page import ModelsPage

    return ModelsPage(context.theme, context.state)


SETTINGS_PAGE: Final = SettingsPage("models", 20, "Models", "cpu", _make_page)


def register(shell: Shell) -> None:
    shell.add_settings_page(SETTINGS_PAGE)
