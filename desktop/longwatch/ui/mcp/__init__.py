"""MCP servers in the window: their Settings pages, importing them, and their status."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Page, PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.settings.dialog import SettingsDialog


@SettingsPage.declare("mcp", 60, "MCP servers", "plug")
def settings_entry(context: PageContext) -> Page:
    from longwatch.ui.mcp.page import ServersPage

    page = ServersPage(context.theme, context.state)
    page.text_for_composer.connect(context.write_in_composer)
    return page


def register(shell: Shell, open_settings: Callable[[str], "SettingsDialog"]) -> None:
    from longwatch.ui.mcp.folder_trust_banner import FolderTrustBanner
    from longwatch.ui.mcp.status_button import ServersStatusButton

    def import_servers(folder: str | None = None) -> None:
        from longwatch.ui.mcp.import_page import ImportPage

        dialog = open_settings("mcp")
        dialog.push_page(page := ImportPage(shell.theme, shell.state, folder))
        if folder:
            page.left.connect(dialog.accept)

    shell.add_settings_page(settings_entry)
    shell.add_settings_action("app.servers", 40, "MCP servers", "mcp")
    shell.actions.add(WindowAction("app.import", 50, "Import MCP servers…", import_servers))
    shell.navigator.import_servers.add_handler(import_servers)
    shell.add_widget("status", ServersStatusButton(shell.state, shell.actions["app.servers"].trigger))
    offer = FolderTrustBanner(shell.frame, shell.state, shell.options, import_servers)
    shell.add_widget("banner", offer)
    shell.on_folder_or_model_change(offer.recheck_if_folder_changed)
