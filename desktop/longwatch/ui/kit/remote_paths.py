"""Paths on the runtime's disk, which need not be written the way this computer writes them."""

from pathlib import PurePath, PurePosixPath, PureWindowsPath


def remote(path: str) -> PurePath:
    """Parse a path as a Windows or a POSIX one, whichever it looks like."""
    windows = PureWindowsPath(path)
    return windows if windows.drive and not path.startswith("/") else PurePosixPath(path)


def with_tilde(path: str, home: str) -> str:
    place = remote(path)
    return str("~" / place.relative_to(home)) if place.is_relative_to(home) else path


def expand_home(path: str, home: str) -> str:
    return home + path[1:] if path == "~" or path.startswith(("~/", "~\\")) else path
