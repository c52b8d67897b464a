"""Asks before a call reaches for secrets, and hides those that turn up all the same."""

import contextlib
from pathlib import Path

from pydantic import BaseModel, Field

from longwatch.bundled.masking import HIDDEN, masked
from longwatch.bundled.secrets_guard import private_addresses, tool_calls
from longwatch.bundled.secrets_guard.folder_index import read_secrets
from longwatch.bundled.secrets_guard.known_values import SecretsUnread, known_secrets
from longwatch.bundled.secrets_guard.path_checks import PathChecker
from longwatch.bundled.secrets_guard.value_masking import literal_forms, mask_secrets
from longwatch.bundled.secrets_guard.value_parser import Secret
from longwatch.bundled.shell_parser import TooComplex
from longwatch.plugin import Ask, Change, Context, Deny, Plugin, ToolCall


class GuardSettings(BaseModel):
    trusted_hosts: list[str] = Field([], description='Private hosts not to ask about, such as ["localhost"].')


plugin = Plugin(
    "secrets-guard",
    description="Asks before the agent reads keys or reaches a private address, and masks secrets in output.",
    config=GuardSettings,
)


@plugin.before_tool()
def ask_before_secrets(ctx: Context, call: ToolCall) -> Ask | None:
    if call.host is None:
        reason = tool_calls.reason_to_ask(call, ctx.folder or Path.home(), PathChecker(ctx.private_paths))
    elif call.host in map(str.lower, ctx.config(GuardSettings).trusted_hosts):
        reason = None
    else:
        reason = private_addresses.reason_to_ask(call.host, call.addresses)
    return Ask(reason) if reason else None


@plugin.before_tool()
async def learn_secrets(ctx: Context, call: ToolCall) -> Change | Deny | None:
    """Learn the secrets before the call can move or delete their files, and hide them in its live output."""
    if tool_calls.writes_mask(call, ctx.folder or Path.home()):
        return Deny(
            f"{HIDDEN} stands for a secret that you are not shown, and writing it could destroy that secret. "
            "Change only the other lines."
        )
    if call.tool in ("read", "grep", "find", "fetch", "background"):
        return None
    try:
        secrets = await known_secrets(ctx, call)
    except SecretsUnread as error:
        return Deny(str(error))
    return Change(hidden=literal_forms(secrets)) if secrets else None


@plugin.after_tool()
async def mask_result(ctx: Context, call: ToolCall, text: str) -> str:
    folder, allowed = ctx.folder or Path.home(), set[Secret]()
    with contextlib.suppress(TooComplex):  # The user was asked to approve a call this complex.
        if tool_calls.is_unasked_search(call, folder, PathChecker(ctx.private_paths)):
            text = tool_calls.without_secret_files(text, folder)
        for file in tool_calls.shown_files(call, folder, PathChecker(ctx.private_paths)):
            allowed |= read_secrets(file)
    try:
        secrets = await known_secrets(ctx, call, text)
    except SecretsUnread as error:
        return f"[The call ran, but its result was withheld. {error} Do not repeat what has an effect.]"
    return mask_secrets(secrets - allowed, masked(ctx, text))
