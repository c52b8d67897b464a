"""Compares git's control files with the baseline, and reverts what a command may not change."""

# This runs before and after every command, and pathlib is several times slower.
# ruff: noqa: PTH111, PTH101, PTH118, PTH120

import contextlib
import os
import re
import stat
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.core import wording
from longwatch.sandbox.git import config
from longwatch.sandbox.git.baseline import Accepted, Baseline, Version
from longwatch.sandbox.git.control_files import (
    LARGEST_BYTES,
    Control,
    ControlFileFinder,
    ControlKind,
    is_below,
    is_below_any,
    link_chain,
    local_path,
)
from longwatch.sandbox.git.quarantine import Quarantine
from longwatch.sandbox.writable_area import WritableArea, move_aside, temporarily_writable
from longwatch.sandbox.writes import WriteListener
from longwatch.system.files import replace_file
from longwatch.system.git import pointer_target
from longwatch.system.nofollow import open_file, open_parent
from longwatch.system.paths import Paths


class RunningCommand(NamedTuple):
    """A command under review, and the listener that has seen its writes, if it has one."""

    area: WritableArea
    chat: str | None
    listener: WriteListener | None

    def may_have_changed(self, path: str) -> bool:
        """Say whether the command may have changed what is at or below a path, by that name.

        Ask after the path is read: a write is seen before it happens.
        """
        if self.listener is None:
            return True
        path = path.casefold()  # The disk may ignore case.
        inside = os.path.join(path, "")
        # The copies are atomic, and the listener's thread goes on adding.
        moved = [each.casefold() for each in self.listener.moved_or_chmodded.copy()]
        written = map(str.casefold, self.listener.written.copy())
        return any(each == path or each.startswith(inside) for each in (*moved, *written)) or any(
            is_below(path, each) for each in moved if path.startswith(each)
        )


_EXEC_STEP: Final = re.compile(rb"[ \t]*(x|exec)\s")
_WRITING_SECONDS: Final = 0.05


@dataclass(eq=False)
class ControlFileReview:
    """One pass over a folder's repositories.

    A change counts as a command's if one that is running may have made it, and otherwise as the user's.
    """

    _baseline: Baseline
    _running: Sequence[RunningCommand]
    _approved: set[str]
    """The files that the user let a tool write."""
    _placeholders: Collection[str]
    """The empty files that stand for a version which was never put in place."""
    _paths: Paths
    _is_in_history: Callable[[str, str, bytes], bool]

    def __post_init__(self) -> None:
        self.remarks: list[tuple[str, str]] = []
        """Warnings about the changes of commands, each after the path that it is about."""
        self.changed_by_user: list[str] = []
        """The files whose change would have been taken back, had a running command touched them."""
        self.tracked_controls: dict[str, set[tuple[str, Control]]] = {}
        """For a git folder, the control files that a checkout may change, each after its work tree's top."""
        self._quarantine = Quarantine(self._paths)
        self._finder = ControlFileFinder()
        self._has_waited = False
        self._redirected_by: list[RunningCommand] = []
        """The commands that this pass has found to have changed where git looks for control files."""

    def run(self, roots: Collection[str], places: Iterable[str]) -> Collection[Control]:
        """Review all the roots' repositories, which are at `places`, and return their controls."""
        found = self._accept_or_revert_all(roots, places)
        met = {each.path for each in found}
        for control, is_inside in found.items():  # Only now, since a config is met before its work tree.
            tracker = control.kind is not ControlKind.REPOSITORY and self._finder.tracker_of(control.path)
            if tracker:
                repository, top = tracker
                if is_inside or repository in roots:
                    self.tracked_controls.setdefault(repository, set()).add((top, control))
        for path, known in [*self._baseline.files.items()]:
            if known.digest and path not in met and is_below_any(path, roots):
                self._baseline.accept(path, None)
        return found

    def run_assuming(self, command: RunningCommand, place: str, assumed: str) -> Collection[Control]:
        """Review one place as if a command had made the git folder `assumed`, and return its controls."""
        self._finder, self._redirected_by = ControlFileFinder(assumed), [command]
        return self._accept_or_revert_all(command.area.roots, [place])

    def review_version(
        self, control: Control, now: Version, command: RunningCommand, file: str
    ) -> Version | None:
        """Return `now` if a command may write it. Otherwise quarantine it, and return what takes its place.

        `file` is where that version is, if it has a name.
        """
        path = control.path
        is_accepted = now.digest == self._baseline.files.get(path, Accepted()).digest
        if is_accepted or not self._is_new_version(path, now):
            return now
        if not (objection := self._objection(control, now, command.area.roots)):
            return now
        self._finder = ControlFileFinder()
        list(self._finder.controls(map(str, reversed(Path(path).parents))))  # To learn who tracks the file.
        if self._is_from_users_commits(path, now):
            return now
        return self._revert(path, now, [command], *objection, file=file)

    def _accept_or_revert_all(self, roots: Collection[str], places: Iterable[str]) -> dict[Control, bool]:
        """Review the roots' control files. Return all that were found, each with whether it is inside."""
        met, found = set(), {}
        for control in self._finder.controls(places):
            path = control.path
            found[control] = is_inside = is_below_any(path, roots)
            if is_inside and path not in met and control.kind is not ControlKind.HOOKS:
                met.add(path)
                self._accept_or_revert(control)
        return found

    def _accept_or_revert(self, control: Control) -> None:
        path, baseline = control.path, self._baseline
        now, known = Version.at(path), baseline.files.get(path, Accepted())
        identity = (now.digest, now.inode, now.has_other_names) if now else ("", 0, False)
        if identity == (known.digest, known.inode, known.has_other_names):
            return None
        if now and now.content == b"" and path in self._placeholders:
            return None
        able = [each for each in self._running if each.area.can_write(path)]
        roots, suspects = [root for each in able for root in each.area.roots], self._suspects(able, path, now)
        is_unchanged = now is not None and now.digest == known.digest
        if control.kind is not ControlKind.PROGRAM and not is_unchanged:
            self._redirected_by += (each for each in suspects if each not in self._redirected_by)
        if now is None or is_unchanged or path in self._approved:
            self._approved.discard(path)
        elif not suspects:
            baseline.created_by_commands -= {path, above := os.path.dirname(path), os.path.dirname(above)}
            if able and self._is_new_version(path, now) and self._objection(control, now, roots):
                self.changed_by_user.append(path)
        elif control.kind is ControlKind.REPOSITORY:
            baseline.created_by_commands |= {path}
        elif self._is_new_version(path, now):
            if control.kind is ControlKind.POINTER and not known.digest:
                baseline.created_by_commands |= {path}
            if objection := self._objection(control, now, roots):
                if not self._has_waited:  # A checkout may be half way through writing it.
                    self._has_waited = True
                    time.sleep(_WRITING_SECONDS)
                    return self._accept_or_revert(control)
                if not self._is_from_users_commits(path, now):
                    put = self._revert(path, now, suspects, *objection, file=path)
                    if put and (written := Version.at(path)) and written.content == put.content:
                        baseline.accept(path, written)
                    return None
                remark = f"Git runs or obeys {path}, which is now as in another of the user's commits."
                self.remarks.append((path, remark))
        return baseline.accept(path, now)

    def _suspects(self, able: list[RunningCommand], path: str, now: Version | None) -> list[RunningCommand]:
        """Return those of the commands able to write a path that may have caused its change."""
        known = self._baseline.files.get(path, Accepted())
        if known.has_other_names or (now and now.has_other_names):
            return able  # A listener sees only the name that was used.
        # A file that was written earlier becomes a control file untouched, if a command leads git to it.
        redirecting = () if known.digest else self._redirected_by
        return [each for each in able if each in redirecting or each.may_have_changed(path)]

    def _is_new_version(self, path: str, now: Version) -> bool:
        return not stat.S_ISDIR(now.mode) and not self._baseline.was_accepted_before(path, now)

    def _objection(
        self, control: Control, now: Version, roots: Sequence[str]
    ) -> tuple[str, bytes | None] | None:
        """Say what is wrong with this version, if anything is, and what part of its content may stay."""
        path, content = control.path, now.content
        before = version.content or b"" if (version := self._baseline.accepted_version(path)) else b""
        whole = f"{path} changed during a sandboxed command, and git would run or obey it outside the sandbox"
        if content is None or len(content) > LARGEST_BYTES or stat.S_ISLNK(now.mode):
            return whole, None
        match control.kind:
            case ControlKind.CONFIG if (entries := config.parse(content)) is not None:
                old = {(each.key, each.value) for each in config.parse(before) or ()}
                new = (each for each in entries if (each.key, each.value) not in old)
                if not (refused := [each for each in new if not self._is_allowed_setting(each, path, roots)]):
                    return None
                keys = wording.listed([wording.one_line(each.key, 80) for each in refused])
                remark = f"{path} gained {keys} during a sandboxed command. Git could run a program for that"
                return remark, config.remove_entries(content, refused)
            case ControlKind.POINTER:
                target = pointer_target(path, content)
                if not target or _resolves_within(roots, target, os.path.dirname(path)):
                    return None
                return f"{path} changed during a sandboxed command, and sends git outside the folder", None
            case ControlKind.REBASE_STEPS:
                lines, old_lines = content.split(b"\n"), {*before.split(b"\n")}
                kept = [line for line in lines if line in old_lines or not _EXEC_STEP.match(line)]
                remark = f"{path} gained exec steps during a sandboxed command. Git would run them later"
                return None if kept == lines else (remark, b"\n".join(kept))
            case ControlKind.MERGE_STRATEGY if re.fullmatch(rb"[\w-]*\s*", content):
                return None
        return whole, None

    def _is_allowed_setting(self, entry: config.ConfigEntry, file: str, roots: Sequence[str]) -> bool:
        repository = os.path.dirname(file)
        if entry.key == "core.worktree":
            # A submodule needs it. Any other value would have the user's next checkout write where it says.
            points_back = _work_tree_points_to(repository, entry.value)
            return points_back and _resolves_within(roots, entry.value, repository)
        if entry.key.endswith("url"):
            # A sandbox's own home and /tmp could hold a repository with hooks, and are not reviewed.
            written = os.path.expanduser(local_path(entry.value))
            bases = (repository, os.path.dirname(repository))
            unreviewed = (str(self._paths.sandboxes), "/proc")
            if any(is_below_any(step, unreviewed) for base in bases for step in link_chain(written, base)):
                return False
        return entry.is_harmless

    def _is_from_users_commits(self, path: str, now: Version) -> bool:
        if not (tracker := self._finder.tracker_of(path)) or now.content is None:
            return False
        return self._is_in_history(tracker[0], os.path.relpath(path, tracker[1]), now.content)

    def _revert(
        self,
        path: str,
        now: Version,
        suspects: list[RunningCommand],
        objection: str,
        rest: bytes | None,
        *,
        file: str,
    ) -> Version | None:
        """Set a version aside, and return what takes its place. That is written to `file`, if it is given."""
        put = self._baseline.accepted_version(path) if rest is None else Version.of(now.mode, rest)
        try:
            kept = self._quarantine.reserve_path(Path(path), {each.chat for each in suspects if each.chat})
            with temporarily_writable(Path(file).parent) if file else contextlib.nullcontext():
                if file and (now.content is None or stat.S_ISLNK(now.mode)):
                    kept = move_aside(Path(file), kept)
                else:
                    replace_file(kept, now.content or b"", private=True)
                if file:
                    put_version(Path(file), put)
        except OSError as error:
            if file != path:  # Nothing has happened yet, so the command's call can still fail.
                raise
            remark = f"{objection}. It could not be undone ({error.strerror}): check it before you use git."
            self.remarks.append((path, remark))
            return None
        undone = "it was put back as it was" if put else "it was removed"
        done = undone if rest is None else "the change was taken out"
        self.remarks.append((path, f"{objection}, so {done}. The changed version is kept as {kept}."))
        return put


def put_version(file: Path, version: Version | None) -> None:
    """Replace a file with this version, or remove it if there is none."""
    if version and version.content is not None and stat.S_ISREG(version.mode):
        replace_file(file, version.content, private=True)
        with open_file(file) as written:
            os.chmod(written.fileno(), version.mode & 0o777)
        return
    with open_parent(file) as (folder, name):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name, dir_fd=folder)
        if version and version.content:
            os.symlink(version.content, name, dir_fd=folder)


def _work_tree_points_to(repository: str, work_tree: str) -> bool:
    top = link_chain(work_tree, repository)[-1]
    pointer = Version.at(os.path.join(top, ".git"))
    named = pointer_target(".git", pointer.content or b"") if pointer else ""
    return link_chain(named or ".git", top)[-1] == repository


def _resolves_within(roots: Sequence[str], written: str, base: str) -> bool:
    return all(is_below_any(step, roots) for step in link_chain(written, base))
