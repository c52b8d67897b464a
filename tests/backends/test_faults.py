import time
from email.utils import formatdate

import pytest

from longwatch.backends.contract import TooLong, TransientError
from longwatch.backends.models import Models
from longwatch.core.errors import UserError
from tests.support.scripted_model import APIS, ScriptedModel, drop, fail, hang, say, together

each_api = pytest.mark.parametrize("api", APIS)


async def fault_of(rig, name):
    with pytest.raises(UserError) as caught:
        await rig.reply(name)
    return caught.value


@each_api
async def test_limits_overload_and_cut_streams_will_pass_and_are_tried_only_once(rig, model, api):
    cases = [
        (fail(429, "Slow down", retry_after=7), "limiting the rate", 7),
        (fail(429, "Slow down", formatdate(time.time() + 3600, usegmt=True)), "limiting the rate", 3600),
        (fail(429, "Slow down", retry_after="soon"), "Slow down", None),
        (fail(500, "Oops"), "Oops", None),
        (fail(503, "Busy", retry_after=2), "overloaded", 2),
        (fail(529, "Overloaded"), "overloaded", None),
        (together(say("Half"), fail(503, "Overloaded")), "Overloaded", None),
        (drop("Half"), "no whole answer", None),
        (drop("Half", cleanly=True), "no whole answer", None),
        (drop(cleanly=True), "no whole answer", None),
    ]
    for step, words, wait in cases:
        model.script(step)
        fault = await fault_of(rig, f"via-{api}/scripted")
        assert isinstance(fault, TransientError), (step, fault)
        assert words in str(fault)
        assert fault.retry_after == (wait and pytest.approx(wait, rel=0.1))
    assert len(model.requests) == len(cases)


@each_api
async def test_what_waiting_cannot_mend_says_the_way_out(rig, model, api):
    cases = [
        (fail(401, "Unauthorized"), "wants an API key. Add one in Settings"),
        (fail(400, "API key not valid. Please pass a valid API key."), "API key. Add one"),
        (fail(402, "Payment required"), "no credit"),
        (fail(429, "insufficient_quota"), "no credit"),
        (fail(400, "Your credit balance is too low."), "no credit"),
        (fail(404, "model: scripted"), "no model named scripted"),
        (fail(400, "scripted is not a valid model ID"), "no model named scripted"),
        (fail(404, "Not found"), "Check its address"),
        (fail(400, "prompt is too long: 250000 tokens > 200000 maximum"), "a larger context"),
        (fail(400, "This model's maximum context length is 8192 tokens."), "a larger context"),
        (fail(429, "Request too large for this model on tokens per min"), "a larger context"),
        (fail(400, "This model's maximum prompt length is 131072 but"), "a larger context"),
        (fail(400, "Your request exceeded model token limit: 262144"), "a larger context"),
        (fail(400, "Range of input length should be [1, 129024]"), "a larger context"),
        (fail(400, "Something odd \ud83d"), "It said: Something odd"),
    ]
    for step, words in cases:
        model.script(step)
        fault = await fault_of(rig, f"via-{api}/scripted")
        assert not isinstance(fault, TransientError), step
        assert words.encode() in str(fault).encode()


async def test_the_same_words_mean_no_credit_at_openai_and_a_rate_limit_at_google(rig, model):
    model.script(
        *[fail(429, "You exceeded your current quota, please check your plan and billing details.")] * 2
    )
    assert "no credit" in str(await fault_of(rig, "via-openai/scripted"))
    assert isinstance(await fault_of(rig, "via-google/scripted"), TransientError)


async def test_llama_cpps_full_context_is_not_taken_for_a_passing_failure(rig, model):
    model.script(fail(500, "Context size has been exceeded."))
    assert isinstance(await fault_of(rig, "via-openai/scripted"), TooLong)


async def test_a_model_that_needs_the_responses_api_names_the_setting(rig, model):
    rig.add("openai", base_url=model.base_url)
    model.script(fail(404, "This model is only supported in v1/responses and not in v1/chat/completions."))
    for name in ("scripted", "gpt-6.2-sol"):  # pydantic-ai refuses the second without asking.
        assert 'api = "openai-responses"' in str(await fault_of(rig, f"openai/{name}"))


@each_api
async def test_silence_and_a_server_that_is_gone_will_pass(rig, api):
    rig.models = Models(lambda: rig.config, rig.keys, rig.children, silence_seconds=0.3)
    with ScriptedModel() as model:
        rig.add("gone", api=api, base_url=model.url_for(api))
        model.script(hang("So far"))
        silent = await fault_of(rig, "gone/scripted")
    gone = await fault_of(rig, "gone/scripted")

    assert isinstance(silent, TransientError)
    assert "silent for too long" in str(silent)
    assert isinstance(gone, TransientError)
    assert "nothing accepts connections there. Is its server running?" in str(gone)


async def test_a_web_page_in_place_of_a_stream_is_a_plain_error(rig, model):
    rig.add("page", base_url=f"{model.url_for('google')}/site")
    model.pages["/site/chat/completions"] = {"hello": "world"}
    assert "The provider page" in str(await fault_of(rig, "page/scripted"))
