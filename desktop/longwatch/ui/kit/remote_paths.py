"""Paths on the runtime's disk, which need not be written the way this computer writes them."""

from pathlib import PurePath, PurePosixPath, PureWindowsPath


def remote(path: str) -> PurePath:
    """Parse a path as a Windows or a POSIX one, whichever it looks like."""
    windows = PureWindowsPath(path)
    return windows if windows.drive and not path.startswith("/") else PurePosixPath(path)


def shorten(path: str, home: str) -> str:
    """Write a path with `~` in place of `home`."""
    place = remote(path)
    return str("~" / place.relative_to(home)) if place.is_relative_to(home) else path


def expand(path: str, home: str) -> str:
    """Replace a leading `~` with `home`."""
    return home + path[1:] if path == "~" or path.startswith(("~/", "~\\")) else path
