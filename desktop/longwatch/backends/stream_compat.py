"""Repairs the answers of servers that imitate an API into the streams that its SDK expects.

It works on the bytes, since the SDKs drop what it needs, such as `[DONE]` and events with no name.
"""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any, Final, TypeAlias

import httpx2

from longwatch.backends.json_values import parse_object
from longwatch.backends.provider_errors import UNREADABLE, ProviderFailure

_Json: TypeAlias = dict[str, Any]
_NO_USAGE: Final = {"input_tokens": 0, "output_tokens": 0}


class _EventRepairer:
    def repair_and_encode(self, event: _Json) -> bytes:
        """Return the lines that replace one `data:` line."""
        return b"data: %s\n" % json.dumps(event).encode()

    def missing_final_event(self) -> bytes:
        return b""

    def as_events(self, whole: _Json) -> list[_Json]:
        """Convert an unstreamed answer into stream events. Empty if it is not an answer."""
        return []


class _ChatRepairer(_EventRepairer):
    def __init__(self) -> None:
        self._unfinished: _Json | None = None
        self._finished = False
        self._calls: list[tuple[object, object]] = []
        """The index and the id that the server gave each call."""

    def repair_and_encode(self, event: _Json) -> bytes:
        match event:
            case {"choices": [dict(choice), *_]}:
                self._unfinished = event
                self._finished |= bool(choice.get("finish_reason"))
                for call in (choice.get("delta") or {}).get("tool_calls") or ():
                    call["index"] = self._call_index(call)
        return super().repair_and_encode(event)

    def missing_final_event(self) -> bytes:
        if self._finished or self._unfinished is None:
            return b""
        choice = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if self._calls else "stop"}
        return self.repair_and_encode(self._unfinished | {"choices": [choice], "usage": None}) + b"\n"

    def as_events(self, whole: _Json) -> list[_Json]:
        match whole:
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                for index, call in enumerate(message.get("tool_calls") or ()):
                    call["index"] = index
                ending = choice.get("finish_reason") or "stop"
                choices = [{"index": 0, "delta": message, "finish_reason": ending}]
                return [whole | {"object": "chat.completion.chunk", "choices": choices}]
        return []

    def _call_index(self, call: _Json) -> int:
        """Number a tool call. Some servers give all the index 0, so a name with a new id starts a new one."""
        index, given_id = call.get("index"), call.get("id")
        named = bool((call.get("function") or {}).get("name"))
        if given_id and (index, given_id) in self._calls:
            return self._calls.index((index, given_id))
        earlier = [place for place, (other, _) in enumerate(self._calls) if other == index]
        if earlier and not (named and (given_id or index is None)):
            return earlier[-1]
        self._calls.append((index, given_id))
        return len(self._calls) - 1


class _MessagesRepairer(_EventRepairer):
    def repair_and_encode(self, event: _Json) -> bytes:
        kind = event.get("type", "error" if "error" in event else None)
        if kind in ("message_start", "message_delta"):
            counted = event.get("message", event)
            nothing = _NO_USAGE if "message" in event else {"output_tokens": 0}
            counted["usage"] = counted.get("usage") or nothing
        return (f"event: {kind}\n".encode() if kind else b"") + super().repair_and_encode(event)

    def as_events(self, whole: _Json) -> list[_Json]:
        if not isinstance(whole.get("content"), list):
            return []
        events: list[_Json] = [{"type": "message_start", "message": whole | {"content": []}}]
        for index, block in enumerate(whole["content"]):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events.append({"type": "content_block_stop", "index": index})
        ending = {"stop_reason": whole.get("stop_reason") or "end_turn"}
        return [*events, {"type": "message_delta", "delta": ending, "usage": whole.get("usage")}]


_REPAIRERS: Final = {"completions": _ChatRepairer, "messages": _MessagesRepairer, "responses": _EventRepairer}


async def repair_response(response: httpx2.Response) -> None:
    """Replace a response's stream with a repaired one. This is a hook of the SDKs' HTTP client."""
    repairer = _REPAIRERS.get(response.request.url.path.rpartition("/")[2])
    if repairer and response.status_code == 200:
        original = httpx2.Response(
            200, headers=response.headers, stream=response.stream, request=response.request
        )
        response.headers.pop("content-encoding", None)
        response.stream = _RepairedStream(original, repairer())


class _RepairedStream(httpx2.AsyncByteStream):
    def __init__(self, original: httpx2.Response, repairer: _EventRepairer) -> None:
        self._original = original
        self._repairer = repairer

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held = bytearray()
        streaming = False
        async for chunk in self._original.aiter_bytes():
            held += chunk
            # By the body and not by its declared type, which servers get wrong in both directions.
            streaming = streaming or held.lstrip()[:1] not in b"{[<"
            if streaming and (end := max(held.rfind(b"\n"), held.rfind(b"\r")) + 1):
                yield b"".join(map(self._repair_line, bytes(held[:end]).splitlines(keepends=True)))
                del held[:end]
        if streaming:
            yield self._repair_line(bytes(held))
        elif held.strip():
            yield b"".join(self._body_as_events(bytes(held)))

    async def aclose(self) -> None:
        await self._original.aclose()

    def _repair_line(self, line: bytes) -> bytes:
        field, _, data = line.partition(b":")
        if field != b"data":
            return line
        if data.strip() == b"[DONE]":
            return self._repairer.missing_final_event() + line
        if (event := parse_object(data)) is None:
            return line
        # Its own line end stays, since the other half of a CRLF may be in the next chunk.
        return self._repairer.repair_and_encode(event)[:-1] + line[len(line.rstrip(b"\r\n")) :]

    def _body_as_events(self, body: bytes) -> Iterator[bytes]:
        whole = parse_object(body) or {}
        events = [whole] if whole.get("error") else self._repairer.as_events(whole)
        if not events:
            raise ProviderFailure(UNREADABLE, body.decode(errors="replace"))
        return (self._repairer.repair_and_encode(event) + b"\n" for event in events)
