"""Servers' schemas on their way to each API. The rules here are those that providers' refusals name."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from longwatch.core.messages import ToolSpec
from longwatch.tools.ask_user import AskUserTool
from tests.backends.conftest import READ
from tests.support.odd_schemas import ODD_TOOLS, SCHEMAS, TEXT, taking
from tests.support.scripted_model import APIS, call, raw_call, say

NARROW = {"type", "description", "default", "enum", "anyOf", "items"}
NARROW |= {"properties", "required", "additionalProperties"}
BOUNDS = {"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"}


def sent(request):
    """Each tool's description and schema, by its name."""
    tools = request.body["tools"]
    tools = [tool.get("function", tool) for tool in tools[0].get("functionDeclarations", tools)]
    keys = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
    assert not any(tool.get("strict") for tool in tools)
    return {tool["name"]: (tool["description"], next(tool[k] for k in keys if k in tool)) for tool in tools}


def check(schema, *, narrow):
    json.dumps(schema, allow_nan=False, ensure_ascii=False).encode()
    assert schema["type"] == "object"
    assert not {"anyOf", "enum"} & schema.keys()
    assert all(re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII) for name in schema["properties"])
    places = [schema]
    for place in places:
        assert place.keys() <= (NARROW if narrow else NARROW | BOUNDS)
        assert isinstance(place.get("type", ""), str)
        assert ("items" in place) == (place.get("type") == "array")
        assert ("properties" in place) == (place.get("type") == "object")
        assert set(place.get("required", ())) <= place.get("properties", {}).keys() - {"$ref"}
        if narrow:
            assert ("type" in place) != ("anyOf" in place)
            assert all(each and isinstance(each, str) for each in place.get("enum", ()))
        inner = [place.get("items"), place.get("additionalProperties"), *place.get("anyOf", ())]
        places += [each for each in inner if isinstance(each, dict)] + [*place.get("properties", {}).values()]


def tools_for(*, narrow=False):
    from longwatch.backends.apis.tool_definitions import (  # Or each worker would load the SDK to collect.
        ToolAdapter,
        ToolLimits,
    )

    return ToolAdapter(ToolLimits(narrow))


def adapted(schema, *, narrow):
    spec = ToolSpec(name="odd__one", description="", input_schema=schema)
    return tools_for(narrow=narrow).for_step([spec]).definitions[0]


@pytest.mark.parametrize("api", APIS)
async def test_odd_schemas_reach_each_api_in_a_form_that_it_takes_and_ours_are_left_alone(rig, model, api):
    maker = api.removesuffix("-responses")
    rig.add(maker, api=api, base_url=model.url_for(api))
    for provider, narrow in ((maker, api == "google"), (f"via-{api}", True)):
        model.script(call("odd__names", _filter_2="new", _filter="plain", ids__="1"))
        own = ToolSpec(
            name="ask_user", description="Ask.", input_schema=AskUserTool.arguments.model_json_schema()
        )
        reply = await rig.reply(f"{provider}/scripted", tools=[own, *ODD_TOOLS])

        assert json.loads(reply.calls[0].arguments) == {"$filter": "new", "_filter": "plain", "ids[]": "1"}
        tools = sent(model.requests[-1])
        _, ours = tools.pop("ask_user")
        assert ours["$defs"]["Asked"]["properties"]["question"]["maxLength"] == 4000
        assert len(tools) == len(SCHEMAS)
        assert len(json.dumps(tools)) < 60_000
        for description, schema in tools.values():
            assert description
            check(schema, narrow=narrow)
        Draft202012Validator.check_schema(tools["odd__loose"][1])
        assert "{kind=circle, radius} | {kind=text, words?}" in tools["odd__either"][0]
        assert 'then: {"required": ["b"]}' in tools["odd__joined"][0]
        limited = tools["odd__limited"][1]["properties"]["inner"]["properties"]
        assert r"pattern: \p{L}+(?!x)" in limited["word"]["description"]
        assert ("maxLength: 65536" in limited["word"]["description"]) == narrow


async def test_what_is_too_long_or_too_many_for_openai_is_moved_or_named(rig, model):
    rig.add("openai", api="openai", base_url=model.base_url)
    long = "Finds things. " * 100
    many = [ToolSpec(name=f"big__t{n}", description=long, input_schema=taking(a=TEXT)) for n in range(130)]
    model.script(say("Fine"), raw_call("odd__names", "[1"))
    await rig.reply("openai/scripted", tools=[*many, READ])

    tools = sent(model.requests[0])
    assert (len(tools), "read" in tools) == (128, True)
    description, schema = tools["big__t0"]
    assert (len(description) <= 1024, schema["description"]) == (True, long.strip())
    assert "not offered to you: big__t127, big__t128, big__t129." in str(model.requests[0].body["messages"])
    assert (await rig.reply("openai/scripted", tools=ODD_TOOLS)).calls[0].arguments == "[1"


def test_a_tool_is_adapted_again_only_when_it_has_changed():
    tools, spec = tools_for(), ODD_TOOLS[2]
    (first,) = tools.for_step([spec]).definitions
    assert tools.for_step([spec.model_copy(deep=True)]).definitions[0] is first
    assert tools.for_step([spec.but(description="New.")]).definitions[0].description.startswith("New.")


@pytest.mark.parametrize(
    ("name", "fitting", "unfitting"),
    [
        ("either", {"kind": "text", "words": "hi"}, {"kind": "square"}),
        ("joined", {"a": "x", "b": "y", "undeclared": [1]}, {"a": "x"}),
        (
            "loose",
            {"list": [1, {}], "map": {"a": 1}, "pair": ["a", 1], "maybe": None, "old": 1},
            {"old": "1"},
        ),
        ("tree", {"top": {"children": [{"name": "a", "children": []}]}}, {"top": {"children": [1]}}),
        ("elsewhere", {"far": 1, "again": {"first": "a"}, "second": "b"}, {"second": 2}),
    ],
)
def test_an_adapted_schema_still_tells_good_arguments_from_bad(name, fitting, unfitting):
    for narrow in (False, True):
        validator = Draft202012Validator(adapted(SCHEMAS[name], narrow=narrow).parameters_json_schema)
        assert (validator.is_valid(fitting), validator.is_valid(unfitting)) == (True, False)


KEYWORDS = sorted(
    NARROW | BOUNDS | {"$ref", "$defs", "oneOf", "allOf", "const", "prefixItems", "nullable", "if"}
)
WORDS = [
    "object",
    "array",
    "string",
    "integer",
    "null",
    "#",
    "#/$defs/items",
    "#/anyOf/0",
    "",
    "é $",
    "\ud800",
]
LEAVES = st.sampled_from([*WORDS, None, True, False, -1, 2, 0.5, 10**30, float("nan"), {}, []])
NAMES = st.sampled_from(KEYWORDS + WORDS[-3:-1])
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=5),
    max_leaves=25,
)


@given(st.dictionaries(NAMES, VALUES, max_size=6), st.booleans())
def test_any_json_at_all_becomes_a_schema_that_providers_take(junk, narrow):
    schema = adapted(junk | taking(a=junk) if "if" in junk else junk, narrow=narrow).parameters_json_schema
    check(schema, narrow=narrow)
    Draft202012Validator.check_schema(schema)
    check(adapted(taking(a=junk, b={"items": junk}), narrow=narrow).parameters_json_schema, narrow=narrow)
