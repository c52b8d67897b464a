"""Refuses installs that reach beyond the project, and a package manager that is not the project's."""

import contextlib
from pathlib import Path

from longwatch.bundled.package_hygiene.refusals import refusal
from longwatch.bundled.shell import TooIntricate, commands_in
from longwatch.plugin import Context, Deny, Plugin, PluginError, ToolCall

plugin = Plugin(
    "package-hygiene",
    description="Refuses global installs, and a package manager other than the one that the lock file shows.",
)


@plugin.before_tool(tool="shell")
async def guard(ctx: Context, call: ToolCall) -> Deny | None:
    async def which(program: str) -> str:
        """Only a shell can tell: commands get the PATH of the user's login shell, which is not ours."""
        with contextlib.suppress(OSError, PluginError):
            return (await ctx.execute("sh", "-c", 'command -v "$0"', program, timeout=3)).stdout.strip()
        return ""

    try:
        commands = commands_in(call.command or "", ctx.folder or Path.home())
    except TooIntricate:
        return None
    reason = await refusal(commands, which)
    return Deny(reason) if reason else None
