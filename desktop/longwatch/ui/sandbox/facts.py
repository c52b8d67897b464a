"""What the Runs panel says about a restart or a build. No widget is here."""

import re
from collections.abc import Iterator, Mapping
from typing import Final

from longwatch.core import wording
from longwatch.core.sandbox import Restart
from longwatch.ui.kit.remote_paths import remote
from longwatch.ui.runs.facts import Facts, Verb, elapsed
from longwatch.ui.sandbox.standing import has_container
from longwatch.ui.sandbox.work import Build
from longwatch.ui.shell.run_marks import Mark
from longwatch.ui.shell.state import State
from longwatch.ui.transcript.exact import printable

_STEPS: Final = ("waiting", "building", "checking", "pausing", "swapping", "done")
_BUILDING: Final = Mark("box", "accent", "Building")
_UNDER_WAY: Final = Mark("rotate-cw", "accent", "Under way")
_CANCELLED: Final = Mark("circle-stop", "muted", "Cancelled")
_ENDS: Final[Mapping[str, Mark]] = {
    "done": Mark("circle-check", "good", "Done"),
    "failed": Mark("circle-x", "bad", "Failed"),
}
_COMPLAINT: Final = re.compile(r"^(E:|error|no match).*", re.IGNORECASE | re.MULTILINE)


def describe_work(state: State, work: Restart | Build, now: float) -> Facts:
    sandboxes, folder = state.sandboxes, work.folder
    newest, place = printable(sandboxes.builds.get(folder, "")), _place(state, folder)
    if isinstance(work, Build):
        detail = "Commands wait until it is ready."
        return Facts(
            None, _BUILDING, "Container image", "", detail, place, verbs=(Verb.LOG,), asked=newest, work=work
        )
    moves = (work.add | work.remove).container
    title = "Container restart" if moves or has_container(sandboxes, folder) else "Sandbox change"
    asker = {"": "", "request_restart": " · asked by the agent"}.get(
        work.origin, f" · asked by {work.origin}"
    )
    is_failure = work.stage == "failed" and not work.cancelled
    return Facts(
        run=None,
        mark=_CANCELLED if work.cancelled else _ENDS.get(work.stage, _UNDER_WAY),
        title=title,
        time=elapsed((work.ended_at or now) - work.asked_at),
        detail=wording.one_line(_detail(work), 400),
        warning=_cause(work.detail) if is_failure else "",
        asked=newest if work.stage == "building" else "",
        notes=place + asker,
        spent="" if work.stage == "done" else wording.one_line(" · ".join(_wanted(work)), 200),
        percent=None if work.ended else 100 * _STEPS.index(work.stage) // (len(_STEPS) - 1),
        verbs=tuple(_verbs(work, is_building=bool(newest))),
        work=work,
    )


def _place(state: State, folder: str) -> str:
    is_scratch = any(chat.scratch and chat.folder == folder for chat in state.chats.values())
    return "In a scratch folder" if is_scratch else f"In “{wording.one_line(remote(folder).name, 40)}”"


def _detail(restart: Restart) -> str:
    if restart.cancelled:
        return "Cancelled. The sandbox is as it was."
    return restart.detail.partition(" The log ends:")[0] or "Waiting to begin"


def _cause(detail: str) -> str:
    """The line of a build's log that says most. The engine's own comes last, and only names the step."""
    log = printable(detail.partition(" The log ends:")[2]).strip()
    found = _COMPLAINT.search(log)
    return wording.one_line(found[0] if found else log.rpartition("\n")[2], 200)


def _wanted(restart: Restart) -> Iterator[str]:
    yield from (f"+ {line}" for line in restart.add.lines)
    yield from (f"− {line}" for line in restart.remove.lines)


def _verbs(restart: Restart, *, is_building: bool) -> Iterator[Verb]:
    builds = restart.add.packages or restart.remove.packages or "The log ends:" in restart.detail
    if restart.stage != "waiting" and (builds or is_building):
        yield Verb.LOG
    if restart.can_cancel:
        yield Verb.CANCEL
    if restart.ended:
        yield Verb.DISMISS
