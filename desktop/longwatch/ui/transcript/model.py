"""Turns a chat's events and deltas into rows. No step takes longer for a longer chat or reply."""

from collections.abc import Sequence
from typing import assert_never

from longwatch.core.events import (
    AgentSession,
    CommandRan,
    Compacted,
    Entry,
    InputRequested,
    IterationEnded,
    Note,
    Planned,
    PromptChanged,
    Retrying,
    RunMoved,
    ToolStarted,
    Withheld,
)
from longwatch.core.messages import CallStatus, Delta, Reply, ToolResult, UserMessage
from longwatch.core.prompts import Prompt
from longwatch.core.runs import Reason, Run, Status
from longwatch.ui.transcript.markdown_blocks import Block, split_blocks, split_document
from longwatch.ui.transcript.rows import (
    ActionsRow,
    AttachmentsRow,
    CallRow,
    ChangesRow,
    EditorRow,
    NoticeRow,
    PlanRow,
    PromptRow,
    RowKey,
    RowList,
    RowPart,
    TerminalRow,
    TranscriptRow,
)
from longwatch.ui.transcript.run_tracker import RunTracker
from longwatch.ui.transcript.text_rows import (
    StreamingReply,
    agent_rows,
    command_rows,
    fold_rows,
    report_rows,
    text_rows,
)


class TranscriptModel:
    def __init__(self) -> None:
        self.first = 1
        """The number of the oldest event that is loaded."""
        self.last = 0
        self.messages: dict[int, UserMessage | Reply] = {}
        self.prompts: dict[str, RowKey] = {}
        """The row of each open prompt."""
        self._seen_prompts: set[str] = set()
        """The prompts of which an event is loaded."""
        self.progress = RunTracker()
        self.last_changing_run: str | None = None
        """The last run that ended with files changed, among those loaded."""
        self._summaries: dict[int, Compacted] = {}
        self._commands: dict[int, CommandRan] = {}
        self._plans: dict[str | None, RowKey] = {}
        """Where each run's newest plan is. The earlier ones are not shown."""
        self._rows = RowList()
        self._calls: dict[str, RowKey] = {}
        self._call_of_event: dict[int, RowKey] = {}
        """For each event about a tool call, that call's row."""
        self._hidden_calls: dict[str, TranscriptRow] = {}
        """The rows of calls that an open prompt's card replaces."""
        self._running: set[str] = set()
        self._awaiting_input: set[str] = set()
        """The calls whose servers want input before they go on."""
        self._attached: dict[int, list[TranscriptRow]] = {}
        """Attachment rows, by the number of the message that they are under."""
        self._unanswered: int | None = None
        """The last message to the model, until a reply follows it."""
        self._unfolded: set[int] = set()
        self._latest_notice: RowKey | None = None
        self._streaming = StreamingReply(self._rows)
        self._tail_current = True

    @property
    def rows(self) -> RowList:
        """All rows, in key order. Deltas become rows only here, however many came since the last read."""
        if not self._tail_current:
            self._tail_current = True
            self._build_tail_rows()
        return self._rows

    def row_key_of(self, number: int) -> RowKey:
        """The row that shows an event: its own, its call's, or else the next one."""
        rows, index = self.rows, self.rows.find(self._call_of_event.get(number, RowKey(number)))
        return rows[index].key if index < len(rows) else RowKey(number)

    def message_before(self, number: int, *, typed: bool = False) -> int | None:
        """The number of the last loaded message to the model up to `number`; if `typed`, the user's own."""
        asked = (
            n
            for n, message in self.messages.items()
            if isinstance(message, UserMessage) and (message.author == "user" or not typed)
        )
        return max((n for n in asked if n <= number), default=None)

    def prepend_entries(self, entries: Sequence[Entry]) -> None:
        older = TranscriptModel()
        for entry in entries:
            older.apply_entry(entry)
        older._expire_latest_notice()
        for call in list(older._hidden_calls):  # Whether it still asks is on a later page.
            older._update_call_row(call)
        for prompt in older.prompts.keys() & self._seen_prompts:  # A plugin's may stay open for many pages.
            del older._rows[older._rows.find(older.prompts.pop(prompt))]
        for run in self._plans:
            older._drop_plan(run)
        self._plans |= older._plans
        self._rows[:0] = older._rows
        self.prompts |= older.prompts
        self._seen_prompts |= older._seen_prompts
        self.messages |= older.messages
        self._call_of_event |= older._call_of_event
        self._summaries |= older._summaries
        self._commands |= older._commands
        self._attached |= older._attached
        self.last_changing_run = self.last_changing_run or older.last_changing_run
        self.first = older.first

    def apply_entry(self, entry: Entry) -> None:
        if not self.last:
            self.first = entry.number
        self._remove_tail_rows()
        self.last = number = entry.number
        self.progress.apply_entry(entry)
        event = entry.event
        if isinstance(event, ToolStarted | InputRequested | ToolResult) and event.call in self._calls:
            self._call_of_event[number] = self._calls[event.call]
        match event:
            case UserMessage():
                self._expire_latest_notice()
                self._add_message(number, event)
            case Reply():
                self._expire_latest_notice()
                self.drop_deltas()
                self._add_reply(number, event, entry.run or "")
            case ToolStarted() if event.call in self._running and event.call in self._hidden_calls:
                pass  # After a restart it asks again, and its prompt still stands in for it.
            case ToolStarted():
                self._running.add(event.call)
                self._awaiting_input.discard(event.call)
                self._update_call_row(event.call, stage="running", result=None, changed=event.arguments)
            case ToolResult():
                self._running.discard(event.call)
                self._update_call_row(event.call, result=event, output="")
            case PromptChanged():
                self._update_prompt_rows(number, event.prompt)
            case RunMoved():
                self._add_status_change(entry, event)
            case Retrying(model=None):
                self._expire_latest_notice()
                self.drop_deltas()
                self._add_latest_notice(entry, event)
            case Retrying() | IterationEnded():
                self._expire_latest_notice()
                self.drop_deltas()
                self._rows.append(NoticeRow(RowKey(number), event, entry.at))
            case Compacted():
                self._expire_latest_notice()
                self._summaries[number] = event
                self._rows += self._make_fold(number)
            case Planned():
                self._drop_plan(entry.run)
                self._plans[entry.run] = RowKey(number)
                self._rows += [PlanRow(RowKey(number), event.steps)] * bool(event.steps)
            case AgentSession():
                pass
            case Note() | Withheld():
                self._rows.append(NoticeRow(RowKey(number), event, entry.at))
            case CommandRan(terminal=True):
                self._rows.append(TerminalRow(RowKey(number), event.text, entry.run or ""))
            case CommandRan():
                self._commands[number] = event
                self._rows += command_rows(number, event, unfolded=False)
            case InputRequested():
                self._running.discard(event.call)
                self._awaiting_input.add(event.call)
                self._update_call_row(event.call, stage="asking")
            case _:
                assert_never(event)

    def apply_run(self, run: Run) -> bool:
        """Apply a run's record, and return whether rows may have changed. Mere progress changes none."""
        goes_on = self.progress.is_still_running(run)
        if changed := self.progress.apply_run(run) and not goes_on:
            self._tail_current = False
            if self._latest_notice and self.progress.has_halted:
                self._rows.change_fields(self._latest_notice, run=run)
            if self.progress.has_unsaved_suspension:
                for call in self._running:
                    unknown = ToolResult(call=call, status=CallStatus.UNKNOWN, text="")
                    self._update_call_row(call, result=unknown)
        return changed

    def apply_output(self, call: str, text: str) -> None:
        """Show the live output of a running tool call."""
        if call in self._running and call not in self._hidden_calls:
            self._update_call_row(call, output=text)

    def apply_delta(self, delta: Delta) -> None:
        self._expire_latest_notice()
        self._streaming.feed(delta)
        self._tail_current = False

    def drop_deltas(self) -> None:
        """Discard the reply that was being streamed."""
        self._remove_tail_rows()
        self._streaming = StreamingReply(self._rows)

    def toggle_fold(self, number: int) -> None:
        self._unfolded ^= {number}
        if command := self._commands.get(number):
            rows = command_rows(number, command, unfolded=number in self._unfolded)
            self._rows.replace_between(RowKey(number), RowKey(number + 1), rows)
        elif number <= self.last:
            self._rows.replace_between(RowKey(number), RowKey(number, RowPart.BODY), self._make_fold(number))
        else:
            self._remove_tail_rows()

    def replace_message_with_editor(self, number: int) -> None:
        own = [row for row in self._attached.get(number, []) if row.key.place == number]
        editor = EditorRow(RowKey(number), self.messages[number].text, bool(own))
        self._rows.replace_between(RowKey(number), RowKey(number + 1), [editor, *own])

    def show_message(self, number: int) -> None:
        """Build a message's usual rows, in place of any editor."""
        message, attached = self.messages[number], self._attached.get(number, [])
        if isinstance(message, UserMessage) and message.author == "longwatch":
            rows = [*self._make_fold(number), *attached]
        elif isinstance(message, UserMessage) and message.sender:
            rows = [*agent_rows(number, message.sender, message.text), *attached]
        else:
            words = split_blocks(message.text, Block("plain")) if message.text.strip() else ()
            bubble = text_rows(number, RowPart.BODY, words)
            rows = [*bubble, *attached, ActionsRow(RowKey(number, RowPart.FOOT), message)]
        self._rows.replace_between(RowKey(number), RowKey(number + 1), rows)

    def _add_message(self, number: int, message: UserMessage) -> None:
        """Add a message. One with no text only adds attachments to the last, and has no Retry or Edit."""
        owner = number
        if message.text or message.author == "user":
            self.messages[number], self._unanswered = message, number
            self.show_message(number)
        elif self._unanswered:
            owner = self._unanswered
        if message.attachments:
            row = AttachmentsRow(RowKey(owner, RowPart.CALLS, number), message.attachments)
            self._attached.setdefault(owner, []).append(row)
            self._rows.add(row)

    def _add_reply(self, number: int, reply: Reply, run: str) -> None:
        self.messages[number], self._unanswered = reply, None
        self._rows += self._make_fold(number)
        self._rows += text_rows(number, RowPart.BODY, split_document(reply.text))
        for place, call in enumerate(reply.calls):
            self._calls[call.id] = RowKey(number, RowPart.CALLS, place)
            self._rows.append(CallRow(self._calls[call.id], call, run=run))
        self._rows += report_rows(number, reply)
        if reply.cut or not reply.calls:
            self._rows.append(ActionsRow(RowKey(number, RowPart.FOOT), reply))

    def _make_fold(self, number: int) -> list[TranscriptRow]:
        source = self._summaries.get(number) or self.messages[number]
        return fold_rows(number, source, unfolded=number in self._unfolded)

    def _drop_plan(self, run: str | None) -> None:
        if key := self._plans.pop(run, None):
            self._rows.replace_between(key, RowKey(key.event + 1), [])

    def _update_call_row(self, call: str | None, **changes: object) -> None:
        if call in self._hidden_calls:
            self._rows.add(self._hidden_calls.pop(call))
        if call in self._calls:
            self._rows.change_fields(self._calls[call], **changes)

    def _update_prompt_rows(self, number: int, prompt: Prompt) -> None:
        self._seen_prompts.add(prompt.id)
        if prompt.wish and prompt.state == "open" and prompt.id in self.prompts:
            self._rows.change_fields(self.prompts[prompt.id], prompt=prompt)
            return
        if key := self.prompts.pop(prompt.id, None):
            del self._rows[self._rows.find(key)]
        if prompt.state == "open":
            if prompt.is_workers_question:  # It goes above the card that takes the answer, and outlasts it.
                self._rows += text_rows(number, RowPart.BODY, split_document(prompt.detail))
            part = RowPart.FOOT if prompt.is_workers_question else RowPart.HEAD
            self.prompts[prompt.id] = key = RowKey(number, part)
            self._rows.append(PromptRow(key, prompt))
            # Other prompts are about a call that is over, or come from one that is running.
            begun = prompt.call in self._running or prompt.call in self._awaiting_input
            is_the_call = prompt.is_from_stuck_worker or prompt.kind == ("question" if begun else "approval")
            if is_the_call and prompt.call in self._calls and prompt.call not in self._hidden_calls:
                self._hidden_calls[prompt.call] = self._rows.pop(self._rows.find(self._calls[prompt.call]))
        elif prompt.state == "expired" or prompt.from_plugin or prompt.wish or prompt.is_workers_question:
            self._rows.append(PromptRow(RowKey(number), prompt))
        if prompt.state != "open" and prompt.call in self._hidden_calls:
            self._update_call_row(prompt.call, stage="queued" if prompt.kind == "approval" else "running")
        elif prompt.call in self._running and prompt.call not in self._hidden_calls:
            # An older server asks in the middle of its call, perhaps several things at once.
            rows = (self._rows[self._rows.find(key)] for key in self.prompts.values())
            waits = any(isinstance(row, PromptRow) and row.prompt.call == prompt.call for row in rows)
            self._update_call_row(prompt.call, stage="asking" if waits else "running")

    def _add_status_change(self, entry: Entry, event: RunMoved) -> None:
        if self._latest_notice and event.status is Status.INTERRUPTED:  # Drop its suspension notice.
            self._rows.replace_between(self._latest_notice, RowKey(self._latest_notice.event + 1), [])
            self._latest_notice = None
        self._expire_latest_notice()
        if self.progress.has_halted:
            self.drop_deltas()
            if event.status is not Status.COMPLETED or event.detail or self.progress.summarised_nothing:
                self._add_latest_notice(entry, event)
            if event.changed and entry.run and event.status is not Status.SUSPENDED:
                self.last_changing_run = entry.run
                self._rows.append(ChangesRow(RowKey(entry.number, RowPart.FOOT), entry.run, event.changed))
        elif event.status is Status.RUNNING and event.reason is Reason.RESUMED:
            self._rows.append(NoticeRow(RowKey(entry.number), event, entry.at))

    def _add_latest_notice(self, entry: Entry, event: Retrying | RunMoved) -> None:
        self._latest_notice = RowKey(entry.number)
        self._rows.append(NoticeRow(self._latest_notice, event, entry.at, self.progress.run, latest=True))

    def _expire_latest_notice(self) -> None:
        if self._latest_notice:
            self._rows.change_fields(self._latest_notice, latest=False)
            self._latest_notice = None

    def _remove_tail_rows(self) -> None:
        """Remove the rows after the last event. The next read of `rows` rebuilds those that still apply."""
        self._streaming.remove_rows(self.last + 1)
        self._tail_current = False

    def _build_tail_rows(self) -> None:
        number = self.last + 1
        self._streaming.update_rows(number, unfolded=number in self._unfolded)
        busy = self._streaming.has_text_or_reasoning or self.prompts or self._latest_notice
        working = self.progress.status_rows(RowKey(number, RowPart.FOOT), busy=bool(busy))
        self._rows.replace_between(RowKey(number, RowPart.FOOT), RowKey(number + 1), working)
