"""The Settings page for the permission mode and rules."""

from typing import TYPE_CHECKING, Final

from longwatch.ui.shell.window import PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.kit.pages import TitledPage


def _make_page(context: PageContext) -> "TitledPage":
    from longwatch.ui.permissions.page import PermissionsPage

    return PermissionsPage(context.theme, context.state)


SETTINGS_PAGE: Final = SettingsPage("permissions", 40, "Permissions", "shield", _make_page)


def register(shell: Shell) -> None:
    shell.add_settings_page(SETTINGS_PAGE)
