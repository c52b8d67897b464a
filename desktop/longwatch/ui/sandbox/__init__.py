"""The sandbox in the window: its status, grants and restarts."""

from typing import TYPE_CHECKING

from longwatch.ui.shell.window import Page, PageContext, SettingsPage, Shell

if TYPE_CHECKING:
    from longwatch.ui.prompt_dialogs.dialog_queue import DialogQueue
    from longwatch.ui.sandbox.restart_dialog import RestartDialog
    from longwatch.ui.transcript.chat_area import ChatArea


@SettingsPage.declare("sandbox", 50, "Sandbox", "box")
def settings_entry(context: PageContext) -> Page:
    from longwatch.ui.sandbox.page import SandboxPage

    return SandboxPage(context.theme, context.state, context.folder)


def _load_dialog() -> "type[RestartDialog]":
    from longwatch.ui.sandbox.restart_dialog import RestartDialog

    return RestartDialog


def register(shell: Shell, chat_area: "ChatArea", dialogs: "DialogQueue") -> None:
    from longwatch.ui.sandbox.network_offer import NetworkOffer
    from longwatch.ui.sandbox.restart_request import ClosedRestartCard, RestartCard
    from longwatch.ui.sandbox.status import SandboxStatusButton

    def show_build_log(folder: str) -> None:
        from longwatch.ui.sandbox.build_log import BuildLog

        BuildLog.show_over(shell.frame, shell.state, folder)

    shell.navigator.show_build_log.add_handler(show_build_log)
    shell.add_settings_page(settings_entry)
    shell.add_settings_action("app.sandbox", 60, "Sandbox", "sandbox", "Engine and grants")
    offer = NetworkOffer(shell.frame, shell.state, shell.options)
    status = SandboxStatusButton(
        shell.theme, shell.state, shell.options, shell.actions["app.sandbox"].trigger
    )
    shell.add_widget("banner", offer)
    shell.add_widget("status", status)
    shell.on_folder_or_model_change(offer.refresh)
    shell.on_folder_or_model_change(status.refresh)
    chat_area.add_prompt_cards(lambda prompt: prompt.wish, RestartCard, ClosedRestartCard)
    dialogs.add_kind(lambda prompt: prompt.wish, _load_dialog)
