"""Each file is saved before a watched command destroys it, however the command gets at it."""

import subprocess
import sys
from functools import partial

import pytest

from longwatch.changes import edit_collector
from longwatch.changes.originals import Originals
from longwatch.core.limits import MIB
from tests.changes.test_undo_log import LARGE, LINES
from tests.support.trees import picture, plant


@pytest.mark.parametrize(
    "line",
    [
        "mv file moved; echo lost >moved",
        "mv file moved; touch -c moved; rm moved",
        "mv folder moved; truncate -s 1 moved/file",
        "mv file node_modules/; echo lost >node_modules/file",
        "mkdir __pycache__; mv file folder __pycache__",
        "mkdir new; mv file new; echo 'Signature: 8a477f597d28d172789f06886806bc55' >new/CACHEDIR.TAG",
        "ln file other; echo lost >other",
        "ln -s file link; ln -L link other; echo lost >other",
        """ln -s file link; perl -MFcntl -e 'sysopen F, "link", O_WRONLY | O_EXCL | O_TRUNC or die'""",
        "ln -s folder link; echo lost >link/../link/file",
        "exec 3<file; echo lost >/dev/fd/3",
        "cd folder; chmod 600 file; dd if=/dev/zero of=file bs=1 count=1 conv=notrunc; sed -i 1d ../file",
        "cp -p file copy; rm file; : >copy",
        "mv file swap; mv folder/file file; mv swap folder/file",
        "rm -r folder; ln -s . folder",
    ],
)
@pytest.mark.parametrize("size", ["small", "large"])
def test_a_watched_file_is_saved_however_the_command_gets_at_it(new_bench, line, size):
    bench, content = new_bench(watches=True), LARGE if size == "large" else LINES.encode()
    plant(bench.folder, {"file": content, "folder/file": content[::-1], "node_modules/x": ""})
    before = picture(bench.folder)
    bench.do(line)
    bench.shell("rm -rf node_modules/file __pycache__")
    assert bench.undo().outcome == "done"
    assert before.items() <= picture(bench.folder).items()


def test_moving_or_deleting_large_files_and_undoing_that_copies_nothing(new_bench, monkeypatch):
    bench = new_bench(watches=True)
    plant(bench.folder, {"videos/one": LARGE, "videos/two": LARGE[::-1]})
    inode = (bench.folder / "videos/one").stat().st_ino
    monkeypatch.setattr("longwatch.system.files.require_room", lambda *_: pytest.fail("It made a copy."))
    bench.do("mv videos films")
    assert bench.undo_log.snapshots.size_in_bytes < MIB
    bench.do("rm films/two")
    bench.undo()
    assert (bench.folder / "videos/one").stat().st_ino == inode
    assert (bench.folder / "videos/two").read_bytes() == LARGE[::-1]


def test_an_undo_keeps_a_files_other_names(new_bench):
    bench = new_bench(watches=True)
    bench.shell("echo old >one; ln one two; echo own >three")
    bench.do("echo new >one; ln -f one three")
    bench.undo()
    assert bench.shell("cat one two three; stat -c %h one").split() == ["old", "old", "own", "2"]


def test_what_a_watched_call_saved_is_recorded_after_a_crash(new_bench):
    bench = new_bench(watches=True)
    plant(bench.folder, {"gone": "g", "cut": "c", "folder/big": LARGE})
    before = picture(bench.folder)
    cut_off = bench.watch(lambda: bench.shell("rm gone; : >cut; mv folder moved; touch new"))
    bench.reopen()
    bench.undo_log.recorder.record(edit_collector.EditCollector(Originals.left_in(cut_off.originals.folder)))
    assert (bench.undo().left, picture(bench.folder)) == ((), before)
    assert not cut_off.originals.folder.exists()


@pytest.mark.parametrize("named", ["absolute", "relative", "by a descriptor"])
def test_old_files_among_many_new_ones_are_saved_and_a_crash_forgets_neither(new_bench, named):
    bench, names = new_bench(watches=True), [f"{number}\udcff" for number in range(200)]
    plant(bench.folder, {f"out/{name}": "old" for name in names[5::20]})
    before = picture(bench.folder)
    opening = {
        "absolute": "os.open(os.path.abspath(name), flags)",
        "relative": "os.open(name, flags)",
        "by a descriptor": "os.open(name, flags, dir_fd=out)",
    }[named]
    program = (
        "import os, sys; out, flags = os.open('.', 0), os.O_WRONLY | os.O_CREAT | os.O_TRUNC\n"
        f"os.chdir('..' if {named == 'by a descriptor'} else '.')\n"
        f"for name in sys.argv[1:]: os.close({opening})"
    )
    command = [sys.executable, "-c", program, *names]
    watched = bench.watch(partial(subprocess.run, command, cwd=bench.folder / "out", check=True))
    watched.originals.close()
    bench.undo_log.recorder.record(edit_collector.EditCollector(Originals.left_in(watched.originals.folder)))
    assert len(picture(bench.folder)) == len(before) + 190
    bench.undo()
    assert picture(bench.folder) == before


def test_a_process_that_made_many_files_is_still_watched_once_it_becomes_another_program(new_bench):
    bench = new_bench(watches=True)
    plant(bench.folder, {"old": "old"})
    before = picture(bench.folder)
    many = "for each in $(seq 20); do : >$0$each; done"
    bench.do(
        f"""sh -c '{many}; true 2>/dev/null >"$PWD/" || exec bash -c "$1; : >old" second' first '{many}'"""
    )
    assert (len(picture(bench.folder)), (bench.folder / "old").read_text()) == (len(before) + 40, "")
    assert (bench.undo().left, picture(bench.folder)) == ((), before)


def test_both_names_of_a_file_get_its_first_bytes_back(new_bench):
    for line in ("echo x >b; echo y >a", "echo x >a; rm b"):
        bench = new_bench(watches=True)
        bench.shell("echo first >a; ln a b")
        bench.do(line)
        assert (bench.undo().left, bench.shell("cat a b")) == ((), "first\nfirst\n")


def test_a_deleted_file_that_another_program_goes_on_writing_comes_back(new_bench):
    bench = new_bench(watches=True)
    plant(bench.folder, {"database": LARGE})
    with (bench.folder / "database").open("r+b", buffering=0) as held:
        bench.do("rm database")
        held.write(b"later")
    assert (bench.undo().left, (bench.folder / "database").read_bytes()) == ((), LARGE)


def test_a_command_never_sees_the_link_that_saves_a_file(new_bench):
    bench = new_bench(watches=True)
    plant(bench.folder, {"sub/x": "x", "taken": "t"})
    bench.do("mv sub/x .; mv -n x taken || :; gzip x taken")
    assert (bench.undo().left, sorted(picture(bench.folder))) == ((), ["sub", "sub/x", "taken"])
