"""The Settings page for skills, prompt templates, roles and workflows."""

from longwatch.ui.shell.window import Page, PageContext, SettingsPage, Shell


@SettingsPage.declare("skills", 70, "Skills", "book-open")
def settings_entry(context: PageContext) -> Page:
    from longwatch.ui.library.page import SkillsPage

    return SkillsPage(context.theme, context.state)


def register(shell: Shell) -> None:
    shell.add_settings_page(settings_entry)
    shell.add_settings_action("app.skills", 90, "Skills, roles and workflows", "skills")
