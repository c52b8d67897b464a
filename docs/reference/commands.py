"""docs/commands.md, from the commands' own help."""

import click

from docs.reference.markup import GENERATED, one_line, table
from longwatch.cli.main import cli

INTRODUCTION = f"""\
# Commands

{GENERATED}

`longwatch --help` and `longwatch COMMAND --help` print the same. [The command line](command-line.md) has
the exit codes, and how to answer prompts. Every command but `rpc` takes `--json`.

With no command, `longwatch [FILE…]` [opens or raises the window](tray.md#launching), with those files in
the message. `longwatch --quick` opens quick ask, and `longwatch --tray` starts in the tray. These options
go before a command:
"""


def contexts(context=None):
    """One for `longwatch`, and one for each command below it."""
    context = context or click.Context(cli, info_name="longwatch")
    yield context
    for name, command in getattr(context.command, "commands", {}).items():
        yield from contexts(click.Context(command, context, name))


def page():
    top, *rest = contexts()
    parts = [INTRODUCTION, table(["option", "meaning"], _options(top)), "## All commands\n"]
    takers = {}
    for context in rest:
        for option in _options(context):
            takers.setdefault(option, []).append(f"`{_name(context)}`")
    rows = [(f"`{_usage(each)}`", _help(each), ", ".join(_flags(each))) for each in rest]
    parts += [table(["command", "does", "options"], rows), "## Options\n"]
    rows = [(option, ", ".join(names), meaning) for (option, meaning), names in sorted(takers.items())]
    return "\n".join([*parts, table(["option", "of", "meaning"], rows)])


def _name(context):
    return context.command_path.removeprefix("longwatch ")


def _usage(context):
    arguments = (each for each in context.command.params if isinstance(each, click.Argument))
    return " ".join(
        [_name(context), *(piece for each in arguments for piece in each.get_usage_pieces(context))]
    )


def _help(context):
    return one_line(context.command.help)


def _options(context):
    records = (
        each.get_help_record(context) for each in context.command.params if isinstance(each, click.Option)
    )
    return [(f"`{option}`", meaning) for option, meaning in filter(None, records) if option != "--json"]


def _flags(context):
    return [f"`{option.strip('`').split()[0].rstrip(',')}`" for option, _ in _options(context)]
