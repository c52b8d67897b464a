"""Settings: the plugins, the user's own first."""

import re
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.wording import one_line
from longwatch.rpc.methods.runtime import Reload
from longwatch.ui.kit.cards import Card, Cards
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.layout import Text, beside, section
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.theme import Theme
from longwatch.ui.plugins.card import PluginCard
from longwatch.ui.shell.state import State
from longwatch.ui.transcript.buttons import CopyButton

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


class PluginsPage(Page):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Plugins", _TRUST)
        self._state = state
        self._cards = {
            source: Cards[tuple[str, str], PluginCard](lambda _: PluginCard(theme, state, self))
            for source in ("bundled", "file", "package")
        }
        self._folder = Text(look="muted", selectable=True)
        place = beside(self._folder, CopyButton(theme, "Copy the folder's path", self._folder_path))
        place.setStretchFactor(self._folder, 1)
        self._start = Card(theme, "puzzle", "None yet", _FIRST_STEP)
        self._start.body.addWidget(example := Text(_EXAMPLE.rstrip(), "code", selectable=True))
        example.setProperty("setup", "example")
        self._start.offer(CopyButton(theme, "Copy the example", lambda: _EXAMPLE))
        self._others = {
            "bundled": section("Bundled", self._cards["bundled"]),
            "package": section("From packages", self._cards["package"]),
        }
        own = section("Your own", place, self._start, self._cards["file"])
        self.fill(own, self._others["package"], self._others["bundled"])
        self.finish_with(button("Reload all", lambda: self.activity.run("Reloading…", self._reload())))
        for signal in (state.plugins_changed, state.settings_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _folder_path(self) -> str:
        """It is beside config.toml, on the runtime's machine."""
        return re.sub(r"[^/\\]+\Z", "plugins", self._state.settings.path) if self._state.settings else ""

    def _refresh(self) -> None:
        self._folder.put(
            f"From {self._state.short_path(self._folder_path())}" if self._state.settings else ""
        )
        for source, cards in self._cards.items():
            # Two files may claim one name, and the second is listed with that as its error.
            plugins = {(each.name, each.path): each for each in self._state.plugins if each.source == source}
            for key, card in cards.keep(plugins).items():
                card.refresh(plugins[key])
            if source == "file":
                self._start.setVisible(not plugins)
            else:
                self._others[source].setVisible(bool(plugins))

    async def _reload(self) -> None:
        (line,) = await self._state.link.call(Reload(scope="plugins"))
        if not line.ok:
            raise UserError(one_line(line.detail, 300))
        self.activity.succeed(f"Reloaded: {line.detail}.")
