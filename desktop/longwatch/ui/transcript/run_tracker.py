"""How the chat's newest run stands. Its events tell most of that, and its record the rest."""

from typing import Final

from longwatch.core.events import CommandRan, Compacted, Entry, Note, RunMoved
from longwatch.core.runs import Reason, Run, Status
from longwatch.ui.transcript.rows import NoticeRow, RowKey, TranscriptRow, WorkingRow

_LIVE: Final = frozenset({Status.QUEUED, Status.STARTING, Status.RUNNING})
_UNSAVED: Final = frozenset({Reason.DISK_FULL, Reason.JOURNAL_LOCKED})


class RunTracker:
    def __init__(self) -> None:
        self.run_id: str | None = None
        self.run: Run | None = None
        self.stale = False
        """Whether the run has begun or moved since its record was taken."""
        self._status: Status | None = None
        """None until the run has moved, or if the event that said so is on a page that is not loaded."""
        self._summarised = False

    @property
    def halted(self) -> bool:
        return self._status is not None and self._status not in _LIVE

    @property
    def unsaved(self) -> bool:
        """Whether it is suspended with no event that says so, because the journal took none."""
        held = self.run is not None and not self.run.live and self.run.reason in _UNSAVED
        return held and not (self.stale or self.halted)

    @property
    def summarised_nothing(self) -> bool:
        return self.run is not None and self.run.kind == "compaction" and not self._summarised

    def take_entry(self, entry: Entry) -> None:
        event = entry.event
        if isinstance(event, CommandRan) or entry.run is None:
            return
        if entry.run != self.run_id:
            self.run_id, self.run, self._status, self._summarised = entry.run, None, None, False
            self.stale = True
        if isinstance(event, RunMoved):
            self._status, self.stale = event.status, True
        self._summarised = self._summarised or isinstance(event, Compacted)

    def goes_on(self, run: Run) -> bool:
        """Whether this is only more news of the run that is known to be running."""
        known = None if self.stale or self.halted else self.run
        if known is None or (known.id, known.reason) != (run.id, run.reason):
            return False
        return known.status is run.status is Status.RUNNING

    def take_run(self, run: Run) -> bool:
        """Say whether it was the newest run."""
        if run.id == self.run_id:
            self.run, self.stale = run, False
        return self.run is run

    def rows(self, key: RowKey, *, busy: bool) -> list[TranscriptRow]:
        """`busy` is whether a draft, a prompt or a notice already shows what the run is at."""
        run = self.run
        if self.run_id is None or self.halted:
            return []
        if run and self.unsaved:
            move = RunMoved(status=run.status, reason=run.reason, detail=run.detail)
            return [NoticeRow(key, move, run.updated_at, run, latest=True)]
        if run and run.reason is Reason.JOURNAL_LOCKED:
            return [NoticeRow(key, Note(text=run.detail, level="warning"), run.updated_at)]
        if busy:
            return []
        # A new run's wait for a slot has no event.
        if (self._status or (run and run.status)) is Status.QUEUED:
            return [WorkingRow(key, "Waiting for a free slot", resting=True)]
        return [WorkingRow(key, "Summarising the history" if run and run.kind == "compaction" else "")]
