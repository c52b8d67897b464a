"""The restarts and builds that the Runs panel lists."""

from typing import Final, NamedTuple

from longwatch.core.sandbox import Restart
from longwatch.ui.shell.state import State
from longwatch.ui.shell.window_memory import Memory

_DONE_SECONDS: Final = 60


class Build(NamedTuple):
    """Of an image that no restart asked for, as at a folder's first command."""

    folder: str

    @property
    def id(self) -> str:
        return self.folder


class SandboxWork:
    """A failure stays until it is dismissed. A restart that was seen to succeed goes by itself."""

    def __init__(self, state: State, memory: Memory) -> None:
        self._state, self._memory = state, memory
        self._witnessed: dict[str, str] = {}
        """The last restart that was seen to end in each folder."""
        state.restart_ended.connect(lambda ended: self._witnessed.update({ended.folder: ended.id}))

    def listed(self, now: float) -> list[Restart | Build]:
        sandboxes = self._state.sandboxes
        building = {each.folder for each in sandboxes.restarts if each.stage == "building"}
        return [
            *(Build(folder) for folder in sandboxes.builds if folder not in building),
            *(each for each in reversed(sandboxes.restarts) if self._is_news(each, now)),
        ]

    def dismiss(self, restart: str) -> None:
        habits, known = self._memory.habits, (each.id for each in self._state.sandboxes.restarts)
        habits.dismissed_restarts = [each for each in known if each in (restart, *habits.dismissed_restarts)]
        self._memory.changed()

    def _is_news(self, restart: Restart, now: float) -> bool:
        if restart.id in self._memory.habits.dismissed_restarts:
            return False
        if restart.stage == "done" or restart.cancelled:
            is_recent = now - (restart.ended_at or now) < _DONE_SECONDS
            return is_recent and self._witnessed.get(restart.folder) == restart.id
        return True
