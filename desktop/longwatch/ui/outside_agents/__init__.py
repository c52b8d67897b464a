"""Setting up outside agents."""

from typing import TYPE_CHECKING, Final

from longwatch.ui.shell.window import PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.kit.pages import TitledPage


def _make_page(context: PageContext) -> "TitledPage":
    from longwatch.ui.outside_agents.page import AgentsPage

    return AgentsPage(context.theme, context.state, context.folder)


SETTINGS_PAGE: Final = SettingsPage("agents", 30, "Agents", "bot", _make_page)


def register(shell: Shell) -> None:
    shell.add_settings_page(SETTINGS_PAGE)
