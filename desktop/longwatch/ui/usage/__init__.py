"""The Settings page for what the models used and cost."""

from longwatch.ui.shell.window import Page, PageContext, SettingsPage, Shell


@SettingsPage.declare("usage", 110, "Usage", "gauge")
def settings_entry(context: PageContext) -> Page:
    from longwatch.ui.usage.page import UsagePage

    return UsagePage(context.theme, context.state)


def register(shell: Shell) -> None:
    shell.add_settings_page(settings_entry)
    shell.add_settings_action("app.usage", 100, "Usage", "usage", "Tokens and cost")
