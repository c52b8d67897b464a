"""The icons, colours and words that show a run's state and times on tabs, chats and cards."""

from collections.abc import Mapping
from datetime import datetime
from typing import Final, NamedTuple

from longwatch.core import wording
from longwatch.core.crews import describe_crew
from longwatch.core.plugins import Tone
from longwatch.core.runs import Activity, Reason, Run, Status
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.shell.state import State


class Mark(NamedTuple):
    """An icon's name, the theme colour to paint it in, and its meaning in words."""

    icon: str
    token: str
    meaning: str


_DAY: Final = 24 * 3600

NEEDS_YOU: Final = Mark("circle-alert", "attention", "Needs you")
QUEUED: Final = Mark("hourglass", "muted", "Queued")
RESTING: Final = Mark("hourglass", "muted", "Resting")
PAUSED: Final = Mark("circle-pause", "muted", "Paused for a restart")
SILENT: Final = Mark("clock", "attention", "Silent")

TONES: Final[Mapping[Tone, Mark]] = {
    "info": Mark("info", "muted", "Note"),
    "success": Mark("circle-check", "good", "Success"),
    "warning": Mark("triangle-alert", "attention", "Warning"),
    "error": Mark("circle-alert", "bad", "Error"),
}

_BY_STATUS: Final[Mapping[Status, Mark]] = {
    Status.QUEUED: QUEUED,
    Status.STARTING: Mark("bullet", "accent", "Starting"),
    Status.RUNNING: Mark("bullet", "accent", "Working"),
    Status.SUSPENDED: Mark("circle-pause", "muted", "Suspended"),
    Status.COMPLETED: Mark("circle-check", "good", "Done"),
    Status.FAILED: Mark("circle-x", "bad", "Failed"),
    Status.STOPPED: Mark("circle-stop", "muted", "Stopped"),
    Status.INTERRUPTED: Mark("circle-x", "muted", "Interrupted"),
}

_BLOCKED: Final = Mark("ban", "attention", "Blocked")
_CAPPED: Final[Mapping[Reason, Mark]] = {
    Reason.ITERATION_CAP: Mark("flag", "muted", "Ran all iterations"),
    Reason.TIME_CAP: Mark("flag", "muted", "Out of time"),
}


def mark_of(run: Run) -> Mark:
    """Return the icon, colour and label that show a run's status."""
    if run.status is Status.RUNNING and run.activity is Activity.WAITING:
        return NEEDS_YOU
    # An idle run with no detail has just started, and has yet to take its first step.
    if run.status is Status.RUNNING and run.activity is Activity.IDLE and run.detail:
        return RESTING
    if run.status is Status.SUSPENDED and run.reason is Reason.SANDBOX_RESTART:
        return PAUSED
    if run.status is Status.COMPLETED and run.reason in _CAPPED:
        return _CAPPED[run.reason]
    if run.status is Status.COMPLETED and run.assignment and run.outcome == "blocked":
        return _BLOCKED
    return _BY_STATUS[run.status]


def chat_marks(state: State) -> dict[str, Mark]:
    """A mark for each chat with a run that has not ended. A worker's prompt also marks its lead."""
    runs = (run for run in state.runs.values() if run.holds_its_chat)
    marks = {run.chat: mark_of(run) for run in runs}
    asking = [prompt.chat for prompt in state.prompts.values() if prompt.chat]
    leads = [chat.id for chat in map(state.lead_of, asking) if chat]
    return marks | dict.fromkeys(asking + leads, NEEDS_YOU)


def diagnosis_text(run: Run) -> str:
    """Describe a crew as it was when its run failed. Empty for any other run."""
    return f"When it failed: {describe_crew(run.diagnosis)}" if run.diagnosis else ""


def terminal_mark(run: Run) -> Mark:
    """The status icon and text of a terminal's run. The text holds the exit status, if there is one."""
    mark, status = mark_of(run), run.terminal.exit_status if run.terminal else None
    if run.status is Status.RUNNING:
        return mark._replace(meaning="Running")
    return mark if status is None else mark._replace(meaning=run.detail.rstrip("."))


def describe_place(run: Run, link: Link) -> str:
    """Say where a terminal runs, and whether the agent started it."""
    place = run.terminal.location_text if run.terminal else ""
    return link.with_host_name(f"The agent’s, {place}" if run.parent else place.capitalize())


def format_elapsed(seconds: float) -> str:
    if seconds >= 2 * _DAY:
        return wording.count(int(seconds // _DAY), "day")
    return f"{max(seconds, 0):.0f} s" if seconds < 10 else wording.duration(seconds)


def format_clock(at: float) -> str:
    return f"{datetime.fromtimestamp(at).astimezone():%H:%M:%S}"
