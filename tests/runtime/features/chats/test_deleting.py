"""What a deleted chat leaves on the disk."""

import contextlib
import os
import sqlite3
from pathlib import Path

from longwatch.rpc.methods.chats import DeleteChat, Fork
from longwatch.rpc.methods.runs import StopRun
from tests.support.cast import Cast, spawn, submit
from tests.support.sandboxed import in_the_default_sandbox
from tests.support.scripted_model import call, hang, say, shell
from tests.support.waiting import until


def holding(folder, word):
    """The names of the files that have the word in their content or their path."""

    def has_word(path):
        with contextlib.suppress(OSError):
            return word in str(path) or word.encode() in path.read_bytes()

    # Unlike rglob, os.walk passes over a folder that the app removes meanwhile.
    paths = (Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    return {path.name for path in paths if has_word(path)}


def litter(word):
    return shell(f"mkdir ~/{word}; echo {word} | tee /tmp/note-$RANDOM > ~/{word}/a; chmod 555 ~/{word}")


async def test_a_chat_takes_its_own_files_out_of_a_shared_sandbox_and_the_last_takes_all(app, model):
    async with in_the_default_sandbox(app):
        model.script(litter("quokka"), say("One."), litter("wombat"), say("Two."), hang())
        first, second = await app.ask("one", mode="all"), await app.ask("two", mode="all")
        working = await app.send("three")
        await model.reached(5)
        model.script(litter("numbat"), say("Four."))
        overlapping = await app.ask("four", mode="all")
        kept = app.paths.sandboxes

        await app.call(DeleteChat(chat=first.chat))
        await app.call(DeleteChat(chat=overlapping.chat))
        assert [len(holding(kept, word)) for word in ("quokka", "wombat", "numbat")] == [0, 3, 3]
        await app.kill()
        await app.call(StopRun(run=working.id))  # It might have written those.
        await until(lambda: not holding(kept, "numbat"))
        assert len(holding(kept, "wombat")) == 3

        (next(kept.glob("*/home")) / "bilby").touch()
        await app.call(DeleteChat(chat=second.chat))
        await app.call(DeleteChat(chat=working.chat))
        assert [*kept.glob("*/home/*"), *kept.glob("*/tmp/*")] == []


async def test_deleting_a_chat_loses_nothing_that_another_wrote_meanwhile(app, model):
    async with in_the_default_sandbox(app):
        model.script(litter("quokka"), hang())
        waiting = await app.send("one", mode="all")
        await model.reached(2)
        model.script(shell("echo wombat >~/between-calls"), say("Two."))
        await app.ask("two", mode="all")
        await app.call(StopRun(run=waiting.id))
        await app.wait(waiting)
        model.script(call("shell", command="sleep 600", background=True), say("Serving."))
        await app.ask("serve", chat=waiting.chat)
        model.script(shell("echo numbat >~/beside-a-terminal"), say("Three."))
        await app.ask("three", mode="all")
        await app.call(DeleteChat(chat=waiting.chat))
    assert holding(app.paths.data, "quokka") == set()
    assert holding(app.paths.sandboxes, "wombat") == {"between-calls"}
    assert [path.read_text() for path in Path.home().rglob("beside-a-terminal")] == ["numbat\n"]


async def test_a_scratch_folder_goes_to_the_trash_with_its_last_chat_and_workers_leave_nothing(app, model):
    cast = Cast(model)
    cast.script(
        "Lead", call("write", path="draft.txt", content="kept"), spawn("executor", "Help"), say("Done.")
    )
    cast.script("Help", litter("quokka"), submit("A quokka."))
    cast.script("Other", say("Fine."))
    async with in_the_default_sandbox(app):
        run = await app.ask("Lead", folder=None, mode="all")
        fork = await app.wait((await app.call(Fork(chat=run.chat, message=1, text="Other"))).run)
        assert holding(app.paths.sandboxes, "quokka")
        await app.call(DeleteChat(chat=run.chat))
        assert (holding(app.paths.data, "quokka"), Path(run.folder, "draft.txt").exists()) == (set(), True)
        await app.call(DeleteChat(chat=fork.chat))
    assert not Path(run.folder).exists()
    assert [path.read_text() for path in Path.home().rglob("draft.txt")] == ["kept"]


async def test_a_reader_only_delays_the_scrubbing_and_a_backup_loses_the_chat_too(app, model):
    model.script(say("A quokka."), say("A wombat."))
    run, _ = await app.ask("Find a quokka"), await app.ask("go")
    with contextlib.closing(sqlite3.connect(app.paths.data / "journal.sqlite")) as reader:
        with contextlib.closing(sqlite3.connect(app.paths.data / "journal.backup-1.sqlite")) as backup:
            reader.backup(backup)
        reader.execute("BEGIN").execute("SELECT * FROM chats").fetchall()
        await app.call(DeleteChat(chat=run.chat))
    await until(lambda: not holding(app.paths.data, "quokka"))
    assert "journal.backup-1.sqlite" in holding(app.paths.data, "wombat")
