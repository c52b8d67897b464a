"""The `request_restart` tool."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from pydantic import Field

from longwatch.core.access import Level
from longwatch.core.chats import Chat
from longwatch.core.limits import PACKAGES, REFERENCE_FOLDERS
from longwatch.core.permissions import Effect
from longwatch.core.prompts import Prompt
from longwatch.core.runs import Run
from longwatch.core.sandbox import Grants, Package
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.tools.tool import Arguments, Output, Tool, ToolAvailability, ToolContext


class RestartOrigin(NamedTuple):
    """Who asks for a restart of the sandbox: a run's call, or a plugin."""

    chat: Chat
    run: Run | None
    call: str | None = None
    plugin: str | None = None

    @property
    def access(self) -> Level:
        """The asker's access level. A plugin outside a run has the owner's, who installed it."""
        return self.run.access if self.run else Level.OWNER


class Restarter(Protocol):
    async def request(
        self, asker: RestartOrigin, reason: str, wanted: Grants, ask: Callable[[Prompt], Awaitable[Prompt]]
    ) -> Output: ...


class RestartArguments(Arguments):
    reason: str = Field(min_length=1, max_length=2000)
    packages: tuple[Package, ...] = Field(default=(), max_length=PACKAGES)
    mounts: tuple[str, ...] = Field(default=(), max_length=REFERENCE_FOLDERS, description="Folders to read.")
    network: bool = False

    @property
    def wanted(self) -> Grants:
        return Grants(packages=self.packages, mounts=self.mounts, network=self.network)


class RequestRestartTool(Tool[RestartArguments]):
    """Ask the user to restart the sandbox with more system packages, folders or the network, and wait."""

    name = "request_restart"
    arguments = RestartArguments
    summary = "Restart request {reason}"
    effect = Effect.READ  # The tool asks the user itself.
    outside = "without_own_shell"  # A restart cannot reach the sandbox of an agent's own shell.
    repeatable = True

    def __init__(self, restarter: Restarter, sandboxes: Sandboxes) -> None:
        self._restarter = restarter
        self._sandboxes = sandboxes

    def is_offered(self, run: ToolAvailability) -> bool:
        return self._sandboxes.confines

    async def run(self, arguments: RestartArguments, context: ToolContext) -> Output:
        asker = RestartOrigin(context.chat, context.run, context.call)
        return await self._restarter.request(asker, arguments.reason, arguments.wanted, context.requester.ask)
