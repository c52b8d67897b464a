"""Cuts Markdown into small blocks, a line at a time, so that a stream only ever changes the last.

Lists and quotes are flattened into each block's `nest`, and a long paragraph, table or piece of code
becomes several slices. What is inside a block is parsed only when it is shown.
"""

import copy
import re
from typing import Final, Literal, NamedTuple, TypeAlias

from longwatch.ui.kit.syntax_highlighting import unclosed_opener

SLICE_CHARACTERS: Final = 2000
_SLICE_LINES: Final = 16
_MAX_DEPTH: Final = 12

_QUOTE: Final = re.compile(r" {0,3}> ?")
_ITEM: Final = re.compile(r"( {0,3}(?:[-+*]|([0-9]{1,9})[.)]))(?: {1,4}(?=\S)|[ \t]|$)")
_TASK: Final = re.compile(r"\[([ xX])\] +(?=\S)")
_FENCE: Final = re.compile(r"( {0,3})(`{3,}(?!.*`)|~{3,})\s*(\S*)")
_HEADING: Final = re.compile(r" {0,3}(#{1,6})(?:[ \t]|$)")
_UNDERLINE: Final = re.compile(r" {0,3}(=+|-+)\s*")
_RULE: Final = re.compile(r" {0,3}([-*_])(?:[ \t]*\1){2,}\s*")
_ALIGNMENT: Final = re.compile(r":?-+:?")
_DEFINITION: Final = re.compile(r"^\[([^][\n]+)\]:[ \t]*<?([^\s<>]+)", re.MULTILINE)
_ONLY_MARKUP: Final = re.compile(r"[\s`~=*_#>|:+-]*")


Links: TypeAlias = tuple[tuple[str, str], ...]
"""The label and the address of each `[label]: address` in a text."""


class Nesting(NamedTuple):
    """A list item or a quote that a block is in."""

    quote: bool
    marker: str = ""
    """The bullet, box, number or `>`, on the first block inside and no other."""


class Block(NamedTuple):
    kind: Literal["paragraph", "heading", "code", "table", "rule", "plain", "words"]
    """`plain` is what the user wrote, and `words` is any other text that is not Markdown."""
    source: str = ""
    nest: tuple[Nesting, ...] = ()
    rank: int = 0
    """A heading's level, from 1 to 6."""
    language: str = ""
    joint: str | None = None
    """For a slice after the first, the text between it and the one before."""
    lead: str = ""
    """Context from earlier slices: a table's first slice, or the opener of an unfinished string."""
    unfinished: bool = False
    """Whether another slice follows."""
    links: Links = ()


class _Container(NamedTuple):
    level: Nesting
    indent: int = 0
    number: int | None = None


class BlockSplitter:
    def __init__(self, verbatim: Block | None = None) -> None:
        """With `verbatim`, the text is not Markdown, and becomes slices of that block."""
        self.closed: list[Block] = []
        self._verbatim = verbatim is not None
        # All else is immutable, so that a shallow copy can try the unfinished line.
        self._block = verbatim
        self._lines: tuple[str, ...] = ()
        self._containers: tuple[_Container, ...] = ()
        self._fence = ""
        self._fence_indent = 0
        self._partial_line = ""
        self._mid_line = False

    def feed(self, text: str) -> None:
        *lines, rest = (self._partial_line + text).split("\n")
        for line in lines:
            self._consume_line(self._slice_long_line(line).removesuffix("\r"))
            self._mid_line = False
        self._partial_line = self._slice_long_line(rest)

    def open_blocks(self) -> list[Block]:
        """The blocks after the closed ones, as they would be if the text ended here."""
        trial = copy.copy(self)
        trial.closed = []
        # Half a fence or a lone dash would flash up as something that it is not going to be.
        if not (_ONLY_MARKUP.fullmatch(self._partial_line) or _FENCE.match(self._partial_line.lstrip())):
            trial._consume_line(self._partial_line)
        trial._close_block_and_containers_from(0)
        return trial.closed

    def _slice_long_line(self, line: str) -> str:
        """Take slices off the front of a long line, and return what is left."""
        while len(line) > SLICE_CHARACTERS and not self._in_block("table"):
            end = _find_cut_point(line[:SLICE_CHARACTERS])
            self._consume_line(line[:end])
            line, self._mid_line = line[end:], True
        return line

    def _consume_line(self, line: str) -> None:
        if self._mid_line and self._block:
            self._end_slice(joint="")
            self._lines = (line,)
        elif self._verbatim:
            self._append_line(line)
        else:
            self._parse_line(line)

    def _parse_line(self, line: str) -> None:
        depth, line = self._match_containers(line)
        inside = depth == len(self._containers)
        if inside and self._fence:
            self._parse_fenced_line(line)
        elif not (inside and self._in_block("paragraph") and self._convert_paragraph(line)):
            self._parse_content(*self._open_quotes_and_items(depth, line))

    def _match_containers(self, line: str) -> tuple[int, str]:
        """How many of the open containers the line stays in, and the line without their prefixes."""
        for depth, container in enumerate(self._containers):
            if container.level.quote:
                rest = line[mark.end() :] if (mark := _QUOTE.match(line)) else None
            else:
                rest = _dedent(line, container.indent)
            if rest is None:
                return depth, line
            line = rest
        return len(self._containers), line

    def _open_quotes_and_items(self, depth: int, line: str) -> tuple[int, str]:
        while depth < _MAX_DEPTH and not _RULE.fullmatch(line):
            if mark := _QUOTE.match(line):
                container = _Container(Nesting(quote=True, marker=">"))
            elif (mark := _ITEM.match(line)) and self._may_start_item(mark, depth):
                container = self._item_container(mark, depth)
                if container.number is None and (task := _TASK.match(line, mark.end())):
                    box = Nesting(quote=False, marker="☐" if task[1] == " " else "☑")
                    container, mark = container._replace(level=box), task
            else:
                break
            self._close_block_and_containers_from(depth)
            self._containers += (container,)
            depth, line = depth + 1, line[mark.end() :]
        return depth, line

    def _may_start_item(self, item: re.Match[str], depth: int) -> bool:
        """Whether a list marker starts an item. A sentence that wraps before `1984.` does not."""
        interrupts = self._in_block("paragraph") and depth == len(self._containers)
        return not interrupts or (item[2] in (None, "1") and bool(item.string[item.end() :].strip()))

    def _item_container(self, mark: re.Match[str], depth: int) -> _Container:
        indent = max(mark.end(), mark.end(1) + 1)
        if mark[2] is None:
            return _Container(Nesting(quote=False, marker="•"), indent)
        before = self._containers[depth].number if depth < len(self._containers) else None
        number = int(mark[2]) if before is None else before + 1
        return _Container(Nesting(quote=False, marker=f"{number}."), indent, number)

    def _parse_content(self, depth: int, line: str) -> None:
        inside = depth == len(self._containers)
        indented = _dedent(line, 4)
        if indented is not None and inside and self._in_block("code"):
            self._append_line(indented)
        elif not line.strip():
            self._close_block_and_containers_from(depth)
        elif fence := _FENCE.match(line):
            self._begin_block(depth, Block("code", language=fence[3]))
            self._fence, self._fence_indent = fence[2], len(fence[1])
        elif heading := _HEADING.match(line):
            title = re.sub(r"(^|\s)#+$", "", line[heading.end() :].strip()).rstrip()
            self._begin_block(depth, Block("heading", rank=len(heading[1])), title)
        elif _RULE.fullmatch(line):
            self._begin_block(depth, Block("rule"))
            self._close_block()
        elif self._in_block("paragraph") or (inside and indented is None and self._in_block("table")):
            self._append_line(line.lstrip())
        elif indented is not None:
            self._begin_block(depth, Block("code"), indented)
        else:
            self._begin_block(depth, Block("paragraph"), line.lstrip())

    def _parse_fenced_line(self, line: str) -> None:
        bare = line.strip()
        if bare.startswith(self._fence) and not bare.strip(self._fence[0]) and _dedent(line, 4) is None:
            self._close_block()
        else:
            rest = _dedent(line, self._fence_indent)
            self._append_line(line.lstrip(" ") if rest is None else rest)

    def _convert_paragraph(self, line: str) -> bool:
        """Turn the open paragraph into a heading or a table, if the line says that it is one."""
        assert self._block
        if underline := _UNDERLINE.fullmatch(line):
            self._block = self._block._replace(kind="heading", rank=1 if "=" in underline[1] else 2)
            self._close_block()
            return True
        header = self._lines[-1]
        if "|" not in header or line.startswith("- "):
            return False
        cells = split_table_cells(line)
        if not all(map(_ALIGNMENT.fullmatch, cells)) or len(cells) != len(split_table_cells(header)):
            return False
        if len(self._lines) > 1:
            self._lines = self._lines[:-1]
            self._begin_block(len(self._containers), Block("table"))
        self._block, self._lines = Block("table", nest=self._block.nest), (header, line.strip())
        return True

    def _in_block(self, kind: str) -> bool:
        return self._block is not None and self._block.kind == kind

    def _begin_block(self, depth: int, block: Block, *lines: str) -> None:
        self._close_block_and_containers_from(depth)
        self._block = block._replace(nest=tuple(container.level for container in self._containers))
        self._lines = lines
        self._containers = tuple(each._replace(level=Nesting(each.level.quote)) for each in self._containers)

    def _append_line(self, line: str) -> None:
        if len(self._lines) >= _SLICE_LINES or sum(map(len, self._lines)) >= SLICE_CHARACTERS:
            self._end_slice(joint="\n")
        self._lines += (line,)

    def _end_slice(self, joint: str) -> None:
        """Emit the lines so far as an unfinished block, so that a long block spans several rows."""
        assert self._block
        done = self._block._replace(source="\n".join(self._lines), unfinished=True)
        self.closed.append(done)
        lead = unclosed_opener(done.lead + done.source) if done.kind == "code" else done.lead
        if done.kind == "table":
            lead = lead or done.source
        nest = tuple(Nesting(level.quote) for level in done.nest)
        self._block, self._lines = self._block._replace(nest=nest, joint=joint, lead=lead), ()

    def _close_block(self) -> None:
        if self._block:
            source = "\n".join(self._lines)
            self.closed.append(self._block._replace(source=source if self._fence else source.rstrip()))
        self._block, self._lines, self._fence = None, (), ""

    def _close_block_and_containers_from(self, depth: int) -> None:
        self._close_block()
        if any(container.level.marker for container in self._containers[depth:]):
            # An empty item still has its bullet.
            self._begin_block(len(self._containers), Block("paragraph"))
            self._close_block()
        self._containers = self._containers[:depth]


def split_blocks(text: str, verbatim: Block | None = None) -> list[Block]:
    splitter = BlockSplitter(verbatim)
    splitter.feed(text if text.endswith("\n") else text + "\n")
    return splitter.closed + splitter.open_blocks()


def split_document(text: str) -> list[Block]:
    """Split a complete text, and give each block the `[label]: address` links that the others define."""
    blocks = split_blocks(text)
    defining = [each for each in blocks if each.kind == "paragraph" and _DEFINITION.match(each.source)]
    links = tuple(link for each in defining for link in _DEFINITION.findall(each.source))
    if not links:
        return blocks
    return [each if _DEFINITION.match(each.source) else each._replace(links=links) for each in blocks]


def split_table_cells(line: str) -> list[str]:
    inner = re.sub(r"^\||(?<!\\)\|$", "", line.strip())
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inner)]


def _dedent(line: str, width: int) -> str | None:
    """The line less `width` columns of indentation, or None if it has fewer. Later tabs stay, for code."""
    while (tab := line.find("\t", 0, width)) >= 0 and not line[:tab].strip():
        line = line.replace("\t", " " * (4 - tab % 4), 1)
    return None if line[:width].strip() else line[width:]


def _find_cut_point(text: str) -> int:
    """The offset after the last sentence, or else word, that leaves no emphasis, code or link open."""
    for boundary in (r"[.!?] |[。！？]", " "):  # noqa: RUF001
        ends = [found.end() for found in re.finditer(boundary, text) if found.end() > len(text) // 2]
        for end in reversed(ends[-20:]):
            head = text[:end]
            if not (head.count("`") % 2 or head.count("**") % 2 or head.count("[") > head.count("]")):
                return end
    return text.rfind(" ", len(text) // 2) + 1 or len(text)
