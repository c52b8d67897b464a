"""Converting replies from pydantic-ai's types, and a chat's history to them in a form all providers take."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final, Self, assert_never

from pydantic_ai import messages as ai

from longwatch.backends.json_values import fix_surrogates, json_text
from longwatch.core.messages import (
    Blob,
    CallStatus,
    Delta,
    Message,
    Part,
    Reasoning,
    Reply,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
)
from longwatch.core.record import JsonObject, Record, new_id

# Once a change to the prompt has made Anthropic drop some reasoning, every later request must ask for that,
# or be refused and sent again. pydantic-ai asks if it finds this on a reply.
_KEPT_OF_A_REPLY: Final = "input_transformations"


class Opaque(Record):
    """The fields that a provider attached to a part and wants to be sent back."""

    origin: str
    """A hash of the address, the API and the model. No other model is sent these fields."""
    id: str | None = None
    call: str | None = None
    signature: str | None = None
    details: JsonObject | None = None
    reply_details: JsonObject | None = None
    """The whole reply's details, kept on its first part."""

    @classmethod
    def for_origin(cls, part: Part, origin: str) -> Self | None:
        """Return the part's provider-specific fields, or None if they come from another origin."""
        is_ours = part.opaque and part.opaque.get("origin") == origin
        return cls.model_validate(part.opaque) if is_ours else None


def convert_parts(response: ai.ModelResponse, origin: str) -> Iterator[Part]:
    parts = _text_reasoning_and_calls(response, origin)
    if (kept := (response.provider_details or {}).get(_KEPT_OF_A_REPLY)) and (first := next(parts, None)):
        opaque = first.opaque or {"origin": origin}
        yield first.but(opaque={**opaque, "reply_details": {_KEPT_OF_A_REPLY: kept}})
    yield from parts


def _text_reasoning_and_calls(response: ai.ModelResponse, origin: str) -> Iterator[Part]:
    for part in response.parts:
        match part:
            case ai.TextPart() if part.content:
                yield Text(text=fix_surrogates(part.content), opaque=_provider_fields(part, origin))
            case ai.ThinkingPart():
                opaque = _provider_fields(part, origin, signature=part.signature)
                yield Reasoning(text=fix_surrogates(part.content), opaque=opaque)
            case ai.ToolCallPart():
                written = part.args if isinstance(part.args, str) else json_text(part.args or {})
                yield ToolCall(
                    id=new_id(),
                    name=fix_surrogates(part.tool_name),
                    arguments=fix_surrogates(written) if written.strip() else "{}",
                    opaque=_provider_fields(part, origin, call=part.tool_call_id),
                )


def delta_of(event: ai.ModelResponseStreamEvent) -> Delta | None:
    match event:
        case (
            ai.PartStartEvent(part=ai.TextPart(content=text))
            | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text))
        ) if text:
            return Delta(kind="text", text=fix_surrogates(text))
        case (
            ai.PartStartEvent(part=ai.ThinkingPart(content=thought))
            | ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=str(thought)))
        ) if thought:
            return Delta(kind="reasoning", text=fix_surrogates(thought))
    return None


def _provider_fields(
    part: ai.TextPart | ai.ThinkingPart | ai.ToolCallPart, origin: str, **more: str | None
) -> JsonObject | None:
    fields = {"id": part.id, "details": part.provider_details, **more}
    if not (kept := {name: value for name, value in fields.items() if value}):
        return None
    stored: JsonObject = json.loads(fix_surrogates(json_text({"origin": origin, **kept})))
    return stored


_IMAGE_TYPES: Final = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})


@dataclass(frozen=True)
class HistoryTarget:
    """Everything about the receiving model that changes what it is sent."""

    origin: str
    system: str
    """pydantic-ai's name for the provider."""
    tools: bool
    images: bool
    pdfs: bool
    consecutive_user_messages: bool


class ConvertedHistory:
    """A chat's history in pydantic-ai's types. It only grows, so a step converts just the new messages."""

    def __init__(self, target: HistoryTarget) -> None:
        self._target = target
        self._source: list[Message] = []
        self._messages: list[ai.ModelMessage] = []
        self._calls: dict[str, tuple[str, str]] = {}
        """The tool's name and the id that was sent, by our id."""
        self._sent_ids: set[str] = set()

    def is_prefix_of(self, target: HistoryTarget, messages: Sequence[Message]) -> bool:
        return target == self._target and self._source == list(messages[: len(self._source)])

    def extend_to(
        self, messages: Sequence[Message], read_blob: Callable[[Blob], bytes]
    ) -> list[ai.ModelMessage]:
        """Convert the messages that are new since the last call, and return the whole converted history."""
        for message in messages[len(self._source) :]:
            match message:
                case UserMessage():
                    self._add_user_message(message, read_blob)
                case Reply():
                    self._add_reply(message)
                case ToolResult():
                    self._add_result(message, read_blob)
                case _:
                    assert_never(message)
            self._source.append(message)
        return list(self._messages)

    def _add_user_message(self, message: UserMessage, read_blob: Callable[[Blob], bytes]) -> None:
        attachments, pdfs = [], []
        for each in message.attachments:
            if each.pdf and self._target.pdfs:
                pdfs.append(ai.BinaryContent(read_blob(each.pdf), media_type="application/pdf"))
                each = each.but(text=f"The user attached {each.name} ({each.summary}).", images=())
            attachments.append(each)
        message = message.but(attachments=tuple(attachments))
        text = message.full_text if message.full_text.strip() else "(empty)"
        text, images = self._load_images_or_add_notice(text, message.images, read_blob)
        self._add_user_text(text, [*images, *pdfs])

    def _add_user_text(self, text: str, images: Sequence[ai.BinaryContent] = ()) -> None:
        parts = self._pop_open_request()
        match parts[-1:]:
            case [ai.UserPromptPart(content=str(earlier))] if not self._target.consecutive_user_messages:
                text = f"{earlier}\n\n{text}"
                parts.pop()
        parts.append(ai.UserPromptPart([text, *images] if images else text))
        self._messages.append(ai.ModelRequest(parts))

    def _pop_open_request(self) -> list[ai.ModelRequestPart]:
        """Remove the last request and return its parts. All that is between two replies is one request."""
        if self._messages and isinstance(last := self._messages[-1], ai.ModelRequest):
            self._messages.pop()
            return list(last.parts)
        return []

    def _add_reply(self, reply: Reply) -> None:
        parts = [converted for part in reply.parts if (converted := self._convert_part(part))]
        # Providers refuse reasoning that leads to nothing, and a message with nothing in it.
        while parts and isinstance(parts[-1], ai.ThinkingPart):
            parts.pop()
        if parts:
            ours = any(part.provider_name for part in parts)
            system = self._target.system if ours else None
            first = Opaque.for_origin(reply.parts[0], self._target.origin)
            details = first.reply_details if first else None
            self._messages.append(ai.ModelResponse(parts, provider_name=system, provider_details=details))

    def _convert_part(self, part: Part) -> ai.TextPart | ai.ThinkingPart | ai.ToolCallPart | None:
        opaque = Opaque.for_origin(part, self._target.origin)
        converted: ai.TextPart | ai.ThinkingPart | ai.ToolCallPart
        match part:
            case Text() if part.text.strip():
                converted = ai.TextPart(part.text)
            case Reasoning() if opaque:
                converted = ai.ThinkingPart(part.text, signature=opaque.signature)
            case ToolCall() if self._target.tools:
                name, sent_id = self._assign_wire_name_and_id(part, opaque)
                converted = ai.ToolCallPart(name, part.arguments, sent_id)
            case ToolCall():
                self._assign_wire_name_and_id(part, None)
                return ai.TextPart(f"[Used the tool {part.name} with {part.arguments}]")
            case _:
                return None
        if opaque:
            converted.id = opaque.id
            converted.provider_details = opaque.details
            converted.provider_name = self._target.system
        return converted

    def _assign_wire_name_and_id(self, call: ToolCall, opaque: Opaque | None) -> tuple[str, str]:
        # A model may invent a name that its own provider refuses, and some servers reuse their ids.
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
        sent_id = opaque.call if opaque and opaque.call and opaque.call not in self._sent_ids else call.id
        self._sent_ids.add(sent_id)
        self._calls[call.id] = name, sent_id
        return name, sent_id

    def _add_result(self, result: ToolResult, read_blob: Callable[[Blob], bytes]) -> None:
        name, sent_id = self._calls[result.call]
        text = result.text if result.text.strip() else "(no text)"
        text, images = self._load_images_or_add_notice(text, result.images, read_blob)
        if not self._target.tools:
            self._add_user_text(f"[The tool {name} gave this result]\n{text}", images)
            return
        part = ai.ToolReturnPart(name, [text, *images] if images else text, sent_id)
        if result.status is CallStatus.ERROR and self._target.system in ("anthropic", "google"):
            # The other APIs have no such flag, and would get the text wrapped in JSON.
            part.outcome = "failed"
        self._messages.append(ai.ModelRequest([*self._pop_open_request(), part]))

    def _load_images_or_add_notice(
        self, text: str, images: Sequence[Blob], read_blob: Callable[[Blob], bytes]
    ) -> tuple[str, list[ai.BinaryContent]]:
        shown = [image for image in images if self._target.images and image.media_type in _IMAGE_TYPES]
        text += "\n[An image that this model cannot see was left out.]" * (len(images) - len(shown))
        return text, [ai.BinaryContent(read_blob(image), media_type=image.media_type) for image in shown]
