"""The sandbox in the window: its status, grants and restarts."""

from typing import TYPE_CHECKING, Final

from longwatch.ui.shell.window import PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.kit.pages import TitledPage
    from longwatch.ui.transcript.chat_area import ChatArea


def _make_page(context: PageContext) -> "TitledPage":
    from longwatch.ui.sandbox.page import SandboxPage

    return SandboxPage(context.theme, context.state, context.folder)


SETTINGS_PAGE: Final = SettingsPage("sandbox", 50, "Sandbox", "box", _make_page)


def register(shell: Shell, chat_area: "ChatArea") -> None:
    from longwatch.ui.sandbox.network_offer import NetworkOffer
    from longwatch.ui.sandbox.restart_request import ClosedRestartCard, RestartCard
    from longwatch.ui.sandbox.status import SandboxStatusButton

    shell.add_settings_page(SETTINGS_PAGE)
    shell.add_settings_action("app.sandbox", 60, "Sandbox", "sandbox", "Engine and grants")
    offer = NetworkOffer(shell.frame, shell.state, shell.options)
    status = SandboxStatusButton(
        shell.theme, shell.state, shell.options, shell.actions["app.sandbox"].trigger
    )
    shell.add_widget("banner", offer)
    shell.add_widget("status", status)
    shell.on_folder_change(offer.refresh)
    shell.on_folder_change(status.refresh)
    chat_area.add_prompt_cards(lambda prompt: prompt.wish, RestartCard, ClosedRestartCard)
