"""The `read` tool."""

import asyncio
from typing import Final

from pydantic import Field

from longwatch.core import wording
from longwatch.core.attachments import image_type
from longwatch.core.diffs import split_lines
from longwatch.core.errors import UserError
from longwatch.core.limits import TOOL_RESULT_BYTES
from longwatch.core.messages import CallStatus
from longwatch.core.permissions import Effect
from longwatch.mcp.results import ResultFile
from longwatch.system.text_file import TextFile
from longwatch.tools.file_tracking import load_file, long_line_advice, seen_lines, seen_whole
from longwatch.tools.tool import Arguments, Output, Preview, Tool, ToolContext

# A quarter of the result's limit, since a character may take four bytes.
_LINE_CHARACTERS: Final = TOOL_RESULT_BYTES // 4 - 256
_HEAD_BYTES: Final = TOOL_RESULT_BYTES // 2 - 1024


class ReadArguments(Arguments):
    path: str
    offset: int = Field(default=1, ge=0, description="The first line to read.")
    limit: int = Field(default=0, ge=0, description="How many lines. 0 reads to the end.")
    column: int = Field(
        default=0, ge=0, description="To read one very long line in pieces: where to start, from 1."
    )


class ReadTool(Tool[ReadArguments]):
    """Read a text file, with line numbers, or look at an image."""

    name = "read"
    arguments = ReadArguments
    summary = "Read {path}"
    effect = Effect.READ
    target = "file"
    question = "Read this file?"
    groups = ("files", "inspect")
    outside = "in_sandbox"  # From there, only this tool reaches attachments and whole results.
    repeatable = True

    async def preview(self, arguments: ReadArguments, context: ToolContext) -> Preview:
        return Preview(self.question, context.display_path(context.resolve(arguments.path)))

    async def run(self, arguments: ReadArguments, context: ToolContext) -> Output:
        return await asyncio.to_thread(_read_file, arguments, context)


def _read_file(arguments: ReadArguments, context: ToolContext) -> Output:
    path = context.resolve(arguments.path)
    name = context.display_path(path)
    content = load_file(path, name)
    seen = seen_whole(path, content)
    if content is None:
        return Output(f"There is no file {name}.", CallStatus.ERROR, seen=seen)
    if media_type := image_type(content):
        return Output(
            f"The image {name}.", summary="image", images=[ResultFile(content, media_type)], seen=seen
        )
    file = TextFile.decode(content)
    if file is None:
        raise UserError(f"{name} is a binary file of {wording.size(len(content))}, not text.")
    lines = split_lines(file.text)
    if not lines:
        return Output(f"{name} is empty.", summary="empty", seen=seen)
    first = max(arguments.offset, 1)
    if first > len(lines):
        raise UserError(f"{name} has only {wording.count(len(lines), 'line')}.")
    if arguments.column:
        is_last_piece = arguments.column - 1 + _LINE_CHARACTERS >= len(lines[first - 1])
        shown = range(first - 1, first - 1 + is_last_piece)
        seen = seen_lines(context.seen, path, content, shown, len(lines))
        piece = _piece_of_line(lines[first - 1], arguments.column)
        return Output(piece, summary=f"part of line {first}", seen=seen)
    chosen = lines[first - 1 :][: arguments.limit or None]
    text = "\n".join(f"{number}\t{line}" for number, line in enumerate(chosen, first))
    if (left := len(lines) - (first - 1) - len(chosen)) > 0:
        text += f"\n[{wording.count(left, 'more line')}, from offset {first + len(chosen)}]"
    if advice := long_line_advice(chosen[0].encode(errors="replace"), first):
        text += f"\n[{advice}]"
    if file.is_encoding_guessed:
        text += f"\n[Not UTF-8. Read as {file.encoding}, which is a guess.]"
    shown = range(first - 1, first - 1 + _lines_before_cut(text, len(chosen)))
    seen = seen_lines(context.seen, path, content, shown, len(lines))
    return Output(text, summary=wording.count(len(chosen), "line"), seen=seen)


def _lines_before_cut(text: str, count: int) -> int:
    """How many of a result's `count` lines reach the model before the middle of a long one is left out."""
    content = text.encode(errors="replace")
    return count if len(content) <= TOOL_RESULT_BYTES else content.count(b"\n", 0, _HEAD_BYTES)


def _piece_of_line(line: str, column: int) -> str:
    end = column - 1 + _LINE_CHARACTERS
    more = f"\n[the line goes on from column {end + 1}]" if end < len(line) else ""
    return line[column - 1 : end] + more
