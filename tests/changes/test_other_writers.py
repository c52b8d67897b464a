"""Undo beside other writers: changes that keep a file's time, other runs, and the user's own saves."""

import os
import random
from functools import partial

import pytest

from longwatch.changes import disk
from longwatch.changes.content_store import ContentStore
from longwatch.core.limits import MIB
from tests.support.trees import picture, plant

LARGE = random.Random(0).randbytes(3 * MIB)
LINES = "".join(f"line {number}\n" for number in range(8))


def retag(file, tag):
    """Change a few bytes between a large file's samples and put its time back, as `exiftool -P` does."""
    found = file.stat()
    with file.open("r+b") as opened:
        opened.seek(MIB // 2)
        opened.write(tag)
    os.utime(file, ns=(found.st_atime_ns, found.st_mtime_ns))


def test_a_change_that_keeps_a_large_files_size_and_time_is_undone_and_redone(either):
    plant(either.folder, {"raw": LARGE})
    photo, pictures = either.folder / "photo", [picture(either.folder)]
    works = ["mv raw photo", partial(retag, photo, b"one"), partial(retag, photo, b"two"), "rm photo"]
    for run, work in zip("1234", works, strict=True):
        either.do(work, run)
        pictures.append(picture(either.folder))
    assert [(each.path, each.how) for each in either.listed("2").files] == [("photo", "modified")]
    for run in (4, 3, 2, 1):
        assert (either.undo(str(run)).outcome, picture(either.folder) == pictures[run - 1]) == ("done", True)
    for run in (1, 2, 3, 4):
        assert (either.redo(str(run)).outcome, picture(either.folder) == pictures[run]) == ("done", True)
    assert (either.undo(None).outcome, picture(either.folder) == pictures[0]) == ("done", True)


@pytest.mark.parametrize("line", ["echo >>photo", "cp photo new; mv new photo; echo >>photo", "cp photo new"])
def test_undo_notices_a_later_change_that_keeps_a_large_files_size_and_time(either, line):
    plant(either.folder, {"photo": LARGE})
    either.do(line)
    retag(either.folder / line.split()[-1].lstrip(">"), b"mine")
    mine = picture(either.folder)
    assert (either.undo().outcome, picture(either.folder) == mine) == ("conflict", True)


@pytest.mark.parametrize("line", ["echo >>photo", "rm photo"])
def test_such_a_change_stops_a_redo_and_is_saved_by_the_next_run(either, line):
    plant(either.folder, {"photo": LARGE})
    either.do(line)
    either.undo()
    for tag in (b"mine", b"more"):
        retag(either.folder / "photo", tag)
        mine = picture(either.folder)
        assert either.redo().outcome == "conflict"
        either.do(line, tag.decode())
        assert (either.undo(tag.decode()).outcome, picture(either.folder) == mine) == ("done", True)


def test_a_moved_large_file_goes_back_with_such_a_change(either):
    plant(either.folder, {"raw": LARGE})
    either.do("mv raw photo")
    retag(either.folder / "photo", b"mine")
    mine = picture(either.folder)["photo"]
    assert (either.undo().outcome, picture(either.folder) == {"raw": mine}) == ("done", True)


def test_moving_or_deleting_a_large_file_does_not_read_it(new_bench, monkeypatch):
    bench = new_bench(watches=True)
    plant(bench.folder, {"one": LARGE, "two": LARGE[::-1]})
    monkeypatch.setattr(disk, "whole_digest", lambda *_: pytest.fail("It read a whole file."))
    bench.do("mv one moved; rm two")
    assert bench.undo("run", "one").outcome == "done"


def change_a_file(folder, chance):
    files = sorted(each for each in folder.rglob("*") if each.is_file())
    act = chance.choice(["create", "move", "move", "edit", "edit", "delete"]) if files else "create"
    target = folder / chance.choice(["a", "b", "c", "d/e"])
    if act == "create":
        plant(folder, {target: chance.choice([LINES, "other\n"])})
    elif act == "move":
        target.parent.mkdir(exist_ok=True)
        chance.choice(files).replace(target)
    elif act == "edit":
        lines = (file := chance.choice(files)).read_text().splitlines(keepends=True)
        number = chance.choice([0, -1])
        lines[number] = lines[number].swapcase()
        file.write_text("".join(lines))
    else:
        chance.choice(files).unlink()


@pytest.mark.parametrize("seed", range(3))
def test_runs_that_are_undone_and_redone_in_any_order_leave_no_stray_file(new_bench, watches, seed):
    chance = random.Random(seed)
    for _ in range(25):
        bench, runs = new_bench(watches), "123"[: chance.choice([2, 3])]
        plant(bench.folder, {"a": LINES})
        start = picture(bench.folder)
        for run in runs:
            for _ in range(chance.choice([1, 1, 2])):
                bench.do(partial(change_a_file, bench.folder, chance), run)
        end = picture(bench.folder)
        for rewrite, goal in ((bench.undo, start), (bench.redo, end), (bench.undo, start)):
            order = chance.sample(runs, len(runs))
            for run in order * len(runs):  # What is refused is tried again after the others.
                rewrite(run)
            assert picture(bench.folder) == goal


@pytest.mark.parametrize("first", ["echo new >b", "mv a b"])
def test_a_run_whose_file_a_later_run_has_moved_waits_for_that_runs_undo(either, first):
    plant(either.folder, {"a": "old"})
    start = picture(either.folder)
    either.do(first, "1")
    either.do("mv b c", "2")
    end = picture(either.folder)
    assert (either.undo("1").paths, picture(either.folder)) == (("b",), end)
    assert ([either.undo(run).outcome for run in "21"], picture(either.folder)) == (["done"] * 2, start)
    assert (either.redo("2").outcome, picture(either.folder)) == ("conflict", start)
    assert ([either.redo(run).outcome for run in "12"], picture(either.folder)) == (["done"] * 2, end)


def test_undo_replaces_no_file_that_redo_could_not_bring_back(new_bench, monkeypatch):
    def no_room(*_, **__):
        raise OSError("no room")

    bench = new_bench(watches=True)
    plant(bench.folder, {"file": "old"})
    bench.do(partial(plant, bench.folder, {"file": LARGE}))
    with monkeypatch.context() as patch:
        patch.setattr(ContentStore, "save", no_room)
        assert [*map(str, bench.undo().left)] == ["file (there is no room for a copy of what it holds now)"]
    assert (bench.undo().outcome, bench.redo().outcome) == ("done", "done")
    assert (bench.folder / "file").read_bytes() == LARGE


@pytest.mark.parametrize(
    ("lines", "renames"),
    [
        (["mv empty blank"], {"blank": "empty"}),
        (["mv link shortcut"], {"shortcut": "link"}),
        (["mv hollow bare"], {"bare": "hollow"}),
        (["mv pkg lib"], {f"lib/{each}/__init__.py": f"pkg/{each}/__init__.py" for each in "ab"}),
        (["mv short brief", "echo rewritten >brief"], {"brief": "short"}),
        (["echo rewritten >short", "mv short between", "mv between brief"], {"brief": "short"}),
        (["mv large big", "echo >>big"], {"big": "large"}),
        (["mv many lots; sed -i 1d lots/*"], {f"lots/{each}": f"many/{each}" for each in range(25)}),
    ],
)
def test_a_rename_is_one_row(either, lines, renames):
    plant(either.folder, {"empty": "", "pkg/a/__init__.py": "", "pkg/b/__init__.py": "", "short": "s\n"})
    plant(either.folder, {"large": LARGE} | {f"many/{each}": f"{each}\n" * 4 for each in range(25)})
    either.shell("ln -s short link; mkdir hollow")
    for line in lines:
        either.do(line)
    assert {each.path: each.was for each in either.listed().files} == renames
