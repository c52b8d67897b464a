"""What the stop reasons of providers and outside agents say about a reply."""

from collections.abc import Mapping
from typing import Final, Literal, TypeAlias

from longwatch.core.messages import Cut

Ending: TypeAlias = Cut | Literal["finished", "aborted"]

# The SDKs' own lists, and the words of servers that imitate an API.
_REASONS: Final[Mapping[Ending, str]] = {
    "finished": "stop end_turn stop_sequence tool_use tool_call tool_calls function_call"
    " complete completed finished end normal eos eos_token",
    "length": "length max_tokens max_output_tokens continuation reasoning_deadline_exceeded",
    "context": "model_context_window_exceeded model_length context_length_exceeded",
    "paused": "pause_turn compaction max_messages steered",
    "filtered": "content_filter content_filtered refusal guardrail_intervened sensitive safety recitation"
    " blocklist prohibited_content spii",
    "aborted": "error failed cancelled abort aborted other network_error server_timeout"
    " insufficient_system_resource malformed_function_call",
}
_ENDINGS: Final = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}


def ending_of(*reasons: str | None) -> Ending:
    """Classify a reply by its stop reasons: the provider's own first, then a library's or a router's.

    A reason that means trouble outweighs one that does not. With no known reason, it counts as aborted.
    """
    known = [_ENDINGS[reason.lower()] for reason in reasons if reason and reason.lower() in _ENDINGS]
    return next((ending for ending in known if ending != "finished"), "finished" if known else "aborted")
