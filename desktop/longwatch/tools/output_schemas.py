"""Checks a worker's output schema, which a model may have written, and the worker's data against it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Final

from pydantic import JsonValue

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import SCHEMA_CHARACTERS
from longwatch.core.record import JsonObject

_PATTERN_SECONDS: Final = 1
_MOST_FAULTS: Final = 5


def check_schema(schema: JsonObject | None) -> None:
    """Raise if the schema is unusable, before a worker has spent anything on it."""
    if schema is None:
        return
    from jsonschema import SchemaError

    if len(json.dumps(schema)) > SCHEMA_CHARACTERS:
        raise UserError(f"The output_schema is over the limit of {SCHEMA_CHARACTERS:,} characters.")
    try:
        _validator_class(schema).check_schema(schema)
    except SchemaError as error:
        raise UserError(f"The output_schema is not a JSON Schema. {describe_faults([error])}") from None
    _check_references(schema)


def schema_instruction(schema: JsonObject | None) -> str:
    if schema is None:
        return ""
    return f"The `data` of your result must fit this JSON Schema:\n{json.dumps(schema)}"


def describe_mismatches(schema: JsonObject, data: JsonValue) -> str:
    """Say how the data breaks the schema, or return "". Data that cannot be checked does not fit."""
    from jsonschema import validators
    from referencing import Registry

    kind = validators.extend(_validator_class(schema), {"pattern": _match_with_timeout})  # type: ignore[no-untyped-call]
    try:
        found = list(kind(schema, registry=Registry()).iter_errors(data))
    except Exception as error:  # noqa: BLE001 - a reference that leads nowhere or in a circle, or a slow pattern
        return f"it could not be checked ({wording.one_line(str(error), 200)})"
    return describe_faults(found)


def describe_faults(faults: Sequence[Any]) -> str:
    """Put the first few of jsonschema's errors into one line."""
    causes = (f"{each.json_path}: {wording.one_line(each.message, 200)}" for each in faults[:_MOST_FAULTS])
    return "; ".join(causes)


def _validator_class(schema: JsonObject) -> Any:
    from jsonschema import Draft202012Validator, validators

    if not isinstance(schema.get("$schema", ""), str):
        return Draft202012Validator
    return validators.validator_for(schema, default=Draft202012Validator)


def _match_with_timeout(
    validator: object, pattern: str, instance: object, schema: object
) -> Iterator[Exception]:
    """Check the `pattern` keyword. `re` has no time limit, and holds up every thread while it matches."""
    import regex
    from jsonschema import ValidationError

    if isinstance(instance, str) and not regex.search(pattern, instance, timeout=_PATTERN_SECONDS):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _check_references(schema: JsonObject) -> None:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012, specification_with

    root = specification_with(str(schema.get("$schema")), DRAFT202012).create_resource(schema)
    parts = [(root, Registry().resolver_with_root(root))]
    for part, resolver in parts:
        parts += [(inner, resolver.in_subresource(inner)) for inner in part.subresources()]
        contents, passed = part.contents, set()
        while isinstance(contents, dict) and (target := contents.get("$ref") or contents.get("$dynamicRef")):
            if id(contents) in passed:
                raise UserError(f"The output_schema refers to {target} in a circle.")
            passed.add(id(contents))
            try:
                found = resolver.lookup(target := str(target))
            except (Unresolvable, ValueError, TypeError):
                why = "which is not in it." if target[0] == "#" else "and nothing is fetched. Put that in it."
                raise UserError(f"The output_schema refers to {target}, {why}") from None
            contents, resolver = found.contents, found.resolver
