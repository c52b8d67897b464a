"""Parsing the text and usage in Claude Code's output, which has each message twice: streamed, then whole."""

import re
from typing import Final

from pydantic import JsonValue

from longwatch.backends.json_values import as_object
from longwatch.backends.outside.contract import DriverHost
from longwatch.core.messages import Delta
from longwatch.core.record import JsonObject
from longwatch.core.usage import Usage

_EVENT_KEYS: Final = "input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
_RESULT_KEYS: Final = "inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"
_DOLLARS: Final = re.compile(r"cost:\s+\$(\d+\.(\d+))")


class StreamParser:
    def __init__(self, host: DriverHost) -> None:
        self._host = host
        self._streamed: set[str] = set()
        self._model = ""
        self._start_usage: JsonObject = {}
        self._spent = Usage()
        self._paid: float | None = None
        """How much of the session's cost has been counted."""

    def report_stream_event(self, event: JsonObject) -> None:
        """Pass the event's text, reasoning or token usage on to the host."""
        match event:
            case {
                "type": "message_start",
                "message": {"id": str(message), "model": str(model), "usage": dict(usage)},
            }:
                self._streamed.add(message)
                self._model, self._start_usage = model, usage
            case {"delta": {"type": "text_delta", "text": str(text)}} if text:
                self._host.add_delta(Delta(kind="text", text=text))
            case {"delta": {"type": "thinking_delta", "thinking": str(text)}} if text:
                self._host.add_delta(Delta(kind="reasoning", text=text))
            case {"type": "message_delta", "usage": dict(usage)}:
                counts = self._start_usage | {key: count for key, count in usage.items() if count}
                used = _usage_from(counts, _EVENT_KEYS)
                self._spent += used
                self._host.add_usage(used, context=used.tokens)

    def report_unstreamed_block(self, message: str, block: JsonValue) -> None:
        """Pass on a block that was not streamed. When streaming fails, Claude Code asks again without it."""
        match block:
            case _ if message in self._streamed:
                pass
            case {"type": "text", "text": str(text)}:
                self._host.add_delta(Delta(kind="text", text=text))
            case {"type": "thinking", "thinking": str(text)} if text:
                self._host.add_delta(Delta(kind="reasoning", text=text))

    def report_cost_summary(self, summary: str) -> None:
        """Count the certain part of a rounded session cost. The first summary is from before the turn."""
        if found := _DOLLARS.search(summary):
            total, doubt = float(found[1]), 0.5 / 10 ** len(found[2])
            if self._paid is None:
                self._paid = total + doubt if total else 0.0
            elif (more := total - doubt - self._paid) > 0:
                self._paid += more
                self._host.add_usage(Usage(cost=more))

    def report_final_usage(self, result: JsonObject) -> None:
        """Count the turn's remaining usage. Only the result includes subagents and side questions."""
        whole, window = Usage(), None
        for counts in as_object(result.get("model_usage_since_last_result")).values():
            if isinstance(counts, dict):
                whole += _usage_from(counts, _RESULT_KEYS)
        for model, counts in as_object(result.get("modelUsage")).items():
            if model.startswith(self._model) and isinstance(counts, dict):
                window = _count_at(counts, "contextWindow")
        rest = {name: max(count - vars(self._spent)[name], 0) for name, count in whole}
        self._host.add_usage(Usage(**rest), window=window)
        self._spent = Usage()
        if isinstance(cost := result.get("total_cost_usd"), int | float) and cost:
            self._paid = cost
            self._host.set_total_cost(cost)


def _usage_from(counts: JsonObject, keys: tuple[str, ...]) -> Usage:
    fresh, written, cache_read, cache_written = (_count_at(counts, key) for key in keys)
    return Usage(
        input_tokens=fresh + cache_read + cache_written,
        output_tokens=written,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_written,
    )


def _count_at(counts: JsonObject, key: str) -> int:
    return count if isinstance(count := counts.get(key), int) else 0
