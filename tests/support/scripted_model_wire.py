"""How each of the four APIs streams a reply, reports an error and judges a history."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 120, 20, 30
SIGNATURE = "c2lnbmVkIGJ5IHRoZSBzY3JpcHQ="
BEFORE_THE_END: Json = {}
"""Marks the place in a stream where all content has been sent, and nothing yet says that it is whole."""


@dataclass(frozen=True)
class Answer:
    number: int
    model: str
    text: str
    reasoning: str
    calls: list[tuple[str, str]]
    """Each call's tool and its arguments as text."""
    stop_reason: str = ""
    """In place of the usual one. `length` stands for each API's word for the output limit."""
    live: Iterable[str] = ()


def _pieces(text: str) -> list[str]:
    size = max(len(text) // 4, 1)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _unpaired(turns: list[tuple[list[str], list[str]]]) -> str | None:
    """Given the results and the calls of each turn: every turn answers just the calls of the one before."""
    waiting: list[str] = []
    for results, calls in [*turns, ([], [])]:
        if sorted(results) != sorted(waiting):
            return f"the tool calls {waiting} are followed by results for {results}"
        waiting = calls
    return None


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


class OpenAiChat:
    def error(self, status: int, message: str) -> Json:
        return {"error": {"message": message, "type": "error", "code": status}}

    def listing(self, names: list[str]) -> Json:
        return {"object": "list", "data": [{"id": name, "object": "model"} for name in names]}

    def fault(self, body: Json) -> str | None:
        turns: list[tuple[list[str], list[str]]] = []
        previous = None
        for message in body["messages"]:
            calls = message.get("tool_calls") or []
            if message["role"] == "assistant" and not calls and not message.get("content"):
                return "an assistant message needs content or tool calls"
            if not all(_is_object(call["function"]["arguments"]) for call in calls):
                return "a tool call's arguments are not a JSON object"
            if message["role"] != "tool":
                turns.append(([], [call["id"] for call in calls]))
            elif previous == "tool":
                turns[-1][0].append(message["tool_call_id"])
            else:
                turns.append(([message["tool_call_id"]], []))
            previous = message["role"]
        return _unpaired(turns)

    def stream(self, answer: Answer) -> Iterator[Json | str]:
        head = {"id": f"chat-{answer.number}", "object": "chat.completion.chunk", "created": 1}
        head["model"] = answer.model

        def chunk(finish: str | None = None, **delta: object) -> Json:
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        yield chunk(role="assistant")
        yield from (chunk(reasoning_content=piece) for piece in _pieces(answer.reasoning))
        yield from (chunk(content=piece) for piece in _pieces(answer.text))
        yield from (chunk(content=piece) for piece in answer.live)
        for index, (name, arguments) in enumerate(answer.calls):
            call = {"index": index, "id": f"call_{answer.number}_{index}", "type": "function"}
            yield chunk(tool_calls=[call | {"function": {"name": name, "arguments": ""}}])
            for piece in _pieces(arguments):
                yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
        yield BEFORE_THE_END
        yield chunk(answer.stop_reason or ("tool_calls" if answer.calls else "stop"))
        usage = {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        }
        if "/" in answer.model:  # As at OpenRouter, whose names are like that.
            usage["cost"] = 0.25
        yield head | {"choices": [], "usage": usage}
        yield "[DONE]"

    def error_event(self, status: int, message: str) -> Json:
        return self.error(status, message)


class OpenAiResponses(OpenAiChat):
    def fault(self, body: Json) -> str | None:
        items = body["input"]
        waiting: set[str] = set()
        for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
            if item.get("type") == "function_call":
                waiting.add(item["call_id"])
            elif item.get("type") == "function_call_output":
                if item["call_id"] not in waiting:
                    return f"no tool call found for the output {item['call_id']}"
                waiting.remove(item["call_id"])
            elif item.get("type") == "reasoning" and following.get("role") == "user":
                return "a reasoning item lacks the item that must follow it"
        return f"no output found for the tool calls {sorted(waiting)}" if waiting else None

    def stream(self, answer: Answer) -> Iterator[Json | str]:
        for number, event in enumerate(self._events(answer)):
            yield event and event | {"sequence_number": number}

    def _events(self, answer: Answer) -> Iterator[Json]:
        output: list[Json] = []
        response = {"id": f"resp_{answer.number}", "object": "response", "created_at": 1}
        response |= {"model": answer.model, "status": "in_progress", "output": output}

        def item(start: Json, kind: str, text: str, end: Json, **place: int) -> Iterator[Json]:
            at = {"output_index": len(output)}
            yield {"type": "response.output_item.added", "item": start} | at
            for piece in _pieces(text):
                yield {"type": f"response.{kind}.delta", "item_id": start["id"], "delta": piece} | at | place
            output.append(start | end | {"status": "completed"})
            yield {"type": "response.output_item.done", "item": output[-1]} | at

        yield {"type": "response.created", "response": response}
        if answer.reasoning:
            start = {"type": "reasoning", "id": f"rs_{answer.number}", "summary": []}
            summary = [{"type": "summary_text", "text": answer.reasoning}]
            end = {"summary": summary, "encrypted_content": SIGNATURE}
            yield from item(start, "reasoning_summary_text", answer.reasoning, end, summary_index=0)
        if answer.text:
            start = {"type": "message", "id": f"msg_{answer.number}", "role": "assistant", "content": []}
            end = {"content": [{"type": "output_text", "text": answer.text, "annotations": []}]}
            yield from item(start, "output_text", answer.text, end, content_index=0)
        for index, (name, arguments) in enumerate(answer.calls):
            start = {"type": "function_call", "id": f"fc_{answer.number}_{index}", "name": name}
            start |= {"call_id": f"call_{answer.number}_{index}", "arguments": ""}
            yield from item(start, "function_call_arguments", arguments, {"arguments": arguments})
        yield BEFORE_THE_END
        reason = "max_output_tokens" if answer.stop_reason == "length" else answer.stop_reason
        response["status"] = "incomplete" if reason else "completed"
        response["incomplete_details"] = {"reason": reason} if reason else None
        response["usage"] = {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        yield {"type": f"response.{response['status']}", "response": response}

    def error_event(self, status: int, message: str) -> Json:
        error = {"code": "server_error" if status >= 500 else "invalid_prompt", "message": message}
        response = {"id": "resp_0", "object": "response", "status": "failed", "output": [], "error": error}
        return {"type": "response.failed", "response": response, "sequence_number": 0}


class Anthropic:
    def error(self, status: int, message: str) -> Json:
        kinds = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error"}
        kind = "overloaded_error" if status >= 500 else kinds.get(status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    error_event = error

    def listing(self, names: list[str]) -> Json:
        return {"data": [{"id": name, "type": "model"} for name in names], "has_more": False}

    def fault(self, body: Json) -> str | None:
        turns = []
        for message in body["messages"]:
            blocks = message["content"]
            if isinstance(blocks, str):
                blocks = [{"type": "text", "text": blocks}]
            if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
                return "text content blocks must be non-empty"
            if any(block["type"] == "thinking" and block["signature"] != SIGNATURE for block in blocks):
                return "invalid signature in a thinking block"
            if message["role"] == "assistant" and blocks[-1]["type"] == "thinking":
                return "the final block in an assistant message cannot be thinking"
            calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
            if not all(re.fullmatch(r"[A-Za-z0-9_-]+", call) for call in calls):
                return "a tool_use id may hold only letters, digits, dashes and underscores"
            results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
                return "tool_result blocks must come first"
            turns.append((results, calls))
        every_call = [call for _, calls in turns for call in calls]
        return "tool_use ids must be unique" if len(set(every_call)) < len(every_call) else _unpaired(turns)

    def stream(self, answer: Answer) -> Iterator[Json | str]:
        usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS}
        message = {"id": f"msg_{answer.number}", "type": "message", "role": "assistant", "content": []}
        message |= {"model": answer.model, "usage": usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": message}
        blocks: list[tuple[Json, list[Json]]] = []
        if answer.reasoning:
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _pieces(answer.reasoning)]
            deltas.append({"type": "signature_delta", "signature": SIGNATURE})
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        if answer.text:
            deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(answer.text)]
            blocks.append(({"type": "text", "text": ""}, deltas))
        for index, (name, arguments) in enumerate(answer.calls):
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _pieces(arguments)]
            start = {"type": "tool_use", "id": f"toolu_{answer.number}_{index}", "name": name, "input": {}}
            blocks.append((start, deltas))
        for index, (start, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        yield BEFORE_THE_END
        reason = "max_tokens" if answer.stop_reason == "length" else answer.stop_reason
        reason = reason or ("tool_use" if answer.calls else "end_turn")
        usage = {"output_tokens": OUTPUT_TOKENS}
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


class Google:
    def error(self, status: int, message: str) -> Json:
        return {"error": {"code": status, "message": message, "status": "UNKNOWN"}}

    error_event = error

    def listing(self, names: list[str]) -> Json:
        methods = {"supportedGenerationMethods": ["generateContent"]}
        return {"models": [{"name": f"models/{name}"} | methods for name in names]}

    def fault(self, body: Json) -> str | None:
        if not all(content.get("parts") for content in body["contents"]):
            return "contents.parts must not be empty"

        def names(content: Json, kind: str) -> list[str]:
            return [part[kind]["name"] for part in content["parts"] if kind in part]

        return _unpaired(
            [(names(turn, "functionResponse"), names(turn, "functionCall")) for turn in body["contents"]]
        )

    def stream(self, answer: Answer) -> Iterator[Json | str]:
        def chunk(part: Json, **candidate: str) -> Json:
            candidates = [{"content": {"role": "model", "parts": [part]}} | candidate]
            return {"candidates": candidates, "modelVersion": answer.model, "responseId": f"r{answer.number}"}

        parts: list[Json] = [{"text": piece} for piece in _pieces(answer.text)]
        parts += [{"functionCall": {"name": name, "args": json.loads(text)}} for name, text in answer.calls]
        if answer.reasoning and parts:
            parts[-len(answer.calls)]["thoughtSignature"] = SIGNATURE
        yield from (chunk({"text": piece, "thought": True}) for piece in _pieces(answer.reasoning))
        yield from map(chunk, parts)
        yield BEFORE_THE_END
        usage = {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        reason = "MAX_TOKENS" if answer.stop_reason == "length" else answer.stop_reason or "STOP"
        yield chunk({"text": ""}, finishReason=reason) | {"usageMetadata": usage}


Wire = OpenAiChat | Anthropic | Google
