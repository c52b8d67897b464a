"""The methods for the sandbox."""

from longwatch.core.access import Level
from longwatch.core.sandbox import Grants, Restart, SandboxState
from longwatch.rpc.requests import Mutation, Request


class GetSandboxes(Request[SandboxState]):
    """The engine, each folder's grants, and the restarts."""

    method = "sandbox.get"
    needs = Level.MEMBER


class RestartSandbox(Mutation[Restart]):
    """Restart a folder's container, by default the latest chat's. It answers at once: see `sandbox.wait`."""

    method = "sandbox.restart"
    needs = Level.TRUSTED
    folder: str | None = None


class ChangeGrants(Mutation[Restart]):
    """Grant and withdraw, by a restart. Withdrawing a network that was never granted declines the offer."""

    method = "sandbox.change"
    needs = Level.OWNER
    folder: str
    add: Grants = Grants()
    remove: Grants = Grants()


class WaitForRestart(Request[Restart]):
    """Return once the restart is done or has failed."""

    method = "sandbox.wait"
    needs = Level.MEMBER
    restart: str


class CancelRestart(Mutation[Restart]):
    """Give up a restart that has not begun to swap. It ends as failed."""

    method = "sandbox.cancel"
    needs = Level.TRUSTED
    restart: str


class ReadBuildLog(Request[str]):
    """The newest 64 KiB of the log of a folder's last build."""

    method = "sandbox.log"
    needs = Level.MEMBER
    folder: str
