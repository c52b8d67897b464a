"""How a run says that it must not go on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from longwatch.core.runs import Overrun, Reason, Run, Status


@dataclass
class Halt(Exception):
    """The status and reason that a run gets when its work stops. It is raised, returned or passed in."""

    status: Status
    reason: Reason
    detail: str = ""
    changes: Mapping[str, object] = field(default_factory=dict)
    """Other fields of the run that are saved with its new status."""

    @classmethod
    def over_budget(cls, run: Run, overrun: Overrun) -> "Halt":
        """Make the halt for a spent budget. It suspends the run, but a loop's time cap completes it."""
        ends = run.loop is not None and overrun.reason is Reason.TIME_CAP
        return cls(Status.COMPLETED if ends else Status.SUSPENDED, *overrun)
