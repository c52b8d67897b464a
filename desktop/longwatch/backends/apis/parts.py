"""A model's answer in our own types."""

import json
from collections.abc import Iterator
from typing import Final, Self

from pydantic_ai import messages as ai

from longwatch.core.messages import Delta, Part, Reasoning, Text, ToolCall
from longwatch.core.record import JsonObject, Record, new_id

# Once a change to the prompt has made Anthropic drop some reasoning, every later request must ask for that,
# or be refused and sent again. pydantic-ai asks if it finds this on a reply.
_KEPT_OF_A_REPLY: Final = "input_transformations"


class Opaque(Record):
    """What a provider attached to a part and wants to see again."""

    origin: str
    """Stands for the address, the API and the model. Nothing else is sent these fields."""
    id: str | None = None
    call: str | None = None
    signature: str | None = None
    details: JsonObject | None = None
    reply_details: JsonObject | None = None
    """Those of the whole reply, on its first part."""

    @classmethod
    def for_origin(cls, part: Part, origin: str) -> Self | None:
        return (
            cls.model_validate(part.opaque) if part.opaque and part.opaque.get("origin") == origin else None
        )


def our_parts(response: ai.ModelResponse, origin: str) -> Iterator[Part]:
    parts = _parts(response, origin)
    if (kept := (response.provider_details or {}).get(_KEPT_OF_A_REPLY)) and (first := next(parts, None)):
        opaque = first.opaque or {"origin": origin}
        yield first.but(opaque={**opaque, "reply_details": {_KEPT_OF_A_REPLY: kept}})
    yield from parts


def _parts(response: ai.ModelResponse, origin: str) -> Iterator[Part]:
    for part in response.parts:
        match part:
            case ai.TextPart() if part.content:
                yield Text(text=storable(part.content), opaque=_opaque(part, origin))
            case ai.ThinkingPart():
                opaque = _opaque(part, origin, signature=part.signature)
                yield Reasoning(text=storable(part.content), opaque=opaque)
            case ai.ToolCallPart():
                written = part.args if isinstance(part.args, str) else _json(part.args or {})
                yield ToolCall(
                    id=new_id(),
                    name=storable(part.tool_name),
                    arguments=storable(written) if written.strip() else "{}",
                    opaque=_opaque(part, origin, call=part.tool_call_id),
                )


def delta_of(event: ai.ModelResponseStreamEvent) -> Delta | None:
    match event:
        case (
            ai.PartStartEvent(part=ai.TextPart(content=text))
            | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text))
        ) if text:
            return Delta(kind="text", text=storable(text))
        case (
            ai.PartStartEvent(part=ai.ThinkingPart(content=thought))
            | ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=str(thought)))
        ) if thought:
            return Delta(kind="reasoning", text=storable(thought))
        case _:
            return None


def _opaque(
    part: ai.TextPart | ai.ThinkingPart | ai.ToolCallPart, origin: str, **more: str | None
) -> JsonObject | None:
    fields = {"id": part.id, "details": part.provider_details, **more}
    if not (kept := {name: value for name, value in fields.items() if value}):
        return None
    stored: JsonObject = json.loads(storable(_json({"origin": origin, **kept})))
    return stored


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def storable(text: str) -> str:
    """JSON can carry half a surrogate pair. Halves that arrived apart are joined, and lone ones replaced."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
