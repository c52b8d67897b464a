"""The status bar's word on the current chat's sandbox."""

from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QPushButton, QSizePolicy

from longwatch.ui.kit.controls import restyle, tooltip
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.theme import Theme
from longwatch.ui.sandbox.standing import for_agent, standing, under_way
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import Options


class SandboxStatus(QPushButton):
    def __init__(self, theme: Theme, state: State, options: Options, open_page: Callable[[], object]) -> None:
        super().__init__(autoDefault=False)
        self._theme, self._state, self._options = theme, state, options
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        self.setIconSize(QSize(13, 13))
        self.clicked.connect(lambda: open_page())
        state.sandboxes_changed.connect(self.refresh)
        options.models.changed.connect(self.refresh)
        self.hide()

    def refresh(self) -> None:
        sandboxes, folder = self._state.sandboxes, self._options.folder
        now, is_busy = standing(sandboxes, folder), folder in sandboxes.builds
        network = sandboxes.has_network(folder)
        if now.token == "muted" and sandboxes.engine and (agent := self._options.agent()):
            now, network = for_agent(now, agent), network or agent.capabilities.own_shell
        parts = [now.name]
        if is_busy or under_way(sandboxes, folder):
            parts.append("building…" if is_busy else "restarting…")
        elif now.token == "muted" and sandboxes.engine:
            parts.append("with network" if network else "no network")
        self.setAccessibleName(text := f"Sandbox: {', '.join(parts)}")
        self.setText(text if now.token == "muted" else f" {text}")  # Qt leaves no gap after an icon.
        self.setIcon(QIcon() if now.token == "muted" else icon(self._theme, now.icon, now.token))
        self.setToolTip(tooltip(meaning := self._state.link.placed(now.meaning)))
        self.setAccessibleDescription(meaning)
        restyle(self, {"muted": "quiet", "attention": "attention", "bad": "danger"}[now.token])
        self.setVisible(self._state.settings is not None)
