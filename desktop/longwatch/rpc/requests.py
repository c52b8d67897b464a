"""How a method is declared. Dispatch, the typed client and the reference page all read the declaration."""

from collections.abc import Iterator
from functools import cache
from typing import Any, ClassVar, Final, Generic, Self, TypeVar

from pydantic import ConfigDict, TypeAdapter, model_validator

from longwatch.core.access import Level
from longwatch.core.record import Record

PROTOCOL: Final = 1
"""Rises only when an old client could no longer work. Additions show up as capabilities."""

_LARGEST: Final = 2**53

R = TypeVar("R")


class Request(Record, Generic[R]):
    """A method's parameters. The type argument is its result."""

    model_config = ConfigDict(extra="forbid")

    method: ClassVar[str]
    needs: ClassVar[Level]
    """The least access that may call it. Some arguments need more."""
    sent_once: ClassVar[bool] = False
    """True if it has an effect and no receipt, so that a client must not send it again."""

    @model_validator(mode="after")
    def _reject_oversized_numbers(self) -> Self:
        if name := next(_oversized_fields(self), None):
            raise ValueError(f"{name}: the number is too large")
        return self


def _oversized_fields(record: Record) -> Iterator[str]:
    for name, value in vars(record).items():
        if isinstance(value, Record):
            yield from _oversized_fields(value)
        elif isinstance(value, int) and abs(value) > _LARGEST:
            yield name


class Mutation(Request[R], Generic[R]):
    """A method with an effect."""

    harmless_twice: ClassVar[bool] = False
    """True if it may go ahead with no receipt saved, as stopping a run that fills the disk must."""

    request_id: str | None = None
    """Made up by the client. Sending the same one again returns the first result."""


def result_type(request: type[Request[Any]]) -> Any:
    parametrised = request.__mro__[1]
    assert issubclass(parametrised, Request)
    return parametrised.__pydantic_generic_metadata__["args"][0]


@cache
def result_adapter(request: type[Request[Any]]) -> TypeAdapter[Any]:
    return TypeAdapter(result_type(request))
