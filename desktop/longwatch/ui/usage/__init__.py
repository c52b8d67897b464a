"""The Settings page for what the models used and cost."""

from typing import TYPE_CHECKING, Final

from longwatch.ui.shell.window import PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.kit.pages import TitledPage


def _make_page(context: PageContext) -> "TitledPage":
    from longwatch.ui.usage.page import UsagePage

    return UsagePage(context.theme, context.state)


SETTINGS_PAGE: Final = SettingsPage("usage", 110, "Usage", "gauge", _make_page)


def register(shell: Shell) -> None:
    shell.add_settings_page(SETTINGS_PAGE)
    shell.add_settings_action("app.usage", 100, "Usage", "usage", "Tokens and cost")
