"""What runs changed in their folders, as clients see it."""

from typing import Final, Literal

from longwatch.core import wording
from longwatch.core.record import Record

WORKTREE: Final = "longwatch worktree"
"""The origin of the prompt about a worktree. No tool, server or plugin can have such a name."""
OUT_OF_REACH: Final = "Caches and effects outside the folder, such as a push, are not undone."


class Scope(Record):
    """Selects file changes: those of a run, or else of a chat."""

    run: str | None = None
    chat: str | None = None
    since: int = 0
    """Only those made after the event with this number, such as a message."""
    paths: tuple[str, ...] = ()
    """Only those of these files, or below these folders. A renamed file goes by either name."""
    without: tuple[str, ...] = ()
    """Not those of these files, or below these folders."""


class FileChange(Record):
    path: str
    """Relative to the chat's folder, unless the file lies elsewhere."""
    how: Literal["added", "deleted", "modified", "renamed"]
    was: str | None = None
    """The path that it was renamed from."""
    kind: Literal["text", "binary", "long", "missing", "link", "folder", "repository"] = "text"
    """Long is text that is too long to compare, and a missing one has no copy. A repository is a `.git`."""
    details: tuple[str, ...] = ()
    """For a repository, what changed in it, such as `main: 1a2b3c4 → 5d6e7f8`."""
    added: int = 0
    removed: int = 0
    """Lines. For a repository, `removed` counts the refs, logs and object files that lost something."""
    size: int = 0
    modes: tuple[int, int] | None = None
    """Before and after, if they differ."""
    undone: bool = False
    shared: bool = False
    """Whether something else may have been writing at the time, so that the change may not be the run's."""
    ignored: bool = False
    """Whether git ignores it. These come last."""
    history_deleted: bool = False
    """For a repository, whether its history was deleted, and not only moved or packed."""


class Unkept(Record):
    """A file or folder of which no copy is kept."""

    path: str
    why: str

    def __str__(self) -> str:
        return f"{self.path} ({self.why})"


class ChangeSet(Record):
    files: tuple[FileChange, ...] = ()
    more: int = 0
    """How many further files are left out because the list is too long."""
    unkept: tuple[Unkept, ...] = ()
    """What was seen to change, but cannot be shown or undone."""
    caches: tuple[str, ...] = ()
    """The folders that changed, but that a tool can rebuild. They are not undone."""
    skipped: tuple[Unkept, ...] = ()
    """What is too large or cannot be read, so that changes in it may go unseen."""
    pruned: bool = False
    """Whether older changes were dropped to keep the store within its limit."""


class Rewrite(Record):
    """The result of an undo or a redo, or with `trial`, what the result would be."""

    outcome: Literal["done", "nothing", "conflict", "shared"]
    """Files are written only if it is done. Shared ones wait for a confirmation."""
    paths: tuple[str, ...] = ()
    """The files that are written, or that conflict, or that are shared, depending on the outcome."""
    deleted: tuple[str, ...] = ()
    """The paths that go to the trash."""
    merged: tuple[str, ...] = ()
    """The paths in which later edits are kept."""
    renamed: tuple[tuple[str, str], ...] = ()
    """The renamed files, as pairs of the present name and the new name."""
    refs: tuple[str, ...] = ()
    """What happens to git's branches, tags and stash, such as `main: 5d6e7f8 → 1a2b3c4`."""
    left: tuple[Unkept, ...] = ()
    """What stays as it is, and why."""
    failed: bool = False
    """Whether a file in `left` should have been written, and could not be."""

    def describe(self, verb: Literal["undo", "redo", "apply", "finish"]) -> str:
        named, files = wording.listed(self.paths), wording.count(len(self.paths), "file")
        if self.outcome == "conflict":
            return f"Nothing was written, since later edits conflict with this in {named}."
        if self.outcome == "shared":
            return f"It is not certain that the agent changed {named}: something else may have written there."
        past = {"undo": "Undid", "redo": "Redid", "apply": "Applied", "finish": "Finished"}[verb]
        nothing = "Nothing was written." if self.failed else f"There is nothing to {verb}."
        said = [f"{past} the changes to {files}: {named}." if self.paths else nothing]
        said += [f"In git, {wording.listed(self.refs)}."] if self.refs else []
        said += [f"Later edits were kept in {wording.listed(self.merged)}."] if self.merged else []
        said += [f"Left as it is: {wording.listed([*map(str, self.left)])}."] if self.left else []
        return " ".join(said)


class Worktree(Record):
    """A copy of a repository's files that a chat works in for the time being."""

    origin: str
    """The chat's own folder."""
    top: str
    """The worktree's root."""
    repository: str
    """The root of the files that it was copied from."""
    git_folder: str
    """The worktree's git folder in the repository. Its `.git` file, which names that, is not trusted."""
    base: str
    """The commit that it began with."""
    snapshot: str = ""
    """The git tree of all that it began with, untracked files too. The repository does not have that tree."""

    @property
    def folder(self) -> str:
        """The folder in the worktree that corresponds to the chat's own folder."""
        return self.top + self.origin.removeprefix(self.repository)
