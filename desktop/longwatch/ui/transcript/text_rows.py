"""Builds the transcript's text rows: for replies, commands and folds, and for the reply being streamed."""

import json
import re
from collections.abc import Iterable
from typing import Final

from longwatch.core import wording
from longwatch.core.events import CommandRan, Compacted
from longwatch.core.messages import Delta, Reasoning, Reply, Sender, UserMessage
from longwatch.core.tools import arguments_of
from longwatch.ui.kit.display_text import printable
from longwatch.ui.transcript.markdown_blocks import (
    Block,
    BlockSplitter,
    Nesting,
    split_blocks,
    split_document,
)
from longwatch.ui.transcript.rows import FoldRow, RowKey, RowList, RowPart, SenderRow, TextRow, TranscriptRow

_TITLE_CHARACTERS: Final = 160
_COLUMNS: Final = re.compile(r"\S(?: {2,}|\t)\S|^(?: {2,}|\t)\S", re.MULTILINE)
"""Text that is lined up with spaces needs a font in which they line up."""


class StreamingText:
    """The text or the reasoning of the reply that is being streamed."""

    def __init__(self) -> None:
        self.splitter = BlockSplitter()
        self.placed = 0
        """How many closed blocks already have their rows."""
        self.changed = False
        self.begun = False

    def feed(self, text: str) -> None:
        self.splitter.feed(text)
        self.changed = True
        self.begun = self.begun or bool(text.strip())


def text_rows(number: int, part: RowPart, blocks: Iterable[Block], start: int = 0) -> list[TextRow]:
    return [TextRow(RowKey(number, part, place), block) for place, block in enumerate(blocks, start)]


def agent_rows(number: int, sender: Sender, text: str) -> list[TranscriptRow]:
    """Rows for another agent's message, quoted under its name. The user's own are bubbles instead."""
    quoted = (block._replace(nest=(Nesting(quote=True), *block.nest)) for block in split_document(text))
    return [SenderRow(RowKey(number), sender), *text_rows(number, RowPart.BODY, quoted)]


def report_rows(number: int, reply: Reply) -> list[TextRow]:
    """Rows for a worker's submitted report, shown like a reply under the tool cards."""
    blocks: list[Block] = []
    for given in (arguments_of(call) for call in reply.calls if call.card == "report"):
        if given.get("outcome") != "needs_input":
            blocks += split_document(str(given.get("summary") or ""))
            if (made := given.get("artifacts")) and isinstance(made, list):
                blocks += split_blocks(f"Artifacts: {', '.join(map(str, made))}", Block("words"))
    return text_rows(number, RowPart.CALLS, blocks, len(reply.calls))


def command_rows(number: int, command: CommandRan, *, unfolded: bool) -> list[TranscriptRow]:
    """Build the rows of a slash command: its text, its output and its foldable data."""
    rows: list[TranscriptRow] = []
    if command.text:
        rows += text_rows(number, RowPart.HEAD, split_blocks(command.text, Block("plain")))
    if output := printable(command.output).rstrip():
        # Only a plugin's output comes without the command's text. Ours is lists and settings.
        as_code = command.text or ("\n" in output and _COLUMNS.search(output))
        rows += text_rows(number, RowPart.BODY, split_blocks(output, Block("code" if as_code else "words")))
    if command.data is not None:
        rows.append(FoldRow(RowKey(number, RowPart.CALLS), "Data", unfolded))
        if unfolded:
            data = json.dumps(command.data, ensure_ascii=False, indent=2)
            rows += text_rows(number, RowPart.FOOT, split_blocks(data, Block("code", language="json")))
    return rows


def fold_rows(number: int, source: Compacted | UserMessage | Reply, *, unfolded: bool) -> list[TranscriptRow]:
    """The rows of a collapsible section: a summary, reasoning, or what Longwatch told the model."""
    match source:
        case Compacted():
            title, text = "Older history was summarised for the model", source.summary
        case UserMessage():
            told = "told the model" if source.retry_of is None else "told the model again"
            start = wording.one_line(source.text.partition("\n")[0], _TITLE_CHARACTERS)
            title, text = f"Longwatch {told}: {start}", source.text
        case Reply():
            title = "Reasoning"
            text = "\n\n".join(part.text for part in source.parts if isinstance(part, Reasoning))
    if not text.strip():
        return []
    head = FoldRow(RowKey(number), title, unfolded, divides=isinstance(source, Compacted))
    return [head, *text_rows(number, RowPart.FOLDED, split_blocks(text) if unfolded else ())]


class StreamingReply:
    def __init__(self, rows: RowList) -> None:
        self._rows = rows
        self._text, self._reasoning = StreamingText(), StreamingText()
        self._thinking = False

    @property
    def has_text_or_reasoning(self) -> bool:
        return self._text.begun or self._reasoning.begun

    def feed(self, delta: Delta) -> None:
        self._thinking = delta.kind == "reasoning"
        (self._reasoning if self._thinking else self._text).feed(delta.text)

    def remove_rows(self, number: int) -> None:
        """Remove the reply's rows. `number` is the number that its event will get."""
        del self._rows[self._rows.find(RowKey(number)) :]
        for stream in (self._text, self._reasoning):
            stream.placed, stream.changed = 0, True

    def update_rows(self, number: int, *, unfolded: bool) -> None:
        if self._reasoning.begun:
            head = FoldRow(RowKey(number), "Thinking…" if self._thinking else "Reasoning", unfolded)
            self._rows.replace_between(head.key, RowKey(number, RowPart.FOLDED), [head])
            if unfolded:
                self._update_stream_rows(number, RowPart.FOLDED, self._reasoning)
        self._update_stream_rows(number, RowPart.BODY, self._text)

    def _update_stream_rows(self, number: int, part: RowPart, stream: StreamingText) -> None:
        if stream.changed:
            blocks = stream.splitter.closed[stream.placed :] + stream.splitter.open_blocks()
            rows = text_rows(number, part, blocks, stream.placed)
            self._rows.replace_between(RowKey(number, part, stream.placed), RowKey(number, part + 1), rows)
            stream.placed, stream.changed = len(stream.splitter.closed), False
