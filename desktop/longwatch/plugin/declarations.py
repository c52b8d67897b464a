"""What a plugin's decorators record, for the runtime to read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Function: TypeAlias = Callable[..., Any]
Access: TypeAlias = Literal["member", "trusted", "owner"]
Event: TypeAlias = Literal["chat_start", "chat_end", "turn_start", "turn_end", "idle"]
Hook: TypeAlias = Literal["before_tool", "after_tool", "prompt"] | Event


@dataclass(frozen=True)
class Named:
    name: str
    function: Function


@dataclass(frozen=True)
class Command(Named):
    raw: bool
    access: Access


@dataclass(frozen=True)
class Action(Named):
    title: str
    tray: bool
    access: Access


@dataclass(frozen=True)
class Tool(Named):
    read_only: bool
    question: Function | None


@dataclass(frozen=True)
class ChatType(Named):
    title: str
    attachments: bool
    steering: bool


@dataclass(frozen=True)
class Check(Named):
    fix: Function | None


@dataclass(frozen=True)
class Job(Named):
    cron: str
    zone: str | None


@dataclass(frozen=True)
class Hooked:
    hook: Hook
    function: Function
    tool: str | None = None


@dataclass
class Declarations:
    commands: list[Command] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    chat_types: list[ChatType] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    tasks: list[Function] = field(default_factory=list)
    hooks: list[Hooked] = field(default_factory=list)
