"""Settings: the plugins, the user's own first."""

import re
from collections.abc import Mapping
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.plugins import PluginState
from longwatch.core.wording import one_line
from longwatch.rpc.methods.plugins import ConfigurePlugin, ReloadPlugin
from longwatch.rpc.methods.runtime import Reload
from longwatch.ui.kit.buttons import CopyButton
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import button, icon_button, tooltip
from longwatch.ui.kit.fields import Switch
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, section
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import Theme
from longwatch.ui.plugins.forms import PluginSettingsForm
from longwatch.ui.shell.state import State

_MARKS: Final[Mapping[str, tuple[str, str]]] = {
    "loading": ("loader-circle", "muted"),
    "loaded": ("puzzle", "accent"),
    "failed": ("circle-x", "bad"),
    "disabled": ("puzzle", "muted"),
}


class PluginCard(Card):
    _plugin: PluginState

    def __init__(self, theme: Theme, state: State, page: TitledPage) -> None:
        super().__init__(theme, "puzzle", "")
        self._state = state
        self._additions, self._origin = self.add_line(), self.add_line(selectable=True)
        self._error = WrappedText(look="bad", selectable=True)
        self._faults = WrappedText(look="attention", selectable=True)
        self._error.setProperty("setup", "error")
        self.body.insertWidget(1, self._error)
        self.body.insertWidget(2, self._faults)
        self._settings = icon_button(
            icon(theme, "settings"),
            "Settings",
            lambda: page.opened.emit(PluginSettingsForm(theme, state, self._plugin)),
        )
        self._reload_button = icon_button(
            icon(theme, "rotate-cw"), "Reload", lambda: self.activity.run("Reloading…", self._reload())
        )
        self._switch = Switch(theme, "Enable", self._set_enabled)
        self.add_buttons(self._settings, self._reload_button, self._switch)

    def refresh(self, plugin: PluginState) -> None:
        self._plugin, name = plugin, plugin.name
        self.glyph.set_icon(*_MARKS[plugin.status])
        self.set_badge("Loading…" if plugin.status == "loading" else "")
        self.title.put(f"{name} {one_line(plugin.version, 40)}".strip())
        self.detail.put(one_line(plugin.description, 400))
        self._additions.put(_describe_additions(plugin))
        self._origin.put(self._state.short_path(plugin.path))
        self._error.put(plugin.error_text)
        self._faults.put("\n".join(plugin.faults))
        if plugin.error_text and not self.activity.is_busy:
            self.activity.clear()
        self._settings.setAccessibleName(f"Settings of {name}")
        self._reload_button.setAccessibleName(f"Reload {name}")
        self._switch.setAccessibleName(f"Enable {name}")
        own_name = not plugin.is_shadowed(self._state.plugins)  # Else these would act on the other plugin.
        self._settings.setVisible(own_name and bool(plugin.fields))
        self._reload_button.setVisible(own_name and plugin.status != "disabled")
        self._switch.setVisible(own_name)
        self._switch.setChecked(plugin.status != "disabled")
        self._switch.setToolTip(tooltip("On" if self._switch.isChecked() else "Off"))

    def _set_enabled(self, on: bool) -> None:
        request = ConfigurePlugin(name=self._plugin.name, enabled=on)
        self.activity.run("Loading…" if on else "Switching off…", self._state.link.call(request))

    async def _reload(self) -> None:
        if not (await self._state.link.call(ReloadPlugin(name=self._plugin.name))).error:
            self.activity.succeed("Reloaded.")


def _describe_additions(plugin: PluginState) -> str:
    kinds = {
        "Commands": [f"/{name}" for name in plugin.commands],
        "Tools": plugin.tools,
        "Actions": [each.title for each in plugin.actions],
        "Chats": [each.title for each in plugin.chat_types],
        "Jobs": [name.partition("/")[2] for name in plugin.jobs],
        "Hooks": [name.replace("_", " ") for name in plugin.hooks],
    }
    return " · ".join(f"{kind}: {one_line(', '.join(names), 300)}" for kind, names in kinds.items() if names)


_TRUST: Final = (
    "A plugin is trusted code: it runs with all your rights, outside any sandbox. "
    "Add only those that you have read, or whose authors you trust. The hooks of bundled plugins run first."
)
_FIRST_STEP: Final = (
    "Make that folder, save this in it as hello.py, press Reload all, and type /hello in a chat."
)
_EXAMPLE: Final = '''from longwatch.plugin import Context, Plugin

plugin = Plugin("hello")


@plugin.command()
async def hello(ctx: Context) -> str:
    """Say hello."""
    return f"Hello, {await ctx.ui.input('Your name')}!"
'''


class PluginsPage(TitledPage):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Plugins", _TRUST)
        self._state = state
        self._cards = {
            source: CardList[tuple[str, str], PluginCard](lambda _: PluginCard(theme, state, self))
            for source in ("bundled", "file", "package")
        }
        self._folder = WrappedText(look="muted", selectable=True)
        place = beside(Stretch(self._folder), CopyButton(theme, "Copy the folder's path", self._folder_path))
        self._getting_started = Card(theme, "puzzle", "None yet", _FIRST_STEP)
        example = WrappedText(_EXAMPLE.rstrip(), "code", selectable=True)
        self._getting_started.body.addWidget(example)
        example.setProperty("setup", "example")
        self._getting_started.add_buttons(CopyButton(theme, "Copy the example", lambda: _EXAMPLE))
        self._other_sections = {
            "bundled": section("Bundled", self._cards["bundled"]),
            "package": section("From packages", self._cards["package"]),
        }
        own = section("Your own", place, self._getting_started, self._cards["file"])
        self.fill(own, self._other_sections["package"], self._other_sections["bundled"])
        self.add_footer_buttons(
            button("Reload all", lambda: self.activity.run("Reloading…", self._reload_all()))
        )
        for signal in (state.plugins_changed, state.settings_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _folder_path(self) -> str:
        """Return the plugins folder, which is beside config.toml on the runtime's machine."""
        return re.sub(r"[^/\\]+\Z", "plugins", self._state.settings.path) if self._state.settings else ""

    def _refresh(self) -> None:
        folder = self._folder_path()
        self._folder.put(f"From {self._state.short_path(folder)}" if folder else "")
        for source, cards in self._cards.items():
            # Two files may claim one name, and the second is listed with that as its error.
            plugins = {(each.name, each.path): each for each in self._state.plugins if each.source == source}
            for key, card in cards.show_keys(plugins).items():
                card.refresh(plugins[key])
            if source == "file":
                self._getting_started.setVisible(not plugins)
            else:
                self._other_sections[source].setVisible(bool(plugins))

    async def _reload_all(self) -> None:
        (line,) = await self._state.link.call(Reload(scope="plugins"))
        if not line.ok:
            raise UserError(one_line(line.detail, 300))
        self.activity.succeed(f"Reloaded: {line.detail}.")
