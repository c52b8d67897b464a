"""Appends one run's events to its chat's journal, and keeps the history that they make."""

import os
import time
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Final

from longwatch.agent.halt import Halt
from longwatch.agent.history import ModelHistory
from longwatch.agent.result_storage import store_result
from longwatch.core.chats import Chat
from longwatch.core.events import Compacted, Event, Note
from longwatch.core.limits import SERVER_ERROR_CHARACTERS, TOOL_RESULT_BYTES
from longwatch.core.messages import Blob, CallStatus, Delta, Reply, ToolCall, ToolResult, UserMessage
from longwatch.core.models import ModelInfo
from longwatch.core.prompts import Prompt
from longwatch.core.record import FieldValue
from longwatch.core.redaction import redact_error
from longwatch.core.runs import Activity, QueuedMessage, Reason, Run, Status
from longwatch.core.usage import Usage
from longwatch.store.store import Store
from longwatch.tools.tool import Output

_NO_EFFECT: Final = "The turn was cut off, and this call had no effect. Make it again if it is still needed."


class RunLog:
    def __init__(self, store: Store, run: Run) -> None:
        self.store = store
        self.run = run.id
        self.chat_id = run.chat
        self.history = ModelHistory(self.store.journal.after(run.chat, 0))
        if worker := self.store.chats.get(run.chat).worker if run.parent else None:
            self.history.folders |= {*worker.folders}
        self.active_at = time.time()

    @property
    def chat(self) -> Chat:
        """The chat as it is now, since the user may change it at any step. A worker has its lead's mode."""
        chat = self.store.chats.get(self.chat_id)
        return chat.but(mode=self.store.chats.get(chat.worker.lead).mode) if chat.worker else chat

    @property
    def chats(self) -> list[Chat]:
        """The chain of chats from the user's own down to this one."""
        chats = [self.store.chats.get(self.chat_id)]
        while worker := chats[0].worker:
            chats.insert(0, self.store.chats.get(worker.parent))
        return chats

    @property
    def model(self) -> str:
        return self.chat.model or ""

    @property
    def folder(self) -> Path:
        return Path(self.chat.folder)

    @property
    def current(self) -> Run:
        """The run as it is now, since the user may change its tools or its budget at any step."""
        return self.store.runs.get(self.run)

    def check_folder(self) -> None:
        """Raise a suspending Halt if the folder has gone: a tool would make a new one in its place."""
        if not os.path.isdir(folder := self.chat.folder):  # noqa: PTH112 - pathlib's raises for a drive that fails
            detail = f"The folder {folder} is gone. The run goes on when it is back."
            raise Halt(Status.SUSPENDED, Reason.FOLDER_GONE, detail)

    def find_prompt(self, call: ToolCall, kind: str, origin: str | None = None) -> Prompt | None:
        """Return the stored prompt about a call, which the user may still be looking at after a restart."""
        stored = (each for each in self.store.prompts.of_call(self.chat_id, call.id) if each.run == self.run)
        return next((each for each in stored if each.kind == kind and origin in (None, each.origin)), None)

    def read_blob(self, blob: Blob) -> bytes:
        return self.store.blobs.read(blob.hash)

    def record(self, event: Event) -> None:
        """Append an event to the journal, and apply it to the model's history."""
        self.history.apply(self.store.journal.append(self.chat_id, self.run, event))

    def warn(self, text: str) -> None:
        self.record(Note(text=text, level="warning"))

    def tell_model(self, text: str) -> None:
        """Add a message from Longwatch itself to the history."""
        self.record(UserMessage(text=text, author="longwatch"))

    def mark_active(self) -> None:
        self.active_at = time.time()

    def set_activity(self, activity: Activity, detail: str) -> None:
        """Say what the run is doing, unless another of its calls waits for a person, which matters more."""
        self.mark_active()
        run = self.current
        if (run.activity, run.detail) != (activity, detail) and not self.store.prompts.open_for(self.run):
            self.store.runs.update(self.run, activity=activity, detail=detail, active_at=self.active_at)

    def add_to_draft(self, delta: Delta) -> None:
        self.mark_active()
        self.store.drafts.add(self.chat_id, delta)

    def record_and_clear_draft(self, cause: Event) -> None:
        with self.store.transaction():
            self.store.drafts.clear(self.chat_id)
            self.record(cause)

    def add_usage(self, model: str, usage: Usage, **chat_changes: FieldValue[Chat]) -> None:
        """Add usage to this run and chat, their ancestors and the day's spending. Reset the crash counts."""
        with self.store.transaction():
            chat, run = self.chat, self.current
            self.store.chats.put(chat.but(usage=chat.usage + usage, **chat_changes))
            self.store.runs.update(run.id, usage=run.usage + usage, crashes=0)
            for above in self.store.runs.ancestors(run):
                self.store.runs.update(above.id, workers_usage=above.workers_usage + usage, crashes=0)
                chat = self.store.chats.get(above.chat)
                self.store.chats.put(chat.but(usage=chat.usage + usage))
            self.store.spending.add(model, usage)

    def record_reply(self, reply: Reply, model: ModelInfo) -> None:
        """Journal a reply in place of its draft, add its usage, and count a worker's turn."""
        with self.store.transaction():
            self.record_and_clear_draft(reply)
            context = reply.usage.tokens or self.history.tokens
            self.add_usage(
                reply.model, reply.usage, context_tokens=context, context_window=model.context_window
            )
            self.count_turn()

    def count_turn(self) -> None:
        """Add one to the turns of a worker's assignment. Other runs keep no count."""
        if assignment := self.current.assignment:
            self.store.runs.update(self.run, assignment=assignment.but(turns=assignment.turns + 1))

    def record_compaction(self, compacted: Compacted) -> None:
        with self.store.transaction():
            self.record(compacted)
            self.store.chats.put(self.chat.but(context_tokens=self.history.tokens))

    def record_result(self, call: ToolCall, output: Output, seconds: float = 0.0) -> ToolResult:
        text, error = output.text, None
        if output.error:
            told, whole = self.redact_error(output.error, known=call.arguments, room=len(text) + bool(text))
            text, error = f"{told} {text}".rstrip(), None if told == whole else f"{whole} {text}".rstrip()
        with self.store.transaction():
            kept = store_result(self.store.blobs, self.chat_id, text, output.images, output.files)
            result = ToolResult(
                call=call.id,
                status=output.status,
                text=kept.text,
                whole=kept.whole,
                error=error,
                images=kept.images,
                files=kept.files,
                summary=output.summary,
                diff=output.diff,
                seen={path: file.digest for path, file in output.seen.items()},
                seen_lines={path: file.lines for path, file in output.seen.items() if file.lines is not None},
                seconds=seconds,
                worker=output.worker,
            )
            self.record(result)
        return result

    def abandon_call(self, call: ToolCall) -> None:
        """Cancel a call's open prompts, and journal it as stopped or, if it may have run, as unknown."""
        started = self.history.started.get(call.id)
        unasked = call.outside == "may_not_ask" and not self.find_prompt(call, "approval")
        with self.store.transaction():
            for prompt in self.store.prompts.of_call(self.chat_id, call.id):
                if prompt.state == "open":
                    note = "The agent's turn was cut off."
                    self.store.prompts.put(prompt.but(state="cancelled", note=note))
            if not started.repeatable if started else unasked:
                output = Output.unknown("The turn was cut off while this call was running.")
            else:
                output = self._stopped_output(call, _NO_EFFECT)
            self.record_result(call, output)

    def redact_error(self, error: str, *, known: str, room: int = 0) -> tuple[str, str]:
        """Return a server's error redacted for the model, which knows the text `known`, and for the user."""
        folder, whole = self.chat.folder, self.store.masked(error).strip()
        told = redact_error(
            whole,
            lambda path: path in known or PurePath(path).is_relative_to(folder),
            SERVER_ERROR_CHARACTERS - room,
        )
        return told, whole if len(whole) <= TOOL_RESULT_BYTES else f"{whole[:TOOL_RESULT_BYTES]}…"

    @property
    def has_undelivered_messages(self) -> bool:
        return bool(self.current.steering_messages or self.store.letters.waiting_for(self.chat_id))

    def deliver_steering(self) -> None:
        """Add to the history what the user and other agents have sent since the last step."""
        if self.current.has_reported:
            return
        if letters := self.store.letters.waiting_for(self.chat_id):
            with self.store.transaction():
                for letter in letters:
                    self.record(letter.message)
                self.store.letters.take(letters, self.run)
                self.store.runs.lower_access(self.run, (letter.access for letter in letters))
        self.deliver_queued(self.current.steering_messages)

    def deliver_news(self) -> None:
        """Add to the history Longwatch's own notices for the model, such as that a change was undone."""
        if news := "\n".join(filter(None, (self.chat.news, self.current.news))):
            with self.store.transaction():
                self.tell_model(news)
                self.store.runs.update(self.run, news="")
                self.store.chats.put(self.chat.but(news=""))

    def deliver_queued(self, messages: Sequence[QueuedMessage]) -> None:
        """Move these messages from the run's queue into the history, and reset its worker limits."""
        if messages:
            with self.store.transaction():
                for message in messages:
                    self.record(message.message)
                rest = tuple(message for message in self.current.queued if message not in messages)
                self.store.runs.update(self.run, queued=rest)
                self.store.runs.reset_worker_limits(self.run)

    def clean_up_for_pause(self) -> None:
        """Save what was streamed, expire fleeting prompts, and journal the calls that were cut off."""
        if deltas := self.store.drafts.saved_and_unsaved_deltas(self.chat_id):
            parts = tuple(delta.as_part for delta in deltas)
            self.record(Reply(model=self.chat.type or self.model, parts=parts, cut="stopped"))
            self.store.drafts.clear(self.chat_id)
        for prompt in self.store.prompts.open_for(self.run):
            if prompt.fleeting:
                self.store.prompts.put(prompt.but(state="expired"))
            elif prompt.wish and prompt.from_plugin:  # It can still be granted, with nobody waiting.
                self.store.prompts.put(prompt.but(run=None, call=None))
        for call in self.history.pending_calls:
            if call.outside:
                self.abandon_call(call)
            elif (started := self.history.started.get(call.id)) and not started.repeatable:
                self.record_result(call, Output.unknown("The run was cut off while this call was running."))

    def clean_up_for_end(self) -> None:
        """Clean up as for a pause, cancel all prompts, and give each call the result that providers need."""
        self.clean_up_for_pause()
        for prompt in self.store.prompts.open_for(self.run):
            self.store.prompts.put(prompt.but(state="cancelled"))
        for call in self.history.pending_calls:
            how = "was waiting for input" if call.id in self.history.paused else "had no effect"
            self.record_result(call, self._stopped_output(call, f"The run was stopped, and this call {how}."))

    def _stopped_output(self, call: ToolCall, otherwise: str) -> Output:
        """Return a stopped call's result, which says if it had started a worker or sent a message."""
        for worker in self.store.runs.started_by_call(self.run, call.id):
            text = f"This call was stopped after it had started the worker {worker.id}. See agent_output."
            return Output(text, CallStatus.STOPPED, worker=worker.chat)
        if self.store.letters.with_key(f"{self.run}/{call.id}"):
            return Output("This call was stopped after its message was sent.", CallStatus.STOPPED)
        return Output(otherwise, CallStatus.STOPPED)
