"""What the Runs panel says about a restart or a build. No widget is here."""

import re
from collections.abc import Iterator, Mapping
from typing import Final

from longwatch.core import wording
from longwatch.core.sandbox import Restart
from longwatch.ui.kit.remote_paths import remote
from longwatch.ui.runs.card_content import CardAction, CardContent, ImageBuild, format_elapsed
from longwatch.ui.sandbox.status import has_container
from longwatch.ui.shell.run_marks import Mark
from longwatch.ui.shell.state import State
from longwatch.ui.shell.window_memory import Memory
from longwatch.ui.transcript.display_text import printable

_DONE_SECONDS: Final = 60


class SandboxWork:
    """A failure stays until it is dismissed. A restart that was seen to succeed goes by itself."""

    def __init__(self, state: State, memory: Memory) -> None:
        self._state, self._memory = state, memory
        self._witnessed: dict[str, str] = {}
        """The last restart that was seen to end in each folder."""
        state.restart_ended.connect(lambda ended: self._witnessed.update({ended.folder: ended.id}))

    def listed(self, now: float) -> list[Restart | ImageBuild]:
        sandboxes = self._state.sandboxes
        building = {each.folder for each in sandboxes.restarts if each.stage == "building"}
        return [
            *(ImageBuild(folder) for folder in sandboxes.builds if folder not in building),
            *(each for each in reversed(sandboxes.restarts) if self._is_news(each, now)),
        ]

    def dismiss(self, restart: str) -> None:
        habits, known = self._memory.habits, (each.id for each in self._state.sandboxes.restarts)
        habits.dismissed_restarts = [each for each in known if each in (restart, *habits.dismissed_restarts)]
        self._memory.changed()

    def _is_news(self, restart: Restart, now: float) -> bool:
        if restart.id in self._memory.habits.dismissed_restarts:
            return False
        if restart.stage == "done" or restart.cancelled:
            is_recent = now - (restart.ended_at or now) < _DONE_SECONDS
            return is_recent and self._witnessed.get(restart.folder) == restart.id
        return True


_STEPS: Final = ("waiting", "building", "checking", "pausing", "swapping", "done")
_BUILDING: Final = Mark("box", "accent", "Building")
_UNDER_WAY: Final = Mark("rotate-cw", "accent", "Under way")
_CANCELLED: Final = Mark("circle-stop", "muted", "Cancelled")
_ENDS: Final[Mapping[str, Mark]] = {
    "done": Mark("circle-check", "good", "Done"),
    "failed": Mark("circle-x", "bad", "Failed"),
}
_COMPLAINT: Final = re.compile(r"^(E:|error|no match).*", re.IGNORECASE | re.MULTILINE)


def sandbox_card_content(state: State, work: Restart | ImageBuild, now: float) -> CardContent:
    sandboxes, folder = state.sandboxes, work.folder
    newest, place = printable(sandboxes.builds.get(folder, "")), _place(state, folder)
    if isinstance(work, ImageBuild):
        detail = "Commands wait until it is ready."
        return CardContent(
            None,
            _BUILDING,
            "Container image",
            "",
            detail,
            place,
            verbs=(CardAction.LOG,),
            asked=newest,
            work=work,
        )
    moves = (work.add | work.remove).container
    title = "Container restart" if moves or has_container(sandboxes, folder) else "Sandbox change"
    asker = {"": "", "request_restart": " · asked by the agent"}.get(
        work.origin, f" · asked by {work.origin}"
    )
    is_failure = work.stage == "failed" and not work.cancelled
    return CardContent(
        run=None,
        mark=_CANCELLED if work.cancelled else _ENDS.get(work.stage, _UNDER_WAY),
        title=title,
        time=format_elapsed((work.ended_at or now) - work.asked_at),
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


def _verbs(restart: Restart, *, is_building: bool) -> Iterator[CardAction]:
    builds = restart.add.packages or restart.remove.packages or "The log ends:" in restart.detail
    if restart.stage != "waiting" and (builds or is_building):
        yield CardAction.LOG
    if restart.can_cancel:
        yield CardAction.CANCEL
    if restart.ended:
        yield CardAction.DISMISS
