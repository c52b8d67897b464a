"""The results of the doctor's checks and of a reload, and their text reports."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from longwatch.core import wording
from longwatch.core.record import Record

Scope: TypeAlias = Literal["config", "plugins", "mcp", "skills", "schedules"]
Area: TypeAlias = Literal[
    "runtime", "config", "keyring", "models", "servers", "sandbox", "database", "plugins", "skills"
]
Verdict: TypeAlias = Literal["ok", "warning", "error"]


class Reloaded(Record):
    scope: Scope
    ok: bool
    detail: str


class Diagnosis(Record):
    id: str
    area: Area
    status: Verdict
    text: str
    advice: str = ""
    fix: str | None = None
    """The label of what `doctor.fix` would do about it."""


def reload_report(lines: tuple[Reloaded, ...]) -> str:
    rows = [(each.scope, "ok" if each.ok else "failed", each.detail) for each in lines]
    return f"{wording.columns(rows)}\n{wording.count(sum(not each.ok for each in lines), 'failure')}"


def doctor_report(found: Sequence[Diagnosis]) -> str:
    rows: list[tuple[str, str, str]] = []
    for each in found:
        rows.append((each.area, each.status, each.text))
        rows += [("", "", more) for more in (each.advice, each.fix and f"Fix: {each.fix}") if more]
    return f"{wording.columns(rows)}\n{error_and_warning_counts_text(found)}"


def error_and_warning_counts_text(found: Sequence[Diagnosis]) -> str:
    statuses = [each.status for each in found]
    errors, warnings = statuses.count("error"), statuses.count("warning")
    return f"{wording.count(errors, 'error')}, {wording.count(warnings, 'warning')}"
