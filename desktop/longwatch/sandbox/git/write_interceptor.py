"""Reviews a command's writes to git's control files before they happen, so that git never sees them."""

# `concerns` runs for every write of a command, and pathlib is several times slower.
# ruff: noqa: PTH113, PTH114, PTH118, PTH120

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Final

from longwatch.sandbox.git.baseline import Version
from longwatch.sandbox.git.control_files import LARGEST_BYTES, Control, ControlKind, is_git_folder
from longwatch.sandbox.git.review import ControlFileReview, RunningCommand, put_version
from longwatch.system.nofollow import open_parent

if sys.platform != "win32":
    import fcntl


def _lock(file: int) -> None:
    """Lock a file until the last copy of its descriptor is closed. Raises OSError if it is locked."""
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


class ControlFileDraft:
    """A file with no name, which a command writes in place of a control file."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self._path = path
        self._file = os.fdopen(descriptor, "r+b")
        self._name = f"/proc/self/fd/{descriptor}"

    @staticmethod
    def open(path: Path, flags: int, mode: int) -> tuple["ControlFileDraft", int]:
        """Do as `os.open` would, but leave the file's bytes alone, and return a descriptor of a draft.

        A new file is created empty, so that the command finds it there.
        """
        if sys.platform != "linux":
            raise NotImplementedError("Only Linux holds a command's writes.")
        with open_parent(path) as (folder, name):
            # This raises what the command's own call would.
            real = os.open(name, flags & ~os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=folder)
            os.close(real)
            try:
                draft = ControlFileDraft(path, os.open(".", os.O_TMPFILE | os.O_RDWR, 0o600, dir_fd=folder))
            except OSError:  # Not every file system has those.
                draft = ControlFileDraft(path, os.memfd_create("draft"))
        if now := Version.at(str(path)):
            draft._file.write(b"" if flags & os.O_TRUNC else now.content or b"")
            draft._file.flush()
            mode = now.mode
        theirs = os.open(draft._name, flags & (os.O_ACCMODE | os.O_APPEND))
        _lock(theirs)
        os.fchmod(theirs, mode & 0o777)
        return draft, theirs

    @property
    def is_closed_by_command(self) -> bool:
        try:
            _lock(self._file.fileno())
        except (OSError, ValueError):
            return False
        return True

    def version(self) -> Version:
        self._file.seek(0)
        mode = stat.S_IMODE(os.fstat(self._file.fileno()).st_mode)
        return Version.of(stat.S_IFREG | mode, self._file.read(LARGEST_BYTES + 1))

    def link_into_place(self) -> bool:
        """Try to give this very file the path, since a checkout notes its inode and time in git's index."""
        with contextlib.suppress(OSError), open_parent(self._path) as (folder, name):
            os.unlink(name, dir_fd=folder)
            os.link(self._name, name, dst_dir_fd=folder, follow_symlinks=True)
            return True
        return False

    def close(self) -> None:
        self._file.close()


ReviewJob = Callable[[ControlFileReview], None]

_PARTS_OF_A_REPOSITORY: Final = frozenset((".git", "head", "objects", "refs", "commondir"))
_INTERCEPTED: Final = (ControlKind.CONFIG, ControlKind.PROGRAM, ControlKind.POINTER, ControlKind.LINK)


class ControlFileInterceptor:
    """The `WriteInterceptor` of one command's write listener.

    A write that may not stay seems to succeed, as it would if a review took it back afterwards.
    """

    def __init__(
        self, command: RunningCommand, placeholders: set[str], review: Callable[[ReviewJob], None]
    ) -> None:
        """`review` runs some work while no other review does, and waits for it."""
        self.drafts: dict[ControlFileDraft, str] = {}
        self._command = command
        self._placeholders = placeholders
        self._own_placeholders: set[str] = set()
        self._review = review
        self._recent: set[Control] = set()
        """What was learnt since the last whole review, which may have begun too early to find it."""
        self._new_trees: set[str] = set()
        self._kinds: dict[str, ControlKind] = {}
        self._hooks: tuple[str, ...] = ()
        self._guarded_paths: set[str] = set()
        """Each control file and each folder above one. All these paths are casefolded."""

    def note_controls(self, controls: Collection[Control], *, is_whole: bool = False) -> None:
        """Take note of the control files that a review has found, in the whole area or in a part."""
        self._recent |= {*controls}
        kinds = {each.path.casefold(): each.kind for each in self._recent}
        hooks = {f"{path}/" for path, kind in kinds.items() if kind is ControlKind.HOOKS}
        guarded_paths: set[str] = set()
        for path in kinds:
            while path not in guarded_paths:
                guarded_paths.add(path)
                path = os.path.dirname(path)
        if is_whole:
            self._recent = set()
        else:
            kinds, hooks = self._kinds | kinds, {*self._hooks, *hooks}
            guarded_paths |= self._guarded_paths
        self._kinds, self._hooks, self._guarded_paths = kinds, (*hooks,), guarded_paths

    def concerns(self, written: str) -> bool:
        """Whether a write to this path could create or change a control file."""
        above, _, name = (path := written.casefold()).rpartition("/")
        return (
            path in self._guarded_paths
            or path.startswith(self._hooks)
            or name in _PARTS_OF_A_REPOSITORY
            or above in self._new_trees
        ) and self._command.area.can_write(written)

    def names_of_concern(self, folder: str) -> Collection[str] | None:
        folder = folder.casefold()
        if self.drafts or f"{folder}/".startswith(self._hooks) or folder in self._new_trees:
            return None
        guarded = map(os.path.split, self._guarded_paths if folder in self._guarded_paths else ())
        return _PARTS_OF_A_REPOSITORY.union(name for above, name in guarded if above == folder)

    def before_create(self, path: str) -> None:
        """Start guarding the control files of a repository that this path is about to create."""
        above, name = os.path.split(path)
        assumed = ""
        if name.casefold() == ".git" and not os.path.lexists(path):
            assumed = path
        elif is_git_folder(above, adding=name) and not is_git_folder(above):
            assumed = above
        elif above.casefold() not in self._new_trees:
            return
        # A worktree's hooks are known only once git has linked it to its repository, and begins to fill it.
        self._new_trees.discard(above.casefold())
        self._review(lambda review: self.note_controls(review.run_assuming(self._command, above, assumed)))
        if assumed == path:
            self._new_trees.add(above.casefold())

    def open(self, path: str, flags: int, mode: int) -> int | None:
        exists = os.path.lexists(path)
        # Git reads a new worktree's `commondir` straight back, so that one cannot wait in a draft.
        is_of_a_worktree = path.endswith("/commondir") and Path(path).parent.parent.name == "worktrees"
        if not self._guarded_kind(path) or is_of_a_worktree or (exists and not os.path.isfile(path)):
            return None
        if not exists:
            self._expect_placeholder(path)
        draft, descriptor = ControlFileDraft.open(Path(path), flags, mode)
        self.drafts[draft] = path
        return descriptor

    def write_finished_drafts(self) -> None:
        if any(each.is_closed_by_command for each in [*self.drafts]):
            self._review(self.review_drafts)

    def review_drafts(self, review: ControlFileReview, *, is_last: bool = False) -> None:
        """Put in place what may stay of each draft that the command has closed."""
        for draft, path in self.drafts.copy().items():
            if is_last or draft.is_closed_by_command:
                try:
                    with contextlib.closing(draft):
                        allowed = self._review_version(review, path, written := draft.version())
                        if allowed and (there := Version.at(path)):
                            is_new = allowed is written and there.content == b""
                            if not (is_new and draft.link_into_place()) and there.digest != allowed.digest:
                                put_version(Path(path), allowed)
                            self._placeholders.discard(path)
                except OSError as error:
                    review.remarks.append((path, f"{path} could not be written: {error.strerror}."))
                finally:
                    del self.drafts[draft]
        for path in self._own_placeholders & self._placeholders if is_last else ():
            with contextlib.suppress(OSError):
                if (there := Version.at(path)) and there.content == b"":
                    put_version(Path(path), None)
            self._placeholders.discard(path)

    def before_move(self, source: str, target: str, save: Callable[[str], object]) -> None:
        """Empty each file that the move would make a refused control file, and track moved controls."""

        def replace_refused(review: ControlFileReview) -> None:
            for file, path in files.items():
                if (now := Version.at(file)) and self._review_version(review, path, now, file) is None:
                    self._expect_placeholder(path)
                    put_version(Path(file), Version.of(stat.S_IFREG | 0o644, b""))

        # Any other path is on another mount, so the move fails. It may also mean another file out here.
        if not self._command.area.can_write(source):
            return
        if self.concerns(target):
            self.before_create(target)
            moved = ((each, target + each.removeprefix(source)) for each in _paths_at_and_below(source))
            if files := {file: path for file, path in moved if self._is_guarded(path, file)}:
                for file in files:
                    save(file)
                self._review(replace_refused)
        old = f"{source.casefold()}/"
        if below := [
            Control(kind, f"{target}/{path.removeprefix(old)}")
            for path, kind in self._kinds.items()
            if path.startswith(old)
        ]:
            self._review(lambda _: self.note_controls(below))

    def allows_symlink(self, path: str, text: str) -> bool:
        is_guarded = self._guarded_kind(path) or path.casefold() in self._guarded_paths
        link = Version.of(stat.S_IFLNK | 0o777, os.fsencode(text))
        return not is_guarded or os.path.lexists(path) or self._allows_unaltered(path, link)

    def allows_mode(self, path: str, mode: int) -> bool:
        now = Version.at(path) if self._guarded_kind(path) is ControlKind.PROGRAM else None
        if not now or now.content is None or now.mode & 0o111 or not mode & 0o111:
            return True
        is_placeholder = not now.content and path in self._placeholders
        return is_placeholder or self._allows_unaltered(path, Version.of(stat.S_IFREG | mode, now.content))

    def before_hard_link(self, path: str) -> None:
        """Refuse a hard link with EXDEV if the path is a guarded control file."""
        # Its other name could be written unseen. Programs answer this error with a copy.
        if self._guarded_kind(path):
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))

    def _allows_unaltered(self, path: str, version: Version) -> bool:
        allowed: list[Version | None] = []
        self._review(lambda review: allowed.append(self._review_version(review, path, version)))
        return allowed[0] is version

    def _review_version(
        self, review: ControlFileReview, path: str, version: Version, file: str = ""
    ) -> Version | None:
        control = Control(self._guarded_kind(path) or ControlKind.PROGRAM, path)
        return review.review_version(control, version, self._command, file)

    def _is_guarded(self, path: str, file: str) -> bool:
        is_link = os.path.islink(file)
        return bool(self._guarded_kind(path) and (is_link or os.path.isfile(file))) or (
            is_link and path.casefold() in self._guarded_paths
        )

    def _guarded_kind(self, path: str) -> ControlKind | None:
        """Return the kind of control that a file at this path would be, if it is one that is intercepted."""
        if (kind := self._kinds.get(path := path.casefold())) in _INTERCEPTED:
            return kind
        folders = (Control(ControlKind.HOOKS, each[:-1]) for each in self._hooks if path.startswith(each))
        return ControlKind.PROGRAM if any(each.covers(path) for each in folders) else None

    def _expect_placeholder(self, path: str) -> None:
        self._placeholders.add(path)
        self._own_placeholders.add(path)


def _paths_at_and_below(path: str) -> Iterable[str]:
    yield path
    if not os.path.islink(path):
        for folder, folders, files in os.walk(path):
            yield from (os.path.join(folder, name) for name in (*folders, *files))
