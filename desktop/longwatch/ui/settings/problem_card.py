"""What keeps settings from being shown or saved."""

from longwatch.rpc.methods.settings import GetSettings
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.kit.cards import Card
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.state import State


class Problem(Card):
    """Hidden while all is well."""

    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "triangle-alert", "")
        self._state = state
        self.setProperty("setup", "problem")
        self.glyph.change("triangle-alert", "attention")
        self._retry = button("Try again", self._try_again)
        self.offer(self._retry)
        self._retry.setAccessibleName("")
        state.settings_changed.connect(self._refresh)
        state.link_changed.connect(self._refresh)
        self.hide()

    def check(self) -> None:
        """Show what is known, and have the runtime look whether the file has changed."""
        self._refresh()
        self.activity.run("Reading the settings…", self._state.link.call(GetSettings()))

    def _refresh(self) -> None:
        link, settings = self._state.link, self._state.settings
        if link.state is LinkState.DOWN:
            title, detail, action = "The runtime is not running", link.problem, "Start"
        else:
            title, action = "Nothing can be saved until config.toml is fixed", "Read again"
            detail = (settings and settings.problem) or ""
        self.title.put(title)
        self.detail.put(detail)
        self._retry.setText(action)
        self.setVisible(bool(detail))

    def _try_again(self) -> None:
        self._state.link.start_runtime()
        self.check()
