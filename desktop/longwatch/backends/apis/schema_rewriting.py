"""Any JSON Schema, rewritten in the few keywords that providers agree on.

One schema that a provider dislikes fails the whole request. So the result is built up from what is known
to pass, and the rest is said in descriptions. A call is still checked against the server's own schema.
"""

import contextlib
from typing import Final, TypeAlias
from urllib.parse import unquote

from pydantic import JsonValue

from longwatch.backends.json_values import as_list, as_object, json_text
from longwatch.core.record import JsonObject
from longwatch.core.wording import one_line

Trail: TypeAlias = tuple[str, ...]
"""The references that were followed to get to a schema."""

_MOST_CHARACTERS: Final = 100_000
_CHARACTERS_A_SCHEMA: Final = 30
_TYPES: Final = {
    **{name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")},
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
    "nonetype": "null",
}
_TYPE_BY_KEYWORD: Final = {
    "properties": "object",
    "additionalProperties": "object",
    "items": "array",
    "prefixItems": "array",
}
_REPLACEABLE: Final = frozenset({"type", "title", "description", "default", "additionalProperties", "items"})


class TooLarge(Exception):
    """The schema, written out in full, would take too much of a model's context."""


class SchemaReader:
    """Reads a schema of any draft, even a malformed or recursive one. Raises TooLarge past a size limit."""

    def __init__(self, document: JsonObject) -> None:
        self._document = document
        self._left = _MOST_CHARACTERS

    def spend_budget(self, characters: int) -> None:
        """Take `characters` from the size budget, and raise TooLarge once it is overspent."""
        self._left -= characters
        if self._left < 0:
            raise TooLarge

    def flatten(self, schema: JsonValue, trail: Trail) -> tuple[JsonObject, Trail]:
        """Merge in a schema's reference and `allOf`. `oneOf` becomes `anyOf`, and `const` becomes `enum`."""
        self.spend_budget(_CHARACTERS_A_SCHEMA)
        own: JsonObject = {"type": schema} if isinstance(schema, str) else dict(as_object(schema))
        if "const" in own:
            own["enum"] = [own.pop("const")]
        shape: JsonObject = {"anyOf": own.pop("oneOf")} if "oneOf" in own else {}
        parts = [self.flatten(part, trail) for part in as_list(own.pop("allOf", None))]
        if isinstance(reference := own.pop("$ref", None), str):
            parts.append(self._follow_reference(reference, trail))
        for part, _ in parts:
            shape = _merge_schemas(shape, part)
        followed = (reference for _, inner in parts for reference in inner)
        return _merge_schemas(shape, own), tuple(dict.fromkeys((*trail, *followed)))

    def fold_union(self, shape: JsonObject, trail: Trail) -> tuple[JsonObject, Trail]:
        """Turn a union of objects into one object with all their properties, and describe the variants."""
        branches = [self.fold_union(*self.flatten(branch, trail)) for branch in as_list(shape.get("anyOf"))]
        if not branches:
            return shape, trail
        found: dict[str, list[JsonValue]] = {}
        for branch, _ in branches:
            for name, schema in as_object(branch.get("properties")).items():
                found.setdefault(name, []).append(schema)
        needs = [as_list(branch.get("required")) for branch, _ in branches]
        own = as_object(shape.get("properties"))
        union: JsonObject = {
            "properties": {name: {"anyOf": schemas} for name, schemas in found.items() if name not in own},
            "required": [name for name in needs[0] if all(name in others for others in needs)],
        }
        forms = dict.fromkeys(_describe_branch(branch) for branch, _ in branches)
        note = f"Give one of these sets: {' | '.join(forms)}." if len(forms) > 1 else ""
        self.spend_budget(len(note))
        rest = {key: value for key, value in shape.items() if key != "anyOf"}
        rest["description"] = f"{shape.get('description') or ''} {note}".strip()
        followed = (reference for _, inner in branches for reference in inner)
        return _merge_schemas(rest, union), tuple(dict.fromkeys(followed))

    def _follow_reference(self, reference: str, trail: Trail) -> tuple[JsonObject, Trail]:
        target = self._resolve_reference(reference)
        if target is None:
            return {"description": f"Follows the schema {reference}."}, trail
        if reference not in trail:
            return self.flatten(target, (*trail, reference))
        name = "arguments" if reference == "#" else reference.rpartition("/")[2]
        kinds: list[JsonValue] = [*_types_of(as_object(target))]
        return {"type": kinds, "description": f"Nests: it has the shape of the enclosing {name}."}, trail

    def _resolve_reference(self, reference: str) -> JsonValue:
        """Return the schema that a reference points to. Nothing outside the document is ever fetched."""
        start, *steps = unquote(reference).split("/")
        place: JsonValue = self._document if start == "#" else None
        for step in steps:
            if isinstance(place, list):
                place = {str(index): each for index, each in enumerate(place)}
            place = as_object(place).get(step.replace("~1", "/").replace("~0", "~"))
        return place


def _merge_schemas(first: JsonObject, second: JsonObject) -> JsonObject:
    """Return a schema for what fits both. Where they clash the second wins, and the first goes to `allOf`."""
    both = first | second
    clashes = [*as_list(first.get("allOf")), *as_list(second.get("allOf"))]
    for key in (key for key in first if key in second and first[key] != second[key]):
        if key == "properties":
            ours, theirs = as_object(first[key]), as_object(second[key])
            twice: JsonObject = {
                name: {"allOf": [ours[name], theirs[name]]} for name in ours if name in theirs
            }
            both[key] = ours | theirs | twice
        elif key == "required":
            both[key] = [*as_list(first[key]), *as_list(second[key])]
        elif key not in _REPLACEABLE and key != "allOf":
            related = ("if", "then", "else") if key in ("if", "then", "else") else (key,)
            clash: JsonObject = {each: first[each] for each in related if each in first}
            clashes += [] if clash in clashes else [clash]
    return both | {"allOf": clashes} if clashes else both


def _types_of(shape: JsonObject) -> list[str]:
    """Return the types that a schema names, or else those that its other keywords suggest."""
    given = [str(name).lower() for name in as_list(shape.get("type")) or [shape.get("type")]]
    kinds = [_TYPES[name] for name in given if name in _TYPES]
    kinds = kinds or [kind for key, kind in _TYPE_BY_KEYWORD.items() if key in shape]
    kinds = kinds or [_TYPES[type(each).__name__.lower()] for each in as_list(shape.get("enum"))]
    return [*dict.fromkeys([*kinds, "null"] if kinds and shape.get("nullable") is True else kinds)]


def _describe_branch(branch: JsonObject) -> str:
    """Summarise one branch of a union, such as `{kind=circle, radius, colour?}`."""
    properties, required = as_object(branch.get("properties")), as_list(branch.get("required"))
    words = []
    for name in dict.fromkeys([*properties, *map(str, required)]):
        schema = as_object(properties.get(name))
        values = [schema["const"]] if "const" in schema else as_list(schema.get("enum"))
        words.append(f"{name}={values[0]}" if len(values) == 1 else name + "?" * (name not in required))
    return f"{{{', '.join(words)}}}"


_DEEPEST: Final = 10
_NOTE_CHARACTERS: Final = 600
_QUOTED_CHARACTERS: Final = 8000

_RANGE: Final = ("minimum", "maximum")
_BOUNDS: Final = {
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "integer": _RANGE,
    "number": _RANGE,
}
_KEPT_IN_DESCRIPTIONS: Final = frozenset(
    {
        *("enum", "default", "examples", "deprecated", "format", "pattern", "$ref"),
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
        *("minLength", "maxLength", "contentEncoding", "contentMediaType"),
        *("minItems", "maxItems", "uniqueItems", "contains"),
        *("minProperties", "maxProperties", "propertyNames", "patternProperties"),
        *("dependencies", "dependentRequired", "dependentSchemas", "allOf", "not", "if", "then", "else"),
    }
)


def portable_schema(schema: JsonObject, *, narrow: bool) -> JsonObject:
    """Rewrite a schema as an object with no references. `narrow` suits providers that make it a grammar."""
    for depth in range(_DEEPEST, 0, -1):
        with contextlib.suppress(TooLarge, RecursionError):
            return _PortableWriter(schema, narrow).write_root(depth)
    start = one_line(json_text(schema), _QUOTED_CHARACTERS)
    return {"type": "object", "properties": {}, "additionalProperties": True, "description": start}


class _PortableWriter:
    def __init__(self, schema: JsonObject, narrow: bool) -> None:
        self._schema, self._narrow = schema, narrow
        self._reader = SchemaReader(schema)

    def write_root(self, depth: int) -> JsonObject:
        shape, trail = self._reader.flatten(self._schema, ("#",))
        # Only an object can be a call's arguments, whatever the schema says.
        shape = {key: value for key, value in shape.items() if key not in ("enum", "default")}
        return self._write_typed("object", *self._reader.fold_union(shape, trail), depth)

    def _write_schema(self, schema: JsonValue, trail: Trail, depth: int) -> JsonObject:
        shape, trail = self._reader.flatten(schema, trail)
        if "properties" in shape:
            shape, trail = self._reader.fold_union(shape, trail)
        kinds = _types_of(shape)
        branches = as_list(shape.get("anyOf")) or ([{"type": kind} for kind in kinds] if kinds[1:] else [])
        if branches and depth > 0:
            return self._write_union(shape, branches, trail, depth)
        if len(kinds) == 1:
            return self._write_typed(kinds[0], shape, trail, depth)
        return self._annotate(self._any_value_schema(), shape)

    def _write_union(
        self, shape: JsonObject, branches: list[JsonValue], trail: Trail, depth: int
    ) -> JsonObject:
        """Write an `anyOf`. Gemini takes few keywords beside it, so the shared ones go into each branch."""
        outer: JsonObject = {key: shape[key] for key in ("description", "default") if key in shape}
        shared = {key: value for key, value in shape.items() if key not in (*outer, "anyOf", "nullable")}
        written: list[JsonValue] = []
        for branch in branches:
            flat, inner = self._reader.flatten(branch, trail)
            if flat.get("type") != "null":
                flat = _merge_schemas(shared, flat)
            one = self._write_schema(flat, inner, depth - 1)
            written += as_list(one["anyOf"]) if one.keys() == {"anyOf"} else [one]
        distinct = list({json_text(each): each for each in written}.values())
        return self._annotate({"anyOf": distinct} if distinct[1:] else as_object(distinct[0]), outer)

    def _write_typed(self, kind: str, shape: JsonObject, trail: Trail, depth: int) -> JsonObject:
        written: JsonObject = {"type": kind}
        if kind == "object":
            written |= self._write_members(shape, trail, depth)
        elif kind == "array":
            written["items"] = self._write_items(shape, trail, depth)
        elif choices := self._portable_enum(kind, shape):
            written["enum"] = choices
        # llama.cpp writes a rule for each repetition, and Gemini runs out of states.
        for key in () if self._narrow else _BOUNDS.get(kind, ()):
            bound = shape.get(key)
            if (type(bound) is int and bound >= 0) or (key in _RANGE and type(bound) in (int, float)):
                written[key] = bound
        return self._annotate(written, shape)

    def _write_members(self, shape: JsonObject, trail: Trail, depth: int) -> JsonObject:
        given = as_object(shape.get("properties"))
        # The third draft marks a property itself as required.
        marked = (name for name, each in given.items() if as_object(each).get("required") is True)
        required = [name for name in (*as_list(shape.get("required")), *marked) if isinstance(name, str)]
        wanted = {name: each for name, each in given.items() if each is not False}
        wanted |= {name: {} for name in required if name not in given}
        # Some readers take a property named `$ref` for a reference.
        kept = [name for name in wanted if depth > 0 and name != "$ref"]
        written: JsonObject = {
            "properties": {name: self._write_schema(wanted[name], trail, depth - 1) for name in kept}
        }
        if needed := [name for name in dict.fromkeys(required) if name in kept]:
            written["required"] = [*needed]
        if left_out := [name for name in wanted if name not in kept]:
            written["description"] = f"Takes {one_line(', '.join(left_out), _NOTE_CHARACTERS)}."
        others = shape.get("additionalProperties")
        if left_out or "patternProperties" in shape:
            written["additionalProperties"] = True
        elif isinstance(others, dict) and others and depth > 0:
            written["additionalProperties"] = self._write_schema(others, trail, depth - 1)
        elif others is not None or "properties" not in shape:
            # Unless additionalProperties is true, llama.cpp allows only the listed properties.
            written["additionalProperties"] = others is not False
        return written

    def _write_items(self, shape: JsonObject, trail: Trail, depth: int) -> JsonObject:
        items = shape.get("items")
        places = as_list(shape.get("prefixItems")) or as_list(items)
        if depth <= 0:
            return self._any_value_schema()
        if not places:
            return self._write_schema(items, trail, depth - 1)
        choices = [*places, items] if as_object(items) else places
        written = self._write_schema({"anyOf": choices}, trail, depth - 1)
        return self._annotate(written, {"description": f"In this order: {_shortened(places)}"})

    def _portable_enum(self, kind: str, shape: JsonObject) -> list[JsonValue]:
        choices = [each for each in as_list(shape.get("enum")) if each is not None]
        fitting = {"string": (str,), "integer": (int,), "number": (int, float)}.get(kind, ())
        # Gemini takes strings alone, and no empty one.
        unfit = self._narrow and (kind != "string" or "" in choices)
        fits = all(type(each) in fitting for each in choices)
        return [*dict.fromkeys(choices)] if fits and not unfit else []

    def _any_value_schema(self) -> JsonObject:
        """Allow any value. llama.cpp reads no type as an object or an error, and Gemini wants array items."""
        if not self._narrow:
            return {}
        plain: list[JsonValue] = [{"type": kind} for kind in ("string", "number", "boolean")]
        plain.append({"type": "object", "properties": {}, "additionalProperties": True})
        return {"anyOf": [*plain, {"type": "array", "items": {"anyOf": plain}}, {"type": "null"}]}

    def _annotate(self, written: JsonObject, shape: JsonObject) -> JsonObject:
        """Add the default, and a description that also states the keywords that were dropped."""
        if isinstance(shape.get("default"), str | int | float):
            written = written | {"default": shape["default"]}
        dropped = (key for key in shape if key in _KEPT_IN_DESCRIPTIONS and key not in written)
        notes = "; ".join(f"{key}: {_shortened(shape[key])}" for key in dropped if shape[key] is not None)
        texts = (shape.get("description"), written.get("description"), notes and f"({notes})")
        if description := " ".join(text for text in texts if isinstance(text, str) and text):
            written = written | {"description": description}
        self._reader.spend_budget(len(description) + len(str(written.get("enum", written.get("default")))))
        return written


def _shortened(value: JsonValue) -> str:
    return one_line(value if isinstance(value, str) else json_text(value), _NOTE_CHARACTERS)
