"""The Runs panel's cards for sandbox restarts and image builds."""

import re
from collections.abc import Iterator, Mapping
from typing import Final

from longwatch.core import wording
from longwatch.core.sandbox import Restart
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.remote_paths import remote
from longwatch.ui.runs.card_content import CardAction, CardContent, ImageBuild
from longwatch.ui.shell.run_marks import Mark, format_elapsed
from longwatch.ui.shell.state import State
from longwatch.ui.shell.window_memory import WindowMemory

_DONE_SECONDS: Final = 60


class SandboxWork:
    """Picks the restarts and builds to list. A failure stays until dismissed; a success seen here expires."""

    def __init__(self, state: State, memory: WindowMemory) -> None:
        self._state, self._memory = state, memory
        self._seen_ending: dict[str, str] = {}
        """The last restart that was seen to end in each folder."""
        state.restart_ended.connect(lambda ended: self._seen_ending.update({ended.folder: ended.id}))

    def visible_items(self, now: float) -> list[Restart | ImageBuild]:
        sandboxes = self._state.sandboxes
        building = {each.folder for each in sandboxes.restarts if each.stage == "building"}
        return [
            *(ImageBuild(folder) for folder in sandboxes.builds if folder not in building),
            *(each for each in reversed(sandboxes.restarts) if self._should_list(each, now)),
        ]

    def dismiss(self, restart: str) -> None:
        habits, known = self._memory.habits, (each.id for each in self._state.sandboxes.restarts)
        habits.dismissed_restarts = [each for each in known if each in (restart, *habits.dismissed_restarts)]
        self._memory.save_soon()

    def _should_list(self, restart: Restart, now: float) -> bool:
        if restart.id in self._memory.habits.dismissed_restarts:
            return False
        if restart.stage == "done" or restart.was_cancelled:
            is_recent = now - (restart.ended_at or now) < _DONE_SECONDS
            return is_recent and self._seen_ending.get(restart.folder) == restart.id
        return True


_STEPS: Final = ("waiting", "building", "checking", "pausing", "swapping", "done")
_BUILDING: Final = Mark("box", "accent", "Building")
_UNDER_WAY: Final = Mark("rotate-cw", "accent", "Under way")
_CANCELLED: Final = Mark("circle-stop", "muted", "Cancelled")
_ENDS: Final[Mapping[str, Mark]] = {
    "done": Mark("circle-check", "good", "Done"),
    "failed": Mark("circle-x", "bad", "Failed"),
}
_ERROR_LINE: Final = re.compile(r"^(E:|error|no match).*", re.IGNORECASE | re.MULTILINE)


def sandbox_card_content(state: State, work: Restart | ImageBuild, now: float) -> CardContent:
    sandboxes, folder = state.sandboxes, work.folder
    newest, place = printable(sandboxes.builds.get(folder, "")), _in_folder_label(state, folder)
    if isinstance(work, ImageBuild):
        detail = "Commands wait until it is ready."
        return CardContent(
            None,
            _BUILDING,
            "Container image",
            "",
            detail,
            place,
            actions=(CardAction.LOG,),
            request_text=newest,
            work=work,
        )
    moves = (work.add | work.remove).container
    title = "Container restart" if moves or sandboxes.has_container(folder) else "Sandbox change"
    asker = {"": "", "request_restart": " · asked by the agent"}.get(
        work.origin, f" · asked by {work.origin}"
    )
    is_failure = work.stage == "failed" and not work.was_cancelled
    changes = [*(f"+ {line}" for line in work.add.lines), *(f"− {line}" for line in work.remove.lines)]
    return CardContent(
        run=None,
        mark=_CANCELLED if work.was_cancelled else _ENDS.get(work.stage, _UNDER_WAY),
        title=title,
        time=format_elapsed((work.ended_at or now) - work.asked_at),
        detail=wording.one_line(_status_line(work), 400),
        warning=_failure_line(work.detail) if is_failure else "",
        request_text=newest if work.stage == "building" else "",
        notes=place + asker,
        spent="" if work.stage == "done" else wording.one_line(" · ".join(changes), 200),
        percent=None if work.has_ended else 100 * _STEPS.index(work.stage) // (len(_STEPS) - 1),
        actions=tuple(_restart_actions(work, is_building=bool(newest))),
        work=work,
    )


def _in_folder_label(state: State, folder: str) -> str:
    is_scratch = any(chat.scratch and chat.folder == folder for chat in state.chats.values())
    return "In a scratch folder" if is_scratch else f"In “{wording.one_line(remote(folder).name, 40)}”"


def _status_line(restart: Restart) -> str:
    if restart.was_cancelled:
        return "Cancelled. The sandbox is as it was."
    return restart.detail.partition(" The log ends:")[0] or "Waiting to begin"


def _failure_line(detail: str) -> str:
    """Return the most telling line of a build's log. The engine's own last line only names the step."""
    log = printable(detail.partition(" The log ends:")[2]).strip()
    found = _ERROR_LINE.search(log)
    return wording.one_line(found[0] if found else log.rpartition("\n")[2], 200)


def _restart_actions(restart: Restart, *, is_building: bool) -> Iterator[CardAction]:
    builds = restart.add.packages or restart.remove.packages or "The log ends:" in restart.detail
    if restart.stage != "waiting" and (builds or is_building):
        yield CardAction.LOG
    if restart.can_cancel:
        yield CardAction.CANCEL
    if restart.has_ended:
        yield CardAction.DISMISS
