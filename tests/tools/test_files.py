import os
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longwatch.core.diffs import diff
from longwatch.core.errors import UserError
from longwatch.tools.grep_find import FindTool, GrepTool
from longwatch.tools.read import ReadTool
from longwatch.tools.write_edit import EditTool, WriteTool

WESTERN = "naïve café – über\nold\nend\n"
JAPANESE = "これは日本語で書かれた設定ファイルの説明です。\nold\nend\n"
RUSSIAN = "Это описание файла настроек, написанное по-русски.\nold\nend\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *((encoding, WESTERN) for encoding in ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
        ("shift-jis", JAPANESE),
        ("cp1251", RUSSIAN),
    ],
)
async def test_a_change_keeps_encoding_mode_and_line_ends(use, folder, encoding, text, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    path = folder / "notes"
    path.write_bytes(saved(text))
    path.chmod(0o750)
    first = text.splitlines()[0]
    assert (await use(ReadTool(), path="notes")).text.split("\n[Not UTF-8")[
        0
    ] == f"1\t{first}\n2\told\n3\tend"

    edited = await use(EditTool(), path="notes", old="old\nend", new="a\\1\nb\nend")
    assert path.read_bytes() == saved(f"{first}\na\\1\nb\nend\n")
    assert edited.summary == "+2 −1"

    await use(WriteTool(), path="notes", content=f"{first}\nnew\n")
    assert path.read_bytes() == saved(f"{first}\nnew\n")
    assert (path.stat().st_mode & 0o777, list(folder.iterdir())) == (0o750, [path])


async def test_an_edit_leaves_mixed_line_ends_elsewhere_as_they_are(use, folder):
    (folder / "a").write_bytes(b"1\r\n2\n3\r\n4")
    await use(EditTool(), path="a", old="3", new="three")
    assert (folder / "a").read_bytes() == b"1\r\n2\nthree\r\n4"


async def test_a_file_that_changed_since_it_was_read_is_refused_until_it_is_read_again(use, folder):
    (folder / "a").write_text("one")
    await use(ReadTool(), path="a")
    (folder / "a").write_text("one, and the user's work")
    for tool, arguments in [(WriteTool(), {"content": "x"}), (EditTool(), {"old": "one", "new": "x"})]:
        with pytest.raises(UserError, match="changed since it was read"):
            await use(tool, path="a", **arguments)
    await use(ReadTool(), path="a")
    await use(EditTool(), path="a", old="one", new="two")
    assert (folder / "a").read_text() == "two, and the user's work"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"old": "x", "new": "y"}, "not found"),
        ({"old": "a", "new": "y"}, "matches 2 places"),
        ({"old": "a ", "new": "語"}, "not valid UTF-8"),
    ],
)
async def test_an_edit_that_cannot_be_made_exactly_changes_nothing(use, folder, arguments, message):
    (folder / "a").write_bytes(b"a \xe9 a")
    with pytest.raises(UserError, match=message):
        await use(EditTool(), path="a", **arguments)
    assert (folder / "a").read_bytes() == b"a \xe9 a"


async def test_write_replaces_only_what_the_model_has_read_or_written(use, folder):
    async def refused(cause):
        before = (folder / "a").read_text()
        with pytest.raises(UserError, match=cause):
            await use(WriteTool(), path="a", content="new")
        assert (folder / "a").read_text() == before

    (folder / "a").write_text("one\ntwo\nthree\n")
    await refused("have not read")
    await use(EditTool(), path="a", old="two", new="2")
    await refused("have not read")
    await use(ReadTool(), path="a", limit=1)
    await use(ReadTool(), path="a", offset=3)
    await refused("from offset 2")
    await use(ReadTool(), path="a", offset=2)
    await use(ReadTool(), path="a", limit=1)
    await use(EditTool(), path="a", old="2", new="two")
    await use(WriteTool(), path="a", content="mine")
    await use(WriteTool(), path="a", content="mine again")

    (folder / "a").write_text("a line of a long file\n" * 4000)
    await use(ReadTool(), path="a")
    await refused("only the first")
    (folder / "empty").touch()
    await use(WriteTool(), path="empty", content="x")


@pytest.mark.parametrize("every", [False, True])
async def test_an_edit_refuses_matches_that_overlap_but_not_those_that_touch(use, folder, every):
    (folder / "a").write_bytes(b"end\r\nend\r\nend\r\nabab")
    with pytest.raises(UserError, match="overlap"):
        await use(EditTool(), path="a", old="end\nend", new="x", all=every)
    await use(EditTool(), path="a", old="\nab", new="\nabab")
    await use(EditTool(), path="a", old="ab", new="x", all=True)
    assert (folder / "a").read_bytes() == b"end\r\nend\r\nend\r\nxxx"


async def test_all_takes_overlapping_matches_if_either_end_gives_the_same_result(use, folder):
    (folder / "a").write_text("a\n    b\n        c\n")
    await use(EditTool(), path="a", old="    ", new="\t", all=True)
    assert (folder / "a").read_text() == "a\n\tb\n\t\tc\n"
    (folder / "b").write_text("a\n        b\n      c\n")
    with pytest.raises(UserError, match="overlap at line 3"):
        await use(EditTool(), path="b", old="    ", new="\t", all=True)


async def test_the_advice_for_a_very_long_line_leads_to_a_write(use, folder):
    (folder / "a").write_text("x" * 90_000 + "\n")
    text = (await use(ReadTool(), path="a")).text
    with pytest.raises(UserError, match="offset 1 and column 1"):
        await use(WriteTool(), path="a", content="new")
    while more := re.search(r"column (\d+)", text[-100:]):
        text = (await use(ReadTool(), path="a", column=int(more[1]))).text
    await use(WriteTool(), path="a", content="new")
    assert (folder / "a").read_text() == "new"


@pytest.mark.parametrize("name", ["a", "hard", "soft"])
async def test_a_change_reaches_all_the_names_of_a_file(use, folder, name):
    (folder / "a").write_text("old text")
    (folder / "hard").hardlink_to(folder / "a")
    (folder / "soft").symlink_to("a")
    await use(ReadTool(), path=name)
    await use(EditTool(), path=name, old="old", new="much longer")
    assert {each.read_text() for each in folder.iterdir()} == {"much longer text"}
    await use(WriteTool(), path=name, content="short")
    assert {each.read_text() for each in folder.iterdir()} == {"short"}
    assert ((folder / "a").stat().st_nlink, (folder / "soft").is_symlink()) == (2, True)


async def test_what_is_not_a_text_file_is_named_for_what_it_is(use, folder):
    os.mkfifo(folder / "pipe")
    (folder / "binary").write_bytes(bytes(range(256)))
    (folder / "loop").symlink_to("loop")
    for path, message in [
        ("pipe", "pipe"),
        ("binary", "binary"),
        (".", "folder"),
        ("loop", "in a circle"),
    ]:
        with pytest.raises(UserError, match=message):
            await use(ReadTool(), path=path)


async def test_a_file_is_read_in_ranges_and_a_long_line_in_pieces(use, folder):
    (folder / "a").write_text("one\ntwo\n" + "x" * 40_000 + "end\n")
    assert (await use(ReadTool(), path="a", offset=2, limit=1)).text == "2\ttwo\n[1 more line, from offset 3]"
    assert "goes on from column" in (await use(ReadTool(), path="a", offset=3, column=1)).text
    assert (await use(ReadTool(), path="a", offset=3, column=40_000)).text == "xend"


async def test_searches_honour_gitignore_and_do_not_follow_links_out(use, folder, tmp_path):
    files = {".gitignore": "build/\n*.log\n", "src/.gitignore": "!kept.log\n", ".git/config": "needle"}
    files |= dict.fromkeys(["src/a.py", "src/kept.log", "src/b.log", "build/c.py"], "hay\nNeedle\n")
    for path, content in files.items():
        await use(WriteTool(), path=path, content=content)
    (tmp_path / "secret.py").write_text("needle")
    (folder / "link").symlink_to(tmp_path / "secret.py")
    (folder / "up").symlink_to(tmp_path)

    found = await use(GrepTool(), pattern="need+le", ignore_case=True)
    assert found.text == "src/a.py:2:Needle\nsrc/kept.log:2:Needle"
    assert (await use(FindTool(), pattern="**/*.{py,log}")).text == "src/a.py\nsrc/kept.log"
    assert (await use(FindTool(), pattern="*.log", path="src")).text == "src/kept.log"
    assert (await use(GrepTool(), pattern="hay", path="build/c.py")).text == "build/c.py:1:hay"


async def test_a_bad_or_explosive_pattern_is_an_error(use, folder, monkeypatch):
    monkeypatch.setattr("longwatch.tools.grep_find._SECONDS_A_LINE", 0.1)
    (folder / "a").write_text("a" * 60 + "!")
    for pattern, message in [("(", "not a valid"), ("^(a|aa)+$", "too long")]:
        with pytest.raises(UserError, match=message):
            await use(GrepTool(), pattern=pattern)


LINES = st.lists(st.sampled_from(["a", "b", "c", "", "@@ -1 +1 @@", "--- x"]), max_size=12)


@given(LINES, LINES, LINES, LINES)
def test_a_diff_has_true_line_numbers_and_leads_from_the_old_text_to_the_new(start, old, new, end):
    before, after = start * 2 + old + end * 2, start * 2 + new + end * 2
    rebuilt, taken = [], 0
    for line in diff(
        "f", *("".join(f"{line}\n" for line in each) for each in (before, after))
    ).text.splitlines()[2:]:
        if line.startswith("@@"):
            first, _, count = line.split()[1][1:].partition(",")
            upto = int(first) - (count != "0")
            rebuilt, taken = rebuilt + before[taken:upto], upto
            continue
        if line[0] != "+":
            assert before[taken] == line[1:]
            taken += 1
        if line[0] != "-":
            rebuilt.append(line[1:])
    assert rebuilt + before[taken:] == after


@pytest.mark.parametrize("lines", [range(6000), [0] * 6000, [0, 1, 2] * 2000])
def test_a_few_changes_far_apart_in_a_large_file_are_shown_as_just_those(lines):
    middle = "".join(f"{line}\n" for line in lines)
    changed = diff("f", f"first\n{middle}last\n", f"FIRST\n{middle}LAST\n")
    assert (changed.added, changed.removed, changed.text.count("@@ -")) == (2, 2, 2)


async def test_the_mask_of_a_key_is_never_written_over_the_key(use, folder):
    (folder / ".env").write_text("KEY=sk-123456789\nA=1\n")
    await use(ReadTool(), path=".env")
    for tool, arguments in [
        (WriteTool(), {"content": "KEY=[key hidden]\nA=2\n"}),
        (EditTool(), {"old": "A=1", "new": "COPY=[key hidden]"}),
        (EditTool(), {"old": "KEY=[key hidden]\nA=1", "new": "KEY=[key hidden]\nA=2"}),
    ]:
        with pytest.raises(UserError, match="edit on the other lines"):
            await use(tool, path=".env", **arguments)
    assert (folder / ".env").read_text() == "KEY=sk-123456789\nA=1\n"
    (folder / "notes").write_text("It shows [key hidden].")
    await use(ReadTool(), path="notes")
    await use(WriteTool(), path="notes", content="It shows [key hidden] there.")


SAVED = [
    *((each, WESTERN + JAPANESE + "🙂") for each in ["utf-8", "utf-16-le", "utf-16-be", "utf-32-be"]),
    ("utf-8", "x = 1\n\x1b[31mred\x1b[0m\f\n"),
    ("cp1252", WESTERN),
    ("cp1251", RUSSIAN),
    ("cp932", JAPANESE),
]
# The last is a character that cp932 has twice, and writes with the other bytes.
DAMAGE = [b"", b"", b"\xe9", b"\x92", b"\xff", b"\xc3", b"\0", b"\x81\x8d", b"\x87\x90"]


async def test_an_edit_leaves_every_byte_outside_its_span_as_it_was_or_refuses(use, folder):
    chance, path, made = random.Random(14), folder / "a", []
    for _ in range(400):
        encoding, text = chance.choice(SAVED)
        mark = "\ufeff" * (encoding.startswith("utf") and chance.random() < 0.5)
        head, tail = (text.replace("\n", chance.choice(["\n", "\r\n", "\r"])) for _ in range(2))
        damage, new = chance.choice(DAMAGE), chance.choice(["new", "né", "語 →", ""])
        head = (mark + head * chance.randint(1, 3)).encode(encoding)
        tail = tail.encode(encoding)
        head, tail = chance.choice([(head + damage, tail), (head, damage + tail), (head, tail + damage)])
        path.write_bytes(before := head + " SPAN ".encode(encoding) + tail)
        try:
            await use(ReadTool(), path="a")
            await use(EditTool(), path="a", old="SPAN", new=new)
        except UserError:
            assert path.read_bytes() == before
            assert damage or not (new.isascii() or encoding.startswith("utf")), (encoding, before)
        else:
            assert path.read_bytes() == head + f" {new} ".encode(encoding) + tail
            made.append(damage)
    assert set(made) == set(DAMAGE)


async def test_a_stray_byte_never_makes_an_edit_write_a_code_page(use, folder):
    (folder / "a.py").write_bytes(b"# caf\xe9\nname = 'old'\n")
    with pytest.raises(UserError, match="not valid UTF-8"):
        await use(EditTool(), path="a.py", old="old", new="né")
    await use(EditTool(), path="a.py", old="old", new="new")
    assert (folder / "a.py").read_bytes() == b"# caf\xe9\nname = 'new'\n"


@pytest.mark.parametrize("stray", [b"\x92", b"\xff", "語".encode()[:2]])
@pytest.mark.parametrize("text", ["Größe\n", "Größe 日本語\n" * 200])
async def test_utf8_with_a_stray_byte_is_read_as_a_guess_and_never_damaged(use, folder, text, stray):
    (path := folder / "a").write_bytes(before := text.encode() + b"it" + stray + b"s old\n")
    assert (await use(ReadTool(), path="a")).text.endswith("which is a guess.]")
    with pytest.raises(UserError, match="not valid UTF-8"):
        await use(EditTool(), path="a", old="old", new="né →")
    await use(EditTool(), path="a", old="old", new="new")
    assert path.read_bytes() == before.replace(b"old", b"new")


@pytest.mark.parametrize("stray", [b"Ren\xe9", b"Ren\xe9 and Ren\xe9e", b"it\x92s"])
@pytest.mark.parametrize(
    "text", ["# © 2024 Acme — all rights reserved\n", "# On vérifie le café déjà prêt\n"]
)
@pytest.mark.parametrize("new", ["héllo", "© hello"])
async def test_utf8_with_stray_bytes_takes_no_character_in_their_code_page(use, folder, text, stray, new):
    (path := folder / "a.py").write_bytes(before := f"{text}x = 'hello'\n# By ".encode() + stray + b"\n")
    with pytest.raises(UserError, match="not valid UTF-8"):
        await use(EditTool(), path="a.py", old="hello", new=new)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("encoding", "text", "old", "new"),
    [
        ("cp1251", "Вторая строка содержит ошибку, и в первой печатается текст.\n", "ошибку", "опечатку"),
        ("cp1252", "Schöne Grüße aus München, auf Wiedersehen\n", "auf Wiedersehen", "tschüß"),
        (
            "gbk",
            "学校通知。明天上午学生统一体检,请准时到达。\n实际时间为十一时,原来写的是十时。\n",
            "十时",
            "十一时",
        ),
        ("gbk", "姓名,城市,备注\n张三,北京,已经付款\n李四,上海,尚未付款\n", "尚未", "已经"),
    ],
)
async def test_a_legacy_file_takes_the_characters_that_it_has(use, folder, encoding, text, old, new):
    (folder / "a").write_bytes(text.encode(encoding))
    assert (await use(ReadTool(), path="a")).text.endswith("which is a guess.]")
    await use(EditTool(), path="a", old=old, new=new)
    with pytest.raises(UserError, match="'§' cannot be added"):
        await use(EditTool(), path="a", old=",", new="§", all=True)
    assert (folder / "a").read_bytes() == text.replace(old, new).encode(encoding)


MENTION = 'Old pages use `<meta charset="windows-1252">`.\n'


@pytest.mark.parametrize(
    "text", ["", MENTION, f"# coding: latin-1\n{MENTION}é\n", "MZ,Mozambique\n", 'x = "~{abcd~}"\n']
)
async def test_a_file_that_is_valid_utf8_stays_utf8_whatever_it_mentions(use, folder, text):
    (folder / "a").write_bytes(text.encode())
    await use(ReadTool(), path="a")
    await use(WriteTool(), path="a", content=f"{text}café →")
    assert (folder / "a").read_bytes() == f"{text}café →".encode()


async def test_a_charset_that_a_damaged_file_mentions_is_not_trusted(use, folder):
    (folder / "a.md").write_bytes(MENTION.encode() + b"\x92")
    with pytest.raises(UserError, match="not valid UTF-8"):
        await use(EditTool(), path="a.md", old="Old", new="Café")


@pytest.mark.parametrize("inside", [["a"], ["a", "node_modules/b"]])
async def test_a_change_leaves_the_names_of_a_file_outside_the_folder_alone(use, folder, inside):
    (store := folder.with_name("store")).write_text("old")
    store.chmod(0o750)
    (folder / "node_modules").mkdir()
    (folder / "up").symlink_to("..")
    for name in inside:
        (folder / name).hardlink_to(store)
    await use(EditTool(), path="a", old="old", new="new")
    assert (store.read_text(), {(folder / name).read_text() for name in inside}) == ("old", {"new"})
    assert ((folder / "a").stat().st_nlink, (folder / "a").stat().st_mode & 0o777) == (len(inside), 0o750)
