"""The text that describes a worker."""

from typing import Final

from longwatch.core import wording
from longwatch.core.crews import Crew
from longwatch.core.runs import Run, Status
from longwatch.ui.shell.run_marks import NEEDS_YOU, mark_of

_GIST_CHARACTERS: Final = 300


def worker_name(worker: Run) -> str:
    return worker.assignment.name if worker.assignment else worker.title


def worker_status(worker: Run) -> str:
    """Say what a worker is doing, or how it ended."""
    mark = mark_of(worker)
    if worker.status is Status.QUEUED:
        return "Waiting for a free slot"
    if mark is NEEDS_YOU:
        return mark.meaning
    if worker.is_live:
        return wording.one_line(worker.detail, 200) or mark.meaning
    cause = short_gist(worker.result or "") if worker.status is Status.COMPLETED else worker.detail
    return f"{mark.meaning}: {wording.one_line(cause, _GIST_CHARACTERS)}" if cause.strip() else mark.meaning


def short_gist(markdown: str) -> str:
    return wording.gist(markdown, _GIST_CHARACTERS)


def worker_tokens(crew: Crew, worker: Run) -> str:
    """Format a worker's token count, or return "" if it has used none."""
    tokens = crew.tokens_of(worker.chat)
    return wording.tokens(tokens) if tokens else ""
