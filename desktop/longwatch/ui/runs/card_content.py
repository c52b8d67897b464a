"""Works out what the Runs panel shows for each run and prompt, apart from any widget."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import starmap
from typing import Final, NamedTuple

from longwatch.core import wording
from longwatch.core.prompts import UNSANDBOXED, Prompt
from longwatch.core.runs import BUDGET_REASONS, SILENT_SECONDS, Health, Run, Status
from longwatch.core.sandbox import Restart
from longwatch.ui.shell.run_marks import (
    NEEDS_YOU,
    PAUSED,
    SILENT,
    Mark,
    describe_place,
    format_elapsed,
    mark_of,
    terminal_mark,
)
from longwatch.ui.shell.state import State, runs_with_depth

_ROUTINES: Final = {"command": "A plugin’s command", "job": "A plugin’s job", "chat": "Answered by a plugin"}


class PanelSection(StrEnum):
    NEEDS_YOU = "Needs you"
    SANDBOX = "Sandbox"
    LIVE = "Live"
    SUSPENDED = "Suspended"


class CardAction(StrEnum):
    OPEN = "Timeline"
    REVIEW = "Review"
    CHANGES = "Changes"
    SUSPEND = "Suspend"
    RESUME = "Resume"
    RAISE = "Raise budget…"
    STOP = "Stop"
    AGAIN = "Run again"
    STEER = "Steer…"
    LIMITS = "Tools and budget…"
    LOG = "Build log"
    CANCEL = "Cancel"
    DISMISS = "Dismiss"


class ImageBuild(NamedTuple):
    """A build of a container image that no restart asked for, as at a folder's first command."""

    folder: str

    @property
    def id(self) -> str:
        return self.folder


@dataclass(frozen=True)
class CardContent:
    run: Run | None
    """None for a prompt that no run asks, such as a sign-in, and for the sandbox's work."""
    mark: Mark
    title: str
    time: str
    detail: str = ""
    notes: str = ""
    spent: str = ""
    percent: int | None = None
    actions: tuple[CardAction, ...] = ()
    warning: str = ""
    prompt: str = ""
    request_text: str = ""
    """Exactly what the prompt asks for, or the newest line of a build."""
    is_prose: bool = False
    """Whether `request_text` is a worker's question, and no command or path."""
    work: Restart | ImageBuild | None = None
    depth: int = 0
    """How deeply a worker is nested under its parent."""

    @property
    def live(self) -> bool:
        return self.run is not None and self.run.is_live

    @property
    def accessible_text(self) -> str:
        """The whole card as text, for a tooltip or a screen reader."""
        lines = (self.detail, self.request_text, self.warning, self.notes, self.spent)
        return "\n".join([f"{self.title} · {self.mark.meaning} · {self.time}", *filter(None, lines)])


class NestedRun(NamedTuple):
    run: Run
    depth: int

    @property
    def id(self) -> str:
        return self.run.id


def group_by_section(state: State, query: str) -> dict[PanelSection, list[NestedRun | Prompt]]:
    """Sort runs oldest first, queued ones last and workers under parents. Prompts replace a waiting run."""
    runs = [run for run in state.runs.values() if not run.has_ended and run.kind != "command"]
    runs.sort(key=lambda run: (run.status is Status.QUEUED, run.started_at))
    shown = [run for run in runs if matches_filter(run, query, _run_title(state, run))]
    prompts = [prompt for prompt in state.prompts.values() if _prompt_matches_filter(state, prompt, query)]
    waiting = {prompt.run for prompt in prompts}
    live = runs_with_depth(run for run in shown if run.is_live and run.id not in waiting)
    suspended = runs_with_depth(run for run in shown if not run.is_live)
    return {
        PanelSection.NEEDS_YOU: [*prompts],
        PanelSection.LIVE: [*starmap(NestedRun, live)],
        PanelSection.SUSPENDED: [*starmap(NestedRun, suspended)],
    }


def matches_filter(run: Run, query: str, chat_title: str = "") -> bool:
    return query.casefold() in f"{run.title} {run.kind} {run.status} {chat_title}".casefold()


def card_content(state: State, subject: Run | NestedRun | Prompt, now: float) -> CardContent:
    """Build the text, status icon and buttons of the card for a run or a prompt."""
    if isinstance(subject, NestedRun):
        content = card_content(state, subject.run, now)
        if not subject.depth:
            return content
        # A worker under its parent gets only two lines, since a crew can be large.
        return replace(content, notes="", spent="", percent=None, depth=subject.depth)
    if isinstance(subject, Prompt):
        return _prompt_content(state, subject, now)
    if subject.terminal:
        return _terminal_content(state, subject, now)
    run, mark, silence = subject, mark_of(subject), now - subject.active_at
    silent = run.is_working and silence > SILENT_SECONDS
    return CardContent(
        run=run,
        mark=SILENT if silent else mark,
        title=wording.one_line(_run_title(state, run), 200),
        time=format_elapsed((now if run.is_live else run.ended_at or run.updated_at) - run.started_at),
        detail=wording.one_line(_status_line(run, mark), 400),
        notes=" · ".join(_run_kind_and_count_labels(state, run)),
        spent=" · ".join(_usage_parts(run, now)),
        percent=_progress_percent(run, now),
        actions=_available_actions(run),
        warning=f"No sign of life for {format_elapsed(silence)}" if silent else "",
    )


def totals_text(health: Health, state: State) -> str:
    """Format the panel's footer: the number of runs in each status, then their tokens and cost."""
    statuses, waiting = health.statuses, sum(mark_of(run) is NEEDS_YOU for run in state.runs.values())
    counts = {
        "running": max(statuses[Status.STARTING] + statuses[Status.RUNNING] - waiting, 0),
        "waiting for you": waiting + sum(prompt.run is None for prompt in state.prompts.values()),
        "queued": statuses[Status.QUEUED],
        "suspended": statuses[Status.SUSPENDED],
        "done": statuses[Status.COMPLETED],
        **{each.value: statuses[each] for each in (Status.FAILED, Status.STOPPED, Status.INTERRUPTED)},
    }
    if not any(counts.values()):
        return ""
    cost = wording.cost(health.cost)
    if health.unpriced:
        unknown = f"cost unknown for {wording.count(health.unpriced, 'run')}"
        cost = f"{cost} · {unknown}" if health.cost else unknown
    listed = ", ".join(f"{number:,}\N{NO-BREAK SPACE}{name}" for name, number in counts.items() if number)
    return f"{listed}\n{wording.tokens(health.tokens)} · {cost}"


def _prompt_matches_filter(state: State, prompt: Prompt, query: str) -> bool:
    if run := state.runs.get(prompt.run or ""):
        return matches_filter(run, query, _run_title(state, run))
    return query.casefold() in f"{prompt.origin} {prompt.title}".casefold()


def _prompt_content(state: State, prompt: Prompt, now: float) -> CardContent:
    run = state.runs.get(prompt.run or "")
    run = None if run and run.has_ended else run  # A plugin's request for a restart outlives its run.
    asker = f"{prompt.origin}: " if run and prompt.quotes_origin else ""
    title = prompt.origin
    if prompt.about_worktree:
        chat = state.chats.get(prompt.chat or "")
        title = wording.one_line(chat.title, 200) if chat else "Kept files"
    return replace(
        card_content(state, run, now) if run else CardContent(None, NEEDS_YOU, title, ""),
        mark=NEEDS_YOU,
        time="Suspended" if run and not run.is_live else format_elapsed(now - prompt.opened_at),
        detail=wording.one_line(asker + prompt.title, 120),
        percent=None,
        actions=(CardAction.REVIEW, CardAction.STOP) if run else (CardAction.REVIEW,),
        warning=_prompt_warning(prompt),
        prompt=prompt.id,
        is_prose=prompt.is_from_stuck_worker,
        request_text=wording.one_line(_prompt_request_text(prompt), 200),
    )


def _terminal_content(state: State, run: Run, now: float) -> CardContent:
    sign = terminal_mark(run)
    return CardContent(
        run=run,
        mark=sign,
        title=run.title,
        time=format_elapsed((run.ended_at or now) - run.started_at),
        detail=run.detail or state.last_lines.get(run.id) or sign.meaning,
        notes=f"Terminal · {describe_place(run, state.link)}",
        actions=_available_actions(run),
    )


def _prompt_request_text(prompt: Prompt) -> str:
    if prompt.wish:
        return " · ".join(prompt.wish.add.lines)
    if prompt.is_from_stuck_worker:
        return wording.gist(prompt.detail, 200)
    return "" if prompt.from_plugin else prompt.detail


def _run_title(state: State, run: Run) -> str:
    chat = state.chats.get(run.chat)
    return chat.title if chat and not run.has_ended else run.title


def _status_line(run: Run, mark: Mark) -> str:
    if run.status is Status.QUEUED:
        return "Waiting for a free slot"
    if run.status is Status.SUSPENDED and run.reason in BUDGET_REASONS and not run.is_over_budget:
        return "Its budget was raised."
    if mark is PAUSED:
        return f"{mark.meaning}. {run.detail}"
    if run.has_ended and run.detail and (run.status is not Status.COMPLETED or run.reason in BUDGET_REASONS):
        return f"{mark.meaning}: {run.detail}"
    if run.progress and not run.progress.call:
        return run.progress.words
    return run.detail or mark.meaning


def _run_kind_and_count_labels(state: State, run: Run) -> Iterator[str]:
    if run.assignment and (lead := state.lead_of(run.chat)):
        yield f"For “{wording.one_line(lead.title, 40)}”"
    if flow := run.workflow:
        yield f"Workflow {flow.name}"
        yield flow.progress_text
    if run.routine:
        yield _ROUTINES[run.routine.kind]
    if run.loop:
        yield f"Iteration {run.loop.iteration:,} of {run.loop.iterations:,}"
    if run.schedule:
        yield "Scheduled"
    if run.resumes:
        yield wording.count(run.resumes, "resume")
    if run.queued:
        yield f"{wording.count(len(run.queued), 'message')} waiting".replace(" ", "\N{NO-BREAK SPACE}")


def _usage_parts(run: Run, now: float) -> Iterator[str]:
    usage, budget = run.usage_with_workers, run.budget
    if budget.tokens:
        yield f"{wording.tokens(usage.tokens).split()[0]} of {wording.tokens(budget.tokens)}"
    elif usage.tokens:
        yield wording.tokens(usage.tokens)
    if budget.cost and usage.cost is not None:
        yield f"{wording.cost(usage.cost)} of {wording.cost(budget.cost)}"
    elif usage.tokens:
        yield wording.cost(usage.cost)
    if budget.minutes:
        yield f"{format_elapsed(run.worked(now))} of {format_elapsed(budget.minutes * 60)}"


def _progress_percent(run: Run, now: float) -> int | None:
    """Return a plugin's reported progress, or else the largest used share of any limit."""
    if run.progress and not run.progress.call:
        return run.progress.percent
    usage, budget = run.usage_with_workers, run.budget
    limits = [
        (usage.cost or 0, budget.cost),
        (usage.tokens, budget.tokens),
        (run.worked(now) / 60, budget.minutes),
        (run.loop.iteration - 1, run.loop.iterations) if run.loop else (0, None),
        (len(run.workflow.steps_in("done")), len(run.workflow.steps)) if run.workflow else (0, None),
    ]
    return max((round(100 * min(used / most, 1)) for used, most in limits if most), default=None)


def _available_actions(run: Run) -> tuple[CardAction, ...]:
    if run.has_ended:
        return (CardAction.AGAIN,) * run.can_run_again + (CardAction.CHANGES,) * bool(run.changed)
    if not run.is_resumable:
        return (CardAction.STOP,)
    resume = CardAction.RAISE if run.is_over_budget else CardAction.RESUME
    return (CardAction.SUSPEND if run.is_live else resume, CardAction.STOP)


def _prompt_warning(prompt: Prompt) -> str:
    if prompt.sandbox_lost:  # The cause would fill the card.
        return f"{UNSANDBOXED}: the sandbox has stopped working"
    return "" if prompt.caution == UNSANDBOXED else prompt.caution
