"""The Settings page for schedules."""

from typing import TYPE_CHECKING, Final

from longwatch.ui.shell.window import PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.kit.pages import TitledPage


def _make_page(context: PageContext) -> "TitledPage":
    from longwatch.ui.schedules.page import SchedulesPage

    return SchedulesPage(context.theme, context.state)


SETTINGS_PAGE: Final = SettingsPage("schedules", 100, "Schedules", "calendar-clock", _make_page)


def register(shell: Shell) -> None:
    shell.add_settings_page(SETTINGS_PAGE)
    shell.add_settings_action("app.schedules", 80, "Schedules", "schedules")
