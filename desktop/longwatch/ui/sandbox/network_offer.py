"""The banner that offers network access to a folder that is new to the sandbox."""

from longwatch.core.sandbox import Grants
from longwatch.rpc.methods.sandbox import ChangeGrants
from longwatch.ui.kit.controls import Line, tab_button, tooltip
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Banner, Stretch
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.sandbox.status import active_restarts
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import TabOptions


class NetworkOffer(Banner):
    """Skips scratch folders, or every chat would show it, and outside agents, which have the network."""

    def __init__(self, frame: Frame, state: State, options: TabOptions) -> None:
        super().__init__()
        self._frame, self._state, self._options = frame, state, options
        self._tasks = Tasks(self, frame.composer.show_error)
        allow = tab_button("Allow network", lambda: self._set_network_grant(allowed=True))
        allow.setToolTip(tooltip(state.link.with_host_name("The internet, and services on this computer")))
        decline = tab_button("Keep it off", lambda: self._set_network_grant(allowed=False), "quiet")
        decline.setToolTip(tooltip("You can allow it later, on the Sandbox page of Settings"))
        message = (Glyph(frame.theme, "globe"), Stretch(Line("Commands in this folder have no network.")))
        self.fill(*message, allow, decline)
        state.sandboxes_changed.connect(self.refresh)
        options.models.changed.connect(self.refresh)

    def refresh(self) -> None:
        sandboxes, folder = self._state.sandboxes, self._options.in_force().folder or ""
        is_coming = any(each.add.network for each in active_restarts(sandboxes, folder))
        has_its_own = (agent := self._options.agent()) and agent.capabilities.own_shell
        offered = bool(folder) and sandboxes.offers_network(folder) and not (is_coming or has_its_own)
        if not offered:
            self._frame.take_focus_from(self)
        self.setVisible(offered)

    def _set_network_grant(self, *, allowed: bool) -> None:
        change = {"add" if allowed else "remove": Grants(network=True)}
        if not self._tasks.is_busy:
            self._tasks.start(self._state.link.call(ChangeGrants(folder=self._options.folder).but(**change)))
