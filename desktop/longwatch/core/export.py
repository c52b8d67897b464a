"""A chat as a Markdown document."""

from collections.abc import Sequence

from longwatch.core.chats import Chat
from longwatch.core.events import CommandRan, Entry, RunMoved
from longwatch.core.markdown import contained, escaped, fenced, paragraphs
from longwatch.core.messages import Attachment, Reply, ToolCall, ToolResult, UserMessage
from longwatch.core.runs import Status
from longwatch.core.tools import headline


def as_markdown(chat: Chat, entries: Sequence[Entry]) -> str:
    """Only a reply is read as Markdown. All other text is escaped, or in a code block."""
    blocks = [f"# {escaped(chat.title)}"]
    replies = contained([each.event.text for each in entries if isinstance(each.event, Reply)])
    calls: dict[str, ToolCall] = {}
    for entry in entries:
        match event := entry.event:
            case UserMessage(text="", author="longwatch"):
                blocks += map(_attached, event.attachments)
            case UserMessage(author="longwatch"):
                blocks += ["## Longwatch", paragraphs(event.text)]
            case UserMessage(sender=sender) if sender:
                blocks += [f"## {escaped(sender.title)}", paragraphs(event.text)]
            case UserMessage():
                blocks += ["## You" if event.retry_of is None else "## You (retried)", paragraphs(event.text)]
                blocks += map(_attached, event.attachments)
            case Reply():
                calls |= {call.id: call for call in event.calls}
                heading, text = f"## {escaped(event.model)}", next(replies)
                above = next((block for block in reversed(blocks) if block.startswith("## ")), None)
                if text or (event.calls and above != heading):
                    blocks += [heading, text]
            case ToolResult() if event.call in calls:
                status = event.status.words
                blocks.append(fenced(f"{headline(calls[event.call])} ({status})\n{event.diff or event.text}"))
            case CommandRan():
                blocks.append(fenced(f"{event.text}\n{event.output}".strip("\n")))
            case RunMoved(status=Status.FAILED | Status.STOPPED | Status.INTERRUPTED):
                blocks.append(f"*{event.status.capitalize()}.* {escaped(event.detail)}".rstrip())
            case _:
                pass
    return "\n\n".join(filter(None, blocks))


def _attached(attachment: Attachment) -> str:
    """Of a file, the record holds only the start."""
    if attachment.error is not None:
        return f"Not attached: {escaped(attachment.name)}\n\n{fenced(attachment.error)}"
    name = f"Attached: {escaped(attachment.name)}"
    return name if attachment.kind else f"{name}\n\n{fenced(attachment.text)}"
