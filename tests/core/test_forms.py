import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from longwatch.core.errors import UserError
from longwatch.core.form_text import describe_expected, example_value, format_as_typed, parse_value
from longwatch.core.forms import fields_of, fill_form

KEYWORDS = [
    "type",
    "enum",
    "enumNames",
    "oneOf",
    "anyOf",
    "const",
    "items",
    "default",
    "title",
    "description",
    "format",
    "pattern",
    "$ref",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
]
WORDS = [
    "string",
    "integer",
    "number",
    "boolean",
    "array",
    "null",
    "date",
    "date-time",
    "(",
    "#/properties/a",
]

scalars = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.sampled_from(WORDS)
)
anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=3),
    max_leaves=5,
)
names = st.lists(st.text("ab 1,", min_size=1, max_size=3), min_size=3, max_size=4, unique=True)


def bounded(kind, least, most, low, high, **more):
    bounds = st.fixed_dictionaries({}, optional={least: low, most: high})
    return bounds.map(lambda bounds: {"type": kind} | bounds | more)


shapes = st.one_of(
    bounded("string", "minLength", "maxLength", st.integers(0, 6), st.integers(6, 9)),
    bounded("string", "minLength", "maxLength", st.just(0), st.integers(0, 3)),
    bounded("integer", "minimum", "maximum", st.floats(-9, 3), st.floats(3, 9)),
    bounded("integer", "minimum", "maximum", st.floats(-9, -3), st.floats(-3, 0)),
    bounded("number", "minimum", "maximum", st.floats(-9, 0.5), st.floats(0.5, 9)),
    st.just({"type": "boolean"}),
    names.map(lambda values: {"type": "string", "enum": values}),
    names.flatmap(
        lambda values: bounded(
            "array", "minItems", "maxItems", st.integers(0, 2), st.integers(2, 3), items={"enum": values}
        )
    ),
)


def field_of(shape):
    return fields_of({"properties": {"a": shape}, "required": ["a"]})[0]


@given(st.dictionaries(st.sampled_from(KEYWORDS), anything, max_size=5), anything, st.text(max_size=8))
def test_any_schema_gives_a_form_that_takes_or_refuses_any_value(shape, value, typed):
    field = field_of(shape)
    assert field.default is None or not field.fault(field.default)
    assert describe_expected(field)
    json.dumps(example_value(field))
    for attempt in (lambda: fill_form([field], {"a": value})["a"], lambda: parse_value(field, typed)):
        try:
            taken = attempt()
        except UserError:
            continue
        assert not field.fault(taken)


@given(shapes, st.data())
def test_a_value_fits_exactly_when_json_schema_says_so(shape, data):
    texts = st.sampled_from(shape.get("items", shape).get("enum", ["a"])) | st.text(max_size=10)
    value = data.draw(texts | st.lists(texts) | st.booleans() | st.integers(-10, 10) | st.floats(-10, 10))
    assert (field_of(shape).fault(value) is None) == jsonschema.Draft202012Validator(shape).is_valid(value)


@given(
    shapes
    | st.sampled_from(["email", "uri", "date", "date-time"]).map(lambda f: {"type": "string", "format": f})
)
def test_the_example_fits_and_can_be_typed_back(shape):
    field = field_of(shape)
    assert not field.fault(example_value(field))
    if format_as_typed(field, example_value(field)).strip():
        assert parse_value(field, format_as_typed(field, example_value(field))) == example_value(field)


COLOURS = {"oneOf": [{"const": "2", "title": "Red"}, {"const": "g", "title": "Green"}]}


@pytest.mark.parametrize(
    ("shape", "typed", "value"),
    [
        (COLOURS, "green", "g"),
        (COLOURS, "1", "2"),
        (COLOURS, "2", "2"),
        ({"type": "array", "items": COLOURS}, "Green, 1, g", ["g", "2"]),
        ({"type": "boolean"}, " Y", True),
        ({"type": "integer"}, "1e3", 1000),
        ({"type": "integer", "default": 0}, "", 0),
        ({"anyOf": [{"type": "number"}, {"type": "null"}]}, "-.5", -0.5),
        ({"type": "string", "format": "date"}, " 2030-01-31 ", "2030-01-31"),
    ],
)
def test_typed_text_becomes_a_value_of_the_fields_kind(shape, typed, value):
    taken = parse_value(field_of(shape), typed)
    assert (taken, type(taken)) == (value, type(value))


@pytest.mark.parametrize(
    ("shape", "typed", "fault"),
    [
        (COLOURS, "blue", "one of: 2, g"),
        ({"type": "number"}, "nan", "a number"),
        ({"type": "integer"}, "1.5", "a whole number"),
        ({"type": "integer"}, "many", "a number"),
        ({"type": "object"}, "[NaN]", "JSON"),
        ({"type": "string"}, " ", "is required"),
        ({"type": "string", "format": "date-time"}, "2030-01-31T09:30", "with its zone"),
        ({"type": "string", "pattern": "^a+$"}, "b", r"match \^a"),
    ],
)
def test_text_that_does_not_fit_is_told_what_would(shape, typed, fault):
    with pytest.raises(UserError, match=fault):
        parse_value(field_of(shape), typed)
