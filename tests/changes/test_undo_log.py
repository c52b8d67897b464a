import os
import random
import shutil
import subprocess
import sys
from functools import partial

import pytest

from longwatch.changes import caches, disk, edit_collector, scan, undo_log, undo_writer
from longwatch.changes.merge import merge_text
from longwatch.core.errors import UserError
from longwatch.core.limits import COMPARED_BYTES, MIB
from tests.changes.conftest import Bench
from tests.support.trees import git, picture, plant, without_privileges

NAMES = ["a", "b", "c d", "é", os.fsdecode(b"\xff"), "-n\n"]
CONTENTS = [b"", b"one\n", b"two\n", b"one\r\ntwo\r\n", b"one\rtwo", b"\0\xff\xfe", "é\n".encode("utf-16")]
LARGE = random.Random(0).randbytes(COMPARED_BYTES + 1)
LINES = "".join(f"line {number}\n" for number in range(20))


def meddle(folder, chance):
    """One change of any kind, to anything."""
    there = [folder / name for name in sorted(picture(folder))]
    path = chance.choice([folder, *(each for each in there if each.is_dir() and not each.is_symlink())])
    path /= chance.choice(NAMES)
    act = chance.choice(["file", "file", "folder", "folder", "link", "mode", "delete", "move"])
    if act == "mode" and os.path.lexists(path) and not path.is_symlink():
        path.chmod(chance.choice([0o700, 0o755, 0o1777] if path.is_dir() else [0o600, 0o755, 0o640, 0o4711]))
    elif act == "move" and there and not os.path.lexists(path):
        if not path.is_relative_to(source := chance.choice(there)):
            source.rename(path)
    elif act == "move" and path.is_file() and (source := chance.choice(there)).is_file():
        source.replace(path)
    elif not (act == "file" and path.is_file() and not path.is_symlink()):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
    if act == "file":
        path.write_bytes(LARGE if chance.random() < 0.05 else chance.choice(CONTENTS))
    elif act == "folder":
        path.mkdir()
    elif act == "link":
        path.symlink_to(chance.choice([*NAMES, "..", "../beside"]))


def meddle_often(folder, chance, times):
    for _ in range(times):
        meddle(folder, chance)


@pytest.mark.parametrize("seed", range(3))
def test_undo_restores_any_tree_byte_for_byte_and_so_does_redo(new_bench, watches, seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(edit_collector, "_NEW_FILES_COPIED", seed)
    for _ in range(10):
        bench, pictures = new_bench(watches), []
        for _ in range(25):
            meddle(bench.folder, chance)
        for run in "123":
            pictures.append(picture(bench.folder))
            for _ in range(2):
                bench.do(partial(meddle_often, bench.folder, chance, chance.randrange(10)), run)
            if chance.random() < 0.3:
                bench.reopen()
        end = picture(bench.folder)
        assert bool(bench.listed(None).files) == (end != pictures[0])
        assert bench.diff().encode()  # It is text, whatever the names and the contents.
        for run, before in zip("321", reversed(pictures), strict=True):
            assert (bench.undo(run).left, picture(bench.folder)) == ((), before)
        bench.redo(None)
        assert picture(bench.folder) == end
        bench.undo(None)
        assert picture(bench.folder) == pictures[0]
        assert sorted(each.name for each in bench.folder.parent.glob("[!s]*")) == ["folder"]


def _unless_over(writes, real, *given, **named):
    next(writes)
    return real(*given, **named)


def test_an_undo_that_is_cut_off_at_any_write_is_finished_later(new_bench, monkeypatch):
    for survived in range(100):
        bench, chance, writes = (
            new_bench(watches=sys.platform == "linux"),
            random.Random(7),
            iter(range(survived)),
        )
        for _ in range(30):
            meddle(bench.folder, chance)
        plant(bench.folder, {"one": "1", "two": "2", "deep/three": "3"})
        before = picture(bench.folder)
        bench.do("mv one x; mv two one; mv x two; mv deep deeper; mkdir new; echo >new/file")
        bench.do(partial(meddle_often, bench.folder, chance, 10))
        with monkeypatch.context() as patch:
            steps = [(disk, name) for name in ("put", "remove", "set_mode", "move", "make_folder")]
            for module, name in (*steps, (undo_writer, "move_to_trash")):
                patch.setattr(module, name, partial(_unless_over, writes, getattr(module, name)))
            try:
                bench.undo()
                break
            except (StopIteration, RuntimeError):
                bench.reopen()
        [(_, finished)] = bench.undo_log.finish_rewrites()
        assert (finished.left, picture(bench.folder)) == ((), before)
        assert all(each.undone for each in bench.listed().files)
    assert 8 < survived < 99


def test_later_edits_are_kept_and_a_conflict_writes_nothing(bench):
    folder = bench.folder
    crlf, wide = LINES.replace("\n", "\r\n").encode(), LINES.encode("utf-16")
    plant(folder, {"crlf": crlf, "wide": wide, "other": "old"})

    def replace(old, new):
        plant(folder, {"crlf": (folder / "crlf").read_bytes().replace(old.encode(), new.encode())})
        plant(folder, {"wide": (folder / "wide").read_text("utf-16").replace(old, new).encode("utf-16")})

    with bench.call():
        replace("line 3", "the run's")
        plant(folder, {"other": "new", "made/file": "x"})
    replace("line 4", "the user's")
    with bench.call():
        replace("line 9", "the run's too")
    (folder / "crlf").chmod(0o600)
    plant(folder, {"other": "newer", "made/mine": "y"})
    assert "+the user's" not in bench.diff()

    edited = picture(folder)
    assert (bench.undo().outcome, bench.undo().paths, picture(folder)) == ("conflict", ("other",), edited)
    plant(folder, {"other": "new"})
    undone = bench.undo()
    assert (undone.merged, [*map(str, undone.left)]) == (("crlf", "wide"), ["made (it holds other files)"])
    assert picture(folder)["crlf"] == ("0o100600", crlf.replace(b"line 4", b"the user's"))
    assert (folder / "wide").read_text("utf-16") == LINES.replace("line 4", "the user's")
    assert sorted(picture(folder)) == ["crlf", "made", "made/mine", "other", "wide"]
    bench.redo()
    assert picture(folder) == edited | {"other": (edited["other"][0], b"new")}


@pytest.mark.parametrize(
    ("mine", "later"),
    [("echo USER >>a", ":"), ("sed -i s/ONE/1/ a", ":"), ("echo USER >>a", "mv a b")],
    ids=["beside the run's line", "taking back a part", "moved afterwards"],
)
def test_redo_brings_back_what_an_undo_replaced_with_the_users_edits(either, mine, later):
    either.shell("seq 20 >a")
    either.do("sed -i 1s/1/ONE/ a; echo agent >>a; echo n >new")
    either.shell(mine)
    either.do(later)
    before = picture(either.folder)
    for _ in range(2):
        assert either.undo().outcome == "done"
        either.undo_log.forget(chat="another")  # This drops the contents that nothing refers to.
        assert (either.redo().outcome, picture(either.folder)) == ("done", before)


def test_runs_that_were_undone_together_are_redone_one_at_a_time(bench):
    bench.shell("seq 3 >a")
    bench.do("echo one >>a", "one")
    bench.do("echo two >>a", "two")
    bench.shell("sed -i 1d a")
    bench.undo(None)
    for run, lines in (("one", "2 3 one"), ("two", "2 3 one two")):
        assert (bench.redo(run).outcome, bench.shell("cat a").split()) == ("done", lines.split())


def test_redo_keeps_what_the_user_wrote_after_the_undo(bench):
    bench.shell("seq 3 >a")
    bench.do("echo agent >>a")
    bench.shell("sed -i 1d a")
    bench.undo()
    bench.shell("sed -i s/2/mine/ a")
    assert (bench.redo().merged, bench.shell("cat a")) == (("a",), "mine\n3\nagent\n")


@pytest.mark.parametrize(
    ("ours", "theirs", "both"),
    [
        ("A\nb\nc", "a\nB\nc", "A\nB\nc"),
        ("A\nb\nc", "A\nb\nC", "A\nb\nC"),
        ("a\nc", "a\nB\nc", None),
        ("a\nx\nb\nc", "a\ny\nb\nc", None),
        ("A\nb\nc", "a\nb\n\0", None),
    ],
)
def test_a_merge_takes_both_sides_unless_they_touch_the_same_lines(ours, theirs, both):
    assert merge_text(b"a\nb\nc", ours.encode(), theirs.encode()) == (both and both.encode())


def test_ignored_and_large_files_and_keys_come_back_and_caches_are_only_named(either):
    folder = either.folder
    plant(
        folder, {".gitignore": "data/\n*.log\n.env", "data/rows": "r", "a.log": "l", ".env": "KEY=sk-secret"}
    )
    plant(folder, {"big": LARGE, "cut": LARGE[::-1], "node_modules/x/index.js": "x", "keys": "hidden"})
    plant(
        folder,
        {
            "env/pyvenv.cfg": "",
            "env/bin/python": "x",
            "mixed/pyvenv.cfg": "",
            "mixed/bin/python": "",
            "mixed/mine.py": "m",
        },
    )
    before = picture(folder)
    either.do(
        "mv data/rows .; gzip a.log big; : >cut; echo >.env; rm -r node_modules env mixed keys; mkfifo pipe"
    )
    either.do("mkdir -p new/__pycache__; touch new/a.py new/__pycache__/a.pyc")
    listed = either.listed()
    assert [each.path for each in listed.files if each.ignored] == [".env", "a.log"]
    assert listed.caches == ("env", "new/__pycache__", "node_modules")
    assert "pipe" in [each.path for each in listed.unkept]
    either.undo()
    lost = {name for name in before if name.startswith(("env", "node_modules", "keys"))}
    assert picture(folder) == {name: before[name] for name in before.keys() - lost} | {
        "pipe": picture(folder)["pipe"]
    }
    assert b"hidden" not in b"".join(each.read_bytes() for each in either.file.parent.glob("snapshots.*"))


def test_an_ignored_file_that_has_changed_again_holds_up_nothing(either):
    plant(either.folder, {".gitignore": "*.log", "a.log": "1", "code": "old"})
    either.do("echo 2 >a.log; echo new >code")
    plant(either.folder, {"a.log": "3"})
    assert [*map(str, either.undo().left)] == ["a.log (it has changed since)"]
    assert [(either.folder / name).read_text() for name in ("a.log", "code")] == ["3", "old"]


def test_files_can_be_left_out_of_an_undo(either):
    either.do("mkdir new; echo >new/theirs; echo >new/mine; echo >other")
    assert either.undo(without=("new/mine",)).deleted == ("new/theirs", "other")
    assert sorted(picture(either.folder)) == ["new", "new/mine"]


def test_a_scan_names_what_does_not_fit_and_a_call_cannot_hide_a_change_by_growing(bench, monkeypatch):
    monkeypatch.setattr(scan, "SNAPSHOT_FILES", 10)
    sizes, bench.limit = {"src/vendor": 11, "data": 8, "src": 4}, MIB
    plant(bench.folder, {f"{name}/{number}": "x" for name, count in sizes.items() for number in range(count)})
    plant(bench.folder, {"src/big": LARGE})
    with bench.call():
        plant(bench.folder, {"src/0": "y", "data/new": "y", "src/1": LARGE[::-1]})
    assert bench.unsaved == [f"{bench.folder}/{name}" for name in ("data", "src/big", "src/vendor")]
    listed = bench.listed()
    assert ([each.path for each in listed.files], listed.unkept[0].path) == (["src/0", "src/1"], "data")
    assert (bench.undo().paths, (bench.folder / "src/1").read_text()) == (("src/0", "src/1"), "x")
    bench.limit = 100 * MIB
    bench.begin()
    assert f"{bench.folder}/src/big" not in bench.unsaved


def test_the_diff_is_a_patch_and_one_file_can_be_undone_by_either_name(bench, tmp_path):
    files = {
        "a b": "x\r\ny\r\n",
        "end": "no end",
        'q"\t': "1\n",
        "tool": "#!",
        "was/long": LINES,
        "gone": "g\n",
    }
    plant(bench.folder, files | {"bom": "\ufeffa\n", "image": b"\0\1"})
    shutil.copytree(bench.folder, copy := tmp_path / "copy")
    with bench.call():
        script = "rm gone; chmod +x tool; mkdir now empty; mv was/long now; rmdir was; ln -s end link; : >new"
        subprocess.run(["sh", "-ec", script], cwd=bench.folder, check=True)
        plant(bench.folder, {"a b": "x\r\nz\r\n", "end": "no end\n", 'q"\t': "2", "bom": "\ufeffb\n"})
        plant(bench.folder, {"now/long": LINES + "more\n"})
    git(copy, "apply", stdin=bench.diff().encode())
    (copy / "empty").mkdir()
    assert picture(copy) == picture(bench.folder)

    with bench.call():
        plant(bench.folder, {"image": b"\0\2"})
    rows = {each.path: each for each in bench.listed().files}
    assert (rows["now/long"].was, rows["now/long"].added, rows["now/long"].removed) == ("was/long", 1, 0)
    assert (rows["image"].kind, rows["empty"].kind, rows["tool"].modes) == (
        "binary",
        "folder",
        (0o644, 0o755),
    )
    assert bench.undo("run", "was/long").paths == ("now/long", "was/long")
    assert [(bench.folder / name).exists() for name in ("was/long", "now", "new")] == [True, False, True]
    assert [each.path for each in bench.listed().files if each.undone] == ["now/long"]


def test_calls_that_overlap_share_only_what_cannot_be_told_apart(new_bench):
    bench = new_bench(watches=True)
    with bench.call("first"):
        plant(bench.folder, {"alone": "1"})
        bench.do(lambda: plant(bench.folder, {"deep/aimed": "2", "alone": "2"}), "writer")
        with bench.call("second"):
            plant(bench.folder, {"whose": "3"})
        bench.undo("writer")
    assert [(each.path, each.shared) for each in bench.listed("first").files] == [
        ("alone", False),
        ("whose", True),
    ]
    asked = bench.undo("first")
    assert (asked.outcome, asked.paths, sorted(picture(bench.folder))) == (
        "shared",
        ("whose",),
        ["alone", "whose"],
    )
    assert (bench.undo("first", confirmed=True).outcome, picture(bench.folder)) == ("done", {})


def test_nothing_is_written_through_a_folder_that_became_a_link(bench, tmp_path):
    plant(bench.folder, {"docs/page": "mine"})
    with bench.call():
        (bench.folder / "docs/page").unlink()
    (bench.folder / "docs").rmdir()
    (outside := tmp_path / "outside").mkdir()
    (bench.folder / "docs").symlink_to(outside)
    assert (bench.undo().outcome, picture(outside)) == ("conflict", {})


def test_only_old_changes_are_pruned_and_their_room_is_given_back(either, monkeypatch):
    either.limit = 7 * MIB
    for run in "123456":
        either.do(partial(plant, either.folder, {"data": random.Random(run).randbytes(3 * MIB)}), run)
    either.undo_log.prune()
    assert not either.listed("1").pruned
    monkeypatch.setattr(undo_log, "CHANGES_KEPT_DAYS", 0)
    either.reopen()
    either.undo_log.prune()
    assert (either.listed("1").pruned, either.listed("1").files) == (True, ())
    with pytest.raises(UserError, match="no longer kept"):
        either.undo(None)
    assert sum(each.stat().st_size for each in either.undo_log.snapshots.large_files.iterdir()) < 7 * MIB
    either.undo_log.forget(chat="chat")
    assert [*either.undo_log.snapshots.large_files.iterdir()] == []


def test_a_full_store_keeps_only_the_first_of_a_runs_versions_of_a_large_file(either):
    either.limit = 5 * MIB
    plant(either.folder, {"database": LARGE})
    for _ in range(5):
        either.do("echo row >>database")
    either.undo_log.prune()
    assert either.undo_log.snapshots.size_in_bytes < 5 * MIB
    assert (either.undo().left, (either.folder / "database").read_bytes()) == ((), LARGE)


def test_what_a_scan_could_not_copy_is_not_deleted_under_its_new_name(bench):
    bench.limit = MIB
    plant(bench.folder, {"big": LARGE, "notes": "n"})
    bench.do("mv big big.old; mv notes notes.old")
    assert [each.path for each in bench.undo().left] == ["big", "big.old"]
    assert sorted(picture(bench.folder)) == ["big.old", "notes"]


def test_an_undo_says_so_and_writes_nothing_if_its_folder_is_gone_or_a_copy_is_damaged(bench):
    plant(bench.folder, {"old": "mine"})
    with bench.call():
        (bench.folder / "old").unlink()
        plant(bench.folder, {"new": "theirs"})
    moved = bench.folder.rename(bench.folder.with_name("moved"))
    with pytest.raises(UserError, match="is gone"):
        bench.undo()
    moved.rename(bench.folder)
    bench.undo_log.snapshots.close()
    bench.file.write_bytes(bench.file.read_bytes().replace(b"mine", b"mime"))
    bench.reopen()
    with pytest.raises(UserError, match="is damaged"):
        bench.undo()
    assert [*picture(bench.folder)] == ["new"]


def test_a_call_whose_end_was_not_saved_never_seems_to_have_made_the_whole_folder(bench):
    plant(bench.folder, {"mine": "1"})
    step = bench.begin()
    bench.limit = 0
    bench.undo_log.prune()
    bench.limit = MIB
    bench.reopen()
    assert not bench.undo_log.recorder.finish(step, shared=True)


def test_large_files_that_differ_only_between_their_samples_are_kept_apart(either):
    plant(either.folder, {name: LARGE[:MIB] + name.encode() + LARGE[MIB:] for name in "abcd"})
    either.shell("touch -r a b c d")
    before = picture(either.folder)
    either.do("rm a b; mv d c")
    either.do("mv c e")
    assert (either.undo().left, picture(either.folder)) == ((), before)
    assert (either.redo().left, either.undo().left, picture(either.folder)) == ((), (), before)


def test_what_a_command_made_unreadable_comes_back(tmp_path, watches):
    def lock_and_undo():
        bench = Bench(tmp_path, watches)
        plant(bench.folder, {"d/cut": "c", "d/gone": "g", "shut/in": "i", "file": "f"})
        before = picture(bench.folder)
        bench.do("echo x >d/cut; rm d/gone; mkdir new; echo >new/x; chmod 644 d; chmod 0 shut file new")
        assert (bench.undo().left, picture(bench.folder)) == ((), before)
        bench.undo_log.snapshots.close()

    without_privileges(lock_and_undo)


def test_a_moved_file_keeps_its_new_name_while_the_old_one_cannot_come_back(either):
    plant(either.folder, {".gitignore": "out/", "out/data": "d", "a": "1"})
    either.do("mv out/data keep; mv a b; echo >other")
    either.shell("rmdir out; echo mine >a")
    assert either.undo(without=("a",)).deleted == ("other",)
    assert sorted(picture(either.folder)) == [".gitignore", "a", "b", "keep"]


def test_what_was_made_from_a_file_that_had_no_copy_stays(bench):
    bench.limit = MIB
    plant(bench.folder, {"export.csv": bytes(2 * MIB)})
    bench.do("gzip export.csv; touch other")
    assert bench.undo().deleted == ("other",)


def test_a_marker_makes_no_cache_of_a_folder_that_had_files_before_it(either, monkeypatch):
    monkeypatch.setattr(caches, "_MAKING_SECONDS", 0)
    plant(either.folder, {"env/share/notes": "mine"})
    share = either.folder / "env/share"
    marker = either.folder / "env/CACHEDIR.TAG"
    while not marker.exists() or marker.stat().st_mtime <= share.stat().st_ctime:
        marker.write_text("Signature: 8a477f597d28d172789f06886806bc55")
    either.do("rm -r env")
    assert (either.undo().left, (share / "notes").read_text()) == ((), "mine")


def test_a_write_in_place_that_a_crash_cut_short_is_finished(new_bench, monkeypatch):
    bench = new_bench(watches=True)
    plant(bench.folder, {"one": LARGE})
    bench.shell("ln one two")
    bench.do(lambda: plant(bench.folder, {"one": LARGE[::-1]}))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr(undo_writer, "copy_bytes", lambda source, file, _: file.write(source.read(MIB)) / 0)
        bench.undo()
    bench.reopen()
    [(_, finished)] = bench.undo_log.finish_rewrites()
    assert (finished.left, (bench.folder / "two").read_bytes()) == ((), LARGE)


def test_a_moved_file_goes_back_with_the_edits_made_since(either):
    plant(either.folder, {"src/a.py": "one\n"})
    either.do("mv src lib")
    either.shell("echo two >>lib/a.py")
    assert (either.undo().merged, either.shell("find . -type f; cat src/a.py")) == (
        ("src/a.py",),
        "./src/a.py\none\ntwo\n",
    )
