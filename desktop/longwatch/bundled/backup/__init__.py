"""Commits memory and config to a git repository when Longwatch is idle."""

import asyncio
import contextlib
import threading
from typing import Final

from pydantic import BaseModel, Field

from longwatch.bundled.backup import snapshot
from longwatch.bundled.backup.repository import Repository
from longwatch.bundled.shell_parser import word_to_path
from longwatch.plugin import Context, Finding, Plugin, PluginError

# Not asyncio's: after a reload, the old version's loop and the new one's share this module.
_BUSY: Final = threading.Lock()


class BackupSettings(BaseModel):
    folder: str = Field("", description="A new or empty folder. Left empty, it is in the data folder.")
    remote: str = Field("", description="The address of a git repository to push to.")


plugin = Plugin(
    "backup",
    description="Commits your notes and config, without secrets, to a git repository when idle.",
    config=BackupSettings,
    enabled=False,
)


@plugin.on("idle")
def when_idle(ctx: Context) -> None:
    ctx.spawn(_back_up_in_background)  # A push may take longer than a hook is given.


@plugin.command()
@plugin.action("now", title="Back up now")
async def backup(ctx: Context) -> str:
    """Back up notes and config now."""
    while not _BUSY.acquire(blocking=False):
        await asyncio.sleep(0.1)
    try:
        report = await _commit_and_push_backup(ctx)
    except (PluginError, OSError) as error:
        await ctx.storage.set("failure", failure := f"The backup failed. {_describe_error(error)}")
        raise PluginError(failure) from None
    finally:
        _BUSY.release()
    await ctx.storage.set("failure", None)
    return report


@plugin.check(fix=backup)
async def last_backup(ctx: Context) -> Finding | None:
    """The backup has a folder of its own, git is installed, and the last try worked."""
    try:
        _configured_repository(ctx).require_own_folder()
        await ctx.execute("git", "--version", timeout=5)
    except (PluginError, OSError) as error:
        return Finding(f"No backup can be made. {_describe_error(error)}")
    if failure := await ctx.storage.get("failure"):
        return Finding(failure, "Check the backup's settings, then run /backup.")
    return None


async def _back_up_in_background(ctx: Context) -> None:
    """Back up, and tell the user of a failure only once until a backup has worked again."""
    was_failing = await ctx.storage.get("failure")
    with contextlib.suppress(PluginError):
        await backup(ctx)
    if not was_failing and (failure := await ctx.storage.get("failure")):
        ctx.ui.notify(failure, "error")


async def _commit_and_push_backup(ctx: Context) -> str:
    repo, taken = _configured_repository(ctx), snapshot.take_snapshot(ctx)
    changed = await repo.commit(taken.files)
    report = [f"Backed up to {repo.folder}." if changed else "Nothing has changed since the last backup."]
    if remote := ctx.config(BackupSettings).remote.strip():
        await repo.push(remote)
        report.append("The remote is up to date.")
    if taken.left_out:
        names = ", ".join(path.as_posix() for path in taken.left_out[:10])
        end = "…" if taken.left_out[10:] else "."
        report.append(f"Left out as secret, too large or not text: {names}{end}")
    return " ".join(report)


def _configured_repository(ctx: Context) -> Repository:
    chosen = ctx.config(BackupSettings).folder.strip()
    folder = word_to_path(chosen, ctx.config_folder) if chosen else ctx.data_folder / "repository"
    return Repository(ctx, folder)


def _describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
