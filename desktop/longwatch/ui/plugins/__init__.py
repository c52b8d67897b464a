"""Plugins in the window: their page in Settings, their actions and their types of chat."""

from collections.abc import Iterator
from functools import partial

from longwatch.core.plugins import PluginAction
from longwatch.core.wording import one_line
from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Page, PageContext, SettingsPage, Shell


@SettingsPage.declare("plugins", 80, "Plugins", "puzzle")
def settings_entry(context: PageContext) -> Page:
    from longwatch.ui.plugins.page import PluginsPage

    return PluginsPage(context.theme, context.state)


def register(shell: Shell) -> None:
    from longwatch.ui.plugins.failure_banner import PluginFailureBanner

    def open_reload_dialog() -> None:
        from longwatch.ui.plugins.reload_dialog import show_reload_dialog

        shell.tasks.start_replacing("reload", show_reload_dialog(shell.theme, shell.state.link, shell.frame))

    def replace_actions() -> None:
        shell.actions.replace_groups(("type", "plugin"), list(_plugin_actions(shell)))

    shell.add_settings_page(settings_entry)
    shell.add_settings_action("app.plugins", 70, "Plugins", "plugins")
    shell.actions.add(
        WindowAction("app.reload", 120, "Reload", open_reload_dialog, description="Read the set-up again")
    )
    shell.state.plugins_changed.connect(replace_actions)
    shell.add_widget(
        "banner", PluginFailureBanner(shell.theme, shell.state, shell.actions["app.plugins"].trigger)
    )


def _plugin_actions(shell: Shell) -> Iterator[WindowAction]:
    for plugin in shell.state.plugins:
        for chat_type in plugin.chat_types:
            yield WindowAction(
                f"type.{chat_type.name}",
                0,
                f"New chat: {one_line(chat_type.title, 60)}",
                partial(shell.navigator.new_chat, chat_type),
                description=f"{plugin.name} · {chat_type.description}".removesuffix(" · "),
            )
        for action in plugin.actions:
            yield WindowAction(
                f"plugin.{action.name}",
                0,
                one_line(action.title, 60) + "…" * bool(action.fields),
                partial(_call_plugin_action, shell, action),
                description=f"{plugin.name} · {action.description}".removesuffix(" · "),
                tray=action.tray,
            )


def _call_plugin_action(shell: Shell, action: PluginAction) -> None:
    from longwatch.ui.plugins.action_calls import call_action

    chat = shell.tabs.current.chat if shell.frame.isVisible() else None
    shell.tasks.start(call_action(shell.frame, shell.state, shell.toasts, action, chat or None))
