"""`longwatch plugins`, `actions`, `skills` and `reload`."""

import sys
from typing import get_args

import click
from pydantic_core import to_json

from longwatch.cli.invocation import async_json_command, call, show, show_table, wants_json
from longwatch.cli.options import FolderParam, current_folder, json_argument
from longwatch.cli.output import remark
from longwatch.cli.prompter import call_with_prompts
from longwatch.core import wording
from longwatch.core.doctor import Scope, reload_report
from longwatch.core.errors import UserError
from longwatch.core.plugins import PluginAction
from longwatch.core.record import JsonObject
from longwatch.rpc.methods.plugins import CallAction, ConfigurePlugin, ListActions, ListLibrary, ListPlugins
from longwatch.rpc.methods.runtime import Reload


@click.command()
@click.option("--folder", type=FolderParam(), help="Whose own skills to include. Default: here.")
@async_json_command
async def skills(folder: str | None) -> None:
    """List the skills, prompt templates, roles and workflows, and the files that did not load."""
    stock = await call(ListLibrary(folder=folder or current_folder()))
    show(stock, stock.as_text_table())


@click.command()
@click.argument("scope", type=click.Choice(get_args(Scope)), required=False)
@async_json_command
async def reload(scope: Scope | None) -> None:
    """Read the set-up again, or one scope of it. Live runs go on."""
    lines = await call(Reload(scope=scope))
    show(lines, reload_report(lines))
    if not all(line.ok for line in lines):
        sys.exit(1)


@click.group(invoke_without_command=True)
@async_json_command
async def plugins() -> None:
    """List the plugins, or switch one on or off."""
    if click.get_current_context().invoked_subcommand is None:
        await _show_plugins()


@plugins.command("list")
@async_json_command
async def list_plugins() -> None:
    """List the plugins in the order of their hooks."""
    await _show_plugins()


@plugins.command()
@click.argument("name")
@async_json_command
async def enable(name: str) -> None:
    """Switch a plugin on, and wait until it has loaded."""
    plugin = await call(ConfigurePlugin(name=name, enabled=True))
    if plugin.status == "failed":
        raise UserError(f"{plugin.name} is switched on, but did not load: {plugin.error}")
    show(plugin, f"{plugin.name} is on.")


@plugins.command()
@click.argument("name")
@async_json_command
async def disable(name: str) -> None:
    """Switch a plugin off."""
    plugin = await call(ConfigurePlugin(name=name, enabled=False))
    show(plugin, f"{plugin.name} is off.")


@click.group(invoke_without_command=True)
@async_json_command
async def actions() -> None:
    """List the plugins' actions, or call one."""
    if click.get_current_context().invoked_subcommand is None:
        await _show_actions()


@actions.command("list")
@async_json_command
async def list_actions() -> None:
    """List the actions, with their arguments."""
    await _show_actions()


@actions.command("call")
@click.argument("name")
@json_argument
@click.option("--chat", metavar="ID", help="The chat that the action is told of.")
@async_json_command
async def call_action(name: str, arguments: JsonObject, chat: str | None) -> None:
    """Call the action NAME, such as deploy/status, with a JSON object of arguments."""
    request = CallAction(action=name, args=arguments, chat=chat)
    result = await call_with_prompts(request, name.partition("/")[0])
    data = "" if result.data is None else to_json(result.data, indent=2).decode()
    show(result, "\n".join(filter(None, (result.message, data))) or "Done.", data=True)


async def _show_plugins() -> None:
    found = await call(ListPlugins())
    rows = [
        (each.name, each.version, each.source, each.status, wording.one_line(each.description, 80))
        for each in found
    ]
    show_table(found, rows, empty="There are no plugins.")
    for each in () if wants_json() else found:
        for trouble in filter(None, (each.error_text, *each.faults)):
            remark(f"{each.name}: {trouble}")


async def _show_actions() -> None:
    found = await call(ListActions())
    rows = [
        (each.name, _argument_summary(each), wording.one_line(each.description or each.title, 80))
        for each in found
    ]
    show_table(found, rows, empty="No plugin that is switched on has an action.")


def _argument_summary(action: PluginAction) -> str:
    return " ".join(field.name if field.required else f"[{field.name}]" for field in action.fields)
