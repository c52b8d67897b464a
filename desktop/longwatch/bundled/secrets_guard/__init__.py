"""Asks before a call reaches for secrets, and hides those that turn up all the same."""

import contextlib
from pathlib import Path

from pydantic import BaseModel, Field

from longwatch.bundled.masking import masked
from longwatch.bundled.secrets_guard import addresses, calls, searches
from longwatch.bundled.secrets_guard.places import Places
from longwatch.bundled.shell import TooIntricate
from longwatch.plugin import Ask, Context, Plugin, ToolCall


class Settings(BaseModel):
    trusted_hosts: list[str] = Field([], description='Private hosts not to ask about, such as ["localhost"].')


plugin = Plugin(
    "secrets-guard",
    description="Asks before the agent reads keys or reaches a private address, and masks secrets in output.",
    config=Settings,
)


@plugin.before_tool()
def guard(ctx: Context, call: ToolCall) -> Ask | None:
    if call.host is None:
        worry = calls.worry(call, ctx.folder or Path.home(), Places(ctx.private_paths))
    elif call.host in map(str.lower, ctx.config(Settings).trusted_hosts):
        worry = None
    else:
        worry = addresses.worry(call.host, call.addresses)
    return Ask(worry) if worry else None


@plugin.after_tool()
def hide(ctx: Context, call: ToolCall, text: str) -> str:
    folder = ctx.folder or Path.home()
    with contextlib.suppress(TooIntricate):  # The user was asked about that one.
        if searches.may_stray(call, folder, Places(ctx.private_paths)):
            text = searches.without_secret_files(text, folder)
    return masked(ctx, text)
