"""Parses the Markdown inside a block: emphasis, code spans, links and a table's cells."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Final

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference

from longwatch.ui.kit.syntax_highlighting import StyledSpan, text_of
from longwatch.ui.transcript.markdown_blocks import Block, Links, split_table_cells

_BARE_URL: Final = re.compile(r"""(https?://(?:[^\s<>()]|\([^\s<>()]*\))+(?<![.,;:!?'"\]]))""")


def may_open(link: str) -> bool:
    """Whether a click may open the link: only http, https and mailto."""
    return link.lower().startswith(("http://", "https://", "mailto:"))


def parse_spans(source: str, links: Links = ()) -> list[StyledSpan]:
    found: list[StyledSpan] = []
    looks: list[str] = []
    link = ""
    references = {normalizeReference(name): {"href": href, "title": ""} for name, href in reversed(links)}
    for token in _markdown_parser().parseInline(source, {"references": references})[0].children or ():
        match token.type:
            case "link_open" | "link_close":
                link = str(token.attrGet("href") or "")
            case "softbreak" | "hardbreak":
                found.append(StyledSpan("\n"))
            case "code_inline":
                found.append(StyledSpan(token.content, frozenset([*looks, "code"]), link))
            case "image":
                name = f"[image: {token.content}]" if token.content else "[image]"
                found.append(StyledSpan(name, frozenset(looks), link or str(token.attrGet("src"))))
            case _ if token.nesting > 0:
                looks.append(token.tag)
            case _ if token.nesting < 0:
                looks.remove(token.tag)
            case _:
                found.extend(_link_bare_urls(StyledSpan(token.content, frozenset(looks), link)))
    return found


def parse_table(block: Block) -> list[list[list[StyledSpan]]]:
    """The cells in this slice of a table, by line. The header is the first slice's first line."""
    lines = [split_table_cells(line) for line in block.source.split("\n")]
    if block.joint is None:
        del lines[1]
    columns = len(column_alignments(block))
    # A bar inside a code span makes too many cells. They go in the last, so that no text is lost.
    fitted = ([*line[: columns - 1], " | ".join(line[columns - 1 :]), *[""] * columns] for line in lines)
    return [[parse_spans(cell, block.links) for cell in line[:columns]] for line in fitted]


def column_alignments(block: Block) -> list[str]:
    """Each column's cell in the line under a table's header, such as `--:`."""
    return split_table_cells((block.lead or block.source).split("\n")[1])


def shown_text(block: Block) -> str:
    """The block's text without markup. Selection offsets count in this text, and Copy copies it."""
    match block.kind:
        case "paragraph" | "heading":
            return text_of(parse_spans(block.source, block.links))
        case "table":
            return "\n".join("\t".join(map(text_of, line)) for line in parse_table(block))
        case _:
            return block.source


def _link_bare_urls(span: StyledSpan) -> Iterator[StyledSpan]:
    pieces = [span.text] if span.link else _BARE_URL.split(span.text)
    for index, piece in enumerate(pieces):
        if piece:
            yield StyledSpan(piece, span.looks, piece if index % 2 else span.link)


@cache
def _markdown_parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
