"""The Settings page for skills, prompt templates, roles and workflows."""

from typing import TYPE_CHECKING, Final

from longwatch.ui.shell.window import PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.kit.pages import TitledPage


def _make_page(context: PageContext) -> "TitledPage":
    from longwatch.ui.library.page import SkillsPage

    return SkillsPage(context.theme, context.state)


SETTINGS_PAGE: Final = SettingsPage("skills", 70, "Skills", "book-open", _make_page)


def register(shell: Shell) -> None:
    shell.add_settings_page(SETTINGS_PAGE)
    shell.add_settings_action("app.skills", 90, "Skills, roles and workflows", "skills")
