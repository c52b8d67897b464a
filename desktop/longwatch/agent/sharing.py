"""Where a member may work: in the folders that the owner shared, and in its own scratch folders."""

from pathlib import Path

from longwatch.core.access import Level
from longwatch.core.chats import Chat
from longwatch.core.config import Config
from longwatch.core.errors import Denied
from longwatch.system.paths import real_path


def may_use(access: Level, path: Path, config: Config) -> bool:
    """Whether someone with this access may work at a path, wherever its links lead now."""
    return access.covers(Level.TRUSTED) or any(
        real_path(path).is_relative_to(real_path(shared)) for shared in config.shared_folders
    )


def may_work_in(access: Level, chat: Chat, config: Config) -> bool:
    """Whether someone with this access may work in a chat. For a worker's, pass the user's chat above it."""
    is_own = chat.scratch and chat.started_by is Level.MEMBER
    return is_own or may_use(access, Path(chat.own_folder), config)


def check_may_work_in(access: Level, chat: Chat, config: Config) -> None:
    if not may_work_in(access, chat, config):
        raise not_shared("This chat's folder" if chat.scratch else chat.own_folder, config)


def not_shared(what: str, config: Config) -> Denied:
    shared = ", ".join(config.shared_folders)
    return Denied(
        f"{what} is not shared with members. Ask the owner to share it under Permissions in Settings."
        + (f" The shared folders are: {shared}." if shared else "")
    )
