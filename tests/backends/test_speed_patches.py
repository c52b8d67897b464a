"""Three patches to the SDKs make a tool step faster. Run these before raising a pin in pyproject.toml.

Each test watches the slow function that its patch avoids, so it also fails if that function has moved.
"""

from importlib import import_module

import pytest

from tests.support.scripted_model import APIS, say

OPENAI_APIS = [
    ("openai", "openai.resources.chat.completions.completions", "messages"),
    ("openai-responses", "openai.resources.responses.responses", "input"),
]


def watch(monkeypatch, owner, name):
    """Return a list that gains the arguments of each call of that function."""
    calls, original = [], getattr(owner, name)

    def watched(*arguments, **options):
        calls.append(arguments)
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, watched)
    return calls


@pytest.mark.parametrize(("api", "resource", "history"), OPENAI_APIS)
async def test_the_openai_sdk_neither_walks_nor_encodes_the_history(
    rig, model, monkeypatch, api, resource, history
):
    walked = watch(monkeypatch, import_module(resource), "async_maybe_transform")
    encoded = watch(monkeypatch, import_module("openai._base_client"), "openapi_dumps")
    model.script(say("Hi"))
    await rig.reply(f"via-{api}/scripted")

    assert [(body[history], body["tools"]) for body, _ in walked] == [([], [])]
    assert not encoded
    sent = model.requests[-1].body
    assert "Hello" in str(sent[history])
    assert "Read a file." in str(sent["tools"])


@pytest.mark.parametrize("api", APIS)
async def test_pydantic_ai_rewrites_the_schemas_of_unchanged_tools_once(rig, model, monkeypatch, api):
    rewritten = watch(monkeypatch, import_module("pydantic_ai.models").Model, "customize_request_parameters")
    model.script(say("One"), say("Two"), say("Three"))
    for _ in range(2):
        await rig.reply(f"via-{api}/scripted")
    assert len(rewritten) == 1

    await rig.reply(f"via-{api}/scripted", tools=())
    assert len(rewritten) == 2
