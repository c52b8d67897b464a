from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longwatch.core.limits import TERMINAL_KEPT_BYTES
from longwatch.core.terminals import RGB, Look, Point, Span, parse_terminal_command
from longwatch.terminal.emulator import Backlog, Emulator


def fed(*pieces, columns=10, rows=4, answers=None):
    emulator = Emulator(columns, rows, (answers if answers is not None else []).append)
    for piece in pieces:
        emulator.feed(piece if isinstance(piece, bytes) else piece.encode())
    return emulator.screen


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ("10%\r100%\r\nab\bc\td", "100%\nac      d"),
        ("0123456789abc\r\n0123456789\r\nx", "0123456789abc\n0123456789\nx"),
        ("one\r\ntwo\x1b[A\x1b[2Gx\x1b[K\x1b[2;1H\x1b[P\x1b[2@", "ox\n  wo"),
        ("a\r\nb\r\nc\r\nd\x1b[2;3r\x1b[3;1H\ne\x1b[2;1H\x1bMf", "a\nf\nc\nd"),
        ("before\x1b[?1049h\x1b[Hpager\x1b[?1049l!", "before!"),
        ("kept\x1b[H\x1b[2J\x1b[3Jnew", "kept\nnew"),
        ("日本語e\u0301\x1b[2Gx", " x本語e\u0301"),
        ("\u1112\u1161\u11ab\xad.\x1b[4G!", "\u1112\u1161\u11ab\xad!"),
        ("\x1b(0lqk\x1b(Bq\x1b[2b", "┌─┐qqq"),
        ("a\x1b]52;c;c2VjcmV0\x07b\x1b]0;title\x1b\\c\x1bP+q544e\x1b\\d\x1b[>4;2m\x1b[?u\x1b[2 qe", "abcde"),
    ],
)
def test_output_is_drawn_as_a_terminal_draws_it(output, text):
    assert fed(output).sheet().text() == text


def test_styles_and_answers():
    answers = []
    screen = fed(
        "\x1b[1;31ma\x1b[22;38;5;200;48:2::1:2:3m語\x1b[mc\x1b[6n\x1b[21t\x1b]52;c;?\x07", answers=answers
    )
    assert screen.lines[0].to_row().spans == (
        Span("a", 1, ink=1, look=Look.BOLD),
        Span("語", 2, ink=200, paper=RGB + 0x010203),
        Span("c", 1),
    )
    assert answers == ["\x1b[1;5R"]
    assert screen.sheet().text(Point(0, 1), Point(0, 3)) == "語"


SEQUENCES = st.builds(
    "\x1b[{}{}".format,
    st.sampled_from(["", "0", "2", "3;9", "99999999", "?1049", "?7", "?6", "4", "38;2;1", ";"]),
    st.sampled_from("@ABCDEFGHIJKLMPSTXZbdhlmnrsu"),
)
OTHERS = st.sampled_from([*"\r\n\b\t\x1b\x07語\u0301", "words", "\x1bM", "\x1b7", "\x1b8", "\x1bc", "\x1b]"])


@given(
    st.lists((SEQUENCES | OTHERS).map(str.encode) | st.binary(max_size=3), max_size=40), st.integers(2, 12)
)
def test_any_output_gives_one_screen_however_it_is_cut_up(pieces, columns):
    whole = b"".join(pieces)
    screen = fed(whole, columns=columns)
    assert screen.sheet() == fed(*(bytes([byte]) for byte in whole), columns=columns).sheet()
    assert len(screen.lines) == 4
    assert all(len(line.to_row().cells) <= columns for line in screen.lines)


def test_skipping_a_flood_changes_neither_the_screen_nor_the_count_of_lines():
    lines = b"".join(b"\x1b[32m%d\r\n" % number for number in range(120_000))
    output = lines + b"\x1b[?1049h\x1b[Hpager" + b"\x1b[2;1Hline" * 3000
    backlog = Backlog(emulator := Emulator(80, 24, print))
    backlog.add(output)
    with mock.patch.object(emulator, "feed", wraps=emulator.feed) as feed:
        while backlog:
            backlog.draw_for(0)
    assert sum(len(call.args[0]) for call in feed.mock_calls) < len(output) / 2
    assert emulator.screen.is_alternate
    start, gap, end = emulator.screen.sheet().text().partition(" lines of output not kept]\n")
    *first, dropped = start.split("\n")
    last = end.split()
    assert last[-2:] == ["pager", "line"]
    assert [*first, *last[:-2]] == [*map(str, [*range(len(first)), *range(120_002 - len(last), 120_000)])]
    assert len(first) + int(dropped[1:].replace(",", "")) + len(last) - 2 == 120_000
    assert len(start + gap + end) < TERMINAL_KEPT_BYTES


def test_a_key_is_masked_across_a_wrap_and_a_change_of_colour():
    sheet = fed("is sk-12\x1b[31m3456789 ok\r\nnext").sheet()
    masked = sheet.masked(lambda text: text.replace("sk-123456789", "[key]"))
    assert (masked.text(), masked.extent) == ("is [key] ok\nnext", sheet.extent)


def test_what_counts_as_a_command():
    assert [parse_terminal_command(text) for text in ("!", "!! ls ", "![ -f x ]")] == [
        ("", False),
        ("ls", True),
        ("[ -f x ]", False),
    ]
    assert not any(map(parse_terminal_command, (" !ls", "hello!", "![a picture](x.png)", "!!! urgent")))
