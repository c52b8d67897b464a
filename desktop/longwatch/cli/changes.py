"""`longwatch runs diff`, `undo` and `redo`."""

import sys
from pathlib import Path
from typing import Final, Literal

import click

from longwatch.cli import stdin
from longwatch.cli.invocation import async_json_command, call, host, show, wants_json
from longwatch.cli.output import remark, write
from longwatch.core import wording
from longwatch.core.changes import OUT_OF_REACH, Rewrite, Scope
from longwatch.core.errors import UserError
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.rpc.methods.changes import DiffChanges, ListChanges, RedoChanges, UndoChanges
from longwatch.rpc.methods.runs import GetRun

_run_argument: Final = click.argument("run", metavar="ID")
_paths_argument: Final = click.argument("paths", metavar="[PATH]...", nargs=-1)


@click.command()
@_run_argument
@_paths_argument
@async_json_command
async def diff(run: str, paths: tuple[str, ...]) -> None:
    """Print a run's changes as a unified diff. A PATH starts in the run's folder."""
    scope = _build_scope(run, paths)
    changes, text = await call(ListChanges(scope=scope)), await call(DiffChanges(scope=scope))
    if wants_json():
        show({**dict(changes), "diff": text}, "")
        return
    write(reveal_invisible(text) if sys.stdout and sys.stdout.isatty() else text, data=True)
    notes = {
        "Changed, but not recorded": [*map(str, changes.unkept)],
        "Not watched": [*map(str, changes.skipped)],
        "Caches, which are not undone": [*changes.caches],
        "Folders": [
            f"{each.path} ({'; '.join(each.details) or each.how})"
            for each in changes.files
            if each.kind in ("folder", "repository")
        ],
        "Undone since": [each.path for each in changes.files if each.undone],
    }
    for label, names in notes.items():
        if names:
            remark(f"{label}: {wording.listed(names)}.")
    if changes.pruned:
        remark("Some of its changes are no longer kept.")
    elif not (changes.files or paths) and (await call(GetRun(run=run))).changed:
        remark("Its changes are no longer kept.")  # They went with a worktree, or with a damaged store.
    elif not (changes.files or changes.unkept or changes.caches):
        remark("It changed no such file." if paths else "It changed no file.")


@click.command()
@_run_argument
@_paths_argument
@click.option("--yes", is_flag=True, help="Also what changed while something else was writing.")
@click.option("--keep", metavar="PATH", multiple=True, help="Leave this file or folder as it is.")
@async_json_command
async def undo(run: str, paths: tuple[str, ...], yes: bool, keep: tuple[str, ...]) -> None:
    """Take back a run's changes, and keep later edits."""
    request = UndoChanges(scope=_build_scope(run, paths, keep), confirmed=yes)
    result = await call(request)
    if result.outcome == "shared" and stdin.is_terminal() and not wants_json():
        remark(result.describe("undo"))
        with stdin.interruptible():
            click.confirm("Undo all the same?", abort=True, err=True)
        result = await call(request.but(confirmed=True))
    _report_rewrite(result, "undo")
    remark(OUT_OF_REACH)


@click.command()
@_run_argument
@_paths_argument
@click.option("--keep", metavar="PATH", multiple=True, help="Leave this file or folder as it is.")
@async_json_command
async def redo(run: str, paths: tuple[str, ...], keep: tuple[str, ...]) -> None:
    """Undo the undo."""
    _report_rewrite(await call(RedoChanges(scope=_build_scope(run, paths, keep))), "redo")


def _build_scope(run: str, paths: tuple[str, ...], keep: tuple[str, ...] = ()) -> Scope:
    return Scope(run=run, paths=tuple(map(_resolve_parent, paths)), without=tuple(map(_resolve_parent, keep)))


def _resolve_parent(path: str) -> str:
    is_here = Path(path).is_absolute() and not host()
    return str(Path(path).parent.resolve() / Path(path).name) if is_here else path


def _report_rewrite(result: Rewrite, verb: Literal["undo", "redo"]) -> None:
    """Print the outcome of an undo or a redo, or raise UserError if it did not fully succeed."""
    went_well = result.outcome in ("done", "nothing") and not result.failed
    text = result.describe(verb)
    if went_well or wants_json():
        show(result, text)
    if not went_well:
        raise UserError(text + " To undo all the same, add --yes." * (result.outcome == "shared"))
