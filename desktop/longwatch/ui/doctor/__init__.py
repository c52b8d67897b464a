"""The Doctor page of Settings."""

from typing import TYPE_CHECKING, Final

from longwatch.ui.shell.window import PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.kit.pages import TitledPage


def _make_page(context: PageContext) -> "TitledPage":
    from longwatch.ui.doctor.page import DoctorPage

    return DoctorPage(context.theme, context.state)


SETTINGS_PAGE: Final = SettingsPage("doctor", 120, "Doctor", "stethoscope", _make_page)


def register(shell: Shell) -> None:
    shell.add_settings_page(SETTINGS_PAGE)
    shell.add_settings_action("app.doctor", 110, "Doctor", "doctor")
