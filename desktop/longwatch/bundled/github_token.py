"""Gives a stored token to `gh`, through its environment."""

import contextlib
import re
from pathlib import Path
from typing import Final, Literal

from longwatch.bundled.command import Command
from longwatch.bundled.shell import TooIntricate, commands_in, located
from longwatch.plugin import Change, Context, Finding, Plugin, PluginError, ToolCall

_NAME: Final = "token"

plugin = Plugin(
    "github-token", description="Gives a stored token to gh, and never puts it in a command's text."
)


@plugin.command(access="owner")
async def github_token(ctx: Context, action: Literal["store", "forget"] = "store") -> str:
    """Store the token that gh gets, or forget it."""
    return await (store(ctx) if action == "store" else forget(ctx))


@plugin.action(title="Store a GitHub token", access="owner")
async def store(ctx: Context) -> str:
    """Keep a token for the gh commands that the agent runs."""
    detail = "The agent's gh commands will use it. The model never sees it."
    token = (await ctx.ui.input("GitHub token", secret=True, detail=detail) or "").strip()
    if not token:
        return "Nothing was changed."
    if not re.fullmatch(r"[A-Za-z0-9_.-]{20,1000}", token):
        raise PluginError("That is not a GitHub token, so nothing was changed. Copy it again.")
    await ctx.secrets.set(_NAME, token)
    await ctx.storage.set("stored", True)
    return "The token is stored."


@plugin.action(title="Forget the GitHub token", access="owner")
async def forget(ctx: Context) -> str:
    """Remove the stored token."""
    await ctx.secrets.set(_NAME, None)
    was_stored = await ctx.storage.get("stored")
    await ctx.storage.set("stored", None)
    return "The token is forgotten." if was_stored else "No token was stored."


@plugin.before_tool(tool="shell")
async def lend(ctx: Context, call: ToolCall) -> Change | None:
    if call.command and wants_token(call.command, ctx.folder or Path.home()):
        with contextlib.suppress(PluginError):  # gh will say that it has none, and the doctor why.
            if token := await ctx.secrets.get(_NAME):
                return Change(environment={"GH_TOKEN": token})
    return None


@plugin.check()
async def token(ctx: Context) -> Finding | None:
    """A stored GitHub token can be read, and gh is there to use it."""
    if not await ctx.storage.get("stored"):
        return None
    if not await ctx.secrets.get(_NAME):
        return Finding("The GitHub token cannot be read.", "Unlock the keyring, or run /github-token again.")
    try:
        await ctx.execute("gh", "--version", timeout=5)
    except OSError:
        return Finding(
            "A GitHub token is stored, but gh does not run.", "Install the GitHub CLI.", warning=True
        )
    return None


def wants_token(line: str, folder: Path) -> bool:
    """A line that names the variable either brings its own token, or is after ours."""
    if "gh" not in line or "GH_TOKEN" in line or "GITHUB_TOKEN" in line:
        return False
    try:
        calls = [command for command in commands_in(line, folder) if command.program == "gh"]
    except TooIntricate:
        return False
    return bool(calls) and all(_may_have_it(call, folder) for call in calls)


def _may_have_it(call: Command, folder: Path) -> bool:
    """Not a script of the project's that is named gh, nor what would print the token or sign in anew."""
    if "PATH" in call.variables or (
        "/" in call.words[0] and located(call.words[0], call.folder).is_relative_to(folder)
    ):
        return False
    return call.operands[:1] != ["auth"] or (
        call.operands[1:2] == ["status"] and not call.has("-t", "--show-token")
    )
