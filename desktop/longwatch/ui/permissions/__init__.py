"""The Settings page for the permission mode and rules."""

from longwatch.ui.shell.window import Page, PageContext, SettingsPage, Shell


@SettingsPage.declare("permissions", 40, "Permissions", "shield")
def settings_entry(context: PageContext) -> Page:
    from longwatch.ui.permissions.page import PermissionsPage

    return PermissionsPage(context.theme, context.state)


def register(shell: Shell) -> None:
    shell.add_settings_page(settings_entry)
