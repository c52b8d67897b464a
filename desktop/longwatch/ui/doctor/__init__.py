"""The Doctor page of Settings."""

from longwatch.ui.shell.window import Page, PageContext, SettingsPage, Shell


@SettingsPage.declare("doctor", 120, "Doctor", "stethoscope")
def settings_entry(context: PageContext) -> Page:
    from longwatch.ui.doctor.page import DoctorPage

    return DoctorPage(context.theme, context.state)


def register(shell: Shell) -> None:
    shell.add_settings_page(settings_entry)
    shell.add_settings_action("app.doctor", 110, "Doctor", "doctor")
