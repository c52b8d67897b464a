"""How a reply ended, in the words of each API."""

from typing import get_args

import pytest
from anthropic.types.beta import BetaStopReason
from google.genai.types import FinishReason

from longwatch.backends.contract import Aborted
from tests.support.scripted_model import APIS, call, stop_with, together

ENDINGS = {
    "openai": {
        None: ["stop", "tool_calls", "function_call", "eos", "eot", "stop_word", "unknown", "endOfText"],
        "length": ["length", "token_limit", "REASON_MAX_LEN"],
        "context": ["model_length", "REASON_MAX_CONTEXT"],
        "filtered": ["content_filter", "guardrail_intervened", "ERROR_TOXIC", "moderationBlocked"],
        "aborted": [
            "insufficient_system_resource",
            "error",
            "abort",
            "not_finished",
            "time_limit",
            "USER_CANCEL",
            "engine_overloaded",
            "upstreamError",
        ],
    },
    "openai-responses": {
        "length": ["max_output_tokens", "reasoning_deadline_exceeded"],
        "paused": ["max_messages", "steered"],
        "filtered": ["content_filter"],
        "aborted": ["never_heard_of"],
    },
    "anthropic": {
        None: ["end_turn", "stop_sequence", "tool_use"],
        "length": ["max_tokens"],
        "context": ["model_context_window_exceeded"],
        "paused": ["pause_turn", "compaction"],
        "filtered": ["refusal"],
        "aborted": ["server_timeout", "schema_enforcement_failed"],
    },
    "google": {
        None: ["STOP", "FINISH_REASON_UNSPECIFIED"],
        "length": ["MAX_TOKENS", "CONTINUATION"],
        "filtered": ["SAFETY", "RECITATION", "PROHIBITED_CONTENT", "IMAGE_SAFETY"],
        "aborted": ["OTHER", "LANGUAGE", "MALFORMED_FUNCTION_CALL"],
    },
}


async def ending(rig, model, api, reason):
    """With the provider's words, and the number of calls that are left."""
    model.script(together(stop_with(reason, "Next"), call("read", path="a")))
    try:
        reply = await rig.reply(f"via-{api}/scripted")
    except Aborted as aborted:
        return "aborted", str(aborted), 0
    return reply.cut, reply.stop_reason, len(reply.calls)


@pytest.mark.parametrize("api", APIS)
async def test_each_stop_reason_is_told_apart_and_quoted(rig, model, api):
    for expected, reasons in ENDINGS[api].items():
        for reason in reasons:
            cut, words, calls = await ending(rig, model, api, reason)
            assert (cut, reason in words) == (expected, expected is not None), reason
            assert calls == (expected not in ("filtered", "aborted")), reason


@pytest.mark.parametrize(
    ("api", "known"),
    [("anthropic", get_args(BetaStopReason)), ("google", [reason.value for reason in FinishReason])],
)
async def test_no_other_reason_that_an_sdk_knows_passes_for_a_finished_reply(rig, model, api, known):
    finished = [reason for reason in known if (await ending(rig, model, api, reason))[0] is None]
    assert sorted(finished) == sorted(ENDINGS[api][None])


async def test_a_length_limit_at_the_end_of_the_window_is_the_windows(rig, model):
    rig.add("via-openai", api="openai", base_url=model.base_url, context_window=150)
    assert (await ending(rig, model, "openai", "length"))[0] == "context"
