"""What the runtime lends to every turn."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from longwatch.agent.hooks import Hooks
from longwatch.attachments.stager import Stager
from longwatch.backends.contract import Backend
from longwatch.backends.outside.agents import Agents
from longwatch.backends.outside.programs import Programs
from longwatch.changes.changes import Changes
from longwatch.core.config import Config
from longwatch.core.prompts import Prompt
from longwatch.core.tool_lists import ToolList
from longwatch.library.library import Library
from longwatch.mcp.servers import Servers
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.store import Store
from longwatch.system.paths import Paths
from longwatch.tools.toolbox import Toolbox


class Asker(Protocol):
    async def ask(self, prompt: Prompt) -> Prompt:
        """Open the prompt, unless it is stored already, and return it once it is closed."""

    def withdraw_from(self, run: str) -> None:
        """Close the run's prompts whose askers are waiting to hear that there is no answer."""

    async def go_on(self, run: str) -> None:
        """Return once a run that has waited for a person may work again."""


class Rests(Protocol):
    async def until(self, run: str, is_over: Callable[[], object]) -> None:
        """Wait for other agents, with no slot."""


@dataclass(frozen=True)
class Services:
    store: Store
    backend: Backend
    agents: Agents
    programs: Programs
    toolbox: Toolbox
    library: Library
    servers: Servers
    sandboxes: Sandboxes
    changes: Changes
    isolate: Callable[[str], Awaitable[None]]
    """Gives a chat its worktree, unless it has one."""
    inbox: Asker
    rests: Rests
    hooks: Hooks
    stager: Stager
    paths: Paths
    config: Callable[[], Config]
    mask: Callable[[str], str]
    """Hides the keys in a text."""
    keys_loaded: Callable[[], Awaitable[None]]
    """Returns once `mask` knows the keyring's keys."""

    def tool_list(self, entries: Sequence[str] | None) -> ToolList:
        return ToolList.of(entries, self.config(), [*self.toolbox.added])
