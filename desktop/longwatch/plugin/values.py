"""What a plugin is given and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal


class PluginError(Exception):
    """Raise it to fail with a message for the user. Any other exception is reported as the plugin's fault."""


@dataclass(frozen=True)
class Option:
    label: str
    value: str | None = None
    """What `select` returns for it. Left out, it is the label."""
    description: str = ""


@dataclass(frozen=True)
class Result:
    """What a command or an action returns when a string is not enough."""

    message: str = ""
    data: Any = None
    """Anything that JSON can hold."""
    turn: str | None = None
    """From a command: a message to send to the model next."""
    instructions: str = ""
    """Up to 64 KiB that are added to the system prompt, for that turn only."""


@dataclass(frozen=True)
class ToolCall:
    tool: str
    """An MCP tool is named `server__tool`, and the arguments are its own."""
    arguments: Mapping[str, Any]
    path: Path | None = None
    """For a file tool, where its path really leads."""
    command: str | None = None
    host: str | None = None
    addresses: tuple[str, ...] | None = ()
    """The IP addresses that `fetch` will use for `host`. None if the look-up is taking too long."""


@dataclass(frozen=True)
class Allow:
    """Spare the user the question that the chat's mode would ask. It overrules no denial, rule or guard."""


@dataclass(frozen=True)
class Ask:
    """Ask the user first, in every mode."""

    reason: str


@dataclass(frozen=True)
class Deny:
    reason: str
    """The model is told this."""


@dataclass(frozen=True)
class Change:
    arguments: Mapping[str, Any] | None = None
    """These replace the call's, and are checked again."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables for the `shell` tool. They are never stored or shown."""
    prelude: str = ""
    """POSIX shell code that the `shell` tool's shell runs before the command. It is never stored or shown."""
    hidden: Sequence[str] = ()
    """Texts to mask where `after_tool` does not reach: in live output, a terminal and a diff."""


@dataclass(frozen=True)
class Attachment:
    name: str
    text: str
    images: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class Message:
    """One message of a chat that the plugin answers."""

    author: Literal["user", "plugin"]
    text: str
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True)
class Run:
    id: str
    title: str
    status: str
    result: str | None = None


@dataclass(frozen=True)
class Report:
    """How a worker stands. Only with the status `completed` has it an outcome, a summary and data."""

    id: str
    status: str
    detail: str = ""
    """Why it has that status."""
    outcome: Literal["done", "blocked"] | None = None
    summary: str = ""
    artifacts: tuple[str, ...] = ()
    data: Any = None


@dataclass(frozen=True)
class Finding:
    """What a check returns when something is wrong."""

    problem: str
    advice: str = ""
    warning: bool = False
    """True if things work all the same."""


@dataclass(frozen=True)
class Restarted:
    """True if the sandbox now has what was asked for."""

    done: bool
    message: str
    """What changed, or why nothing did."""

    def __bool__(self) -> bool:
        return self.done


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: str
    stderr: str
