"""What a plugin's decorators record, for the runtime to read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Function: TypeAlias = Callable[..., Any]
Access: TypeAlias = Literal["member", "trusted", "owner"]
Event: TypeAlias = Literal["chat_start", "chat_end", "turn_start", "turn_end", "idle"]
Hook: TypeAlias = Literal["before_tool", "after_tool", "prompt"] | Event


@dataclass(frozen=True)
class NamedDeclaration:
    name: str
    function: Function


@dataclass(frozen=True)
class CommandDeclaration(NamedDeclaration):
    raw: bool
    access: Access


@dataclass(frozen=True)
class ActionDeclaration(NamedDeclaration):
    title: str
    tray: bool
    access: Access


@dataclass(frozen=True)
class ToolDeclaration(NamedDeclaration):
    read_only: bool
    question: Function | None
    summary: str


@dataclass(frozen=True)
class ChatTypeDeclaration(NamedDeclaration):
    title: str
    attachments: bool
    steering: bool


@dataclass(frozen=True)
class CheckDeclaration(NamedDeclaration):
    fix: Function | None


@dataclass(frozen=True)
class JobDeclaration(NamedDeclaration):
    cron: str
    zone: str | None


@dataclass(frozen=True)
class HookDeclaration:
    hook: Hook
    function: Function
    tool: str | None = None


@dataclass
class Declarations:
    commands: list[CommandDeclaration] = field(default_factory=list)
    actions: list[ActionDeclaration] = field(default_factory=list)
    tools: list[ToolDeclaration] = field(default_factory=list)
    chat_types: list[ChatTypeDeclaration] = field(default_factory=list)
    checks: list[CheckDeclaration] = field(default_factory=list)
    jobs: list[JobDeclaration] = field(default_factory=list)
    tasks: list[Function] = field(default_factory=list)
    hooks: list[HookDeclaration] = field(default_factory=list)
