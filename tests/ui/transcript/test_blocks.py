"""The block splitter, and what is read from a block."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from longwatch.core.invisible_characters import reveal_invisible
from longwatch.ui.kit.syntax_highlighting import highlight, text_of
from longwatch.ui.transcript.markdown_blocks import SLICE_CHARACTERS, Block, BlockSplitter, split_blocks
from longwatch.ui.transcript.markdown_inline import parse_spans, shown_text

SAMPLES = [
    "One **two**\nthree.",
    "# Title #",
    "Title\n===",
    "---",
    "- a\n- b\n  - c\n\n    d\n- e",
    "1. a\n\n   ```sh\n   ls\n\n   \tpwd\n   ```\n2. b",
    "- ```\n  x\n  ```\n- y",
    "> a\nlazy\n>\n> > b\n> - c",
    "> ```\n> x",
    "````md\n```py\nx\n```\n````",
    "~~~\n# no title\n~~~",
    "Code:\n\n    x\n\n    y",
    "In\n1984. it ended",
    "Before\n| a | b |\n|--:|---|\n| 1 | 2 |",
    "a | b\nno table",
    "* a\n\t* b",
    "<div>\nraw\n</div>",
]
HUGE = {
    "paragraph": "A **bold claim. And more** of it. " * 3000,
    "word": "x" * 100_000,
    "lines": "A line of prose.\n" * 6000,
    "code": "```py\n" + "total += 1\n" * 9000,
    "list": "- an item\n" * 9000,
    "table": "| a | b |\n|---|---|\n" + "| 1 | 2 |\n" * 9000,
}
scraps = st.sampled_from(
    [*SAMPLES, "\n", "\n\n", "\r\n", "  ", "\t", "> ", "- ", "`", "|", "Long one. " * 150]
)


def by_markdown_it(text):
    """The kind, depth and content of each leaf, as a parse of the whole text has them."""
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").parse(text + "\n")
    depth = 0
    for token, following in itertools.pairwise([*tokens, None]):
        if token.tag in ("li", "blockquote"):
            depth += token.nesting
        elif token.type in ("paragraph_open", "heading_open"):
            yield token.type.removesuffix("_open"), depth, following.content
        elif token.tag == "code":
            yield "code", depth, token.content.removesuffix("\n")
        elif token.type in ("hr", "table_open"):
            yield {"hr": "rule", "table": "table"}[token.tag], depth, ""


@given(st.lists(st.sampled_from(SAMPLES), min_size=1, max_size=5))
def test_blocks_are_those_that_markdown_it_finds_in_the_whole_text(samples):
    text = "\n\n".join(samples)
    ours = [
        (each.kind, len(each.nest), "" if each.kind == "table" else each.source)
        for each in split_blocks(text)
    ]
    assert ours == list(by_markdown_it(text))


@given(st.lists(scraps, max_size=12), st.randoms(use_true_random=True))
def test_a_stream_in_any_pieces_ends_the_same_as_the_whole_text(pieces, random):
    text = "".join(pieces) + "\n"
    splitter, place = BlockSplitter(), 0
    while place < len(text):
        step = random.choice([1, 2, 7, 60, 2500])
        splitter.feed(text[place : place + step])
        for block in splitter.open_blocks():
            if len(block.source) < 100:
                shown_text(block)
        place += step
    assert splitter.closed + splitter.open_blocks() == split_blocks(text)


@pytest.mark.parametrize("shape", HUGE)
def test_a_huge_block_becomes_small_slices_and_only_the_last_stays_open(shape):
    splitter = BlockSplitter()
    splitter.feed(HUGE[shape])
    assert len(splitter.open_blocks()) <= 2
    assert (
        max(len(block.source) for block in splitter.closed + splitter.open_blocks()) <= 2 * SLICE_CHARACTERS
    )


@pytest.mark.parametrize(("text", "half_line"), [("Hi\n", "-"), ("Hi\n", "```pyt"), ("```\nx\n", "``")])
def test_half_a_line_of_markup_changes_nothing_yet(text, half_line):
    splitter = BlockSplitter()
    splitter.feed(text + half_line)
    assert splitter.closed + splitter.open_blocks() == split_blocks(text)


def test_slices_lose_no_text_and_part_no_emphasis():
    prose = split_blocks(HUGE["paragraph"])
    assert "".join(map(shown_text, prose)) == HUGE["paragraph"].replace("**", "").rstrip()
    typed = "# not a title\n\n" * 40 + "y" * 5000
    assert (
        "".join((block.joint or "") + block.source for block in split_blocks(typed, Block("plain"))) == typed
    )


def test_a_string_that_spans_slices_of_code_stays_a_string():
    _, second = split_blocks('```python\nx = """\n' + "if not\n" * 20 + '"""\nreturn\n```')
    looks = {span.text.split()[0]: span.looks for span in highlight(second.source, "python", second.lead)}
    assert looks == {"if": {"string"}, "return": {"keyword"}}


def test_html_and_images_stay_text_and_bare_addresses_become_links():
    found = parse_spans("<img src=x> ![cat](/etc/cat.png) (see https://example.com/a_(b)).")
    assert text_of(found) == "<img src=x> [image: cat] (see https://example.com/a_(b))."
    assert [span.link for span in found if span.link] == ["/etc/cat.png", "https://example.com/a_(b)"]


def test_a_table_keeps_cells_that_are_too_many_and_pads_those_too_few():
    (table,) = split_blocks("| a | b |\n|---|---|\n| `x | y` | z |\n| \\| |")
    assert shown_text(table) == "a\tb\n`x\ty` | z\n|\t"


def test_hidden_characters_are_named():
    assert (
        reveal_invisible("é\t😀\n\u202e\u200b\r\xa0\u3164")
        == "é\t😀\n⟨U+202E⟩⟨U+200B⟩⟨U+000D⟩⟨U+00A0⟩⟨U+3164⟩"
    )


def test_a_task_has_its_box_in_place_of_a_bullet():
    items = [
        (each.nest[0].marker, each.source) for each in split_blocks("- [x] done\n- [ ] to do\n- [x](link)")
    ]
    assert items == [("☑", "done"), ("☐", "to do"), ("•", "[x](link)")]
