"""What the window says of a worker. No widget is here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from longwatch.core import wording
from longwatch.core.runs import Run, Status
from longwatch.ui.marks import NEEDS_YOU, Mark, mark_of


def name_of(worker: Run) -> str:
    return worker.assignment.name if worker.assignment else worker.title


def doing(worker: Run) -> str:
    """What it is at, or how it ended."""
    mark = mark_of(worker)
    if worker.status is Status.QUEUED:
        return "Waiting for a free slot"
    if mark is NEEDS_YOU:
        return mark.meaning
    if worker.live:
        return wording.one_line(worker.detail, 200) or mark.meaning
    return _with_cause(mark, (worker.result or "") if worker.status is Status.COMPLETED else worker.detail)


def nested(runs: Iterable[Run]) -> Iterator[tuple[Run, int]]:
    """Each worker after its parent, if that is among them, and each with its depth."""
    known = {run.id: run for run in runs}
    below = defaultdict[str | None, list[Run]](list)
    for run in known.values():
        below[run.parent if run.assignment and run.parent in known else None].append(run)

    def under(parent: str | None, depth: int) -> Iterator[tuple[Run, int]]:
        for run in below[parent]:
            yield run, depth
            yield from under(run.id, depth + 1)

    return under(None, 0)


def _with_cause(mark: Mark, cause: str) -> str:
    return f"{mark.meaning}: {wording.one_line(cause, 300)}" if cause.strip() else mark.meaning
