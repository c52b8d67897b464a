"""What a run may use: its role, its tools and its budget. Each can change at any step."""

import time
from collections.abc import Sequence
from functools import reduce
from itertools import takewhile
from pathlib import Path

from longwatch.agent.halt import Halt
from longwatch.agent.run_log import RunLog
from longwatch.backends.contract import Backend
from longwatch.core.errors import UserError
from longwatch.core.library import Role
from longwatch.core.limits import WORKER_DEPTH
from longwatch.core.messages import ToolSpec
from longwatch.core.runs import Reason, Run, Status
from longwatch.core.tool_lists import ToolList
from longwatch.core.workers import SUBMIT
from longwatch.library.library import Library
from longwatch.tools.tool import ToolAvailability, Toolbox


class EffectiveLimits:
    def __init__(self, log: RunLog, library: Library, toolbox: Toolbox, backend: Backend) -> None:
        self._store = log.store
        self._log = log
        self._library = library
        self._toolbox = toolbox
        self._backend = backend

    def role(self) -> Role | None:
        return self._role_of(self._log.chat_id)

    def _role_of(self, chat: str) -> Role | None:
        """Return a chat's role. Raise Halt if the role is gone, since going on would shed its limits."""
        name = self._store.chats.get(chat).role
        try:
            return self._library.role(name) if name else None
        except UserError as error:
            detail = f"This chat's role is gone. {error} Put it back, or choose another with /role."
            raise Halt(Status.FAILED, Reason.ERROR, detail) from None

    def tool_list(self) -> ToolList:
        """Return the run's tools. A worker has what all its ancestors have, plus irc and submit_result."""
        run = self._log.current
        granted = map(self._tools_granted_to, [run, *self._store.runs.ancestors(run)])
        allowed = reduce(ToolList.intersection, granted)
        if run.assignment is None:
            return allowed
        if run.has_reported or run.assignment.was_told_to_report:
            return ToolList(frozenset([SUBMIT]))  # After a crash, the submit call is repeated.
        worker = self._store.chats.get(run.chat).worker
        too_deep = {"spawn_agent"} if worker and worker.depth >= WORKER_DEPTH else set()
        return ToolList((allowed.names - too_deep) | {SUBMIT, "irc"})

    def offered_tools(self, *, has_skills: bool, for_whole_turn: bool = False) -> list[ToolSpec]:
        """Return the tools to offer the model. An outside agent is told only once, `for_whole_turn`."""
        run, runs = self._log.current, self._store.runs
        chat = self._store.chats.get(run.chat)
        state = ToolAvailability(
            self.tool_list(),
            Path(chat.folder),
            has_skills=has_skills,
            has_background=any(each.parent for each in runs.terminals_in(chat.id)),
            has_workers=for_whole_turn or runs.has_workers_in(chat.id),
            is_worker=run.assignment is not None,
        )
        return self._toolbox.offered(state)

    def _tools_granted_to(self, run: Run) -> ToolList:
        own, role = self._expand_list_or_halt(run.tools, "Its tool list"), self._role_of(run.chat)
        if role is None:
            return own
        return own.intersection(self._expand_list_or_halt(role.tools, f"The tool list in {role.path}"))

    def _expand_list_or_halt(self, entries: Sequence[str] | None, which: str) -> ToolList:
        try:
            return self._toolbox.tool_list(entries)
        except UserError as error:
            raise Halt(Status.FAILED, Reason.TOOLS_INVALID, f"{which} is no longer valid. {error}") from None

    def check_budget(self, model: str) -> None:
        """Raise a Halt if the run may not pay for another call to this model."""
        run = self._log.current
        if overrun := run.overrun(time.time()):
            raise Halt.over_budget(run, overrun)
        for above in self._paying_runs[1:]:
            if overrun := above.overrun(time.time()):
                raise Halt(Status.SUSPENDED, overrun.reason, "The budget that it shares is used up.")
        if self.dollars_left is not None and not self._backend.has_price(model):
            detail = f"It has a cost budget, but {model} has no known price."
            raise Halt(Status.SUSPENDED, Reason.COST_CAP, detail)

    @property
    def dollars_left(self) -> float | None:
        """The least that is left of the cost budgets that hold for the run, or None if none does."""
        left = (
            run.budget.cost - (run.usage_with_workers.cost or 0)
            for run in self._paying_runs
            if run.budget.cost
        )
        return min(left, default=None)

    @property
    def has_token_budget(self) -> bool:
        return any(run.budget.tokens for run in self._paying_runs)

    @property
    def _paying_runs(self) -> list[Run]:
        """The runs whose budgets hold for this one, from itself upwards."""
        run = self._log.current
        return [run, *takewhile(lambda above: not above.has_ended, self._store.runs.ancestors(run))]
