"""The interface through which the agent asks a model, and the errors that a model raises."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from longwatch.core.errors import UserError
from longwatch.core.messages import Blob, Delta, Message, Reply, ToolSpec
from longwatch.core.models import Effort, ModelInfo
from longwatch.core.usage import Usage


@dataclass(frozen=True)
class Query:
    """One request to a model."""

    chat: str
    model: str
    effort: Effort
    system: str
    history: Sequence[Message]
    """Each reply's calls are followed by their results, in the order of the calls."""
    tools: Sequence[ToolSpec]
    read_blob: Callable[[Blob], bytes]
    max_tokens: int | None = None


class TransientError(UserError):
    """A rate limit, an overload or a dropped connection: the same request may work later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Aborted(TransientError):
    """The provider broke a reply off, and charged for it."""

    def __init__(self, message: str, usage: Usage) -> None:
        super().__init__(message)
        self.usage = usage


class TooLong(UserError):
    """The history does not fit the model's context."""


class Rejected(UserError):
    """The provider refused the request itself, perhaps for something in the history."""


class ToolsRefused(UserError):
    """The model turned out not to support tools. From now on `describe` says so."""


class Backend(Protocol):
    def check(self, model: str) -> None:
        """Raise UserError if the config cannot serve this model. It is quick and makes no request."""

    def has_price(self, model: str) -> bool:
        """Return whether the model's replies will come with a cost."""

    async def start(self, model: str) -> None:
        """Return once the model can be asked: its key found, its SDK loaded, its engine up."""

    async def describe(self, model: str) -> ModelInfo:
        """Return what the model can do. It is called before every step, so later calls are quick."""

    async def reply(self, query: Query, on_delta: Callable[[Delta], None]) -> Reply:
        """Ask the model once, with no retry. Any failure is a UserError that holds no API key."""
