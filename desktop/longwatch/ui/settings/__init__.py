"""The Settings dialog, its General page, and the welcome page of the first launch."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from longwatch.ui.kit.dialogs import run_dialog
from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Page, PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.settings.dialog import SettingsDialog
    from longwatch.ui.settings.welcome import Welcome
    from longwatch.ui.transcript.chat_area import ChatArea


@SettingsPage.declare("general", 10, "General", "settings")
def settings_entry(context: PageContext) -> Page:
    from longwatch.ui.settings.general_page import GeneralPage

    return GeneralPage(context.theme, context.state)


def register(shell: Shell, chat_area: "ChatArea") -> Callable[[str], "SettingsDialog"]:
    """Return the function that opens Settings at a page, for a feature that goes on to a further page."""

    def open_settings(page: str) -> "SettingsDialog":
        from longwatch.ui.settings.dialog import SettingsDialog

        dialog = SettingsDialog(
            shell.theme, shell.state, shell.frame, shell.settings_pages, page, shell.options.folder
        )
        dialog.wrote.connect(shell.frame.composer.editor.add_word)
        shell.tasks.start(run_dialog(dialog))
        return dialog

    def make_welcome() -> "Welcome":
        from longwatch.ui.settings.welcome import Welcome

        return Welcome(shell.theme, shell.state, shell.navigator)

    chat_area.make_welcome = make_welcome
    shell.add_settings_page(settings_entry)
    shell.actions.add(
        WindowAction("app.settings", 140, "Settings", lambda: open_settings("general"), ("Ctrl+,",))
    )
    shell.navigator.open_settings.add_handler(open_settings)
    shell.navigator.open_model_settings.add_handler(
        lambda: open_settings("agents" if shell.options.agent() else "models")
    )
    return open_settings
