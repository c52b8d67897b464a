"""Python's types as the JSON or TOML that a user sees."""

import ast
import inspect
import json
import textwrap
from datetime import date
from enum import Enum
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, JsonValue

from docs.reference.markup import one_line

_PLAIN = {
    str: "text",
    int: "integer",
    float: "number",
    bool: "boolean",
    date: "date",
    NoneType: "null",
    None: "null",
}


def is_record(shape):
    return isinstance(shape, type) and issubclass(shape, BaseModel)


def is_enum(shape):
    return isinstance(shape, type) and issubclass(shape, Enum)


def members(shape):
    """Those of a union, or else the type itself."""
    if get_origin(shape) is Annotated and shape is not JsonValue:
        return members(get_args(shape)[0])
    if get_origin(shape) in (Union, UnionType):
        return [member for part in get_args(shape) for member in members(part)]
    return [shape]


def alternatives(shape):
    """In words, each thing that a value of this type may be."""
    return list(dict.fromkeys(words for member in members(shape) for words in _worded(member)))


def spelled(shape):
    return " or ".join(alternatives(shape))


def values(choices):
    return [json.dumps(choice.value if isinstance(choice, Enum) else choice) for choice in choices]


def _worded(shape):
    origin, parts = get_origin(shape), get_args(shape)
    if shape is JsonValue:
        return ["any JSON"]
    if origin is Literal:
        return values(parts)
    if origin is dict:
        return [f"map to {each}" for each in alternatives(parts[1])]
    if origin is tuple and ... not in parts:
        return [f"[{', '.join(map(spelled, parts))}]"]
    if origin is None and shape and issubclass(shape, tuple):
        return _worded(tuple[*get_type_hints(shape).values()])
    if origin in (tuple, list, frozenset):
        return [f"list of {each}" for each in alternatives(parts[0])]
    return [shape.__name__ if is_record(shape) or is_enum(shape) else _PLAIN[shape]]


def fields(record):
    """Each field's type by its name, with those that are only sent."""
    record.model_rebuild()
    computed = {name: field.return_type for name, field in record.model_computed_fields.items()}
    return {name: field.annotation for name, field in record.model_fields.items()} | computed


def named_within(shapes, fields_of):
    """The records and enums that these types hold, at any depth, by name."""
    found, waiting = {}, list(shapes)
    while waiting:
        shape = waiting.pop()
        if not (is_record(shape) or is_enum(shape)):
            waiting += () if shape is JsonValue else get_args(shape)
        elif shape.__name__ in found:
            assert found[shape.__name__] is shape, (
                f"{shape} and {found[shape.__name__]} need different names."
            )
        else:
            found[shape.__name__] = shape
            waiting += fields_of(shape).values() if is_record(shape) else ()
    return dict(sorted(found.items()))


@cache
def notes(record):
    """The docstring below each field. pydantic can collect them too, but at the cost of every start."""
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(record))).body
    return {
        field.target.id: one_line(note.value.value)
        for field, note in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(note, ast.Expr)
    }
