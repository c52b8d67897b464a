"""Carries messages between the agents of one crew."""

import time
from collections.abc import Sequence
from itertools import pairwise

from longwatch.core import wording
from longwatch.core.chats import Chat
from longwatch.core.crews import Letter, worker_state
from longwatch.core.errors import UserError
from longwatch.core.limits import UNREAD_LETTERS
from longwatch.core.messages import Sender, ToolResult
from longwatch.core.runs import Run
from longwatch.core.workers import EVERYONE, SUBMIT
from longwatch.runtime.features.crews.service import CrewService
from longwatch.store.store import Store


class CrewMessaging:
    def __init__(self, store: Store, crews: CrewService) -> None:
        self._store = store
        self._crews = crews

    def roster_text(self, asker: Run) -> str:
        rows = [
            (chat.name_in_crew, run.id, worker_state(run).words, run.title)
            for chat in self._recipients_for(asker)
            if (run := self._store.runs.last_work_in(chat.id))
        ]
        me = self._store.chats.get(asker.chat).name_in_crew
        return f"You are {me}.\n{wording.columns(rows) or 'Nobody else is in your crew.'}"

    async def send(self, sender: Run, call: str, to: str, text: str, wait: float) -> str:
        """Post a message, and wait that long for replies. A call repeated after a crash only waits."""
        key, letters = f"{sender.id}/{call}", self._store.letters
        with self._store.transaction():
            sent = letters.with_key(key) or self._post_and_wake(sender, key, to, text)
        said = f"Sent to {sent[0].to if len(sent) == 1 else wording.count(len(sent), 'agent')}."
        if not wait:
            return said
        runs, asked = self._store.runs, {letter.chat for letter in sent}
        waiting_for_it = asked & self._chats_blocked_by(sender)

        def replies() -> Sequence[Letter]:
            waiting = (each for each in letters.waiting_for(sender.chat) if each.sender.chat in asked)
            return letters.taken_by(sender.chat, key) or [*waiting]

        def is_unanswerable() -> bool:
            return not any(map(runs.unended_in, asked - waiting_for_it))

        def is_steered() -> bool:
            return bool(runs.get(sender.id).steering_messages)

        left = sent[0].at + wait - time.time()
        wait_until = self._crews.worker_wait.until
        await wait_until(sender.id, lambda: replies() or is_unanswerable() or is_steered(), left)
        with self._store.transaction():
            letters.take(got := replies(), key)
            runs.lower_access(sender.id, (each.access for each in got))
        if got:
            return "\n\n".join([said, *map(_format_reply, got)])
        if is_steered():
            return f"{said} A message from the user ended the wait. A later reply will reach you."
        if is_unanswerable() and waiting_for_it:
            return (
                f"{said} No reply can come until you have reported: it is read only then. Decide for "
                f"yourself, or ask the user with {SUBMIT} and needs_input."
            )
        if is_unanswerable():
            return f"{said} No reply will come: the work there has ended."
        return f"{said} No reply came within {wording.duration(wait)}. A later one will reach you."

    def _chats_blocked_by(self, worker: Run) -> set[str]:
        """Return the chats above a worker that take no step before it ends."""
        chats = set[str]()
        for run, parent in pairwise([worker, *self._store.runs.ancestors(worker)]):
            key = run.assignment and run.assignment.key
            events = (entry.event for entry in self._store.journal.of_run(parent.chat, parent.id))
            if not key or any(isinstance(event, ToolResult) and event.call == key for event in events):
                break
            chats.add(parent.chat)
        return chats

    def _post_and_wake(self, sender: Run, key: str, to: str, text: str) -> tuple[Letter, ...]:
        others = self._recipients_for(sender)
        if to.lower() == EVERYONE:
            to, chats = EVERYONE, [chat for chat in others if self._store.runs.unended_in(chat.id)]
            if not chats:
                raise UserError("Nobody else in your crew is at work.")
        else:
            chats = [self._crews.chat_by_name_or_run(others, to)]
            to = chats[0].name_in_crew
        name = self._store.chats.get(sender.chat).name_in_crew
        for chat in chats:
            if len(self._store.letters.waiting_for(chat.id)) >= UNREAD_LETTERS:
                raise UserError(
                    f"{chat.name_in_crew} has {UNREAD_LETTERS} unread messages, which is the limit."
                )
            self._store.letters.post(
                Letter(
                    key=key,
                    crew=self._store.runs.lead_of(sender).id,
                    sender=Sender(kind="message", name=name, chat=sender.chat),
                    to=to,
                    chat=chat.id,
                    text=text,
                    access=self._store.runs.get(sender.id).access,
                    at=time.time(),
                )
            )
            if not self._store.runs.unended_in(chat.id):
                self._wake(sender, chat, text)
        return self._store.letters.with_key(key)

    def _wake(self, sender: Run, chat: Chat, text: str) -> None:
        """Restart a worker that has ended. Only its parent may, or two could keep each other at work."""
        if not (chat.worker and chat.worker.parent == sender.chat):
            raise UserError(f"{chat.name_in_crew} has ended its work, and only its parent can give it more.")
        self._crews.wake(sender, chat, text)

    def _recipients_for(self, asker: Run) -> tuple[Chat, ...]:
        """Return the crew's other chats. A workflow or a plugin that leads it reads no messages."""
        chats, own = self._store.chats, self._store.chats.get(asker.chat)
        lead = chats.get(own.worker.lead) if own.worker else own
        leading = self._store.runs.unended_in(lead.id)
        reads = leading is not None and not (leading.workflow or leading.routine)
        return tuple(chat for chat in (*[lead] * reads, *chats.crew_of(lead.id)) if chat.id != own.id)


def _format_reply(letter: Letter) -> str:
    is_report = letter.sender.kind == "report"
    return letter.message.full_text if is_report else f"{letter.sender.name} replies: {letter.text}"
