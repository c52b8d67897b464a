"""Shorter forms of a history: as plain text, with a summary at its head, or without what was rejected."""

from collections.abc import Iterable, Sequence
from typing import Final, Literal, assert_never

from longwatch.core import wording
from longwatch.core.calls import headline
from longwatch.core.limits import CHARACTERS_A_TOKEN, IMAGE_TOKENS
from longwatch.core.messages import CallStatus, Message, Reply, Text, ToolCall, ToolResult, UserMessage

_WITHHELD: Final = "[Left out, because the provider rejected the request while this was in it.]"


def as_text(message: Message) -> str:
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


def as_record(messages: Iterable[Message], most: int) -> str:
    """All of them as one text. If that is too long, its start stays, and more of its end."""
    text, head = "\n\n".join(map(as_text, messages)), most // 4
    return text if len(text) <= most else f"{text[:head]}\n[The middle is left out.]\n{text[head - most :]}"


def estimated_tokens(message: Message) -> int:
    images = 0 if isinstance(message, Reply) else len(message.images)
    if isinstance(message, UserMessage):
        images += sum(each.pages - len(each.images) for each in message.attachments if each.pdf)
    return len(as_text(message).encode()) // CHARACTERS_A_TOKEN + images * IMAGE_TOKENS


def summary_message(summary: str, doubtful: Iterable[ToolCall]) -> UserMessage:
    """The warning is ours to keep: a model's summary could drop it."""
    warnings = [
        f"Outcome unknown: {headline(call)}, called as {call.name} {wording.one_line(call.arguments, 1000)}. "
        "It may have taken effect. Inspect before you repeat it."
        for call in doubtful
    ]
    opening = "The earlier part of this chat was summarised to make room. Go on from this summary."
    return UserMessage(text="\n\n".join([opening, summary, *warnings]), author="longwatch")


def withheld(messages: Sequence[Message], scope: Literal["newest", "all"]) -> list[Message]:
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
