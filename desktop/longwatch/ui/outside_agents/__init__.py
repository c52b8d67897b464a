"""Setting up outside agents, and the card that shows one's plan."""

from typing import TYPE_CHECKING

from longwatch.ui.shell.window import Page, PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.transcript.chat_area import ChatArea


@SettingsPage.declare("agents", 30, "Agents", "bot")
def settings_entry(context: PageContext) -> Page:
    from longwatch.ui.outside_agents.page import AgentsPage

    return AgentsPage(context.theme, context.state, context.folder)


def register(shell: Shell, chat_area: "ChatArea") -> None:
    from longwatch.ui.outside_agents.plan_card import PlanCard
    from longwatch.ui.transcript.rows import PlanRow

    shell.add_settings_page(settings_entry)
    chat_area.add_card(PlanRow, PlanCard)
