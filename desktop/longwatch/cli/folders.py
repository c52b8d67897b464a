"""Folders that are named on the command line. They are on the runtime's disk, which may not be ours."""

import re
from pathlib import Path
from typing import Final

import click

from longwatch.cli.plumbing import host
from longwatch.core.errors import UserError
from longwatch.system.paths import expanded

_WHOLE: Final = re.compile(r"[/~\\]|[A-Za-z]:[/\\]")


class Folder(click.Path):
    """One that exists. On a host, it is for the runtime to say whether it does."""

    def __init__(self) -> None:
        super().__init__(exists=True, file_okay=False, resolve_path=True)
        self.name = "dir"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return whole(str(value)) if host() else str(super().convert(str(value), param, ctx))


def whole(path: str | Path) -> str:
    """On a host, a relative path starts from the home there, as it does for scp."""
    if not (named := host()):
        return str(expanded(path).absolute())
    if str(path).partition("/")[0] in ("", ".", "..") and not str(path).startswith("/"):
        raise click.UsageError(
            f"The current folder is not on {named.target}. Name one there with --folder: "
            "by its whole path, or from the home."
        )
    return str(path) if _WHOLE.match(str(path)) else f"~/{path}"


def here() -> str | None:
    """The current folder, if the runtime shares it."""
    try:
        return None if host() else str(Path.cwd())
    except FileNotFoundError:
        raise UserError("The current folder has been deleted. Change to another, or give --folder.") from None
