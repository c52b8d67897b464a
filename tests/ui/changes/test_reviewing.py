"""Reviewing, undoing and worktrees, in the window and on a real folder."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QCheckBox, QTreeWidget

from longwatch.core.changes import OUT_OF_REACH, Scope
from longwatch.rpc.methods.changes import ListChanges
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.runs import StopRun
from longwatch.ui.changes.labels import row_tag, status_badge
from longwatch.ui.changes.review_window import ChangesView
from longwatch.ui.changes.undo_dialog import Checklist
from tests.support.scripted_model import hang, say, shell
from tests.support.trees import git, picture, plant, repository
from tests.support.waiting import until
from tests.support.widgets import field, options
from tests.support.window import buttons, words

FILES = "Changed files"
CART = '''"""The cart."""

from asyncio import create_task


class Cart:
    def __init__(self, items: list[str]) -> None:
        self.items = items
        self.total = 0


async def apply_discount(cart, code="<b>"):
    # Saved before the total is read.
    create_task(cart.save())
    return cart.total
'''
WORK = (
    "sed -i 's/create_task(cart.save())/await cart.save()/' shop/cart.py; rm old.txt; mv notes.md NOTES.md;"
    "chmod 755 tool; printf '\\0\\1' >logo.png; ln -s tool link; mkdir empty; echo more >>debug.log"
)


async def changes_view():
    return await until(lambda: isinstance(view := QApplication.activeWindow(), ChangesView) and view)


def choices(dialog):
    """The rows of an undo's checklist, by what a screen reader is told."""
    lists = [each for each in dialog.findChildren(QTreeWidget) if each.isVisible()]
    rows = [each.topLevelItem(number) for each in lists for number in range(each.topLevelItemCount())]
    return {row.data(0, Qt.ItemDataRole.AccessibleTextRole): row for row in rows}


def tick(row):
    row.treeWidget().setCurrentItem(row)
    QTest.keyClick(row.treeWidget(), Qt.Key.Key_Space)


async def back_in(view):
    await until(lambda: not QApplication.activeModalWidget())
    view.activateWindow()
    await until(view.isActiveWindow)


async def test_a_run_is_watched_undone_by_file_and_whole_and_redone(app, model, window_in):
    folder, cart = app.folder, app.folder / "shop/cart.py"
    plant(folder, {"shop/cart.py": CART, "old.txt": "old\n", "notes.md": "# Notes\n", "tool": "#!\n"})
    plant(folder, {".gitignore": "*.log\n", "debug.log": ""})
    (folder / "tool").chmod(0o644)
    before = picture(folder)
    model.script(shell(f"until [ -e ../go ]; do sleep 0.02; done; {WORK}"), hang())
    window = await window_in(folder)
    run = await app.send("Mend the cart", mode="all")
    await until(lambda: run.chat in window.main.state.chats)
    window.main.navigator.open_chat(run.chat)
    window.press("Ctrl+Shift+D")
    view = await changes_view()
    await window.sees("Files appear here as the agent changes them.", view)
    (folder.parent / "go").touch()
    await window.sees("8 files changed", view)
    assert window.rows(FILES) == [
        "NOTES.md · Renamed file, from notes.md",
        "empty · Added folder",
        "link · Added link",
        "logo.png · Added binary file · 2 bytes",
        "old.txt · Deleted file · −1",
        "shop/cart.py · Modified file · +1 · −1",
        "tool · Modified file · mode 644 → 755",
        "debug.log · Modified file · ignored by git · +1",
    ]
    await window.sees("8 files changed", await window.card("Mend the cart · Working"))
    window.press(*["Down"] * 5)
    diff = field(view, "Diff")
    await until(lambda: "await cart.save()" in diff.toPlainText())
    window.press("Tab", "Ctrl+A", "Ctrl+C")
    assert QApplication.clipboard().text().split("\n")[:2] == CART.split("\n")[10:12]
    assert diff.document().findBlockByNumber(2).layout().formats()

    await app.call(StopRun(run=run.id))
    await until(lambda: "still at work" not in words(view))
    cart.write_text(cart.read_text().replace("await cart", "await my_cart"))
    await window.click("Undo all…", view)
    dialog = await window.dialog()
    await window.sees("Left as it is, since later edits conflict\nshop/cart.py", dialog)
    assert (len(choices(dialog)), len(buttons(dialog, "Undo the rest"))) == (7, 1)
    await window.click("Cancel", dialog)
    assert not (folder / "old.txt").exists()

    await back_in(view)
    cart.write_text(cart.read_text().replace("my_cart", "cart").replace("The cart", "My cart"))
    window.press("Ctrl+Z")
    dialog = await window.dialog()
    assert [*await until(lambda: choices(dialog))] == ["shop/cart.py · merged with later edits"]
    assert OUT_OF_REACH in words(dialog)
    await window.click("Undo", dialog)
    await window.row(FILES, "shop/cart.py · Modified file · undone")
    assert cart.read_text() == CART.replace("The cart", "My cart")
    await back_in(view)
    window.press("Esc")

    await window.in_front()
    await window.sees("8 files changed · 1 undone", window.main.chat_area.transcript)
    await window.click("Undo changes back to here…")
    dialog = await window.dialog()
    listed = await until(lambda: choices(dialog))
    assert {"old.txt · put back", "debug.log · put back", "logo.png · removed"} < listed.keys()
    assert [each for each in listed if ".md" in each] == ["NOTES.md → notes.md · moved back"]
    tick(listed["logo.png · removed"])
    await window.sees("6 of 7 files", dialog)
    top = dialog.findChild(QCheckBox)
    states = [top.checkState().name]
    for _ in range(3):
        top.click()
        states.append(top.checkState().name)
    assert states == ["PartiallyChecked", "Checked", "Unchecked", "Checked"]
    tick(listed["logo.png · removed"])
    await window.click("Undo", dialog)
    await window.sees("8 files changed · 7 undone")
    assert {name for name, _ in picture(folder).items() ^ before.items()} == {"shop/cart.py", "logo.png"}

    await window.in_front()
    await window.click("Redo this run’s changes")
    dialog = await window.dialog()
    assert "old.txt · removed" in await until(lambda: choices(dialog))
    assert (folder / "old.txt").exists()
    tick(moved := choices(dialog)["notes.md → NOTES.md · moved again"])
    assert dialog.findChild(Checklist).unticked_paths == ("notes.md", "NOTES.md")
    tick(moved)
    await window.click("Redo", dialog)
    await until(lambda: not buttons(window.frame, "Redo this run’s changes"))
    assert ("await cart" in cart.read_text(), (folder / "old.txt").exists()) == (True, False)


async def test_what_another_writer_may_have_changed_is_asked_about(app, model, window_in):
    model.script(shell("touch begun; until [ -e mine ]; do sleep 0.02; done"), shell("touch mine"))
    model.respond = lambda _: say("Done.")
    window = await window_in(app.folder)
    run = await app.send("Wait", mode="all")
    await until((app.folder / "begun").exists)
    await app.ask("Write", mode="all")
    await app.wait(run)
    window.main.navigator.open_chat(run.chat)
    await window.click("Finished · 2")
    await window.row("Finished runs", "Write")
    cards = window.main.runs.finished
    corner = cards.visualRect(cards.model().index(0)).bottomRight() - QPoint(24, 20)
    QTest.mouseClick(cards.viewport(), Qt.MouseButton.LeftButton, pos=corner)
    await window.row(FILES, "Added file")
    await changes_view()
    window.press("Esc")
    await window.in_front()
    window.main.actions["chat.undo"].trigger()
    dialog = await window.dialog()
    await window.sees("1 of 2 files", dialog)
    assert "Something else may have" in words(dialog)
    await window.click("Undo", dialog)
    await until(lambda: not (app.folder / "begun").exists())
    assert (app.folder / "mine").exists()


async def test_delete_says_first_which_files_the_chat_may_hold_the_only_copy_of(app, model, window_in):
    plant(app.folder, {"survey.csv": "rows", "notes": "old", "moved": "same"})
    model.script(shell("rm survey.csv; echo new >notes; mv moved there; touch made"), say("Done."))
    window = await window_in(app.folder)
    run = await app.ask("Tidy", mode="all")
    await until(lambda: run.chat in window.main.state.chats)
    window.main.navigator.open_chat(run.chat)
    window.main.actions["chat.delete"].trigger()
    said = "only copy of 1 file that it deleted: survey.csv, and of the earlier version of 1 file: notes."
    await window.sees(said, await window.dialog())


async def test_a_worktree_is_chosen_reviewed_and_settled(app, model, window_in):
    folder, cart = app.folder, app.folder / "cart.py"
    repository(folder, {"cart.py": CART})
    model.script(shell("sed -i s/0/1/ cart.py"), say("Done."), shell("touch junk"), say("Done."))
    window = await window_in(folder)
    window.press("Ctrl+O", "Up", "Return")
    await window.in_front()
    window.send("Mend the cart")
    await window.click("Allow once")
    await window.sees("1 file changed: cart.py.", window.main.chat_area.transcript)
    chip, own = field(window.frame.composer, "Folder"), window.main.state.short_path(str(folder))
    assert (chip.text(), cart.read_text()) == (f"{own} · worktree", CART)

    cart.write_text(CART.replace("0", "2"))
    await window.click("Apply")
    await window.sees("conflict with this in cart.py", window.main.chat_area.transcript)
    await window.click("Review", await window.card("Mend the cart · Needs you"))
    dialog = await window.dialog()
    await window.click("Review changes", dialog)
    await window.row(FILES, "cart.py · Modified file · +1 · −1")
    (await changes_view()).reject()
    await until(lambda: QApplication.activeModalWidget() is dialog)
    await window.click("Later", dialog)

    await window.in_front()
    window.press("Ctrl+Shift+N")
    form = await window.dialog()
    assert options(field(form, "Folder")) == ["Scratch folder", own]
    assert buttons(form, "Work in a worktree")[0].isChecked()
    window.type("Make junk")
    await window.click("Start task", form)
    await window.in_front()
    await window.click("Keep as a branch")
    await window.sees("This run’s changes were made in a worktree that is now closed")
    assert "total = 1" in git(folder, "show", "longwatch-mend-the-cart:cart.py")

    await window.click("Review", await window.card("Make junk · Needs you"))
    await window.click("Allow once")
    await window.sees("1 file changed: junk.")
    await until(lambda: len(window.main.state.prompts) == 1)  # The first closes once its worktree is gone.
    window.press("Ctrl+J")
    dialog = await window.dialog()
    await window.click("Discard…", dialog)
    await window.sees("deleted for good. This cannot be undone.", dialog)
    assert len(await app.call(ListPrompts())) == 1
    await window.click("Discard", dialog)
    await until(lambda: not window.main.state.prompts)
    assert ([*app.paths.worktrees.iterdir()], (folder / "junk").exists()) == ([], False)


async def test_the_folder_chip_tells_a_worktree_from_one_that_the_next_message_makes(app, model, window_in):
    repository(app.folder, {"cart.py": CART})
    model.script(shell("touch junk"), say("Done."), hang())
    window = await window_in(app.folder)
    window.press("Ctrl+O", "Up", "Return")
    await window.in_front()
    window.send("Make junk")
    await window.click("Allow once")
    chip, own = field(window.frame.composer, "Folder"), window.main.state.short_path(str(app.folder))
    await window.click("Discard…")
    assert chip.text() == f"{own} · worktree"
    await window.click("Discard", await window.dialog())
    await until(lambda: not window.main.options.chat.worktree)
    assert chip.text() == f"{own} · new worktree"
    assert "until you apply or discard" not in chip.accessibleDescription()

    await window.in_front()
    window.editor.setFocus()
    window.send("Go on")
    await until(lambda: chip.text() == f"{own} · worktree")


async def test_deleted_history_and_a_large_file_are_named_plainly(app, model, window_in):
    repository(app.folder, {"a": "1\n"})
    model.script(shell("rm -rf .git; yes | head -c 3000000 >big"), say("Done."))
    window = await window_in(app.folder)
    run = await app.ask("Tidy", mode="all")
    await until(lambda: run.chat in window.main.state.chats)
    window.main.navigator.open_chat(run.chat)
    await window.sees("Git history deleted · 2 files changed", window.main.chat_area.transcript)
    big, history = (await app.call(ListChanges(scope=Scope(run=run.id)))).files
    assert (row_tag(big), status_badge(history).letter) == ("large", "D")
    window.main.actions["chat.delete"].trigger()
    await window.sees("This chat deleted the git history in .git", await window.dialog())
