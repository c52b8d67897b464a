"""The Settings page for schedules."""

from longwatch.ui.shell.window import Page, PageContext, SettingsPage, Shell


@SettingsPage.declare("schedules", 100, "Schedules", "calendar-clock")
def settings_entry(context: PageContext) -> Page:
    from longwatch.ui.schedules.page import SchedulesPage

    return SchedulesPage(context.theme, context.state)


def register(shell: Shell) -> None:
    shell.add_settings_page(settings_entry)
    shell.add_settings_action("app.schedules", 80, "Schedules", "schedules")
