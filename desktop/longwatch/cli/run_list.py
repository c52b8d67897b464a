"""Prints the list of `longwatch runs`. People poll it, so it has a fast path that imports next to nothing."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from longwatch.cli.output import format_time, remark, table, write
from longwatch.rpc.sync_client import call_sync
from longwatch.system.paths import Paths

RunJson: TypeAlias = Mapping[str, Any]


def try_list_runs(*, as_json: bool) -> bool:
    """Print the runs by the fast path. False leaves starting a runtime, or an error, to the full CLI."""
    runs = call_sync(Paths.from_environment(), "runs.list")
    if runs is None:
        return False
    try:
        print_runs(runs, as_json=as_json)
    except BrokenPipeError:
        return False
    return True


def print_runs(runs: Sequence[RunJson], *, as_json: bool) -> None:
    if as_json:
        write(f"{json.dumps(runs, indent=2)}\n", data=True)
    elif runs:
        rows = [
            (run["id"], run["kind"], _status_text(run), format_time(run["started_at"]), title)
            for run, title in runs_as_tree(runs)
        ]
        write(f"{table(rows)}\n")
    else:
        remark("There are no runs yet. Start one with `longwatch ask`.")


def runs_as_tree(runs: Sequence[RunJson]) -> Iterator[tuple[RunJson, str]]:
    """Yield each worker after its parent, and each run with a title that shows its depth."""
    known, below = {run["id"] for run in runs}, defaultdict[str | None, list[RunJson]](list)
    for run in runs:
        below[run["parent"] if run["kind"] == "worker" and run["parent"] in known else None].append(run)

    def descendants(parent: str | None, depth: int) -> Iterator[tuple[RunJson, str]]:
        for run in below[parent]:
            yield run, "↳ " * depth + run["title"]
            yield from descendants(run["id"], depth + 1)

    return descendants(None, 0)


def _status_text(run: RunJson) -> str:
    return f"{run['status']}{', needs you' * (run['activity'] == 'waiting')}"
