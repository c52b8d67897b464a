"""The present state of each run. A change of status is saved together with the event that tells of it."""

import time
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Final, get_args

from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.events import RunMoved
from longwatch.core.record import FieldValue
from longwatch.core.runs import Activity, Health, Kind, Reason, Run, Status
from longwatch.rpc.notices import RunNotice, RunsCleared
from longwatch.store.database import Database, Value
from longwatch.store.journal import Journal

_UNENDED_WORKERS: Final = "WHERE parent = ? AND kind = 'worker' AND ended_at IS NULL"


class RunTable:
    def __init__(self, database: Database, journal: Journal) -> None:
        self._database = database
        self._journal = journal
        self._unsaved: dict[str, Run] = {}

    def get(self, run: str) -> Run:
        if found := self.find(run):
            return found
        raise UserError(f"There is no run {run}. `longwatch runs` lists them.")

    def find(self, run: str) -> Run | None:
        return self._first("WHERE id = ?", run)

    def ancestors(self, run: Run) -> list[Run]:
        """Return the run's parent, that run's parent, and so on."""
        parent = self.find(run.parent) if run.parent else None
        return [parent, *self.ancestors(parent)] if parent else []

    def lead_of(self, run: Run) -> Run:
        """Return the lead of the run's crew, which may be the run itself."""
        return [run, *self.ancestors(run)][-1]

    def descendants(self, run: str) -> tuple[Run, ...]:
        """Return the runs of a run's workers at any depth, oldest first."""
        tree = "SELECT ? UNION SELECT runs.id FROM runs JOIN tree ON parent = tree.id"
        clause = f"WHERE parent IN (WITH RECURSIVE tree (id) AS ({tree}) SELECT id FROM tree)"
        return self._select(f"{clause} AND kind = 'worker' ORDER BY position", run)

    def unended_workers_of(self, parent: str) -> tuple[Run, ...]:
        return self._select(f"{_UNENDED_WORKERS} ORDER BY position", parent)

    def count_unended_workers_of(self, parent: str) -> int:
        return int(self._database.value(f"SELECT count(*) FROM runs {_UNENDED_WORKERS}", parent))

    def has_workers_in(self, chat: str) -> bool:
        query = "SELECT 1 FROM runs WHERE kind = 'worker' AND parent IN (SELECT id FROM runs WHERE chat = ?)"
        return bool(self._database.value(query, chat))

    def started_by_call(self, parent: str, key: str) -> tuple[Run, ...]:
        """Return the workers' runs that one call or step of the parent began, oldest first."""
        keyed = "json_valid(body) AND json_extract(body, '$.assignment.key') = ?"
        return self._select(f"WHERE parent = ? AND {keyed} ORDER BY position", parent, key)

    def newest(self, limit: int | None) -> tuple[Run, ...]:
        return self._select("ORDER BY position DESC LIMIT ?", limit or -1)

    def unended(self) -> tuple[Run, ...]:
        """Return all runs that have not ended, oldest first."""
        return self._select("WHERE ended_at IS NULL ORDER BY position")

    def unended_in(self, chat: str) -> Run | None:
        """Return the chat's one run that has not ended, leaving its terminals aside."""
        return self._first("WHERE chat = ? AND ended_at IS NULL AND kind != 'terminal'", chat)

    def all_in(self, chat: str) -> tuple[Run, ...]:
        return self._select("WHERE chat = ?", chat)

    def terminals_in(self, chat: str) -> tuple[Run, ...]:
        """Return the chat's terminals, including those that have ended."""
        return self._select("WHERE chat = ? AND kind = 'terminal'", chat)

    def last_work_in(self, chat: str) -> Run | None:
        """Return the chat's newest run that an agent worked in."""
        return self._last_in(chat, "kind IN ('turn', 'task', 'loop', 'worker', 'workflow')")

    def last_workflow_in(self, chat: str) -> Run | None:
        return self._last_in(chat, "kind = 'workflow'")

    def last_to_change_files_in(self, chat: str) -> Run | None:
        return self._last_in(chat, "json_extract(body, '$.changed')")

    def is_first_work(self, run: Run) -> bool:
        """Whether the run's chat has had just one turn, task or loop."""
        query = "SELECT count(*) FROM runs WHERE chat = ? AND kind IN ('turn', 'task', 'loop')"
        return bool(self._database.value(query, run.chat) == 1)

    def has_ended(self, run: str) -> bool:
        """Whether a run has ended, or was deleted with its chat."""
        return not self._select("WHERE id = ? AND ended_at IS NULL", run)

    def finished(self, words: str, before: float | None, limit: int) -> tuple[Run, ...]:
        """List the finished runs that were not cleared and that match `words`, the last to end first."""
        return self._select(
            "WHERE listed AND ended_at < ? AND instr(folded(title || ' ' || kind || ' ' || status), ?)"
            " ORDER BY ended_at DESC LIMIT ?",
            *(float("inf") if before is None else before, words.strip().casefold(), limit),
        )

    def unlist_finished(self) -> None:
        self._database.write("UPDATE runs SET listed = FALSE WHERE listed")
        self._database.announce(RunsCleared())

    def health(self) -> Health:
        """Count the runs by status and the chats that need the user, and total the tokens and cost."""
        query = """
            SELECT status, count(*), sum(tokens), total(cost), count(*) - count(cost)
            FROM runs WHERE kind != 'command' GROUP BY status
        """
        rows = list(self._database.rows(query))
        statuses = {status: sum(row[1] for row in rows if row[0] == status) for status in Status}
        for run in (each.id for each in self._unsaved.values() if not each.is_live):
            for (saved,) in self._database.rows("SELECT status FROM runs WHERE id = ?", run):
                statuses[saved] -= 1
                statuses[Status.SUSPENDED] += 1
        tokens, cost, unpriced = (sum(row[column] for row in rows) for column in (2, 3, 4))
        return Health(
            statuses=statuses,
            needs_you=self._database.value("SELECT count(DISTINCT ifnull(chat, id)) FROM prompts WHERE open"),
            finished=self._database.value("SELECT count(*) FROM runs WHERE listed"),
            tokens=tokens,
            cost=cost,
            unpriced=unpriced,
        )

    def add(self, run: Run) -> Run:
        return self._save_and_announce(run.but(active_at=run.started_at))

    def update(self, run: str, **changes: FieldValue[Run]) -> Run:
        with self._database.transaction():
            self._journal_missed_suspension(run)
            return self._save_and_announce(self._get_with_worked_time(run).but(**changes))

    def lower_access(self, run: str, levels: Iterable[Level]) -> None:
        """Lower a run's access to the lowest of these levels, if that is lower than its own."""
        access = self.get(run).access
        if (lowest := reduce(Level.at_most, levels, access)) is not access:
            self.update(run, access=lowest)

    def reset_worker_limits(self, run: str) -> None:
        """Restart a worker's limits and give it all its tools again, after a person spoke to it."""
        found = self._get_with_worked_time(run)
        if found.assignment and not found.has_reported:
            self.update(run, assignment=found.assignment.restarted(found.worked_seconds), outcome=None)

    def move(
        self, run: str, status: Status, reason: Reason, detail: str = "", **changes: FieldValue[Run]
    ) -> Run:
        """Change a run's status, and journal the event in the same transaction."""
        moved = self._get_with_worked_time(run).moved(status, reason, detail, time.time()).but(**changes)
        with self._database.transaction():
            self._journal_missed_suspension(run)
            if moved.kind != "terminal":  # Its events would be mistaken for those of the chat's turn.
                event = RunMoved(status=status, reason=reason, detail=detail, changed=moved.changed)
                self._journal.append(moved.chat, run, event)
            return self._save_and_announce(moved)

    def suspend_unsaved(self, run: str, reason: Reason, detail: str, retry: Callable[[], object]) -> None:
        """Show a run as suspended when the journal cannot be written, so that it does not look alive.

        If a lock was the cause, the run is put back as it was once that has gone, and `retry` is called.
        """
        before = self._get_with_worked_time(run)
        if before.is_live:
            self._cache_and_announce(before.moved(Status.SUSPENDED, reason, detail, time.time()))
        shown = self.get(run)

        def try_again() -> None:
            if self.find(run) == shown:
                if before.is_live:
                    self._unsaved[run] = before.but(version=shown.version + 1)
                retry()

        if reason is Reason.JOURNAL_LOCKED:
            self._database.call_when_unlocked(try_again)

    async def wait_while_locked(self, run: str) -> None:
        """Have a run wait, and show why, while another program has locked the journal.

        This is for just before it saves what cannot be had again. Elsewhere, a lock suspends it.
        """
        if (error := self._database.lock_error()) is None:
            return
        before = self._get_with_worked_time(run)
        if before.reason is error.reason:  # Another of its calls is waiting already.
            await self._database.wait_until_unlocked()
            return
        self._cache_and_announce(before.but(reason=error.reason, activity=Activity.IDLE, detail=str(error)))
        try:
            await self._database.wait_until_unlocked()
        finally:
            if (now := self.find(run)) and now.reason is error.reason:
                restored = now.but(reason=before.reason, activity=before.activity, detail=before.detail)
                self._cache_and_announce(restored)

    def _cache_and_announce(self, run: Run) -> None:
        run = self._unsaved[run.id] = run.but(version=run.version + 1, updated_at=time.time())
        self._database.announce(RunNotice(run=run))

    def unreadable(self) -> list[tuple[Run, str]]:
        """List the unreadable unended runs: a bare record made from the columns, and the damaged JSON."""
        readable = {run.id for run in self.unended()}
        query = "SELECT id, chat, kind, title, status, body FROM runs WHERE ended_at IS NULL"
        now = time.time()
        found = []
        for run, chat, kind, title, status, body in self._database.rows(query):
            if run not in readable:
                known: Kind = kind if kind in get_args(Kind) else "turn"
                status = Status.SUSPENDED if status == Status.SUSPENDED else Status.RUNNING
                bare = Run(id=run, chat=chat, kind=known, title=str(title), status=status, started_at=now)
                found.append((bare, str(body)))
        return found

    def _journal_missed_suspension(self, run: str) -> None:
        """Write the suspension that a full disk kept out of the journal."""
        held = self._unsaved.get(run)
        if held and not held.is_live and self.get(run) is held and held.kind != "terminal":
            suspension = RunMoved(status=held.status, reason=held.reason, detail=held.detail)
            self._journal.append(held.chat, run, suspension)

    def _get_with_worked_time(self, run: str) -> Run:
        found = self.get(run)
        return found.but(worked_seconds=found.worked(time.time()))

    def _save_and_announce(self, run: Run) -> Run:
        run = self._database.masked(run).but(version=run.version + 1, updated_at=time.time())
        self._database.write(
            """
            INSERT INTO runs (id, chat, parent, kind, title, status, tokens, cost, ended_at, listed, body)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET
                kind = excluded.kind, status = excluded.status,
                tokens = excluded.tokens, cost = excluded.cost,
                ended_at = excluded.ended_at, listed = excluded.listed, body = excluded.body
            """,
            *(run.id, run.chat, run.parent, run.kind, run.title, run.status, run.usage.tokens),
            *(run.usage.cost, run.ended_at, run.is_listed, run.model_dump_json()),
        )
        if run.id in self._unsaved:
            self._database.after_commit(lambda: self._unsaved.pop(run.id, None))
        self._database.announce(RunNotice(run=run))
        return run

    def _last_in(self, chat: str, condition: str) -> Run | None:
        return self._first(f"WHERE chat = ? AND {condition} ORDER BY position DESC LIMIT 1", chat)

    def _first(self, clause: str, *values: Value) -> Run | None:
        return next(iter(self._select(clause, *values)), None)

    def _select(self, clause: str, *values: Value) -> tuple[Run, ...]:
        saved = self._database.records(Run, f"SELECT body FROM runs {clause}", *values)
        # Inside the transaction that saves it after all, the row is the newer of the two.
        return tuple(max(run, self._unsaved.get(run.id, run), key=lambda each: each.version) for run in saved)
