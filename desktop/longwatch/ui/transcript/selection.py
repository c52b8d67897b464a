"""The selected text of a transcript. It is kept by row, not by widget, to outlast scrolling and streaming."""

import sys
from typing import Final, NamedTuple

from longwatch.ui.transcript.markdown_blocks import Block
from longwatch.ui.transcript.markdown_inline import shown_text
from longwatch.ui.transcript.model import TranscriptModel
from longwatch.ui.transcript.rows import RowKey, TextRow

END: Final = sys.maxsize


class Caret(NamedTuple):
    key: RowKey
    offset: int


class Selection(NamedTuple):
    anchor: Caret
    head: Caret

    def selected_range_in_row(self, key: RowKey) -> range:
        start, end = sorted(self)
        if not start.key <= key <= end.key:
            return range(0)
        return range(start.offset if key == start.key else 0, end.offset if key == end.key else END)

    def text(self, model: TranscriptModel) -> str:
        start, end = sorted(self)
        pieces: list[str] = []
        for row in model.rows[model.rows.find(start.key) : model.rows.find(end.key) + 1]:
            if isinstance(row, TextRow) and row.key <= end.key:
                chosen = self.selected_range_in_row(row.key)
                if pieces:
                    pieces.append(_separator_before(row.block))
                if chosen.start == 0 and chosen.stop > 0 and start.key != end.key:
                    pieces.append(_bullet_prefix(row.block))
                pieces.append(shown_text(row.block)[chosen.start : chosen.stop])
        return "".join(pieces)


def whole_source(model: TranscriptModel, key: RowKey) -> str:
    """The source of a block's first slice and of all that follow it."""
    pieces: list[str] = []
    for row in model.rows[model.rows.find(key) :]:
        assert isinstance(row, TextRow)
        pieces += (row.block.joint or "", row.block.source)
        if not row.block.unfinished:
            break
    return "".join(pieces)


def _separator_before(block: Block) -> str:
    if block.joint is not None:
        return block.joint
    return "\n" if _bullet_prefix(block) else "\n\n"


def _bullet_prefix(block: Block) -> str:
    items = [level.marker for level in block.nest if not level.quote]
    return f"{'  ' * (len(items) - 1)}{items[-1].replace('•', '-')} " if items and items[-1] else ""
