"""Reads a plugin function's signature and docstring."""

import inspect
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import Field, create_model

from longwatch.core import wording
from longwatch.plugin import PluginError
from longwatch.plugin.declarations import Function
from longwatch.tools.tool import Arguments


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Any
    """Without its `Annotated`."""
    extras: tuple[Any, ...]
    required: bool
    default: Any
    positional: bool

    @property
    def help(self) -> str:
        return next((extra for extra in self.extras if isinstance(extra, str)), "")


def parameters_of(function: Function) -> list[Parameter]:
    """Return the parameters after the context. One with no annotation has its default's type, or is text."""
    given = list(inspect.signature(function).parameters.values())
    if not given or any(
        each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in given[1:]
    ):
        raise signature_error(
            function, "must take a context, then only parameters that have names. Use a list for many"
        )
    hints, parameters = get_type_hints(function, include_extras=True), []
    if hints.get(given[0].name) in (str, int, float, bool):
        raise signature_error(function, f"must take a context before {given[0].name}")
    for each in given[1:]:
        required = each.default is each.empty
        hint = hints.get(each.name, str if required or each.default is None else type(each.default))
        annotation, *extras = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        positional = each.kind is each.POSITIONAL_OR_KEYWORD
        parameters.append(Parameter(each.name, annotation, tuple(extras), required, each.default, positional))
    return parameters


def arguments_model(function: Function) -> type[Arguments]:
    """Build a model of the parameters. They are aliases, since pydantic reserves names such as `json`."""
    fields: dict[str, Any] = {}
    annotated: Any = Annotated
    for index, each in enumerate(parameters_of(function)):
        described = [Field(description=each.help)] if each.help else []
        annotation = annotated[(each.annotation, *each.extras, *described, Field(alias=each.name))]
        fields[f"field_{index}"] = annotation, ... if each.required else each.default
    return create_model("Arguments", __base__=Arguments, **fields)


def as_keywords(arguments: Arguments) -> dict[str, Any]:
    return {type(arguments).model_fields[name].alias or name: value for name, value in arguments}


def summary_of(function: Function) -> str:
    return wording.one_line(description_of(function).partition("\n\n")[0], 120).rstrip(".")


def description_of(function: Function) -> str:
    return inspect.getdoc(function) or ""


def signature_error(function: Function, why: str) -> PluginError:
    """Build an error that names a plugin's function, what is wrong with it, and its file and line."""
    code = inspect.unwrap(function).__code__
    return PluginError(f"{function.__name__} {why} ({code.co_filename}, line {code.co_firstlineno}).")
