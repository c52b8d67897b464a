"""Builds the model's message history from a chat's events, and the shorter forms of that history."""

from collections.abc import Iterable, Sequence
from typing import Final, Literal, NamedTuple, TypeGuard, assert_never

from longwatch.attachments.token_budget import AttachmentFitter
from longwatch.core import wording
from longwatch.core.events import (
    AgentSession,
    Compacted,
    Entry,
    InputRequested,
    IterationEnded,
    PromptChanged,
    RunMoved,
    ToolStarted,
    Withheld,
)
from longwatch.core.limits import CHARACTERS_A_TOKEN, IMAGE_TOKENS
from longwatch.core.messages import (
    CallStatus,
    Message,
    Reply,
    SeenFile,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
)
from longwatch.core.runs import NEXT, Status
from longwatch.core.tools import call_fingerprint, headline

_WITHHELD: Final = "[Left out, because the provider rejected the request while this was in it.]"


def message_as_text(message: Message) -> str:
    match message:
        case UserMessage():
            return f"User: {message.full_text}"
        case Reply():
            calls = (f"Agent calls {call.name}: {call.arguments}" for call in message.calls)
            return "\n".join([f"Agent: {message.text}", *calls] if message.text else calls)
        case ToolResult():
            return f"Result ({message.status.words}): {message.text}"
        case _:
            assert_never(message)


def messages_as_text(messages: Iterable[Message], most: int) -> str:
    """Join the messages into at most about `most` characters, leaving out the middle if need be."""
    text, head = "\n\n".join(map(message_as_text, messages)), most // 4
    return text if len(text) <= most else f"{text[:head]}\n[The middle is left out.]\n{text[head - most :]}"


def estimated_tokens(message: Message) -> int:
    images = 0 if isinstance(message, Reply) else len(message.images)
    if isinstance(message, UserMessage):
        images += sum(each.pages - len(each.images) for each in message.attachments if each.pdf)
    return len(message_as_text(message).encode()) // CHARACTERS_A_TOKEN + images * IMAGE_TOKENS


def summary_message(summary: str, doubtful: Iterable[ToolCall]) -> UserMessage:
    """Build the message that replaces compacted history.

    It lists the calls with an unknown outcome, which a model's summary could drop.
    """
    warnings = [
        f"Outcome unknown: {headline(call)}, called as {call.name} {wording.one_line(call.arguments, 1000)}. "
        "It may have taken effect. Inspect before you repeat it."
        for call in doubtful
    ]
    opening = "The earlier part of this chat was summarised to make room. Go on from this summary."
    return UserMessage(text="\n\n".join([opening, summary, *warnings]), author="longwatch")


def without_rejected_content(messages: Sequence[Message], scope: Literal["newest", "all"]) -> list[Message]:
    """Return the messages without the content for which a provider may have rejected them.

    What came after the last reply is suspected first. The newest message stays if it is the user's.
    """
    last_reply = max((index for index, each in enumerate(messages) if isinstance(each, Reply)), default=0)
    users = (index for index, each in enumerate(messages) if isinstance(each, UserMessage) and each.text)
    asking = max(users, default=None) if messages and isinstance(messages[-1], UserMessage) else None
    kept: list[Message] = []
    for index, message in enumerate(messages):
        newest = index >= last_reply
        match message:
            case UserMessage(attachments=[_, *_]) if newest or scope == "all":
                kept.append(message.but(text=f"{message.text}\n{_WITHHELD}".strip(), attachments=()))
            case UserMessage(author="user") if newest and index != asking:
                kept.append(message.but(text=_WITHHELD))
            case ToolResult() if (newest or scope == "all") and message.status is not CallStatus.UNKNOWN:
                kept.append(message.but(text=f"The call ended as {message.status}. {_WITHHELD}", images=()))
            case Reply() if scope == "all":
                parts = (part.but(opaque=None) for part in message.parts if isinstance(part, Text | ToolCall))
                kept.append(message.but(parts=tuple(parts)))
            case _:
                kept.append(message)
    return kept


class _MessageNode(NamedTuple):
    """A message and its predecessor. Retries make a tree: one that was left behind can be retried."""

    message: Message
    """As it is stored, before any fitting."""
    previous: "_MessageNode | None"
    tokens: int
    """An estimate for this message and all before it."""


class RepeatedCall(NamedTuple):
    """One call that was made several times in a row, each time with the same result."""

    call: ToolCall
    result: ToolResult
    length: int = 1
    warned: bool = False


class ModelHistory:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.messages: list[Message] = []
        """Once nothing is pending, each reply's calls are followed by their results, in order."""
        self.started: dict[str, ToolStarted] = {}
        self.paused: dict[str, InputRequested] = {}
        """The calls that a server broke off to ask for input. They are not among the started."""
        self.changed_arguments: dict[str, str] = {}
        """The arguments of the calls that a plugin changed."""
        self.instructions = ""
        """The extra instructions of the message that began the latest turn."""
        self.seen: dict[str, SeenFile] = {}
        self.models: set[str] = set()
        """The models that have replied in this chat."""
        self.repeated: RepeatedCall | None = None
        self.folders: set[str] = set()
        """The folders that were attached."""
        self.sessions: dict[str, AgentSession] = {}
        """Each outside agent's session, while its record is still the start of these messages."""
        self.unfinished: list[Reply] = []
        """The replies in a row that were cut off, refused or empty, within this run and iteration."""
        self._answer_so_far = ""
        """The text of the replies that were cut off, which the next one continues."""
        self._fitting: AttachmentFitter | None = None
        self._latest_user_run: str | None = None
        self._last: _MessageNode | None = None
        self._state_before: dict[int, tuple[_MessageNode | None, str]] = {}
        self._calls: dict[str, ToolCall] = {}
        self._results: dict[str, ToolResult] = {}
        self._unknown_outcomes: dict[str, ToolCall] = {}
        self._stopped_reply: Reply | None = None
        self._token_correction = 0
        """How many more tokens the provider counted at the last reply than we estimated."""
        for entry in entries:
            self.apply(entry)

    @property
    def pending_calls(self) -> list[ToolCall]:
        """The last reply's calls that have no result yet."""
        return [call for call in self._calls.values() if call.id not in self._results]

    @property
    def last_reply(self) -> Reply | None:
        """The newest message, if that is a reply."""
        last = self.messages[-1] if self.messages else None
        return last if isinstance(last, Reply) else None

    @property
    def answer(self) -> str | None:
        """The model's final text, joined to the cut-off replies before it. None if it has not finished."""
        last = self.last_reply
        return self._answer_so_far + last.text if last and last.is_finished and not last.calls else None

    @property
    def tokens(self) -> int:
        """About how much of the context the next request will fill."""
        return self._estimated_tokens + self._token_correction

    @property
    def stored_messages(self) -> list[Message]:
        """The messages as journalled, before their attachments are fitted to the model."""
        return _messages_up_to(self._last)

    @property
    def whole_attachment_digests(self) -> set[str]:
        """The digests of the attached text files that the model gets all of."""
        digests = set()
        for message in self.stored_messages:
            if isinstance(message, UserMessage) and self._fitting:
                cut = self._fitting.truncated_names(message)
                whole = (each for each in message.attachments if each.kind == "text" and each.name not in cut)
                digests |= {file.blob.hash for each in whole for file in each.files if file.blob}
        return digests

    @property
    def _estimated_tokens(self) -> int:
        return self._last.tokens if self._last else 0

    def may_have_run(self, call: ToolCall) -> bool:
        """Whether the same call was made before, with an outcome that nobody knows."""
        return bool(self._unknown_outcomes) and call_fingerprint(call) in self._unknown_outcomes

    def fit(self, fitting: AttachmentFitter) -> None:
        """Cut the attachments in `messages` with this fitter, and those of every later message too."""
        if fitting != self._fitting:
            known = self.tokens if self._fitting is None else 0
            self._fitting = fitting
            if any(map(has_attached_files, self.messages)):
                self._replace_messages(self.stored_messages)
                self._token_correction = max(known - self._estimated_tokens, 0)

    def apply(self, entry: Entry) -> None:
        """Update the model's messages and the state of its calls with one journal entry."""
        match event := entry.event:
            case UserMessage():
                if event.author == "user" and entry.run != self._latest_user_run:
                    self._latest_user_run, self.instructions = entry.run, event.instructions
                self._apply_user_message(entry.number, event)
            case Reply(cut="stopped"):
                # The user may refer to it. But if the turn goes on without them, the model starts afresh.
                self._stopped_reply = event
            case Reply(joins=True) if self.pending_calls:
                self._join_reply(event)
            case Reply():
                self._apply_reply(event)
            case ToolStarted():
                self.started[event.call] = event
                self.paused.pop(event.call, None)
                self.changed_arguments |= {event.call: event.arguments} if event.arguments else {}
            case InputRequested():
                self.paused[event.call] = event
                self.started.pop(event.call, None)
            case ToolResult() if event.call in self._calls and event.call not in self._results:
                self._apply_result(event)
            case PromptChanged() if event.prompt.origin == "longwatch" and event.prompt.answer == "yes":
                self.repeated = None
            case RunMoved(status=Status.STOPPED):
                self.repeated, self.unfinished = None, []
            case RunMoved() if not NEXT[event.status]:
                self.unfinished = []
            case IterationEnded():
                self.unfinished = []
            case AgentSession():
                self.sessions[event.agent] = event
                self._token_correction = 0  # The agent's own prompt and tools count for no other model.
            case Compacted():
                self.sessions.clear()
                self._fill_in_lost_results()
                summary = summary_message(event.summary, self._unknown_outcomes.values())
                self._replace_messages([summary, *self.stored_messages[event.messages :]])
            case Withheld():
                self._replace_messages(without_rejected_content(self.stored_messages, event.scope))
            case _:
                pass

    def _apply_user_message(self, number: int, message: UserMessage) -> None:
        self._fill_in_lost_results()
        if message.author != "longwatch" or self.answer:
            self.unfinished, self._answer_so_far = [], ""
        if self._stopped_reply:
            self._append_message(self._stopped_reply)
        if message.retry_of is not None:
            self.sessions.clear()
            link, self._answer_so_far = self._state_before.get(message.retry_of, (None, ""))
            self._rewind_to(link)
            # The model no longer knows what it read or wrote after that point.
            results = (each for each in self.messages if isinstance(each, ToolResult))
            self.seen = {path: known for result in results for path, known in _seen_files(result).items()}
        self._state_before[number] = self._last, self._answer_so_far
        self.folders |= {each.folder for each in message.attachments if each.folder}
        self._append_message(message)
        self._stopped_reply = None
        is_warning = message.author == "longwatch"
        self.repeated = self.repeated._replace(warned=True) if self.repeated and is_warning else None

    def _apply_reply(self, reply: Reply) -> None:
        self._fill_in_lost_results()
        self.unfinished = [] if reply.is_finished else [*self.unfinished, reply]
        if reply.calls:
            self._answer_so_far = ""
        elif reply.cut == "filtered":
            reply = reply.but(parts=())  # Sent back, it would have the next reply refused too.
        elif reply.cut:
            self._answer_so_far += reply.text
        self._append_message(reply)
        self.models.add(reply.model)
        self._calls = {call.id: call for call in reply.calls}
        self._results, self.started = {}, {}
        self._stopped_reply = None
        self._token_correction = max(reply.usage.tokens - self._estimated_tokens, 0)
        if not reply.calls:
            self.repeated = None

    def _join_reply(self, more: Reply) -> None:
        """Merge a reply into the one before it, with the calls last, as providers want them."""
        assert self._last
        reply, self._last = self.messages.pop(), self._last.previous
        assert isinstance(reply, Reply)
        parts = sorted((*reply.parts, *more.parts), key=lambda part: isinstance(part, ToolCall))
        self._append_message(reply.but(parts=tuple(parts)))
        self._calls |= {call.id: call for call in more.calls}

    def _apply_result(self, result: ToolResult) -> None:
        call = self._calls[result.call]
        self._results[call.id] = result
        self.paused.pop(call.id, None)
        self.seen |= _seen_files(result)
        if result.status is CallStatus.UNKNOWN:
            self._unknown_outcomes[call_fingerprint(call)] = call
        elif self._unknown_outcomes and call.id in self.started:
            self._unknown_outcomes.pop(call_fingerprint(call), None)
        if not self.pending_calls:
            for each in self._calls.values():
                self._append_message(self._results[each.id])
                self.repeated = _next_streak(self.repeated, each, self._results[each.id])

    def _fill_in_lost_results(self) -> None:
        """Give each open call an unknown outcome. Only a damaged journal leaves one open here."""
        for call in self.pending_calls:
            text = "The record of this call was lost: outcome unknown."
            self._apply_result(ToolResult(call=call.id, status=CallStatus.UNKNOWN, text=text))

    def _append_message(self, message: Message) -> None:
        fitted = self._fitting(message) if self._fitting and has_attached_files(message) else message
        self._last = _MessageNode(message, self._last, self._estimated_tokens + estimated_tokens(fitted))
        self.messages.append(fitted)

    def _replace_messages(self, messages: list[Message]) -> None:
        self._rewind_to(None)
        for message in messages:
            self._append_message(message)

    def _rewind_to(self, link: _MessageNode | None) -> None:
        self._last, self._token_correction, self.messages = link, 0, _messages_up_to(link)


def has_attached_files(message: Message) -> TypeGuard[UserMessage]:
    return isinstance(message, UserMessage) and any(each.kind for each in message.attachments)


def _messages_up_to(link: _MessageNode | None) -> list[Message]:
    messages = []
    while link:
        messages.append(link.message)
        link = link.previous
    return messages[::-1]


def _next_streak(repeated: RepeatedCall | None, call: ToolCall, result: ToolResult) -> RepeatedCall:
    """Extend the streak if both the call and its result repeat, and otherwise start a new one."""
    same_result = repeated and (repeated.result.text, repeated.result.images) == (result.text, result.images)
    if repeated and same_result and call_fingerprint(repeated.call) == call_fingerprint(call):
        return RepeatedCall(call, result, repeated.length + 1, repeated.warned)
    return RepeatedCall(call, result)


def _seen_files(result: ToolResult) -> dict[str, SeenFile]:
    return {path: SeenFile(digest, result.seen_lines.get(path)) for path, digest in result.seen.items()}
