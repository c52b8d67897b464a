"""Settings: the look, working in the background, what new chats start with, and the config file."""

from collections.abc import Mapping
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.models import Effort
from longwatch.rpc.methods.settings import SetDefaults
from longwatch.system.autostart import set_start_at_login, starts_at_login
from longwatch.ui.kit.cards import Card
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.fields import Dropdown, Switch, named
from longwatch.ui.kit.layout import WrappedText, section
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.remote_paths import with_tilde
from longwatch.ui.kit.theme import Appearance, Theme
from longwatch.ui.settings.welcome import model_page
from longwatch.ui.shell.state import State

_APPEARANCES: Final[Mapping[Appearance, str]] = {
    "system": "Like the system",
    "light": "Light",
    "dark": "Dark",
}
_EFFORTS: Final = {effort: effort.capitalize() for effort in Effort}


class GeneralPage(TitledPage):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "General")
        self._state = state
        appearance = named(Dropdown(_APPEARANCES), "Appearance")
        appearance.select(theme.appearance)
        appearance.activated.connect(lambda: theme.set_appearance(appearance.value))
        look = Card(theme, "sun-moon", "Appearance")
        look.add_buttons(appearance)
        self._login = Card(theme, "app-window", "Start at login", "In the tray, with the window closed.")
        self._at_login = Switch(theme, "Start at login", self._set_start_at_login)
        self._at_login.setChecked(starts_at_login(state.paths))
        self._login.add_buttons(self._at_login)
        host = state.link.host
        awake = f"Keep {host.target if host else 'the computer'} awake"
        self._awake = Card(theme, "activity", awake, "While a run works, also with the window closed.")
        self._keeps_awake = Switch(theme, awake, self._save_keep_awake)
        self._awake.add_buttons(self._keeps_awake)
        self._model = Card(theme, "cpu", "Model")
        self._model.add_buttons(self.page_button("Choose…", lambda: model_page(theme, state)))
        self._efforts = named(Dropdown(_EFFORTS), "Reasoning effort")
        self._effort = Card(theme, "brain", "Reasoning effort", "For models that have this setting.")
        self._efforts.activated.connect(self._save_effort)
        self._effort.add_buttons(self._efforts)
        self._file = Card(theme, "file", "config.toml")
        self._file.add_buttons(button("Copy path", self._copy_path))
        self._warnings = WrappedText(look="attention", selectable=True)
        self._file.body.insertWidget(1, self._warnings)
        self.fill(
            section("Window", look),
            section("In the background", self._login, self._awake),
            section("New chats start with", self._model, self._effort),
            section("Settings are saved in", self._file),
        )
        self._login.setVisible(not host)
        state.settings_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        if settings := self._state.settings:
            self._model.detail.put(settings.config.model or "None is chosen yet.")
            self._efforts.select(settings.config.effort)
            self._keeps_awake.setChecked(settings.config.runs.keep_awake)
            self._file.detail.put(with_tilde(settings.path, settings.home))
            self._warnings.put(
                "\n".join(each.replace(settings.path, "config.toml") for each in settings.warnings)
            )

    def _set_start_at_login(self, wanted: bool) -> None:
        self._login.activity.clear()
        try:
            set_start_at_login(self._state.paths, wanted)
        except UserError as error:
            self._login.activity.fail(str(error))
        self._at_login.setChecked(starts_at_login(self._state.paths))

    def _save_keep_awake(self, wanted: bool) -> None:
        self._awake.activity.run("Saving…", self._state.link.call(SetDefaults(keep_awake=wanted)))

    def _save_effort(self) -> None:
        saving = self._state.link.call(SetDefaults(effort=self._efforts.value))
        self._effort.activity.run_or_revert("Saving…", saving, self._refresh)

    def _copy_path(self) -> None:
        if self._state.settings:
            self._file.activity.copy(self._state.settings.path)
