"""All that is public, as one line for each promise. Run it to pin the lines that are new."""

import dataclasses
import inspect
from pathlib import Path

import click

from docs.reference import commands, config, rpc
from docs.reference.shapes import alternatives, is_enum, values
from longwatch import plugin
from longwatch.rpc.notices import NOTICES
from longwatch.rpc.requests import result_type

PINNED = Path(__file__).with_name("surface.txt")


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


def offered():
    return {*_commands(), *_config(), *_rpc(), *_plugin_api()}


def _commands():
    for context in commands.contexts():
        command, parameters = f"command {context.command_path}", context.command.params
        yield f"{command} needs {sum(each.required for each in parameters)}"
        arguments = [each for each in parameters if isinstance(each, click.Argument)]
        for each in parameters:
            names = [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts
            choices = each.type.choices if isinstance(each.type, click.Choice) else [each.type.name]
            yield from (f"{command} {name}: {choice}" for name in names for choice in choices)


def _config():
    for path, name, record in config.entries():
        field = record.model_fields[name]
        key = f"config {'.'.join([*path, name])}"
        yield from (f"{key}: {kind}" for kind in config.kinds(field.annotation))


def _rpc():
    for shape in rpc.declared():
        method = f"method {shape.method}"
        required = sorted(name for name, field in shape.model_fields.items() if field.is_required())
        yield f"{method} needs {', '.join([shape.needs, *required])}"
        yield from _fields(method, shape)
        yield from (f"{method} gives {kind}" for kind in alternatives(result_type(shape)))
    for name, shape in NOTICES.items():
        yield f"notice {name}"
        yield from _fields(f"notice {name}", shape)
    for name, shape in rpc.types().items():
        if is_enum(shape):
            yield from (f"type {name}: {value}" for value in values(shape))
        else:
            yield from _fields(f"type {name}", shape)


def _fields(owner, record):
    for name, shape in rpc.public_fields(record).items():
        yield from (f"{owner} {name}: {kind}" for kind in alternatives(shape))


def _plugin_api():
    for name in plugin.__all__:
        yield from _python(f"plugin {name}", getattr(plugin, name))


def _python(name, thing):
    yield f"{name}{' is async' * inspect.iscoroutinefunction(thing)}"
    if inspect.isfunction(thing):
        yield from _parameters(name, thing)
    elif inspect.isclass(thing):
        if dataclasses.is_dataclass(thing) or "__init__" in vars(thing):
            yield from _parameters(name, thing)
        for member, value in (inspect.get_annotations(thing) | dict(vars(thing))).items():
            if not member.startswith("_"):
                yield from _python(f"{name}.{member}", value if inspect.isfunction(value) else None)


def _parameters(name, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    required = [each.name for each in parameters if each.default is each.empty]
    yield f"{name} needs {', '.join(required) or 'nothing'}"
    for place, each in enumerate(parameters, 1):
        yield f"{name} takes {each.name}{f' in place {place}' * (each.kind is not each.KEYWORD_ONLY)}"


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | offered())), encoding="utf-8")
