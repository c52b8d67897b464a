"""Checks the folders that clients name, and makes a chat's scratch folder."""

import os
from pathlib import Path

from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.events import ToolStarted
from longwatch.store.store import Store
from longwatch.system.files import make_private_folder
from longwatch.system.paths import real_path


def absolute_path(path: str) -> Path:
    """Resolve a path from a client. It must be absolute, since the client's working folder is unknown."""
    if "\0" in path or not (path.startswith("~") or Path(path).is_absolute()):
        raise UserError(f"{path!r} is not a whole path. Start it from the root or from ~.")
    return real_path(path, Path.home())


def existing_folder(path: str) -> Path:
    folder = absolute_path(path)
    if not os.path.isdir(folder):  # noqa: PTH112 - pathlib's raises for a name that is too long
        raise UserError(f"There is no folder {path}.")
    if not is_valid_text(str(folder)):
        raise UserError(f"{path} leads to a folder whose name is not valid text. Rename it.")
    return folder


def is_valid_text(name: str) -> bool:
    return name.encode(errors="replace").decode() == name


def make_scratch_folder(store: Store, chat: Chat) -> None:
    """Create a missing scratch folder, unless it went away under a run that has not ended."""
    if chat.scratch and not Path(chat.folder).exists():
        run = store.runs.unended_in(chat.worker.lead if chat.worker else chat.id)
        entries = store.journal.of_run(run.chat, run.id) if run else ()
        if not any(isinstance(entry.event, ToolStarted) for entry in entries):
            make_private_folder(Path(chat.folder))
