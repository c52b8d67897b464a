"""The `request_restart` tool."""

from pydantic import Field

from longwatch.core.limits import PACKAGES, REFERENCE_FOLDERS
from longwatch.core.permissions import Effect
from longwatch.core.sandbox import Grants, Package
from longwatch.runtime.features.restarts.grant_requests import RestartOrigin, RestartRequests
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.tools.tool import Arguments, Output, Tool, ToolAvailability, ToolContext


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

    def __init__(self, restarter: RestartRequests, sandboxes: Sandboxes) -> None:
        self._restarter = restarter
        self._sandboxes = sandboxes

    def is_offered(self, run: ToolAvailability) -> bool:
        return self._sandboxes.confines

    async def run(self, arguments: RestartArguments, context: ToolContext) -> Output:
        asker = RestartOrigin(context.chat, context.run, context.call)
        return await self._restarter.request(asker, arguments.reason, arguments.wanted, context.requester.ask)
