"""Making rows of text: whole, folded away, or still being written."""

import json
import re
from collections.abc import Iterable
from typing import Final

from longwatch.core import wording
from longwatch.core.events import CommandRan, Compacted
from longwatch.core.messages import Reasoning, Reply, Sender, UserMessage
from longwatch.core.prompts import Prompt
from longwatch.core.tools import arguments_of
from longwatch.core.workers import SUBMIT
from longwatch.ui.transcript.blocks import Block, Level, Splitter, split, with_links
from longwatch.ui.transcript.exact import printable
from longwatch.ui.transcript.rows import FoldRow, Key, Part, Row, SenderRow, TextRow

_TITLE_CHARACTERS: Final = 160
_COLUMNS: Final = re.compile(r"\S(?: {2,}|\t)\S|^(?: {2,}|\t)\S", re.MULTILINE)
"""Text that is lined up with spaces needs a font in which they line up."""


class Stream:
    """The text or the reasoning of the reply that is being written."""

    def __init__(self) -> None:
        self.splitter = Splitter()
        self.placed = 0
        """How many closed blocks already have their rows."""
        self.changed = False
        self.begun = False

    def feed(self, text: str) -> None:
        self.splitter.feed(text)
        self.changed = True
        self.begun = self.begun or bool(text.strip())


def text_rows(number: int, part: Part, blocks: Iterable[Block], start: int = 0) -> list[TextRow]:
    return [TextRow(Key(number, part, place), block) for place, block in enumerate(blocks, start)]


def agent_rows(number: int, sender: Sender, text: str) -> list[Row]:
    """Quoted under its sender's name. The user's own words are a bubble on the other side."""
    quoted = (block._replace(nest=(Level(quote=True), *block.nest)) for block in with_links(split(text)))
    return [SenderRow(Key(number), sender), *text_rows(number, Part.BODY, quoted)]


def report_rows(number: int, reply: Reply) -> list[TextRow]:
    """What a worker hands in is its answer, so it is set like one, under the cards."""
    blocks: list[Block] = []
    for given in (arguments_of(call) for call in reply.calls if call.name == SUBMIT):
        if given.get("outcome") != "needs_input":
            blocks += with_links(split(str(given.get("summary") or "")))
            if (made := given.get("artifacts")) and isinstance(made, list):
                blocks += split(f"Artifacts: {', '.join(map(str, made))}", Block("words"))
    return text_rows(number, Part.CALLS, blocks, len(reply.calls))


def question_rows(number: int, prompt: Prompt) -> list[TextRow]:
    """A worker's question is set like its report, above the card that takes the answer, and stays."""
    return text_rows(
        number, Part.BODY, with_links(split(prompt.detail)) if prompt.is_workers_question else ()
    )


def command_rows(number: int, command: CommandRan, *, unfolded: bool) -> list[Row]:
    rows: list[Row] = []
    if command.text:
        rows += text_rows(number, Part.HEAD, split(command.text, Block("plain")))
    if output := printable(command.output).rstrip():
        # Only a plugin's output comes without the command's text. Ours is lists and settings.
        as_code = command.text or ("\n" in output and _COLUMNS.search(output))
        rows += text_rows(number, Part.BODY, split(output, Block("code" if as_code else "words")))
    if command.data is not None:
        rows.append(FoldRow(Key(number, Part.CALLS), "Data", unfolded))
        if unfolded:
            data = json.dumps(command.data, ensure_ascii=False, indent=2)
            rows += text_rows(number, Part.FOOT, split(data, Block("code", language="json")))
    return rows


def fold_rows(number: int, source: Compacted | UserMessage | Reply, *, unfolded: bool) -> list[Row]:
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
    head = FoldRow(Key(number), title, unfolded, divides=isinstance(source, Compacted))
    return [head, *text_rows(number, Part.FOLDED, split(text) if unfolded else ())]
