"""A resource's URI template (RFC 6570) as a form, and as a URI once that is filled in."""

import re

from uritemplate import URITemplate

from longwatch.core.forms import FormField
from longwatch.core.record import JsonObject


def places_in(template: str) -> tuple[FormField, ...]:
    """A place that brings its own punctuation can be left out."""
    places = {
        name: not expression.operator.variable_prefix()
        for expression in _parsed(template).variables
        for name in expression.variable_names
    }
    return tuple(
        FormField(name=name, title=name, kind="text", required=must) for name, must in places.items()
    )


def filled_in(template: str, values: JsonObject) -> str:
    """What is typed for an exploded place of a path, such as `{/path*}`, is split at its slashes."""
    # Servers write `/{path*}` for the rest of a path, which the RFC would join with commas.
    parsed = _parsed(re.sub(r"/\{(\w+\*)\}", r"{/\1}", template))
    segmented = {
        name
        for expression in parsed.variables
        for name, options in expression.variables
        if options["explode"] and expression.operator.variable_prefix() == "/"
    }
    typed = {name: str(value) for name, value in values.items() if value}
    return parsed.expand(
        {name: text.split("/") if name in segmented else text for name, text in typed.items()}
    )


def _parsed(template: str) -> URITemplate:
    try:
        return URITemplate(template)
    except ValueError:  # The length in `{name:length}` is no number. The server may still mean the name.
        return URITemplate(re.sub(r":[^{},]*(?=[^{}]*\})", "", template))
