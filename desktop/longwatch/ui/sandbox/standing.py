"""The words for a folder's sandbox. No widget is here."""

from collections.abc import Mapping
from typing import Final, Literal, NamedTuple

from longwatch.core.models import AgentInfo
from longwatch.core.sandbox import CONTAINER_ENGINES, Engine, Restart, SandboxState

ENGINES: Final[Mapping[Engine, str]] = {
    "bubblewrap": "bubblewrap",
    "podman": "Podman",
    "docker": "Docker",
    "none": "none",
}
_UNCONFINED: Final = "Commands run directly on this computer, with your rights."
_ASKING: Final = "Until then each command asks first, and then runs directly on this computer."
_NO_CONTAINERS: Final = "This folder was moved to a container, but neither Podman nor Docker works."


class Standing(NamedTuple):
    name: str
    meaning: str
    token: Literal["muted", "attention", "bad"] = "muted"

    @property
    def icon(self) -> str:
        return "box" if self.token == "muted" else "triangle-alert"


def standing(sandboxes: SandboxState, folder: str = "") -> Standing:
    """With no folder, that of one which has no grants."""
    engine = sandboxes.engine_of(folder)
    if sandboxes.engine is None:
        return Standing("checking…", "Longwatch is finding out which engines work here.")
    if engine is None:
        return Standing("no container engine", _NO_CONTAINERS, "bad")
    if sandboxes.lost:
        return Standing("stopped working", f"{sandboxes.problem}\n{_ASKING}", "bad")
    if engine == "none":
        return Standing("none", f"{_UNCONFINED}\n{sandboxes.problem}".strip(), "attention")
    if sandboxes.problem:
        return Standing(f"{ENGINES[engine]} does not work", sandboxes.problem, "bad")
    where = "a container for their folder" if engine in CONTAINER_ENGINES else "a sandbox with your programs"
    return Standing(ENGINES[engine], f"Commands run in {where}. Your home and your keys are out of sight.")


def headline(sandboxes: SandboxState, usual: str) -> str:
    """Return the title of a page's card about the engine."""
    if sandboxes.lost:
        return "No sandbox works"
    return "There is no sandbox" if sandboxes.engine == "none" else usual


def for_agent(usual: Standing, agent: AgentInfo) -> Standing:
    """In a chat that an outside agent answers."""
    if agent.grants is None:
        meaning = "This agent is set to run directly on this computer, with your rights."
        return Standing("not for this agent", meaning, "attention")
    lines = ["This agent runs in the sandbox, where it also gets:", *agent.grants]
    if not agent.capabilities.own_shell:
        lines.append("Its commands get only what the folder is granted.")
    return Standing(usual.name, "\n".join(lines))


def under_way(sandboxes: SandboxState, folder: str) -> list[Restart]:
    return [each for each in sandboxes.restarts if each.folder == folder and not each.ended]


def has_container(sandboxes: SandboxState, folder: str) -> bool:
    return sandboxes.engine_of(folder) in CONTAINER_ENGINES
