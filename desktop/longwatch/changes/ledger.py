"""All that is done with the snapshots. It waits on the disk, so it has a thread of its own."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from longwatch.changes.plan import Plan, planned
from longwatch.changes.recorder import Recorder
from longwatch.changes.review import Review
from longwatch.changes.writing import write
from longwatch.core import wording
from longwatch.core.changes import ChangeSet, Rewrite, Scope, Unkept
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.limits import LISTED_CHANGES, PATCH_CHARACTERS
from longwatch.core.snapshots import Edit
from longwatch.store.snapshots import Snapshots, Step


class Terms(NamedTuple):
    undo: bool
    trial: bool = False
    confirmed: bool = False


class Ledger:
    def __init__(
        self, file: Path, private: Callable[[Path], Iterable[Path]], mask: Callable[[str], str]
    ) -> None:
        self.snapshots = Snapshots(file, mask)
        self.recorder = Recorder(self.snapshots, private)

    def count(self, step: Step) -> dict[str, int]:
        """How many files its run has changed, and the run that leads that one's crew."""
        runs = {
            run: chat
            for run, chat in ((step.run, step.chat), (step.lead_run, step.lead_chat))
            if run and chat
        }
        with self.snapshots.transaction():
            return {
                run: len(Review(self.snapshots.edits(chat, run, 0), step.folder, self.snapshots).rows)
                for run, chat in runs.items()
            }

    def list(self, chat: Chat, scope: Scope) -> ChangeSet:
        with self._reviewing(chat, scope) as review:
            rows, skipped = review.rows_of(scope.paths), self.snapshots.skipped(chat.folder)
            return ChangeSet(
                files=tuple(map(review.change, rows[:LISTED_CHANGES])),
                more=len(rows[LISTED_CHANGES:]),
                unkept=review.unkept(scope.paths)[:LISTED_CHANGES],
                skipped=tuple(
                    Unkept(path=review.name(path), why=why) for path, why in skipped[:LISTED_CHANGES]
                ),
                pruned=self.snapshots.were_pruned(chat.id, scope.run, scope.since),
            )

    def diff(self, chat: Chat, scope: Scope) -> str:
        parts, length = [], 0
        with self._reviewing(chat, scope) as review:
            for row in review.rows_of(scope.paths):
                parts.append(review.diff(row))
                if (length := length + len(parts[-1])) > PATCH_CHARACTERS:
                    limit = wording.size(PATCH_CHARACTERS)
                    raise UserError(f"That diff is over the limit of {limit}. Ask for fewer files.")
        return "".join(parts)

    def rewrite(self, chat: Chat, scope: Scope, terms: Terms) -> Rewrite:
        """Undo, or redo. It is stored whole before the first file is touched."""
        if not Path(chat.own_folder).is_dir():
            raise UserError(f"The folder {chat.own_folder} is gone. Put it back, or make an empty one there.")
        with self._reviewing(chat, scope) as review:
            if not scope.paths and self.snapshots.were_pruned(chat.id, scope.run, scope.since):
                raise UserError(
                    "Some of these changes are no longer kept, so they cannot be taken back as a whole. "
                    "Choose files, or a later message. keep_mib under [changes] sets how much is kept."
                )
            edits = [each for each in review.narrowed(scope.paths) if each.undone != terms.undo]
            plan = planned([each.backwards for each in edits[::-1]] if terms.undo else edits, self.snapshots)
            result = _foreseen(plan, review, review.unkept(scope.paths) if terms.undo else ())
            shared = {each.path for each in edits if each.shared and each.path in plan.writes}
            if terms.undo and shared and not (terms.confirmed or plan.conflicts):
                return result.but(outcome="shared", paths=review.names(shared))
            if plan.conflicts or terms.trial:
                return result
            step = self._commit_to(plan, Step(chat.folder, chat.id, None, 0))
            self.snapshots.mark((each for each in edits if each.path not in plan.in_use), step)
        return _with_left(result, self._carry_out(step), review)

    def apply(self, step: Step, edits: Callable[[Callable[[bytes], str]], Sequence[Edit]]) -> Rewrite:
        """Make edits that were made elsewhere, and record them as that step's."""
        review = Review((), step.folder, self.snapshots)
        with self.snapshots.transaction():
            plan = planned(edits(self.snapshots.keep), self.snapshots)
            if plan.conflicts:
                return _foreseen(plan, review, ())
            self.snapshots.add_edits(self.snapshots.add_step(step, "closed"), plan.writes.values())
            writing = self._commit_to(plan, step)
        plan.in_use.clear()
        return _with_left(_foreseen(plan, review, ()), self._carry_out(writing), review)

    def finish_rewrites(self) -> Iterator[tuple[Step, Rewrite]]:
        """Those that a crash cut off."""
        for step in self.snapshots.steps("writing"):
            review = Review((), step.folder, self.snapshots)
            paths = review.names(each.path for each in self.snapshots.edits_of(step))
            yield step, _with_left(Rewrite(outcome="done", paths=paths), self._carry_out(step), review)

    def prune(self, limit: int, newest: Step) -> None:
        """The calls under way and the newest stay, whatever they take."""
        if self.snapshots.size > limit:
            self.recorder.forget()
            with self.snapshots.transaction():
                self.snapshots.sweep()
                # To well below it, or each call from now on would sweep.
                while self.snapshots.size > limit * 0.8 and self.snapshots.drop_oldest(
                    [*self.snapshots.steps("open"), newest]
                ):
                    self.snapshots.sweep()

    def forget(self, *, chat: str = "", folder: str = "") -> None:
        self.recorder.forget()
        with self.snapshots.transaction():
            self.snapshots.forget_chat(chat)
            self.snapshots.forget_folder(folder)

    @contextlib.contextmanager
    def _reviewing(self, chat: Chat, scope: Scope) -> Iterator[Review]:
        with self.snapshots.transaction():
            yield Review(self.snapshots.edits(chat.id, scope.run, scope.since), chat.folder, self.snapshots)

    def _commit_to(self, plan: Plan, step: Step) -> Step:
        for edit in plan.writes.values():
            self.snapshots.content(edit.after)  # Damage must show before anything is deleted.
        step = self.snapshots.add_step(step, "writing")
        self.snapshots.add_edits(step, plan.writes.values())
        return step

    def _carry_out(self, step: Step) -> dict[str, str]:
        edits = self.snapshots.edits_of(step)
        paths = [each.path for each in edits]
        self.recorder.catch_up(paths, ours=False)
        left = write(edits, self.snapshots.content)
        self.recorder.catch_up(paths, ours=True)
        with self.snapshots.transaction():
            self.snapshots.end_rewrite(step, left)
        return left


def _foreseen(plan: Plan, review: Review, unkept: Sequence[Unkept]) -> Rewrite:
    if plan.conflicts:
        return Rewrite(outcome="conflict", paths=review.names(plan.conflicts))
    written = {path for path, edit in plan.writes.items() if edit.before != edit.after}
    in_use = (Unkept(path=name, why="it holds other files") for name in review.names(plan.in_use))
    return Rewrite(
        outcome="done" if written else "nothing",
        paths=review.names(written),
        deleted=review.names(path for path in written if plan.writes[path].after is None),
        merged=review.names(plan.merged),
        left=(*unkept, *in_use),
    )


def _with_left(result: Rewrite, left: dict[str, str], review: Review) -> Rewrite:
    failed = {review.name(path): why for path, why in left.items()}
    return result.but(
        paths=tuple(path for path in result.paths if path not in failed),
        deleted=tuple(path for path in result.deleted if path not in failed),
        left=(*result.left, *(Unkept(path=path, why=why) for path, why in failed.items())),
        failed=bool(failed),
    )
