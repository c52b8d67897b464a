"""The methods for the runtime itself: greeting, watching, reloading, the doctor, and stopping."""

from pydantic import ConfigDict

from longwatch.core.access import Level
from longwatch.core.doctor import Diagnosis, Reloaded, Scope
from longwatch.core.record import Record
from longwatch.rpc.requests import PROTOCOL, Mutation, Request


class Greeting(Record):
    protocol: int
    version: str
    pid: int
    time: float | None = None
    """By the runtime's clock, which every other time that it tells is by."""
    access: Level = Level.OWNER
    capabilities: tuple[str, ...]
    """The name of every method that this runtime serves."""
    alerts: tuple[str, ...] = ()
    """What every client should tell its user, such as that a damaged journal was set aside."""


class Hello(Request[Greeting]):
    """Agree on the protocol. A runtime that does not speak the client's answers with an error.

    With `access`, lower this connection's access for good.
    """

    method = "hello"
    needs = Level.GUEST
    # A newer client must get far enough to be told that the versions differ, and to restart the runtime.
    model_config = ConfigDict(extra="ignore")

    protocol: int = PROTOCOL
    access: Level | None = None


class StopRuntime(Request[None]):
    """Suspend the live runs and exit. After a restart they resume by themselves.

    Only the owner may stop it for good.
    """

    method = "runtime.stop"
    needs = Level.TRUSTED
    restart: bool = False


class Watch(Request[None]):
    """Get a `snapshot` notice, then a notice for each change to what it holds."""

    method = "watch"
    needs = Level.MEMBER


class Reload(Mutation[tuple[Reloaded, ...]]):
    """Read one scope again, or each on its own. One that fails keeps its last good state."""

    method = "reload"
    needs = Level.TRUSTED
    harmless_twice = True
    scope: Scope | None = None


class Diagnose(Request[tuple[Diagnosis, ...]]):
    """Check the set-up."""

    method = "doctor.check"
    needs = Level.TRUSTED


class Fix(Mutation[str]):
    """Apply the fix that a diagnosis offers, and say what was done."""

    method = "doctor.fix"
    needs = Level.OWNER
    id: str
