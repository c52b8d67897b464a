"""Collects what goes into a backup: the user's own files, without their secrets."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.bundled.masking import HIDDEN, SECRET_NAME, looks_random, masked
from longwatch.bundled.secret_files import holds_secrets
from longwatch.encoding import encoding_of
from longwatch.plugin import Context

CONFIG: Final = "config.toml"
# Only these: the data folder and the logs may be beside them.
FOLDERS: Final = ("memory", "skills", "prompts", "roles", "plugins")

_LARGEST: Final = 1024 * 1024
_NOT_THE_USERS: Final = frozenset({"__pycache__", "node_modules", "venv"})
_NAME: Final = rf"(?:{SECRET_NAME}|authorization|cookie|\bkey|(?:\b|_)(?:pass|pwd|pat|auth))"
_QUOTED: Final = r"""(?P<quote>"{3}|'{3}|["'])(?P<value>(?:\\.|[^\\]){1,4000}?)(?P=quote)"""
# Not by parsing: a key may be in a comment, or in a file that is broken just now.
_BY_NAME: Final = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        rf"""{_NAME}["']?[ \t]*[=:][ \t]*(?!""[^"]|''[^']){_QUOTED}""",
        rf"""["']--[\w-]{{0,40}}?{_NAME}["'],\s*{_QUOTED}""",
        rf"""{_NAME}(?:=|: )(?!Bearer |Basic )(?P<value>[^\s"'&;,()\[\]{{}}]++)(?![(\[])""",
        r"""\b(?:Bearer|Basic) (?P<value>[\w.~+/=-]{8,})(?=["'])""",
    )
]
_IN_ADDRESS: Final = re.compile(r"""(://[^\s:/@"']{0,200}:)(?!\$\{)[^\s/"']{1,500}@""")


class BackupFile(NamedTuple):
    content: bytes
    is_executable: bool


class BackupSnapshot(NamedTuple):
    files: dict[Path, BackupFile]
    left_out: list[Path]


def take_snapshot(ctx: Context) -> BackupSnapshot:
    """Read the config folder's files into memory, and list those that cannot be backed up."""
    snapshot = BackupSnapshot({}, [])
    for path in _files_to_back_up(ctx.config_folder):
        name = path.relative_to(ctx.config_folder)
        if (content := _read_masked(path, ctx, strictly=name == Path(CONFIG))) is None:
            snapshot.left_out.append(name)
        else:
            snapshot.files[name] = BackupFile(content, bool(path.stat().st_mode & 0o100))
    return snapshot


def mask_named_secrets(text: str, *, strictly: bool) -> str:
    """Mask the values that have a secret's name. Unless `strictly`, they must also look like one."""

    def hide(found: re.Match[str]) -> str:
        value = found["value"]
        refers = re.fullmatch(r"(\w+ )?\$(\{[^}]*\}?)?", value)
        if refers or not (strictly or (looks_random(value) and any(map(str.isdigit, value)))):
            return found[0]
        start, end = (position - found.start() for position in found.span("value"))
        return found[0][:start] + HIDDEN + found[0][end:]

    for pattern in _BY_NAME:
        text = pattern.sub(hide, text)
    return mask_url_passwords(text)


def mask_url_passwords(text: str) -> str:
    return _IN_ADDRESS.sub(rf"\1{HIDDEN}@", text)


def _files_to_back_up(top: Path) -> Iterator[Path]:
    if (top / CONFIG).exists():
        yield top / CONFIG
    for name in FOLDERS:
        seen: set[Path] = set()
        for folder, folders, files in os.walk(top / name, followlinks=True):  # Dotfiles are often linked in.
            if (real := Path(folder).resolve()) in seen or top.is_relative_to(real):
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(each for each in folders if each[0] != "." and each not in _NOT_THE_USERS)
            yield from (Path(folder, each) for each in sorted(files) if each[0] != ".")


def _read_masked(path: Path, ctx: Context, *, strictly: bool) -> bytes | None:
    """Read a file with secrets masked. None if it is secret as a whole, or cannot be searched for them."""
    real = Path(os.path.realpath(path))
    private = [*ctx.private_paths, ctx.config_folder / "logs"]
    if holds_secrets(path) or holds_secrets(real) or any(map(real.is_relative_to, private)):
        return None
    if not real.is_file() or real.stat().st_size > _LARGEST:
        return None
    content = real.read_bytes()
    encoding = encoding_of(content)
    if encoding is None or "\0" in (text := content.decode(encoding, errors="replace")):
        return None
    clean = mask_named_secrets(masked(ctx, text), strictly=strictly)
    return content if clean == text else clean.encode(encoding, errors="replace")
