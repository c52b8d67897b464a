"""The methods for reviewing and undoing what runs changed."""

from longwatch.core.access import Level
from longwatch.core.changes import ChangeSet, Rewrite, Scope
from longwatch.rpc.requests import Mutation, Request


class ListChanges(Request[ChangeSet]):
    """The files that changed, by path."""

    method = "changes.list"
    needs = Level.MEMBER
    scope: Scope


class DiffChanges(Request[str]):
    """The same as a unified diff."""

    method = "changes.diff"
    needs = Level.MEMBER
    scope: Scope


class UndoChanges(Mutation[Rewrite]):
    """Take changes back and keep later edits. With `trial` it only says what would happen."""

    method = "changes.undo"
    needs = Level.TRUSTED
    scope: Scope
    trial: bool = False
    confirmed: bool = False
    """Also those made while something else was writing."""


class RedoChanges(Mutation[Rewrite]):
    """Make changes again that were undone. With `trial` it only says what would happen."""

    method = "changes.redo"
    needs = Level.TRUSTED
    scope: Scope
    trial: bool = False
