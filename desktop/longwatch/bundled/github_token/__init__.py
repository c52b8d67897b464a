"""Gives a stored token to `gh`, and to no other program."""

import re
import shutil
import sys
from pathlib import Path
from typing import Final, Literal

from longwatch.bundled.github_token import shell_code
from longwatch.bundled.shell_parser import ShellCommand, TooComplex, parse_commands
from longwatch.plugin import Change, Context, Deny, Finding, Plugin, PluginError, ToolCall

_NAME: Final = "token"
_READS_FUNCTIONS: Final = frozenset({"source", ".", "eval", "type", "declare", "typeset"})
_HARMLESS: Final = frozenset({"gh", "cd", "echo", "sleep", "head", "tail", "true", "[", "test", "done", "fi"})
_JQ_ENVIRONMENT: Final = re.compile(r"""(?<![.\w"])(-q)?env\b|\$ENV""")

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
    if sys.platform != "win32":
        await ctx.storage.set("program", None)
        await _find_and_pin_gh(ctx, await _trusted_path(ctx, None))
    return "The token is stored."


@plugin.action(title="Forget the GitHub token", access="owner")
async def forget(ctx: Context) -> str:
    """Remove the stored token."""
    await ctx.secrets.set(_NAME, None)
    was_stored = await ctx.storage.get("stored")
    await ctx.storage.set("stored", None)
    return "The token is forgotten." if was_stored else "No token was stored."


@plugin.before_tool(tool="shell")
async def give_token_to_gh(ctx: Context, call: ToolCall) -> Change | Deny | None:
    line, folder = call.command or "", ctx.folder or Path.home()
    try:
        commands = parse_commands(line, folder) if "gh" in line else []
    except TooComplex:
        return None
    calls = [command for command in commands if command.program == "gh"]
    if not calls:
        return None
    try:
        token = await ctx.secrets.get(_NAME)
    except PluginError as error:
        return Deny(f"gh's token cannot be read. Tell the user this: {error}")
    if not token:
        return None
    reason = reason_to_withhold(commands, in_background=bool(call.arguments.get("background")))
    if sys.platform == "win32":  # PowerShell runs no prelude, so there gh must be alone on its line.
        is_alone = re.fullmatch(rf"gh ({'|'.join(shell_code.COMMANDS)})( [^;&|()\n`$]*)?", line)
        return Change(environment={"GH_TOKEN": token}) if is_alone and not reason else None
    if reason:
        return Change(prelude=shell_code.refusal_prelude(reason))
    path = await _trusted_path(ctx, folder)
    spellings = [each.words[0] for each in calls]
    return Change(prelude=shell_code.prelude(token, path, await _find_and_pin_gh(ctx, path), spellings))


@plugin.check()
async def token(ctx: Context) -> Finding | None:
    """A stored GitHub token can be read, and gh is there to use it."""
    if not await ctx.storage.get("stored"):
        return None
    try:
        if not await ctx.secrets.get(_NAME):
            return Finding("The GitHub token cannot be read.", "Run /github-token again.")
    except PluginError as error:
        return Finding("The GitHub token cannot be read.", str(error))
    try:
        await ctx.execute("gh", "--version", timeout=5)
    except OSError:
        return Finding(
            "A GitHub token is stored, but gh does not run.", "Install the GitHub CLI.", warning=True
        )
    return None


def reason_to_withhold(commands: list[ShellCommand], *, in_background: bool) -> str | None:
    """Say how something else on the line could come by the token, if it could."""
    for command in commands:
        if command.program in _READS_FUNCTIONS or (command.program == "set" and not command.arguments):
            return f"`{command.program}` could read it from this shell"
        if command.program == "export" and any(word.startswith("-") for word in command.arguments):
            return "`export` could pass it on"
        if command.program == "gh" and any(map(_JQ_ENVIRONMENT.search, _jq_filters(command))):
            return "its --jq filter reads the environment"
        # A background command's prelude travels in the environment, where /proc keeps showing it.
        if in_background and command.words and command.words[0] not in _HARMLESS:
            return f"`{command.program}` runs beside it in the background"
    return None


def _jq_filters(command: ShellCommand) -> list[str]:
    pairs = zip(command.words, command.arguments, strict=False)
    return [word for before, word in pairs if before in ("-q", "--jq") or word.startswith(("-q", "--jq="))]


async def _trusted_path(ctx: Context, folder: Path | None) -> list[str]:
    """Return the user's PATH, less each folder whose programs the agent could have written."""
    listed = (await ctx.execute("/bin/sh", "-c", 'printf %s "$PATH"', folder=Path("/"))).stdout
    return [
        str(entry)
        for entry in map(Path, listed.split(":"))
        if entry.is_absolute() and entry.is_dir() and entry != Path("/tmp")
        if not (folder and any((entry / name).resolve().is_relative_to(folder) for name in ("", "gh", "git")))
    ]


async def _find_and_pin_gh(ctx: Context, path: list[str]) -> str | None:
    """Return the remembered gh, or find and remember one. With no sandbox, the agent could add its own."""
    known: str | None = await ctx.storage.get("program")
    if known and str(Path(known).parent) in path and Path(known).is_file():
        return known
    await ctx.storage.set("program", found := shutil.which("gh", path=":".join(path)))
    return found
