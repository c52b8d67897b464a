"""The types with which a feature gives the doctor a check, its finding and its fix."""

from collections.abc import Awaitable, Callable
from typing import Final, NamedTuple

from longwatch.core.doctor import Area, Verdict

SECONDS: Final = 5


class Remedy(NamedTuple):
    label: str
    apply: Callable[[], Awaitable[str]]
    """Returns what it did, and raises UserError if that did not help."""


class CheckResult(NamedTuple):
    status: Verdict
    text: str
    advice: str = ""
    remedy: Remedy | None = None


class DoctorCheck(NamedTuple):
    area: Area
    subject: str
    """What it looks at, as the middle of a sentence. No two in an area have the same."""
    look: Callable[[], Awaitable[CheckResult | None]]
    """None if there is nothing to say. A UserError is reported as an error."""
    seconds: float = SECONDS

    @property
    def id(self) -> str:
        return f"{self.area}:{self.subject}"
