"""Converts what a plugin's function returned to our own types. This runs on the plugin's thread."""

from typing import NamedTuple

from pydantic import JsonValue
from pydantic_core import from_json, to_json

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import INSTRUCTIONS_BYTES, MESSAGE_CHARACTERS, PLUGIN_VALUE_BYTES
from longwatch.core.messages import UserMessage, checked_text
from longwatch.plugin import Result
from longwatch.runtime.features.plugins.running_plugin import maybe_await


class PluginOutcome(NamedTuple):
    message: str
    data: JsonValue
    turn: UserMessage | None


async def outcome_of(returned: object) -> PluginOutcome:
    """Convert a returned value. A string is the message, and anything else but a Result is the data."""
    result = await maybe_await(returned)
    if not isinstance(result, Result):
        result = Result(result) if isinstance(result, str) else Result(data=result)
    data, message = to_json(result.data, inf_nan_mode="null"), require_text(result.message)
    if len(data) > PLUGIN_VALUE_BYTES or len(message) > MESSAGE_CHARACTERS:
        raise ValueError(f"its message and its data may each be up to {wording.size(PLUGIN_VALUE_BYTES)}")
    if result.turn is None and result.instructions:
        raise ValueError("it gave instructions, but no turn for them")
    try:
        said = None if result.turn is None else checked_text(require_text(result.turn))
    except UserError as error:
        raise ValueError(f"its turn cannot be sent. {str(error).rstrip('.')}") from None
    turn = said and UserMessage(text=said, instructions=checked_instructions(result.instructions))
    return PluginOutcome(message, from_json(data), turn or None)


def checked_instructions(text: str) -> str:
    if len((text := require_text(text)).encode()) > INSTRUCTIONS_BYTES:
        raise ValueError(f"its instructions are over the limit of {wording.size(INSTRUCTIONS_BYTES)}")
    return text


def require_text(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"it gave {type(text).__name__} where text belongs")
    return text.encode(errors="replace").decode()
