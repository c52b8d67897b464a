"""Checks what a plugin declares, and prepares it for use. This runs on the plugin's own thread."""

import time
from dataclasses import dataclass
from typing import Any, Final

from pydantic import TypeAdapter, ValidationError

from longwatch.core import cron
from longwatch.core.access import Level
from longwatch.core.chats import Command
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.forms import FormField, fields_of
from longwatch.core.messages import ToolSpec
from longwatch.core.plugins import ChatType, PluginAction
from longwatch.core.record import JsonObject, explain
from longwatch.core.tools import placeholder_names
from longwatch.plugin import Plugin, PluginError, declarations
from longwatch.plugin.declarations import Function
from longwatch.runtime.features.plugins.command_arguments import ArgumentParser, CommandParameter
from longwatch.runtime.features.plugins.signatures import (
    arguments_model,
    description_of,
    parameters_of,
    signature_error,
    summary_of,
)
from longwatch.tools.tool import Arguments, schema_of

_SUMMARY_CHARACTERS: Final = 200
_TYPES: Final = "str, int, float, bool, Literal, dict, or a list of one of those"


@dataclass(frozen=True)
class ReadyCommand:
    shown: Command
    function: Function
    line: ArgumentParser | None
    """None if it takes the raw text."""

    def arguments(self, text: str) -> dict[str, Any]:
        return self.line.parse(text) if self.line else {parameters_of(self.function)[0].name: text}


@dataclass(frozen=True)
class ReadyAction:
    shown: PluginAction
    function: Function
    arguments: type[Arguments]


@dataclass(frozen=True)
class ReadyTool:
    spec: ToolSpec
    function: Function
    arguments: type[Arguments]
    read_only: bool
    question: Function | None
    summary: str | None


@dataclass(frozen=True)
class ReadyChatType:
    shown: ChatType
    function: Function


class CheckedDeclarations:
    def __init__(self, plugin: Plugin) -> None:
        self.plugin = plugin
        self.declared = declared = plugin._declared
        self.commands = [_prepare_command(each) for each in declared.commands]
        self.actions = [_prepare_action(plugin, each) for each in declared.actions]
        self.tools = [_prepare_tool(each) for each in declared.tools]
        self.chat_types = [_prepare_chat_type(plugin, each) for each in declared.chat_types]
        for job in declared.jobs:
            try:
                cron.forecast(job.cron, job.zone or "UTC", time.time())
            except UserError as error:
                why = f"cannot be scheduled. {str(error).rstrip('.')}"
                raise signature_error(job.function, why) from None
        self._config: TypeAdapter[object] | None = TypeAdapter(plugin._config) if plugin._config else None
        self.fields: tuple[FormField, ...] = fields_of(self._config.json_schema()) if self._config else ()

    def config(self, table: JsonObject) -> object:
        """Validate the plugin's table in config.toml, and return its config object."""
        settings = {key: value for key, value in table.items() if key != "enabled"}
        known = [each.name for each in self.fields]
        wrong = f"Its settings under [plugins.{self.plugin.name}] are wrong"
        for key in settings.keys() - known:
            raise PluginError(f"{wrong}: it has no setting {key}.{did_you_mean(key, known)}")
        try:
            return self._config and self._config.validate_python(settings)
        except ValidationError as error:
            raise PluginError(f"{wrong}: {explain(error)}.") from None


def _prepare_command(declared: declarations.CommandDeclaration) -> ReadyCommand:
    parameters, line = parameters_of(declared.function), None
    if declared.raw and len(parameters) != 1:
        raise signature_error(declared.function, "is raw, so it must take a context and one text")
    if not declared.raw:
        try:
            line = ArgumentParser(declared.name, [CommandParameter.of(each) for each in parameters])
        except TypeError as error:
            why = f"has a parameter {error} whose type is not {_TYPES}"
            raise signature_error(declared.function, why) from None
    shown = Command(
        name=declared.name,
        argument=line.usage if line else parameters[0].name.upper(),
        summary=summary_of(declared.function),
        needs=_required_level(declared.access),
        completes=bool(line and parameters),
    )
    return ReadyCommand(shown, declared.function, line)


def _prepare_action(plugin: Plugin, declared: declarations.ActionDeclaration) -> ReadyAction:
    arguments = arguments_model(declared.function)
    shown = PluginAction(
        name=f"{plugin.name}/{declared.name}",
        title=declared.title or declared.name.replace("-", " ").capitalize(),
        description=summary_of(declared.function),
        fields=fields_of(schema_of(arguments)),
        tray=declared.tray,
        needs=_required_level(declared.access),
    )
    return ReadyAction(shown, declared.function, arguments)


def _prepare_tool(declared: declarations.ToolDeclaration) -> ReadyTool:
    function, arguments = declared.function, arguments_model(declared.function)
    spec = ToolSpec(
        name=declared.name, description=description_of(function), input_schema=schema_of(arguments)
    )
    summary = _checked_summary(declared)
    return ReadyTool(spec, function, arguments, declared.read_only, declared.question, summary)


def _checked_summary(declared: declarations.ToolDeclaration) -> str | None:
    template, names = declared.summary, [each.name for each in parameters_of(declared.function)]
    if not (isinstance(template, str) and template.isprintable() and len(template) <= _SUMMARY_CHARACTERS):
        why = f"needs a summary that is one line of up to {_SUMMARY_CHARACTERS} characters"
        raise signature_error(declared.function, why)
    for name in placeholder_names(template):
        if name not in names:
            raise signature_error(declared.function, f"has no parameter {name}, which its summary names")
    return template.strip() or None


def _prepare_chat_type(plugin: Plugin, declared: declarations.ChatTypeDeclaration) -> ReadyChatType:
    shown = ChatType(
        name=f"{plugin.name}/{declared.name}",
        title=declared.title,
        description=summary_of(declared.function),
        attachments=declared.attachments,
        steering=declared.steering,
    )
    return ReadyChatType(shown, declared.function)


def _required_level(access: str) -> Level:
    return Level(access) if access != Level.GUEST else Level.MEMBER
