"""A chat as a Markdown document."""

import re
from collections.abc import Iterable

from longwatch.core.calls import headline
from longwatch.core.chats import Chat
from longwatch.core.events import CommandRan, Entry, RunMoved
from longwatch.core.messages import Attachment, Reply, ToolCall, ToolResult, UserMessage
from longwatch.core.runs import Status


def as_markdown(chat: Chat, entries: Iterable[Entry]) -> str:
    blocks = [f"# {chat.title}"]
    calls: dict[str, ToolCall] = {}
    for entry in entries:
        match event := entry.event:
            case UserMessage(text="", author="longwatch"):
                blocks += map(_attached, event.attachments)
            case UserMessage(author="longwatch"):
                blocks += ["## Longwatch", event.text]
            case UserMessage(sender=sender) if sender:
                blocks += [f"## {sender.title}", event.text]
            case UserMessage():
                blocks += ["## You" if event.retry_of is None else "## You (retried)", event.text]
                blocks += map(_attached, event.attachments)
            case Reply():
                calls |= {call.id: call for call in event.calls}
                blocks += [f"## {event.model}", event.text] if event.text else []
            case ToolResult() if event.call in calls:
                status = event.status.words
                blocks.append(
                    _fenced(f"{headline(calls[event.call])} ({status})\n{event.diff or event.text}")
                )
            case CommandRan():
                blocks.append(_fenced(f"{event.text}\n{event.output}".strip("\n")))
            case RunMoved(status=Status.FAILED | Status.STOPPED | Status.INTERRUPTED):
                blocks.append(f"*{event.status.capitalize()}.* {event.detail}".rstrip())
            case _:
                pass
    return "\n\n".join(filter(None, blocks))


def _attached(attachment: Attachment) -> str:
    """Of a file, the record holds only the start."""
    if attachment.error is not None:
        return f"Not attached: {attachment.name}\n\n{_fenced(attachment.error)}"
    name = f"Attached: {attachment.name}"
    return name if attachment.kind else f"{name}\n\n{_fenced(attachment.text)}"


def _fenced(text: str) -> str:
    fence = max(re.findall("`{2,}", text), key=len, default="``") + "`"
    return f"{fence}\n{text.rstrip()}\n{fence}"
