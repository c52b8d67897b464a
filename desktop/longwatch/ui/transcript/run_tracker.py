"""Tracks the status of a chat's newest run, from its events and, for the rest, from its record."""

from typing import Final

from longwatch.core.events import CommandRan, Compacted, Entry, Note, RunMoved
from longwatch.core.runs import Reason, Run, Status
from longwatch.ui.transcript.rows import NoticeRow, RowKey, TranscriptRow, WorkingRow

_LIVE: Final = frozenset({Status.QUEUED, Status.STARTING, Status.RUNNING})
_JOURNAL_FAILURES: Final = frozenset({Reason.DISK_FULL, Reason.JOURNAL_LOCKED})


class RunTracker:
    def __init__(self) -> None:
        self.run_id: str | None = None
        self.run: Run | None = None
        self.stale = False
        """Whether the run has begun or changed status since its record was fetched."""
        self._status: Status | None = None
        """None until the run changes status, or if that event is on a page that is not loaded."""
        self._summarised = False

    @property
    def has_halted(self) -> bool:
        """Whether the run has ended or is suspended, as far as its events say."""
        return self._status is not None and self._status not in _LIVE

    @property
    def has_unsaved_suspension(self) -> bool:
        """Whether the run is suspended with no event to say so, because the journal could not be written."""
        held = self.run is not None and not self.run.is_live and self.run.reason in _JOURNAL_FAILURES
        return held and not (self.stale or self.has_halted)

    @property
    def summarised_nothing(self) -> bool:
        return self.run is not None and self.run.kind == "compaction" and not self._summarised

    def apply_entry(self, entry: Entry) -> None:
        event = entry.event
        if isinstance(event, CommandRan) or entry.run is None:
            return
        if entry.run != self.run_id:
            self.run_id, self.run, self._status, self._summarised = entry.run, None, None, False
            self.stale = True
        if isinstance(event, RunMoved):
            self._status, self.stale = event.status, True
        self._summarised = self._summarised or isinstance(event, Compacted)

    def is_still_running(self, run: Run) -> bool:
        """Whether this record only repeats that the tracked run is running."""
        known = None if self.stale or self.has_halted else self.run
        if known is None or (known.id, known.reason) != (run.id, run.reason):
            return False
        return known.status is run.status is Status.RUNNING

    def apply_run(self, run: Run) -> bool:
        """Keep the record if it is the newest run's, and return whether it was."""
        if run.id == self.run_id:
            self.run, self.stale = run, False
        return self.run is run

    def status_rows(self, key: RowKey, *, busy: bool) -> list[TranscriptRow]:
        """The status row that ends the chat. `busy` means a reply, prompt or notice already shows it."""
        run = self.run
        if self.run_id is None or self.has_halted:
            return []
        if run and self.has_unsaved_suspension:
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
