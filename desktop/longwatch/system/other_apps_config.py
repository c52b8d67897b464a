"""Finds and reads the config files in which other apps keep their MCP servers."""

import os
import sys
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import IMPORT_BYTES
from longwatch.system.text_file import TextFile

_IN_A_PROJECT: Final = {
    ".mcp.json": "Claude Code",
    ".cursor/mcp.json": "Cursor",
    ".vscode/mcp.json": "VS Code",
    ".vscode/settings.json": "VS Code",
    ".zed/settings.json": "Zed",
    ".codex/config.toml": "Codex",
    ".opencode/opencode.json": "opencode",
    ".opencode/opencode.jsonc": "opencode",
    "opencode.json": "opencode",
    "opencode.jsonc": "opencode",
}


class AppFile(NamedTuple):
    app: str
    path: Path


def user_files() -> list[AppFile]:
    """List the existing files that hold the apps' settings for all projects."""
    home = Path.home()
    xdg = _folder_from_variable("XDG_CONFIG_HOME", home / ".config")
    claude: list[Path] = []
    if sys.platform == "win32":
        apps = _folder_from_variable("APPDATA", home / "AppData/Roaming")
        zed, goose = apps / "Zed", apps / "Block/goose/config"
        # The Microsoft Store's build has an AppData of its own.
        local = _folder_from_variable("LOCALAPPDATA", home / "AppData/Local")
        claude += local.glob("Packages/Claude_*/LocalCache/Roaming")
    elif sys.platform == "darwin":
        apps, zed, goose = home / "Library/Application Support", home / ".config/zed", xdg / "goose"
    else:
        apps, zed, goose = xdg, xdg / "zed", xdg / "goose"
    places = {
        "Claude Desktop": [each / "Claude/claude_desktop_config.json" for each in (*claude, apps)],
        "Claude Code": [_folder_from_variable("CLAUDE_CONFIG_DIR", home) / ".claude.json"],
        "Cursor": [home / ".cursor/mcp.json"],
        "VS Code": _vscode_files(apps / "Code/User"),
        "VS Code Insiders": _vscode_files(apps / "Code - Insiders/User"),
        "GitHub Copilot": [_folder_from_variable("COPILOT_HOME", home / ".copilot") / "mcp-config.json"],
        "Zed": [zed / "settings.json"],
        "Codex": [_folder_from_variable("CODEX_HOME", home / ".codex") / "config.toml"],
        "opencode": [xdg / "opencode/opencode.json", xdg / "opencode/opencode.jsonc"],
        "goose": [goose / "config.yaml"],
    }
    return [AppFile(app, path) for app, paths in places.items() for path in paths if is_file(path)]


def project_files(folder: Path) -> list[AppFile]:
    """List a project's MCP files. In the home folder, the apps' global settings are left out."""
    general = {file.path for file in user_files()}
    files = (AppFile(app, folder / name) for name, app in _IN_A_PROJECT.items())
    return [file for file in files if is_file(file.path) and file.path not in general]


def project_of(path: Path) -> Path | None:
    """Return the project folder that this MCP file belongs to, or None for any other file."""
    if any(path == file.path for file in user_files()):
        return None
    return next((path.parents[name.count("/")] for name in _IN_A_PROJECT if path.match(name)), None)


def read_text(path: Path) -> str:
    if not is_file(path):  # Opening a pipe could wait for ever.
        raise UserError(f"There is no file {path}.")
    try:
        with path.open("rb") as file:
            return decode_config(file.read(IMPORT_BYTES + 1), str(path))
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error


def decode_config(content: bytes, name: str) -> str:
    check_size(len(content), name)
    if file := TextFile.decode(content):
        return file.text
    raise UserError(f"{name} is not text. Give a JSON, TOML or YAML config.")


def check_size(size: int, name: str) -> None:
    if size > IMPORT_BYTES:
        raise UserError(f"{name} is over the limit of {wording.size(IMPORT_BYTES)}. Give just its servers.")


def is_file(path: str | Path) -> bool:
    """Like `Path.is_file`, but never raises for an invalid name."""
    return os.path.isfile(path)  # noqa: PTH113


def _folder_from_variable(variable: str, usual: Path) -> Path:
    return Path(os.environ.get(variable) or usual)


def _vscode_files(user: Path) -> list[Path]:
    return [user / "mcp.json", user / "settings.json", *sorted(user.glob("profiles/*/mcp.json"))]
