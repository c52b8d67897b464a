"""Setting up model providers and local models, and choosing a model."""

from longwatch.ui.shell.window import Page, PageContext, SettingsPage, Shell


@SettingsPage.declare("models", 20, "Models", "cpu")
def settings_entry(context: PageContext) -> Page:
    from longwatch.ui.models.page import ModelsPage

    return ModelsPage(context.theme, context.state)


def register(shell: Shell) -> None:
    shell.add_settings_page(settings_entry)
