"""Gathers the secret values that a tool call could print."""

import asyncio
import contextlib
import os
import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Final

from longwatch.bundled.secrets_guard.folder_index import SecretIndex
from longwatch.bundled.secrets_guard.git_history import GitHistory
from longwatch.bundled.secrets_guard.value_parser import Secret, secrets_in_diffs
from longwatch.bundled.shell_parser import TooComplex, parse_commands, word_to_path
from longwatch.plugin import Context, ToolCall

_AT_HOME: Final = (
    *(".env", ".netrc", ".pgpass", ".pypirc", ".npmrc", ".git-credentials", ".vault-token", ".kube/config"),
    *(".aws/credentials", ".docker/config.json", ".config/gh/hosts.yml", ".cargo/credentials.toml"),
)
_ABOVE: Final = (".env", ".env.local", ".envrc", ".env.example")
_SYSTEM: Final = re.compile(r"/(bin|boot|dev|etc|lib\w*|nix|proc|run|sbin|snap|sys|usr|System|Library)(/|$)")
_READS_TREES: Final = re.compile(r"\b(e?grep|rg|ag|ack|diff|xargs|tar|search)|-exec")
# These neither read files nor run programs, so they work while a folder cannot be checked.
_WITHOUT_FILES: Final = frozenset(
    {"ask_user", "submit_result", "request_restart", "spawn_agent", "agent_output", "cancel_agent", "irc"}
)
_WAIT_SECONDS: Final = 8.0
"""How long to wait for the reading. A hook has 10 s in all."""


class SecretsUnread(Exception):
    """A call could print secret values that the guard has not read yet."""


async def known_secrets(ctx: Context, call: ToolCall, result: str = "") -> set[Secret]:
    """Return the values of the secret files in and above the chat's folder, in its history, and at home.

    Values in the result's diffs count too, and those in example files do not.
    Raises SecretsUnread if the call could print values that are not among them.
    """
    folder = ctx.folder or Path.home()
    indexes = [_cached_secret_index(top) for top in (folder, *_searched_outside_folders(call, folder))]
    if call.tool not in _WITHOUT_FILES:
        await _refresh_or_raise(ctx, indexes)
    found = secrets_in_diffs(result).union(
        *(each.secrets for each in indexes), *(each.secrets for each in _git_histories(indexes))
    )
    public = {value for index in indexes for values in index.examples.values() for value in values}
    return {each for each in found if each.value not in public}


@lru_cache(32)
def _cached_secret_index(top: Path) -> SecretIndex:
    repository = next((above for above in (top, *top.parents) if (above / ".git").exists()), None)
    within = [above for above in top.parents if repository and above.is_relative_to(repository)]
    files = [*(Path.home() / name for name in _AT_HOME), *(each / name for each in within for name in _ABOVE)]
    index = SecretIndex(top, files)
    index.repositories.update([repository] if repository else [])
    return index


_cached_git_history: Final = cache(GitHistory)


def _git_histories(indexes: list[SecretIndex]) -> list[GitHistory]:
    return [_cached_git_history(top) for top in {top for index in indexes for top in index.repositories}]


def _searched_outside_folders(call: ToolCall, folder: Path) -> list[Path]:
    """List the folders outside the chat's that a command searches or runs git in."""
    named: set[Path] = set()
    if call.command and (_READS_TREES.search(call.command) or "git" in call.command):
        with contextlib.suppress(TooComplex):  # The user was asked to approve a call this complex.
            for command in parse_commands(call.command, folder):
                words = (word for word in command.arguments[:50] if word.startswith(("/", "~", "..")))
                named |= {command.folder, *(word_to_path(word, command.folder) for word in words)}
    outside = (each for each in sorted(named) if not each.is_relative_to(folder))
    wanted = (each for each in outside if len(each.parts) >= 3 and not _SYSTEM.match(each.as_posix()))
    return [each for each in wanted if os.path.isdir(each)]  # noqa: PTH112 - it never raises


async def _refresh_or_raise(ctx: Context, indexes: list[SecretIndex]) -> None:
    """Read the folders and their histories as they are now, or raise SecretsUnread."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_WAIT_SECONDS):
            for index in indexes:
                await index.refresh()
            for history in (histories := _git_histories(indexes)):
                await history.idle.wait()  # A reading that began earlier may miss the newest commit.
                history.refresh(ctx)
            for history in histories:
                await history.idle.wait()
            if failed := next((each for each in histories if each.failure), None):
                raise SecretsUnread(
                    f"The git history of {failed.top} could not be checked for secrets ({failed.failure}). "
                    "Try again, and if that fails too, ask the user to repair the repository."
                )
            return
    raise SecretsUnread(
        "The folder and its git history are still being checked for secrets. Try again in a little while."
    )
