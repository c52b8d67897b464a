"""The `Plugin` class, whose decorators register a plugin's functions."""

import re
from collections.abc import Callable
from typing import Final, Protocol, TypeVar, get_args

from longwatch.plugin import declarations as declared
from longwatch.plugin.declarations import Access, Event, Function

API_VERSION: Final = 3
"""Rises when this package gains something. What an earlier version offered keeps working."""

F = TypeVar("F", bound=Function)


class Decorator(Protocol):
    def __call__(self, function: F, /) -> F: ...


class Plugin:
    """Each function takes a `Context` first, and may be `async`. Its docstring is its help."""

    def __init__(
        self,
        name: str,
        *,
        version: str = "",
        description: str = "",
        api: int = 1,
        config: type | None = None,
        enabled: bool = True,
    ) -> None:
        """`api` is the lowest API_VERSION that it works with. `config` is a dataclass or a pydantic model.

        `enabled` holds until the user says otherwise.
        """
        if api > API_VERSION:
            raise ValueError(f"it needs plugin API {api}, and this Longwatch has {API_VERSION}")
        self.name = _valid_name(name)
        self.version = str(version)
        self.description = str(description)
        self.enabled = enabled
        self._config = config
        self._declared = declared.Declarations()

    def command(self, name: str | None = None, *, raw: bool = False, access: Access = "trusted") -> Decorator:
        """A slash command with the function's arguments. With `raw`, it gets the text as typed."""
        return _registering_decorator(
            self._declared.commands,
            lambda f: declared.CommandDeclaration(_dashed_name(name, f), f, raw, access),
            name,
        )

    def action(
        self, name: str | None = None, *, title: str = "", tray: bool = False, access: Access = "trusted"
    ) -> Decorator:
        """For the command palette and for scripts, as `plugin/name`. With `tray`, also for the tray."""
        return _registering_decorator(
            self._declared.actions,
            lambda f: declared.ActionDeclaration(_dashed_name(name, f), f, title, tray, access),
            name,
        )

    def tool(
        self,
        name: str | None = None,
        *,
        read_only: bool = False,
        question: Function | None = None,
        summary: str = "",
    ) -> Decorator:
        """A tool for the model. It returns text, or anything that JSON can hold.

        `read_only` promises that it changes nothing, and then no mode asks about it.
        `question` takes the same parameters, and returns the heading of a call's approval.
        `summary` is a call's line in the transcript, such as "Scale {service} to {replicas}".
        """
        return _registering_decorator(
            self._declared.tools,
            lambda f: declared.ToolDeclaration(
                _valid_name(name or f.__name__), f, read_only, question, summary
            ),
            name,
        )

    def chat_type(self, title: str, *, attachments: bool = False, steering: bool = False) -> Decorator:
        """A kind of chat that the function answers. It gets the messages, and returns or yields text."""
        return _registering_decorator(
            self._declared.chat_types,
            lambda f: declared.ChatTypeDeclaration(_dashed_name(None, f), f, title, attachments, steering),
            title,
        )

    def before_tool(self, *, tool: str | None = None) -> Decorator:
        """Gets a `ToolCall`; returns None, `Allow`, `Ask`, `Deny` or `Change`. A failure blocks the call.

        With `tool`, it gets only the calls of the tool with that name.
        """
        return _registering_decorator(
            self._declared.hooks, lambda f: declared.HookDeclaration("before_tool", f, tool)
        )

    def after_tool(self) -> Decorator:
        """Gets a `ToolCall` and its result's text, and returns None or the text to use in its place."""
        return _registering_decorator(
            self._declared.hooks, lambda f: declared.HookDeclaration("after_tool", f)
        )

    def prompt(self) -> Decorator:
        """Returns None, or text for the system prompt of a turn."""
        return _registering_decorator(self._declared.hooks, lambda f: declared.HookDeclaration("prompt", f))

    def on(self, event: Event) -> Decorator:
        if event not in get_args(Event):
            raise ValueError(f"there is no event {event!r}; there are: {', '.join(get_args(Event))}")
        return _registering_decorator(self._declared.hooks, lambda f: declared.HookDeclaration(event, f))

    def check(self, *, fix: Function | None = None) -> Decorator:
        """A check for the doctor, which returns None or a `Finding`. `fix` is offered to mend that."""
        return _registering_decorator(
            self._declared.checks, lambda f: declared.CheckDeclaration(_dashed_name(None, f), f, fix)
        )

    def job(self, cron: str, *, zone: str | None = None) -> Decorator:
        """Runs at the times of a cron expression, and returns what a command does."""
        return _registering_decorator(
            self._declared.jobs, lambda f: declared.JobDeclaration(_dashed_name(None, f), f, cron, zone), cron
        )

    def task(self) -> Decorator:
        """Runs in the background from when the plugin is loaded until it is unloaded."""
        return _registering_decorator(self._declared.tasks, lambda f: f)


T = TypeVar("T")


def _registering_decorator(
    to: list[T], declare: Callable[[Function], T], first: str | None = None
) -> Decorator:
    if callable(first):
        raise TypeError("this decorator is called, with parentheses")

    def decorate(function: F) -> F:
        to.append(declare(function))
        return function

    return decorate


def _dashed_name(name: str | None, function: Function) -> str:
    return _valid_name(name or function.__name__.strip("_").replace("_", "-")).lower()


def _valid_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name) or "__" in name:
        raise ValueError(
            f"{name!r} is no name: use a letter, then letters, digits, dashes and single underscores"
        )
    return name
