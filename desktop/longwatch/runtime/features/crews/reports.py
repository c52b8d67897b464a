"""Describes a worker's result to its parent, and the state of a whole crew."""

import json
import re
import time
from collections.abc import Sequence
from typing import Final

from longwatch.core import wording
from longwatch.core.crews import Crew, Letter, crew_health, worker_state
from longwatch.core.messages import Reply, Sender
from longwatch.core.runs import Reason, Run, Status
from longwatch.core.workers import LEAD
from longwatch.store.store import Store

_NOTICE_CHARACTERS: Final = 4000
_LAST_WORDS_CHARACTERS: Final = 2000


def describe_worker(store: Store, run: Run) -> str:
    standing = f"Worker {agent_name(run)} (id {run.id}) is {worker_state(run).words}."
    heading = _report_sender(run).preface if run.has_ended else standing
    return f"{heading}\n\n{_report_text(store, run)}".rstrip()


def _report_sender(run: Run) -> Sender:
    return Sender(
        kind="report", name=agent_name(run), chat=run.chat, run=run.id, ending=run.outcome or run.status
    )


def _report_text(store: Store, run: Run) -> str:
    if run.status is Status.COMPLETED:
        return findings_of(run)
    replies = (entry.event for entry in store.journal.of_run(run.chat, run.id))
    said = [reply.text for reply in replies if isinstance(reply, Reply) and reply.text]
    parts = [run.detail, "What it did until then is not undone." * run.has_ended]
    parts += [f"It last said: {said[-1][:_LAST_WORDS_CHARACTERS]}"] if said else []
    return "\n\n".join(filter(None, parts))


def findings_of(run: Run) -> str:
    """Return a run's result, artifacts and data as one text."""
    parts = [run.result or ""]
    parts += [f"Artifacts: {', '.join(map(_as_code, run.artifacts))}"] if run.artifacts else []
    parts += [] if run.data is None else [f"Data: {_as_code(json.dumps(run.data, ensure_ascii=False))}"]
    return "\n\n".join(parts)


def _as_code(text: str) -> str:
    """Put text in a Markdown code span, so that `__init__.py` keeps its underscores."""
    ticks = "`" * max(map(len, re.findall("`+", text)), default=0)
    return f"`{ticks} {text} {ticks}`" if ticks else f"`{text}`"


def report_end(store: Store, run: Run) -> None:
    """Tell those in a run's crew that it has ended, and for a failure, save how the crew stood."""
    if run.status is Status.FAILED and not run.terminal and (health := crew_of(store, run).health).workers:
        run = store.runs.update(run.id, diagnosis=health)
    _tell_parent(store, run)
    _tell_of_orphans(store, run, store.runs.unended_workers_of(run.id))


def _tell_parent(store: Store, run: Run) -> None:
    """Post a worker's report. It is committed with the run's end, so the parent gets exactly one."""
    above = store.runs.ancestors(run)
    if not (run.assignment and above) or above[0].workflow or run.reason in _NO_NEWS:
        return
    text = _report_text(store, run)
    if len(text) > _NOTICE_CHARACTERS:
        text = f"{text[:_NOTICE_CHARACTERS]}\n[It goes on. agent_output has all of it.]"
    store.letters.post(
        Letter(
            key=run.id,
            crew=above[-1].id,
            sender=_report_sender(run),
            to=agent_name(above[0]),
            chat=above[0].chat,
            text=text,
            at=time.time(),
        )
    )


def _tell_of_orphans(store: Store, parent: Run, workers: Sequence[Run]) -> None:
    """Tell a parent which workers were stopped with its run, so that it does not wait for them."""
    if workers and not (parent.workflow or parent.routine):
        names = wording.listed([*map(agent_name, workers)], 30)
        news = f"[These workers were stopped with your last turn, so no notice will come: {names}.]"
        store.chats.put(store.chats.get(parent.chat).with_news(news))


def agent_name(run: Run) -> str:
    return run.assignment.name if run.assignment else LEAD


def crew_of(store: Store, run: Run) -> Crew:
    """Return the state of a run's crew: its lead, the runs below that, their messages and health."""
    lead = store.runs.lead_of(run)
    runs, messages = store.runs.descendants(lead.id), store.letters.messages_of(lead.id)
    if lead.workflow:  # After a retry, the steps that were done belong to the run before.
        ids = {step.run for step in lead.workflow.steps if step.run} - {each.id for each in runs}
        runs = (*sorted(map(store.runs.get, ids), key=lambda each: each.started_at), *runs)
    health = crew_health(lead, runs, len(messages), time.time())
    return Crew(lead=lead, runs=runs, messages=messages, health=health)


_NO_NEWS: Final = (Reason.NEW_MESSAGE, Reason.PARENT)
"""It goes on as another run, or the parent itself ended it."""
