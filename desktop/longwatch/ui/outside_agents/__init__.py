"""Setting up outside agents, and the card that shows one's plan."""

from typing import TYPE_CHECKING, Final

from longwatch.ui.shell.window import PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.kit.pages import TitledPage
    from longwatch.ui.transcript.chat_area import ChatArea


def _make_page(context: PageContext) -> "TitledPage":
    from longwatch.ui.outside_agents.page import AgentsPage

    return AgentsPage(context.theme, context.state, context.folder)


SETTINGS_PAGE: Final = SettingsPage("agents", 30, "Agents", "bot", _make_page)


def register(shell: Shell, chat_area: "ChatArea") -> None:
    from longwatch.ui.outside_agents.plan_card import PlanCard
    from longwatch.ui.transcript.rows import PlanRow

    shell.add_settings_page(SETTINGS_PAGE)
    chat_area.add_card(PlanRow, PlanCard)
