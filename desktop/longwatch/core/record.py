"""The base of everything that is stored or sent."""

import secrets
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

T = TypeVar("T")

JsonObject: TypeAlias = dict[str, JsonValue]
FieldValue: TypeAlias = T | Any
"""Declare `**changes: FieldValue[Run]`, and lint/mypy_records.py checks the keywords against Run's fields."""


class Record(BaseModel):
    # Validators are built on first use: a command that needs three types should not pay for a hundred.
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: FieldValue[Self]) -> Self:
        """Return a copy with some fields changed. An unknown field or a wrong type raises TypeError.

        Nothing is converted, no validator runs, and only mypy checks the items of a collection.
        """
        fields = _accepted_by_field(type(self))
        for name, value in changes.items():
            if (accepted := fields.get(name)) is None:
                raise TypeError(f"{type(self).__name__} has no field {name}.")
            if not (isinstance(value, accepted.classes) or value in accepted.literals):
                # The value is left out, since it may be a key.
                raise TypeError(f"{type(self).__name__}.{name} cannot be this {type(value).__name__}.")
        return self.model_copy(update=changes)


class _Accepted(NamedTuple):
    classes: tuple[type, ...] = ()
    literals: tuple[object, ...] = ()


@cache
def _accepted_by_field(record: type[Record]) -> dict[str, _Accepted]:
    return {name: _accepted_by(field.annotation) for name, field in record.model_fields.items()}


def _accepted_by(annotation: Any) -> _Accepted:
    """Return what a value must be to fit an annotation. One that names no class, as JsonValue, takes all."""
    outer, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if outer is Literal:
        return _Accepted(literals=arguments)
    if outer is Annotated:
        return _accepted_by(arguments[0])
    if outer in (Union, UnionType):
        classes, literals = zip(*map(_accepted_by, arguments), strict=True)
        return _Accepted(sum(classes, ()), sum(literals, ()))
    if outer is float:
        return _Accepted((float, int))
    return _Accepted((outer if isinstance(outer, type) and outer is not Any else object,))


def new_id() -> str:
    """Make a random id that is short enough to type and never starts with a dash."""
    return secrets.token_hex(6)


def explain(error: ValidationError) -> str:
    """Describe each validation fault's place and cause. Values are left out, since one may be a key."""
    faults = []
    for fault in error.errors():
        place, cause = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        faults.append(": ".join(filter(None, [place, cause])))
    return "; ".join(faults)
