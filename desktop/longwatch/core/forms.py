"""A JSON Schema as a form: its fields, and whether values fit them."""

import contextlib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from pydantic import JsonValue

from longwatch.core import wording
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.record import JsonObject, Record


class Option(Record):
    value: str
    label: str
    description: str = ""


Kind: TypeAlias = Literal["text", "integer", "number", "boolean", "choice", "choices", "json"]

_KINDS: Final[Mapping[str, Kind]] = {
    "string": "text",
    "integer": "integer",
    "number": "number",
    "boolean": "boolean",
}
_BOUNDS: Final[Mapping[Kind, tuple[str, str]]] = {
    "text": ("minLength", "maxLength"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "choices": ("minItems", "maxItems"),
}


class _Format(NamedTuple):
    fits: Callable[[str], object]
    name: str
    example: str

    def __str__(self) -> str:
        return f"{self.name} such as {self.example}"


FORMATS: Final[Mapping[str | None, _Format]] = {
    "email": _Format(re.compile(r"[^@\s]+@[^@\s]+").fullmatch, "an email address", "name@example.com"),
    "uri": _Format(re.compile(r"[A-Za-z][\w+.-]*:\S+").fullmatch, "an address", "https://example.com"),
    "date": _Format(lambda text: date.fromisoformat(text).isoformat() == text, "a date", "2030-01-31"),
    "date-time": _Format(
        lambda text: datetime.fromisoformat(text).tzinfo, "a time with its zone,", "2030-01-31T09:30:00Z"
    ),
}
_PATTERN_SECONDS: Final = 0.05


class FormField(Record):
    name: str
    title: str
    description: str = ""
    kind: Kind
    """`json` is for whatever has no control of its own, such as a nested object."""
    required: bool = False
    default: JsonValue = None
    options: tuple[Option, ...] = ()
    least: float | None = None
    most: float | None = None
    """The bounds are on a number's value, a text's length, or how many are chosen."""
    pattern: str | None = None
    format: str | None = None

    def fault(self, value: JsonValue) -> str | None:
        """Why the value does not fit, in words that follow the field's title. None is no value."""
        allowed = [option.value for option in self.options]
        match self.kind, value:
            case _, None:
                return "is required" if self.required else None
            case "text", str(text):
                return self._bounds_fault(len(text), "character") or self._format_or_pattern_fault(text)
            case "integer" | "number", int(number) | float(number) if _is_number(number):
                whole = self.kind == "number" or number == int(number)
                return self._bounds_fault(number) if whole else "should be a whole number"
            case "choices", list(chosen) if all(each in allowed for each in chosen):
                return self._bounds_fault(len(chosen), "choice")
            case ("boolean", bool()) | ("json", _):
                return None
            case "choice", _ if value in allowed:
                return None
            case "choice" | "choices", _:
                return f"should be {'one' if self.kind == 'choice' else 'a list'} of: {', '.join(allowed)}"
            case _:
                return "should be " + {"text": "text", "boolean": "true or false"}.get(self.kind, "a number")

    def require_valid(self, value: JsonValue) -> JsonValue:
        if fault := self.fault(value):
            raise UserError(f"{self.title} {fault}.")
        return value

    def _bounds_fault(self, amount: float, unit: str = "") -> str | None:
        if self.least is not None and amount < self.least:
            side, bound = "least", self.least
        elif self.most is not None and amount > self.most:
            side, bound = "most", self.most
        else:
            return None
        if unit:
            return f"should have at {side} {wording.count(int(bound), unit)}"
        return f"should be at {side} {bound:.15g}"

    def _format_or_pattern_fault(self, text: str) -> str | None:
        if wanted := FORMATS.get(self.format):
            try:
                if not wanted.fits(text):
                    return f"should be {wanted}"
            except ValueError:
                return f"should be {wanted}"
        if self.pattern:
            import regex

            # The pattern is untrusted. If it is broken or slow, leave the check to the form's sender.
            with contextlib.suppress(regex.error, TimeoutError):
                if not regex.search(self.pattern, text, timeout=_PATTERN_SECONDS):
                    return f"should match {self.pattern}"
        return None


def fields_of(schema: JsonObject) -> tuple[FormField, ...]:
    """Turn a JSON Schema into form fields. No schema, however odd, raises."""
    required = _as_list(schema.get("required"))
    return tuple(
        _make_field(name, _resolve_schema(shape, schema), required=name in required)
        for name, shape in _as_object(schema.get("properties")).items()
    )


def fill_form(fields: Sequence[FormField], given: JsonObject) -> JsonObject:
    """Check the given values against the fields, and add defaults for those left out."""
    names = [field.name for field in fields]
    for name in given.keys() - names:
        raise UserError(f"The form has no field {name}.{did_you_mean(name, names)}")
    values = {field.name: field.default for field in fields}
    values |= {name: value for name, value in given.items() if value is not None}
    if faults := [f"{each.name} {fault}." for each in fields if (fault := each.fault(values[each.name]))]:
        raise UserError(" ".join(faults))
    return {name: value for name, value in values.items() if value is not None}


def _make_field(name: str, shape: dict[str, Any], *, required: bool) -> FormField:
    kinds = [each for each in _as_list(shape.get("type")) or [shape.get("type")] if each != "null"]
    kind = _KINDS.get(str(kinds[0]), "json") if len(kinds) == 1 else "json"
    if options := _read_options(shape):
        kind = "choice"
    elif kinds == ["array"] and (options := _read_options(_as_object(shape.get("items")))):
        kind = "choices"
    least, most = (shape.get(key) for key in _BOUNDS.get(kind, ("", "")))
    field = FormField(
        name=name,
        title=_as_text(shape.get("title")) or name,
        description=_as_text(shape.get("description")) or "",
        kind=kind,
        required=required,
        options=options,
        least=least if _is_number(least) else None,
        most=most if _is_number(most) else None,
        pattern=_as_text(shape.get("pattern")),
        format=_as_text(shape.get("format")),
    )
    default = shape.get("default")
    return field if field.fault(default) else field.but(default=default)


def _resolve_schema(given: object, root: JsonObject) -> dict[str, Any]:
    """Unwrap "this or null", and follow a reference to the schema's own definitions."""
    shape = _as_object(given)
    match [each for each in _as_list(shape.get("anyOf")) if each != {"type": "null"}]:
        case [dict(only)] if "const" not in only:
            shape = only | {key: value for key, value in shape.items() if key != "anyOf"}
    match str(shape.get("$ref")).split("/"):
        case ["#", section, name]:
            shape = _as_object(_as_object(root.get(section)).get(name)) | shape
    return shape


def _read_options(shape: dict[str, Any]) -> tuple[Option, ...]:
    titled = [_as_object(each) for each in _as_list(shape.get("oneOf")) or _as_list(shape.get("anyOf"))]
    values = [each.get("const") for each in titled] or _as_list(shape.get("enum"))
    labels = dict(enumerate([each.get("title") for each in titled] or _as_list(shape.get("enumNames"))))
    if not all(isinstance(value, str) for value in values):
        return ()
    return tuple(
        Option(value=str(value), label=_as_text(labels.get(index)) or str(value))
        for index, value in enumerate(values)
    )


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.ldexp(1, 1023)


def _as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _as_text(value: object) -> str | None:
    return value if isinstance(value, str) else None
