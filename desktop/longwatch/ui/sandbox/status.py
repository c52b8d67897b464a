"""Describes a folder's sandbox, and shows that of the current chat in the status bar."""

from collections.abc import Callable, Mapping
from typing import Final, Literal, NamedTuple

from PySide6.QtCore import QSize
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QPushButton

from longwatch.core.models import AgentInfo
from longwatch.core.sandbox import CONTAINER_ENGINES, Engine, Restart, SandboxState
from longwatch.ui.kit.controls import restyle, tooltip
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import TabOptions

ENGINES: Final[Mapping[Engine, str]] = {
    "bubblewrap": "bubblewrap",
    "podman": "Podman",
    "docker": "Docker",
    "none": "none",
}
_UNCONFINED: Final = "Commands run directly on this computer, with your rights."
_ASKING: Final = "Until then each command asks first, and then runs directly on this computer."
_NO_CONTAINERS: Final = "This folder was moved to a container, but neither Podman nor Docker works."


class EngineStatus(NamedTuple):
    name: str
    meaning: str
    token: Literal["muted", "attention", "bad"] = "muted"

    @property
    def icon(self) -> str:
        return "box" if self.token == "muted" else "triangle-alert"


def engine_status(sandboxes: SandboxState, folder: str = "") -> EngineStatus:
    """Describe a folder's sandbox, or with no folder, that of one which has no grants."""
    engine = sandboxes.engine_of(folder)
    if sandboxes.engine is None:
        return EngineStatus("checking…", "Longwatch is finding out which engines work here.")
    if engine is None:
        return EngineStatus("no container engine", _NO_CONTAINERS, "bad")
    if sandboxes.lost:
        return EngineStatus("stopped working", f"{sandboxes.problem}\n{_ASKING}", "bad")
    if engine == "none":
        return EngineStatus("none", f"{_UNCONFINED}\n{sandboxes.problem}".strip(), "attention")
    if sandboxes.problem:
        return EngineStatus(f"{ENGINES[engine]} does not work", sandboxes.problem, "bad")
    where = "a container for their folder" if engine in CONTAINER_ENGINES else "a sandbox with your programs"
    return EngineStatus(
        ENGINES[engine], f"Commands run in {where}. Your home and your keys are out of sight."
    )


def engine_card_title(sandboxes: SandboxState, usual: str) -> str:
    if sandboxes.lost:
        return "No sandbox works"
    return "There is no sandbox" if sandboxes.engine == "none" else usual


def outside_agent_status(usual: EngineStatus, agent: AgentInfo) -> EngineStatus:
    if agent.grants is None:
        meaning = "This agent is set to run directly on this computer, with your rights."
        return EngineStatus("not for this agent", meaning, "attention")
    lines = ["This agent runs in the sandbox, where it also gets:", *agent.grants]
    if not agent.capabilities.own_shell:
        lines.append("Its commands get only what the folder is granted.")
    return EngineStatus(usual.name, "\n".join(lines))


def active_restarts(sandboxes: SandboxState, folder: str) -> list[Restart]:
    return [each for each in sandboxes.restarts if each.folder == folder and not each.has_ended]


class SandboxStatusButton(QPushButton):
    def __init__(
        self, theme: Theme, state: State, options: TabOptions, open_page: Callable[[], object]
    ) -> None:
        super().__init__(autoDefault=False)
        self._theme, self._state, self._options = theme, state, options
        self.setIconSize(QSize(13, 13))
        self.clicked.connect(lambda: open_page())
        state.sandboxes_changed.connect(self.refresh)
        options.models.changed.connect(self.refresh)
        self.hide()

    def refresh(self) -> None:
        sandboxes, folder = self._state.sandboxes, self._options.folder
        status, is_busy = engine_status(sandboxes, folder), folder in sandboxes.builds
        network = sandboxes.has_network(folder)
        if status.token == "muted" and sandboxes.engine and (agent := self._options.agent()):
            status, network = outside_agent_status(status, agent), network or agent.capabilities.own_shell
        parts = [status.name]
        if is_busy or active_restarts(sandboxes, folder):
            parts.append("building…" if is_busy else "restarting…")
        elif status.token == "muted" and sandboxes.engine:
            parts.append("with network" if network else "no network")
        self.setAccessibleName(text := f"Sandbox: {', '.join(parts)}")
        self.setText(text if status.token == "muted" else f" {text}")  # Qt leaves no gap after an icon.
        self.setIcon(QIcon() if status.token == "muted" else icon(self._theme, status.icon, status.token))
        self.setToolTip(tooltip(meaning := self._state.link.with_host_name(status.meaning)))
        self.setAccessibleDescription(meaning)
        restyle(self, {"muted": "quiet", "attention": "attention", "bad": "danger"}[status.token])
        self.setVisible(self._state.settings is not None)
