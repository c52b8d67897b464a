"""Chats and the choices made for each."""

import re

from longwatch.core.access import Level
from longwatch.core.changes import Worktree
from longwatch.core.models import Effort
from longwatch.core.permissions import Mode
from longwatch.core.record import Record
from longwatch.core.usage import Usage
from longwatch.core.workers import LEAD, Worker


class ChatOptions(Record):
    """Choices for a chat. One that is left out keeps its value, or takes the configured default."""

    folder: str | None = None
    """An absolute path. The empty string asks for a scratch folder, which is also the default."""
    model: str | None = None
    mode: Mode | None = None
    effort: Effort | None = None
    role: str | None = None
    """The empty string is none. A new role brings its model and effort, unless those are given too."""
    type: str | None = None
    """For a new chat that a plugin answers: `plugin/type`."""
    isolated: bool | None = None
    """Whether its runs work in a git worktree of their own."""


class Chat(Record):
    id: str
    title: str
    titled: bool = False
    """False while the title is a stand-in that the first message will replace."""
    folder: str
    scratch: bool = False
    """Whether the folder was made for this chat because none was chosen."""
    started_by: Level = Level.OWNER
    """A scratch folder is open to members only if one of them started its chat."""
    isolated: bool = False
    worktree: Worktree | None = None
    """While the chat has a worktree, `folder` is inside it."""
    news: str = ""
    """What the model is to be told before its next reply."""
    model: str | None
    mode: Mode
    effort: Effort
    role: str | None = None
    type: str | None = None
    """Set if a plugin answers it, in place of a model."""
    worker: Worker | None = None
    usage: Usage = Usage()
    """Includes the usage of the chat's workers."""
    context_tokens: int = 0
    context_window: int | None = None
    created_at: float
    updated_at: float

    @property
    def own_folder(self) -> str:
        """The folder that was chosen for the chat, even while it works in a worktree."""
        return self.worktree.origin if self.worktree else self.folder

    @property
    def name_in_crew(self) -> str:
        return self.worker.name if self.worker else LEAD

    def with_news(self, news: str) -> "Chat":
        """Return the chat with more text for the model to be told before its next reply."""
        return self.but(news=f"{self.news}\n{news}".strip())

    def in_folder_of(self, parent: "Chat") -> "Chat":
        """Return a worker's chat in the folder that its parent has now, unless it has a worktree."""
        return self if self.worktree else self.but(folder=parent.folder, scratch=parent.scratch)


class Command(Record):
    """A slash command."""

    name: str
    argument: str = ""
    """How its argument is shown in help, such as `PROVIDER/NAME`."""
    choices: tuple[str, ...] = ()
    summary: str
    needs: Level = Level.MEMBER
    completes: bool = False
    """Whether `commands.complete` has more to say about its arguments."""


def parse_command(text: str) -> tuple[str, str] | None:
    """Split a slash command into name and argument. Other text, such as /usr/bin/env, gives None."""
    found = re.fullmatch(r"/([A-Za-z][\w-]*)(?:\s+(.*))?", text, re.DOTALL)
    return (found[1].lower(), (found[2] or "").strip()) if found else None
