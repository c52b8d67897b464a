"""GGUF files: their names, and what their headers say without the model being loaded."""

import mmap
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from longwatch.core.errors import UserError

_MAGIC: Final = b"GGUF"
_STRING: Final = 8
_ARRAY: Final = 9
_NUMBERS: Final = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
"""The struct format of each of GGUF's other types."""


@dataclass(frozen=True)
class GgufHeader:
    trained_context: int | None
    template: str
    """The chat template, or the one for tool use where there are two."""


def model_name(path_or_file: str) -> str:
    """Derive a name for config.toml and the model list, such as `qwen3.5-4b-q4_k_m`."""
    file = re.split(r"[/\\]", path_or_file)[-1].lower()
    stem = re.sub(r"(-\d{5}-of-\d{5})?\.gguf$", "", file)
    return re.sub(r"[^\w.]+", "-", stem).strip("-.") or "model"


def check_gguf(path: Path) -> None:
    try:
        if not path.is_file():
            raise UserError(f"There is no file at {path}. Choose a GGUF file, or download a model.")
        with path.open("rb") as file:
            start = file.read(len(_MAGIC))
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    if start != _MAGIC:
        raise UserError(f"{path} is not a GGUF file. Choose a model in that format, or download one.")


def read_header(path: Path) -> GgufHeader:
    """Read a GGUF file's metadata. Call it from a thread: it steps over the whole vocabulary."""
    check_gguf(path)
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            values = _Reader(content).read_metadata()
    except (struct.error, KeyError, ValueError, OverflowError, RecursionError):
        raise UserError(f"{path} is damaged or incomplete. Download it again.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    trained = values.get(f"{values.get('general.architecture')}.context_length")
    template = values.get("tokenizer.chat_template.tool_use") or values.get("tokenizer.chat_template")
    return GgufHeader(trained if isinstance(trained, int) else None, str(template or ""))


class _Reader:
    def __init__(self, content: mmap.mmap) -> None:
        self._content = content
        self._at = len(_MAGIC)

    def read_metadata(self) -> dict[object, object]:
        """Return every key and its value, with None for a list."""
        _version, _tensors, count = self._read_number("I"), self._read_number("Q"), self._read_number("Q")
        return {self._read_value(_STRING): self._read_value(self._read_number("I")) for _ in range(count)}

    def _read_value(self, kind: int) -> object:
        if kind == _STRING:
            length = self._read_number("Q")
            self._at += length
            return self._content[self._at - length : self._at].decode(errors="replace")
        if kind != _ARRAY:
            return self._read_number(_NUMBERS[kind])
        inner, count = self._read_number("I"), self._read_number("Q")
        if inner in _NUMBERS:
            self._at += count * struct.calcsize(f"<{_NUMBERS[inner]}")
        else:
            for _ in range(count):
                self._read_value(inner)
        return None

    def _read_number(self, layout: str) -> int:
        number: int = struct.unpack_from(f"<{layout}", self._content, self._at)[0]
        self._at += struct.calcsize(f"<{layout}")
        return number
