"""Writing an outside agent's words, calls and spending into the journal as a model's would be."""

from typing import Literal

from longwatch.agent.run_log import RunLog
from longwatch.core.events import AgentSession
from longwatch.core.messages import Cut, Reply, ToolCall
from longwatch.core.models import split_model
from longwatch.core.record import new_id
from longwatch.core.usage import Usage
from longwatch.tools.tool import Toolbox


class OutsideRecorder:
    def __init__(self, log: RunLog, toolbox: Toolbox, model: str) -> None:
        self._toolbox = toolbox
        self._store = log.store
        self._log = log
        self.model = model
        self._agent = split_model(model)[0]
        known = log.history.sessions.get(self._agent)
        self.session = known if known and known.chat == log.chat_id else None
        self._unrecorded_usage = Usage()
        """What is spent already, but in no reply yet."""
        self._cost_since_total = 0.0
        self._cut: Cut | None = None
        self._stop_reason = ""

    def record_reply_with_call(
        self, name: str, arguments: str, outside: Literal["asks", "may_not_ask"] | None
    ) -> ToolCall:
        call = ToolCall(id=new_id(), name=name, arguments=arguments, outside=outside)
        self._record_draft_as_reply(call := call if outside else self._toolbox.for_journal(call))
        return self._toolbox.for_clients(call)

    def note_cut_off(self, cut: Cut, stop_reason: str) -> None:
        self._cut, self._stop_reason = cut, stop_reason

    def record_answer(self) -> None:
        """Journal the final reply, and save how many messages the agent's session has seen."""
        with self._store.transaction():
            self._record_draft_as_reply()
            # An agent may drop a filtered message from its session, so leave it to be sent again.
            if self.session and self._cut != "filtered":
                self._save_session(self.session.but(messages=len(self._log.history.messages)))

    def save_session_token(self, token: str) -> None:
        if not (self.session and self.session.token == token):
            self._save_session(
                AgentSession(agent=self._agent, chat=self._log.chat_id, token=token, messages=0)
            )

    def add_usage(self, usage: Usage, context: int | None = None, window: int | None = None) -> None:
        changes = {"context_tokens": context, "context_window": window}
        self._log.add_usage(self.model, usage, **{name: value for name, value in changes.items() if value})
        self._unrecorded_usage += usage
        self._cost_since_total += usage.cost or 0

    def correct_total_cost(self, dollars: float) -> None:
        """Add the uncounted part of the session's total cost. A lower total began again after a crash."""
        before = self.session.cost if self.session and self.session.cost <= dollars else 0
        with self._store.transaction():
            self.add_usage(Usage(cost=max(dollars - before - self._cost_since_total, 0)))
            self._cost_since_total = 0
            if self.session and dollars != self.session.cost:
                self._save_session(self.session.but(cost=dollars))

    def _save_session(self, session: AgentSession) -> None:
        self._log.record(session)
        self.session = session

    def _record_draft_as_reply(self, *calls: ToolCall) -> None:
        deltas = self._store.drafts.saved_and_unsaved_deltas(self._log.chat_id)
        words = [delta.as_part for delta in deltas]
        joins = bool(self._log.history.pending_calls)
        reply = Reply(model=self.model, parts=(*words, *calls), usage=self._unrecorded_usage, joins=joins)
        with self._store.transaction():
            self._log.record_and_clear_draft(reply.but(cut=self._cut, stop_reason=self._stop_reason))
            if not joins:
                self._log.count_turn()
        self._unrecorded_usage = Usage()
