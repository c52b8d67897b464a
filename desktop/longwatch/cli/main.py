"""The `longwatch` command."""

import os
from pathlib import Path

import click

from longwatch import __version__
from longwatch.cli.ask import ask
from longwatch.cli.attachments import extract
from longwatch.cli.chats import chats
from longwatch.cli.doctor import doctor
from longwatch.cli.inbox import answer, inbox
from longwatch.cli.invocation import access_option, host_option
from longwatch.cli.mcp import mcp
from longwatch.cli.plugins import actions, plugins, reload, skills
from longwatch.cli.runs import runs, start
from longwatch.cli.runtime import rpc, runtime
from longwatch.cli.sandbox import restart, sandbox
from longwatch.cli.schedules import schedules
from longwatch.core.errors import did_you_mean
from longwatch.core.invisible_characters import reveal_in_prose


class _SuggestingGroup(click.Group):
    """A command group that suggests the nearest command or file for an unknown word."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        word = args[0]
        if not (word in self.commands or os.path.lexists(word) or ctx.resilient_parsing):
            beside = map(str, Path(word).parent.glob("*"))
            hint = reveal_in_prose(did_you_mean(word, [*self.commands, *beside]))
            ctx.fail(f"{word!r} is neither a command nor a file.{hint}")
        return super().resolve_command(ctx, args)


@click.group(
    cls=_SuggestingGroup,
    commands=[
        ask,
        start,
        extract,
        chats,
        runs,
        schedules,
        inbox,
        answer,
        mcp,
        plugins,
        actions,
        skills,
        reload,
        sandbox,
        restart,
        doctor,
        runtime,
        rpc,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@host_option
@access_option
@click.version_option(__version__)
def cli() -> None:
    """Work with AI agents whose runs outlive the window. With no command, opens the window.

    \b
    longwatch FILE...  opens the window with those files in the message
    longwatch --quick  opens quick ask
    longwatch --tray   starts in the tray
    """
