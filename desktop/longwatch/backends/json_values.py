"""Reading JSON of any shape, as providers and agents send it, and writing JSON that they all take."""

import json
from typing import Any

from pydantic import JsonValue

from longwatch.core.record import JsonObject


def as_list(value: JsonValue) -> list[JsonValue]:
    return value if isinstance(value, list) else []


def as_object(value: JsonValue) -> JsonObject:
    return value if isinstance(value, dict) else {}


def parse_object(text: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def fix_surrogates(text: str) -> str:
    """Join the halves of surrogate pairs that arrived apart, and replace lone ones. JSON can carry both."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
