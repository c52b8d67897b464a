"""Reviews a folder's repositories before, during and after each sandboxed command."""

import asyncio
import contextlib
import json
import logging
import os
import stat
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Final

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.invisible_characters import escape_unprintable
from longwatch.core.record import new_id
from longwatch.sandbox.git.baseline import DAMAGE_ERRORS, Baseline
from longwatch.sandbox.git.commits import CommitHistory, CommittedControls
from longwatch.sandbox.git.control_files import (
    Control,
    ControlFileFinder,
    ControlKind,
    control_files,
    is_below,
    is_git_folder,
)
from longwatch.sandbox.git.crash_handler import CrashHandler
from longwatch.sandbox.git.quarantine import Quarantine
from longwatch.sandbox.git.repository_index import FoundRepositories, RepositoryIndex
from longwatch.sandbox.git.review import ControlFileReview, RunningCommand
from longwatch.sandbox.git.write_interceptor import ControlFileInterceptor, ReviewJob
from longwatch.sandbox.writable_area import WritableArea
from longwatch.sandbox.writes import WriteListener
from longwatch.system.children import Children, wait_despite_cancel
from longwatch.system.files import make_private_folder
from longwatch.system.git import Git
from longwatch.system.inotify import watch_limit
from longwatch.system.paths import Paths

log = logging.getLogger(__name__)

_TICK_SECONDS: Final = 1.0
_LONGEST_HOLD_SECONDS: Final = 60
_MOST_INDEXES: Final = 4
_SHARE_OF_WATCHES: Final = 3
"""The indexes take a third of the inotify watches, and leave the rest to editors and dev servers."""
_MOST_REMARKS: Final = 40
_STORED: Final = ("chat", "locked", "remarks", "has_ended")


@dataclass(eq=False)
class GuardedCommand:
    """One command under review. Its file lets another process finish the review after a crash."""

    file: Path
    area: WritableArea
    chat: str | None
    locked: list[str] = field(default_factory=list)
    """The folders that could not be searched before it began."""
    remarks: list[str] = field(default_factory=list)
    """What was reverted, and has not been reported yet."""
    has_ended: bool = False
    listener: WriteListener | None = None
    changed_by_user: list[str] = field(default_factory=list)
    """The control files that the user has changed, and that the chat is yet to name."""
    unmountable_by_user: set[str] = field(default_factory=set)
    """The area's unmountable paths that the user has changed, which are named only once."""
    interceptor: ControlFileInterceptor | None = None

    @property
    def command(self) -> RunningCommand:
        return RunningCommand(self.area, self.chat, self.listener)

    @staticmethod
    def load(file: Path) -> "GuardedCommand":
        stored = json.loads(file.read_bytes())
        return GuardedCommand(file, WritableArea(**stored["area"]), *(stored[name] for name in _STORED))

    def save(self) -> None:
        stored = {name: getattr(self, name) for name in _STORED} | {"area": vars(self.area)}
        make_private_folder(self.file.parent)
        # Not synced, since every command would wait for that. It has only to outlast a process.
        (draft := self.file.with_suffix(".draft")).write_text(json.dumps(stored))
        draft.replace(self.file)

    def take_remarks(self) -> list[str]:
        """Return the first few unreported remarks, escaped for display, and clear them all."""
        shown, more, self.remarks = self.remarks[:_MOST_REMARKS], len(self.remarks) - _MOST_REMARKS, []
        shown += [f"{more} more files were treated like that. Longwatch's log names them."] * (more > 0)
        return [*map(escape_unprintable, shown)]

    def restore_unmountable(self) -> None:
        """Restore the protected paths that the command may have changed, and leave those of the user."""
        changed = self.area.changed_unmountable()
        by_command = [*filter(self.command.may_have_changed, changed)]
        self.remarks += self.area.restore(by_command)
        by_user = {*changed} - {*by_command}
        self.changed_by_user += sorted(by_user - self.unmountable_by_user)
        self.unmountable_by_user = by_user


class GitGuard:
    """Reverts the changes by which a sandboxed command would make the user's git run a program."""

    def __init__(self, paths: Paths, children: Children, trusted_path: Callable[[], Awaitable[str]]) -> None:
        self.listeners: list[Callable[[str, Note, bool], None]] = []
        """Each takes a chat, a note for its user, and whether to tell its model too."""
        self._paths = paths
        self._folder = paths.sandboxes / "git"
        self.crash_handler = CrashHandler(children, paths)
        self.quarantine = Quarantine(paths)
        self._history = CommitHistory(children, trusted_path)
        self._watches: list[GuardedCommand] = []
        self._indexes: dict[str, RepositoryIndex] = {}
        self._most_watches = watch_limit() // _SHARE_OF_WATCHES
        self._approved: set[str] = set()
        self._placeholders: set[str] = set()
        self._lock = asyncio.Lock()

    @cached_property
    def _baseline(self) -> Baseline:
        return Baseline(self._folder)

    @property
    def created_by_commands(self) -> frozenset[str]:
        """The git folders and `.git` files that commands made. They get no mount, to stay deletable."""
        return self._baseline.created_by_commands

    @contextlib.asynccontextmanager
    async def watching(
        self,
        area: WritableArea,
        chat: str | None,
        for_model: list[str] | None = None,
        listener: WriteListener | None = None,
    ) -> AsyncIterator[None]:
        """Review what is written during the block, which must outlast the command.

        The chat is told what was reverted. With `for_model`, telling the model is left to the caller.
        With the `listener` that the command is started with, its writes are reviewed before they happen,
        and what it never touches counts as the user's.
        """
        if not area.roots:
            yield
            return
        watch = GuardedCommand(self._folder / f"running-{new_id()}.json", area, chat, listener=listener)
        loop = asyncio.get_running_loop()

        async def review_alone(work: ReviewJob) -> None:
            async with self._lock:
                if watch in self._watches:
                    await self._run_review_job(work)

        def review_while_held(work: ReviewJob) -> None:
            asyncio.run_coroutine_threadsafe(review_alone(work), loop).result(_LONGEST_HOLD_SECONDS)

        if listener:
            watch.interceptor = ControlFileInterceptor(watch.command, self._placeholders, review_while_held)
            listener.interceptor = watch.interceptor
        async with self.crash_handler.ready():
            await self._review_and_start_watch(watch)
            has_ended = asyncio.Event()
            following = asyncio.create_task(self._review_until_ended(watch, has_ended, for_model))
            try:
                yield
            finally:
                has_ended.set()
                await wait_despite_cancel(following)

    async def is_control_file(self, area: WritableArea, path: Path) -> bool:
        """Say whether writing this file would change which programs git runs."""
        found = await self._find_repositories(area)
        places = [*map(str, reversed(path.parents)), *found.places]
        return await asyncio.to_thread(_would_change_what_git_runs, path, places)

    async def committed_controls(
        self, git: Git, top: str, worktree: str, users_commits: Iterable[str]
    ) -> CommittedControls:
        """Prepare to check a worktree's commits for what git would run in the user's checkout at `top`."""
        finder = ControlFileFinder()
        found = await asyncio.to_thread(lambda: [*finder.controls([top])])
        repository = finder.work_trees.get(top, "")
        controls = {
            (place, each._replace(path=place + each.path.removeprefix(top)))
            for each in found
            if each.kind is not ControlKind.REPOSITORY and finder.tracker_of(each.path) == (repository, top)
            for place in (top, worktree)
        }
        users = {*users_commits, *self._baseline.users_refs.get(repository, {}).values()}
        return CommittedControls(git, controls, users, self._baseline)

    def approve(self, path: Path) -> None:
        """Let the next change to this file stay, although a command is running."""
        self._approved.add(str(path))

    async def review_after_crash(self) -> None:
        """Finish the reviews that a dead runtime left. Its commands must be dead too."""
        self._watches = [each for each in self._load_leftovers() if not each.has_ended]
        for watch in [*self._watches]:
            if self._baseline.was_damaged:  # Each of the user's own hooks would look new, and be removed.
                watch.remarks.append(
                    "Git's hooks and config could not be checked after a crash, because Longwatch's record "
                    "of them is damaged. Check them before you use git."
                )
            else:
                await self._review_after_command(watch)
        for watch in self._watches:
            watch.has_ended = True
            watch.save()
        self._watches = []

    async def recover(self) -> None:
        """Finish at start-up any review that the crash handler did not, and tell the chats the results."""
        if not self._folder.exists():
            return
        try:
            await self.review_after_crash()
            for watch in self._load_leftovers():
                self._report_remarks(watch, None)
                watch.file.unlink()
            await asyncio.to_thread(self._baseline.prune)
            await asyncio.to_thread(self.quarantine.remove_old)
        except (OSError, UserError):
            log.exception("The repositories could not be reviewed after a crash")

    def _load_leftovers(self) -> list[GuardedCommand]:
        """Load the watches of a dead runtime. A power cut may have damaged one, which is then deleted."""
        watches = []
        for file in self._folder.glob("running-*.json"):
            try:
                watches.append(GuardedCommand.load(file))
            except DAMAGE_ERRORS as error:
                log.warning("%s is damaged, so its command cannot be reviewed: %r", file, error)
                file.unlink(missing_ok=True)
        return watches

    async def _review_and_start_watch(self, watch: GuardedCommand) -> None:
        found = await self._find_repositories(watch.area)
        try:
            async with self._lock:
                await self._review_area(watch, found, note_refs=True)
                self._approved.clear()
                watch.locked = found.locked
                watch.save()
                self._watches.append(watch)
        except OSError as error:
            raise UserError(
                f"Git's hooks and config could not be recorded, so nothing ran: {error}."
            ) from error

    async def _review_until_ended(
        self, watch: GuardedCommand, has_ended: asyncio.Event, for_model: list[str] | None
    ) -> None:
        """Review now and then, as a terminal may run for days. At the end, review and drop the watch."""
        pause = _TICK_SECONDS
        while not watch.has_ended:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(has_ended.wait(), pause)
            began, is_last = time.monotonic(), has_ended.is_set()
            try:
                await self._review_drafts(watch, is_last=is_last)
                await (self._review_after_command(watch) if is_last else self._review_during_command(watch))
            except Exception as error:
                log.exception("The repositories could not be reviewed")
                watch.remarks += [f"Git's hooks and config could not be checked ({error!r})."] * is_last
            watch.has_ended, pause = is_last, max(_TICK_SECONDS, 10 * (time.monotonic() - began))
            self._report_remarks(watch, for_model)
        self._watches.remove(watch)
        watch.file.unlink(missing_ok=True)

    async def _review_drafts(self, watch: GuardedCommand, *, is_last: bool) -> None:
        if watch.interceptor and (watch.interceptor.drafts or (is_last and self._placeholders)):
            async with self._lock:
                await self._run_review_job(partial(watch.interceptor.review_drafts, is_last=is_last))

    async def _review_during_command(self, watch: GuardedCommand) -> None:
        found = await self._find_repositories(watch.area)
        async with self._lock:
            await self._review_area(watch, found, note_refs=False)

    async def _review_after_command(self, watch: GuardedCommand) -> None:
        """Make readable the folders that the command locked, then review its area for the last time."""
        found, tried = await self._find_repositories(watch.area), {*watch.locked}
        while locked := {*found.locked} - tried:
            tried |= locked
            watch.remarks += (
                f"{each} was made unreadable, which could hide a git repository. Its owner can read it again."
                for each in sorted(locked)
                if _make_readable(Path(each))
            )
            found = await self._find_repositories(watch.area)
        async with self._lock:
            await self._review_area(watch, found, note_refs=True)

    async def _run_review_job(self, work: ReviewJob) -> ControlFileReview:
        """Run some work with a new review on a thread, and pass the review's remarks to the watches."""
        loop, baseline, watches = asyncio.get_running_loop(), self._baseline, [*self._watches]

        def is_in_history(repository: str, name: str, content: bytes) -> bool:
            commits = {*baseline.users_refs.get(repository, {}).values()}
            asking = self._history.has_version(repository, commits, name, content)
            return asyncio.run_coroutine_threadsafe(asking, loop).result()

        running = [each.command for each in watches]
        review = ControlFileReview(
            baseline, running, self._approved, self._placeholders, self._paths, is_in_history
        )
        try:
            await wait_despite_cancel(reviewing := loop.run_in_executor(None, work, review))
            reviewing.result()
        finally:
            for path, remark in review.remarks:
                for each in _newest_of_each_chat(watches, path):
                    each.remarks += [remark] * (remark not in each.remarks)
            for path in review.changed_by_user:
                for each in _newest_of_each_chat(watches, path):
                    each.changed_by_user.append(path)
        return review

    async def _review_area(self, watch: GuardedCommand, found: FoundRepositories, *, note_refs: bool) -> None:
        """Revert unapproved changes to the area's control files, and warn of refs that hold any."""
        watches = [*self._watches]
        running = [each.command for each in watches]

        def run(review: ControlFileReview) -> None:
            if watch in watches:
                watch.restore_unmountable()
            controls = review.run(watch.area.roots, found.places)
            if watch.interceptor:
                watch.interceptor.note_controls(controls, is_whole=True)
            if watch.listener:
                watch.listener.prune_paths()

        review = await self._run_review_job(run)
        for repository, controls in review.tracked_controls.items():
            able = [each for each in running if each.area.can_write(repository)]
            if note_refs or any(each.may_have_changed(repository) for each in able):
                moved = await self._record_refs(repository, is_users=not able)
                for warning in await self._check_refs(repository, controls, moved) if able and moved else ():
                    for each in _newest_of_each_chat(watches, repository):
                        each.remarks.append(f"In {repository.removesuffix(os.sep + '.git')}: {warning}")
        self._baseline.save()

    async def _check_refs(
        self, repository: str, controls: set[tuple[str, Control]], refs: dict[str, str]
    ) -> list[str]:
        """Return warnings about the refs whose checkout would change what git runs."""
        users = {*self._baseline.users_refs.get(repository, {}).values()}
        git = await self._history.git_in(repository)
        try:
            return await CommittedControls(git, controls, users, self._baseline).warnings(refs)
        except UserError as error:
            return [f"{wording.listed([*refs])} could not be checked for git hooks. {error}"]

    async def _record_refs(self, repository: str, *, is_users: bool) -> dict[str, str]:
        """Record a repository's refs, and return those that are new or have moved."""
        baseline, refs = self._baseline, await self._history.refs(repository)
        seen = baseline.seen_refs.get(repository, {})
        if refs == seen:
            return {}
        if is_users and refs and seen is not None:  # Without those, a command may have moved any ref.
            old = {*seen.values()}
            users = baseline.users_refs.setdefault(repository, {})
            users |= {name: commit for name, commit in refs.items() if commit not in old}
        baseline.seen_refs[repository], baseline.is_changed = refs, True
        return dict(sorted((refs or {}).items() - (seen or {}).items()))

    async def _find_repositories(self, area: WritableArea) -> FoundRepositories:
        """Return the repositories in the roots and above them, and update the cached indexes."""
        places, locked = [], []
        for root in area.roots:
            index = self._indexes.pop(root, None)
            hidden = {each for each in area.hidden if is_below(each, root)}
            if index is None or index.hidden != hidden:
                index = RepositoryIndex(root, hidden)
            most_watches = self._most_watches - sum(each.watch_count for each in self._indexes.values())
            self._indexes[root] = index
            found = index.result_if_unchanged() or await asyncio.to_thread(index.refresh, most_watches)
            places += [*map(str, reversed(Path(root).parents)), *found.places]
            locked += found.locked
        in_use = {root for each in self._watches for root in each.area.roots}
        for root in {*[*self._indexes][:-_MOST_INDEXES]} - in_use:
            del self._indexes[root]
        return FoundRepositories(places, locked)

    def _report_remarks(self, watch: GuardedCommand, for_model: list[str] | None) -> None:
        if watch.changed_by_user:
            names, watch.changed_by_user = wording.listed(sorted({*watch.changed_by_user}), _MOST_REMARKS), []
            text = f"A change to {names} came from outside the sandbox, so it stays."
            self._notify_chat(watch, Note(text=escape_unprintable(text)), tell_model=False)
        if watch.remarks:
            log.info("After a sandboxed command: %r", watch.remarks)
            remarks = watch.take_remarks()
            if for_model is not None:
                for_model += remarks
            note = Note(text="\n".join(remarks), level="warning")
            self._notify_chat(watch, note, tell_model=for_model is None)

    def _notify_chat(self, watch: GuardedCommand, note: Note, *, tell_model: bool) -> None:
        with contextlib.suppress(UserError):  # The chat may be gone, or the disk full.
            for listener in self.listeners:
                if watch.chat:
                    listener(watch.chat, note, tell_model)


def _newest_of_each_chat(watches: Iterable[GuardedCommand], path: str) -> Iterable[GuardedCommand]:
    """Return, for each chat, the newest of its commands that can write to a path."""
    return {each.chat: each for each in watches if each.area.can_write(path)}.values()


def _would_change_what_git_runs(path: Path, places: Iterable[str]) -> bool:
    for folder, name in zip(path.parents, reversed(path.parts), strict=False):
        if is_git_folder(str(folder), adding=name) and not is_git_folder(str(folder)):
            return True
    written = str(path)
    return any(each.covers(written) or _is_the_same_file(each.path, path) for each in control_files(places))


def _is_the_same_file(one: str, other: Path) -> bool:
    try:
        return other.samefile(one)
    except OSError:
        return False


def _make_readable(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        if stat.S_ISDIR(mode := os.lstat(folder).st_mode):
            folder.chmod(mode | stat.S_IRUSR | stat.S_IXUSR)
            return True
    return False
