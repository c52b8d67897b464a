"""What the converters share. A result leaves the child process as JSON, so the child needs no pydantic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, Literal, TypeAlias

from longwatch.core import wording

ReportProgress: TypeAlias = Callable[[int, int], None]
"""Takes how many pages, sheets or slides are done, and how many there are."""

LOCKED: Final = "is protected by a password. Save a copy without one."


class Unreadable(Exception):
    """A file cannot be converted. The message continues from the file's name, as in `is empty.`"""


@dataclass(frozen=True)
class ConversionJob:
    source: Path
    ending: str
    """The file name's extension, such as `.html`. It decides only what the content leaves open."""
    folder: Path
    """The folder that the converter writes images to."""
    report: ReportProgress = lambda done, total: None


@dataclass(frozen=True)
class Converted:
    kind: Literal["text", "image", "pdf", "document", "sheet", "slides", "folder"]
    summary: str
    text: str = ""
    images: list[str] = field(default_factory=list)
    """Names of files in the job's folder, as is the thumbnail."""
    thumbnail: str | None = None
    media_type: str = "application/octet-stream"
    """The media type of the original file."""
    pages: int = 0
    """The page count of a PDF that a model could take as it is, and otherwise 0."""
    warning: str = ""


def left_out_warning(**counts: int) -> str:
    """Word a warning about the parts of a document that are not text, counted by their noun."""
    parts = " and ".join(wording.count(count, noun) for noun, count in counts.items() if count)
    return parts and f"Only its text is read, without its {parts}. Attach it as PDF if that matters."


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Format rows of cells as a Markdown table. The first row is the header."""
    width = max(map(len, rows), default=0)
    if not width:
        return ""
    lines = [f"| {' | '.join([*map(_escape_cell, row), *[''] * (width - len(row))])} |" for row in rows]
    return "\n".join([lines[0], "|" + " --- |" * width, *lines[1:]])


def _escape_cell(text: str) -> str:
    return "<br>".join(filter(None, map(str.strip, text.splitlines()))).replace("|", r"\|")
