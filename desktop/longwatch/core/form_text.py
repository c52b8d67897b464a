"""A form's values as people type and read them, the same in the window and on the command line."""

import contextlib
import json
import math
from typing import Final

from pydantic import JsonValue

from longwatch.core.errors import UserError
from longwatch.core.forms import FORMATS, FormField

_YES_OR_NO: Final = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}
_LONGEST_EXAMPLE: Final = 500


def parse_value(field: FormField, text: str) -> JsonValue:
    """Convert what a person typed to a valid value for the field. Blank text gives the default."""
    return field.require_valid(_convert_text(field, text) if text.strip() else field.default)


def format_as_typed(field: FormField, value: JsonValue) -> str:
    match field.kind, value:
        case _, None:
            return ""
        case "text" | "choice", str(text):
            return text
        case "boolean", _:
            return "yes" if value else "no"
        case _:
            return json.dumps(value, ensure_ascii=False)


def describe_expected(field: FormField) -> str:
    """Say what the field takes, such as `a whole number, 1 to 10`, without listing its options."""
    what = {
        "text": str(FORMATS.get(field.format, "text")),
        "integer": "a whole number",
        "number": "a number",
        "boolean": "yes or no",
        "choice": "one of these",
        "choices": "any of these",
        "json": "JSON",
    }[field.kind]
    unit = " characters" if field.kind == "text" else ""
    parts = [what]
    if field.least is not None and field.most is not None:
        parts.append(f"{field.least:.15g} to {field.most:.15g}{unit}")
    elif field.most is not None:
        parts.append(f"at most {field.most:.15g}{unit}")
    elif field.least is not None and (not unit or field.least > 1):
        parts.append(f"at least {field.least:.15g}{unit}")
    if field.pattern:
        parts.append(f"matching {field.pattern}")
    return ", ".join(parts)


def example_value(field: FormField) -> JsonValue:
    """Make up a value that fits the field, unless a pattern rules it out."""
    if field.default is not None:
        return field.default
    least = -math.inf if field.least is None else field.least
    most = math.inf if field.most is None else field.most
    nearest = min(max(1, least), most)
    whole = math.ceil(nearest) if math.ceil(nearest) <= most else math.floor(nearest)
    match field.kind:
        case "text" if field.format in FORMATS:
            return FORMATS[field.format].example
        case "text":
            return "text".ljust(min(whole, _LONGEST_EXAMPLE), "x")[: int(min(most, _LONGEST_EXAMPLE))]
        case "integer" | "number":
            return whole if whole >= least else nearest
        case "boolean":
            return True
        case "choice":
            return field.options[0].value
        case "choices":
            return [option.value for option in field.options[:whole]]
        case "json":
            return {}


def _convert_text(field: FormField, text: str) -> JsonValue:
    """Convert text to the field's type. Text that does not convert is returned, for `fault` to explain."""
    match field.kind:
        case "text":
            return text.strip() if field.format in FORMATS else text
        case "boolean":
            return _YES_OR_NO.get(text.strip().lower(), text)
        case "integer" | "number":
            with contextlib.suppress(ValueError):
                return int(text)
            with contextlib.suppress(ValueError):
                number = float(text)
                return int(number) if field.kind == "integer" and number.is_integer() else number
            return text
        case "choice":
            return _match_option(field, text)
        case "choices" if not text.lstrip().startswith("["):
            return list(dict.fromkeys(_match_option(field, each) for each in text.split(",") if each.strip()))
        case _:
            try:
                parsed: JsonValue = json.loads(text)
                json.dumps(parsed, allow_nan=False)
            except (ValueError, RecursionError) as error:
                raise UserError(f"{field.title} should be JSON: {error}.") from None
            return parsed


def _match_option(field: FormField, text: str) -> str:
    """Return the value of the option that the text names by value, label or number, in that order."""
    values = [option.value for option in field.options]
    known = {str(number): value for number, value in enumerate(values, 1)}
    known |= {option.label.casefold(): option.value for option in field.options}
    exact = (each for each in (text, text.strip()) if each in values)
    return next(exact, known.get(text.strip().casefold(), text))
