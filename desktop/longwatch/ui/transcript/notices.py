"""The words for what happened to a run."""

from collections.abc import Mapping
from typing import Final, NamedTuple, assert_never

from longwatch.core.events import IterationEnded, Note, Retrying, RunMoved, Withheld
from longwatch.core.runs import BUDGET_REASONS, Reason, Status
from longwatch.ui.shell.run_marks import PAUSED, TONES
from longwatch.ui.transcript.rows import NoticeRow


class Look(NamedTuple):
    icon: str
    colour: str
    words: str


_MOVES: Final[Mapping[Status, Look]] = {
    Status.RUNNING: Look("circle-play", "muted", "Resumed."),
    Status.COMPLETED: Look("circle-check", "muted", "Finished."),
    Status.FAILED: Look("circle-alert", "bad", "The run failed."),
    Status.INTERRUPTED: Look("circle-alert", "bad", "The run was interrupted."),
    Status.STOPPED: Look("circle-stop", "muted", "Stopped."),
    Status.SUSPENDED: Look("circle-pause", "muted", "Suspended."),
}

_VERDICTS: Final[Mapping[str, Look]] = {
    "met": Look("check", "muted", "met the goal"),
    "not_met": Look("repeat", "muted", "did not meet the goal"),
    "unjudged": Look("repeat", "muted", "ended"),
    "failed": Look("triangle-alert", "attention", "failed"),
}

_UNSUMMARISED: Final[Mapping[Status, str]] = {
    Status.COMPLETED: "There was nothing to summarise.",
    Status.STOPPED: "Summarising was stopped.",
    Status.FAILED: "The history could not be summarised.",
    Status.INTERRUPTED: "The history could not be summarised.",
}

_NEED_HELP: Final = BUDGET_REASONS | {Reason.DISK_FULL, Reason.JOURNAL_LOCKED, Reason.FOLDER_GONE}

_WITHHELD: Final[Mapping[str, str]] = {
    "newest": "what came after its last reply",
    "all": "the tools’ results so far, or what came after its last reply",
}


def look_of(row: NoticeRow, seconds_left: int) -> Look:
    match event := row.event:
        case Note():
            tone = TONES[event.level]
            return Look(tone.icon, tone.token, event.text)
        case Retrying(model=str()):
            return Look("rotate-ccw", "muted", f"{_sentence(event.cause)} Asking {event.model} instead.")
        case Retrying():
            words = f"Attempt {event.attempt - 1} of {event.attempts} failed. {_sentence(event.cause)}"
            if not row.latest:
                return Look("rotate-ccw", "muted", words)
            when = f" in {seconds_left} s" if seconds_left else ""
            return Look("rotate-ccw", "attention", f"{words} Trying again{when}…")
        case IterationEnded():
            look = _VERDICTS[event.verdict]
            return look._replace(words=f"Iteration {event.iteration} {look.words}. {event.remark}".rstrip())
        case Withheld():
            words = f"The provider rejected this chat, so the model no longer gets {_WITHHELD[event.scope]}."
            return Look("triangle-alert", "attention", f"{words} {event.cause}")
        case RunMoved():
            return _look_of_move(event, row)
        case _:
            assert_never(event)


def _look_of_move(event: RunMoved, row: NoticeRow) -> Look:
    look = _MOVES[event.status]
    if row.run and row.run.kind == "compaction" and event.status in _UNSUMMARISED:
        return look._replace(words=f"{_UNSUMMARISED[event.status]} {event.detail}".rstrip())
    if look.colour == "bad" or event.detail.startswith(look.words[:-1]):
        return look._replace(words=event.detail or look.words)
    if event.status is Status.SUSPENDED and event.reason is Reason.SANDBOX_RESTART:
        look = look._replace(words=f"{PAUSED.meaning}.")
    elif event.reason is Reason.GOAL_MET:
        look = look._replace(colour="good")
    elif row.latest and event.status is Status.SUSPENDED and event.reason in _NEED_HELP:
        look = look._replace(colour="attention")
    return look._replace(words=f"{look.words} {event.detail}".rstrip())


def _sentence(text: str) -> str:
    return f"{text.rstrip('.')}."
