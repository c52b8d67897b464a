"""What a chat's events mean for the model and for the next step."""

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
    """All of them as one text. If that is too long, its start stays, and more of its end."""
    text, head = "\n\n".join(map(message_as_text, messages)), most // 4
    return text if len(text) <= most else f"{text[:head]}\n[The middle is left out.]\n{text[head - most :]}"


def estimated_tokens(message: Message) -> int:
    images = 0 if isinstance(message, Reply) else len(message.images)
    if isinstance(message, UserMessage):
        images += sum(each.pages - len(each.images) for each in message.attachments if each.pdf)
    return len(message_as_text(message).encode()) // CHARACTERS_A_TOKEN + images * IMAGE_TOKENS


def summary_message(summary: str, doubtful: Iterable[ToolCall]) -> UserMessage:
    """The warning is ours to keep: a model's summary could drop it."""
    warnings = [
        f"Outcome unknown: {headline(call)}, called as {call.name} {wording.one_line(call.arguments, 1000)}. "
        "It may have taken effect. Inspect before you repeat it."
        for call in doubtful
    ]
    opening = "The earlier part of this chat was summarised to make room. Go on from this summary."
    return UserMessage(text="\n\n".join([opening, summary, *warnings]), author="longwatch")


def without_rejected_content(messages: Sequence[Message], scope: Literal["newest", "all"]) -> list[Message]:
    """The provider took all up to the last reply once, so what came after is the first suspect.

    The newest message stays if it is the user's: answering without it would be answering something else.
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


class _Link(NamedTuple):
    """Retries make a tree of the messages: one that a retry left behind can itself be retried."""

    message: Message
    """As it is stored."""
    previous: "_Link | None"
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
        self.revised: dict[str, str] = {}
        """The arguments of the calls that a plugin changed."""
        self.instructions = ""
        """Those of the message that began the latest turn."""
        self.seen: dict[str, SeenFile] = {}
        self.models: set[str] = set()
        """Those that have replied in this chat."""
        self.streak: RepeatedCall | None = None
        self.folders: set[str] = set()
        """Those that were attached."""
        self.sessions: dict[str, AgentSession] = {}
        """Each outside agent's, while its record is still the start of these messages."""
        self.unfinished: list[Reply] = []
        """The replies in a row that were cut off, refused or empty, within this run and iteration."""
        self._answer_so_far = ""
        """The text of the replies that were cut off, which the next one continues."""
        self._fitting: AttachmentFitter | None = None
        self._asked_in: str | None = None
        self._last: _Link | None = None
        self._before: dict[int, tuple[_Link | None, str]] = {}
        self._calls: dict[str, ToolCall] = {}
        self._results: dict[str, ToolResult] = {}
        self._doubtful: dict[str, ToolCall] = {}
        self._broken_off: Reply | None = None
        self._uncounted = 0
        """How many more tokens the provider counted at the last reply than we estimated."""
        for entry in entries:
            self.apply(entry)

    @property
    def pending(self) -> list[ToolCall]:
        """The last reply's calls that have no result yet."""
        return [call for call in self._calls.values() if call.id not in self._results]

    @property
    def last_reply(self) -> Reply | None:
        """The newest message, if that is a reply."""
        last = self.messages[-1] if self.messages else None
        return last if isinstance(last, Reply) else None

    @property
    def answer(self) -> str | None:
        """The text that ended the conversation, unless it is the model's turn to speak."""
        last = self.last_reply
        return self._answer_so_far + last.text if last and last.is_finished and not last.calls else None

    @property
    def tokens(self) -> int:
        """About how much of the context the next request will fill."""
        return self._estimate + self._uncounted

    @property
    def stored(self) -> list[Message]:
        """The messages before any fitting."""
        return _up_to(self._last)

    @property
    def attached_whole(self) -> set[str]:
        """The digests of the attached text files that the model gets all of."""
        digests = set()
        for message in self.stored:
            if isinstance(message, UserMessage) and self._fitting:
                cut = self._fitting.truncated_names(message)
                whole = (each for each in message.attachments if each.kind == "text" and each.name not in cut)
                digests |= {file.blob.hash for each in whole for file in each.files if file.blob}
        return digests

    @property
    def _estimate(self) -> int:
        return self._last.tokens if self._last else 0

    def may_have_run(self, call: ToolCall) -> bool:
        """Whether the same call was made before, with an outcome that nobody knows."""
        return bool(self._doubtful) and call_fingerprint(call) in self._doubtful

    def fit(self, fitting: AttachmentFitter) -> None:
        """From now on, attachments are in `messages` as this model gets them."""
        if fitting != self._fitting:
            known = self.tokens if self._fitting is None else 0
            self._fitting = fitting
            if any(map(has_files, self.messages)):
                self._replace(self.stored)
                self._uncounted = max(known - self._estimate, 0)

    def apply(self, entry: Entry) -> None:
        match event := entry.event:
            case UserMessage():
                if event.author == "user" and entry.run != self._asked_in:
                    self._asked_in, self.instructions = entry.run, event.instructions
                self._take_message(entry.number, event)
            case Reply(cut="stopped"):
                # The user may refer to it. But if the turn goes on without them, the model starts afresh.
                self._broken_off = event
            case Reply(joins=True) if self.pending:
                self._join_reply(event)
            case Reply():
                self._take_reply(event)
            case ToolStarted():
                self.started[event.call] = event
                self.paused.pop(event.call, None)
                self.revised |= {event.call: event.arguments} if event.arguments else {}
            case InputRequested():
                self.paused[event.call] = event
                self.started.pop(event.call, None)
            case ToolResult() if event.call in self._calls and event.call not in self._results:
                self._take_result(event)
            case PromptChanged() if event.prompt.origin == "longwatch" and event.prompt.answer == "yes":
                self.streak = None
            case RunMoved(status=Status.STOPPED):
                self.streak, self.unfinished = None, []
            case RunMoved() if not NEXT[event.status]:
                self.unfinished = []
            case IterationEnded():
                self.unfinished = []
            case AgentSession():
                self.sessions[event.agent] = event
                self._uncounted = 0  # Its prompt and its tools fill no other model's context.
            case Compacted():
                self.sessions.clear()
                self._close_step()
                summary = summary_message(event.summary, self._doubtful.values())
                self._replace([summary, *self.stored[event.messages :]])
            case Withheld():
                self._replace(without_rejected_content(self.stored, event.scope))
            case _:
                pass

    def _take_message(self, number: int, message: UserMessage) -> None:
        self._close_step()
        if message.author != "longwatch" or self.answer:
            self.unfinished, self._answer_so_far = [], ""
        if self._broken_off:
            self._add(self._broken_off)
        if message.retry_of is not None:
            self.sessions.clear()
            link, self._answer_so_far = self._before.get(message.retry_of, (None, ""))
            self._go_back_to(link)
            # The model no longer knows what it read or wrote after that point.
            results = (each for each in self.messages if isinstance(each, ToolResult))
            self.seen = {path: known for result in results for path, known in _seen_files(result).items()}
        self._before[number] = self._last, self._answer_so_far
        self.folders |= {each.folder for each in message.attachments if each.folder}
        self._add(message)
        self._broken_off = None
        is_warning = message.author == "longwatch"
        self.streak = self.streak._replace(warned=True) if self.streak and is_warning else None

    def _take_reply(self, reply: Reply) -> None:
        self._close_step()
        self.unfinished = [] if reply.is_finished else [*self.unfinished, reply]
        if reply.calls:
            self._answer_so_far = ""
        elif reply.cut == "filtered":
            reply = reply.but(parts=())  # Sent back, it would have the next reply refused too.
        elif reply.cut:
            self._answer_so_far += reply.text
        self._add(reply)
        self.models.add(reply.model)
        self._calls = {call.id: call for call in reply.calls}
        self._results, self.started = {}, {}
        self._broken_off = None
        self._uncounted = max(reply.usage.tokens - self._estimate, 0)
        if not reply.calls:
            self.streak = None

    def _join_reply(self, more: Reply) -> None:
        """Providers want a reply's calls at its end."""
        assert self._last
        reply, self._last = self.messages.pop(), self._last.previous
        assert isinstance(reply, Reply)
        parts = sorted((*reply.parts, *more.parts), key=lambda part: isinstance(part, ToolCall))
        self._add(reply.but(parts=tuple(parts)))
        self._calls |= {call.id: call for call in more.calls}

    def _take_result(self, result: ToolResult) -> None:
        call = self._calls[result.call]
        self._results[call.id] = result
        self.paused.pop(call.id, None)
        self.seen |= _seen_files(result)
        if result.status is CallStatus.UNKNOWN:
            self._doubtful[call_fingerprint(call)] = call
        elif self._doubtful and call.id in self.started:
            self._doubtful.pop(call_fingerprint(call), None)
        if not self.pending:
            for each in self._calls.values():
                self._add(self._results[each.id])
                self.streak = _continued(self.streak, each, self._results[each.id])

    def _close_step(self) -> None:
        """Only a damaged record leaves a call open here. One lost result must not spoil the chat."""
        for call in self.pending:
            text = "The record of this call was lost: outcome unknown."
            self._take_result(ToolResult(call=call.id, status=CallStatus.UNKNOWN, text=text))

    def _add(self, message: Message) -> None:
        fitted = self._fitting(message) if self._fitting and has_files(message) else message
        self._last = _Link(message, self._last, self._estimate + estimated_tokens(fitted))
        self.messages.append(fitted)

    def _replace(self, messages: list[Message]) -> None:
        self._go_back_to(None)
        for message in messages:
            self._add(message)

    def _go_back_to(self, link: _Link | None) -> None:
        self._last, self._uncounted, self.messages = link, 0, _up_to(link)


def has_files(message: Message) -> TypeGuard[UserMessage]:
    return isinstance(message, UserMessage) and any(each.kind for each in message.attachments)


def _up_to(link: _Link | None) -> list[Message]:
    messages = []
    while link:
        messages.append(link.message)
        link = link.previous
    return messages[::-1]


def _continued(streak: RepeatedCall | None, call: ToolCall, result: ToolResult) -> RepeatedCall:
    same_result = streak and (streak.result.text, streak.result.images) == (result.text, result.images)
    if streak and same_result and call_fingerprint(streak.call) == call_fingerprint(call):
        return RepeatedCall(call, result, streak.length + 1, streak.warned)
    return RepeatedCall(call, result)


def _seen_files(result: ToolResult) -> dict[str, SeenFile]:
    return {path: SeenFile(digest, result.seen_lines.get(path)) for path, digest in result.seen.items()}
