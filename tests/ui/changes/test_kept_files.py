"""The files that are kept from a worktree, in the window."""

from pathlib import Path

from PySide6.QtGui import QGuiApplication

from tests.support.scripted_model import say, shell
from tests.support.trees import repository
from tests.support.waiting import until


async def test_kept_files_wait_under_needs_you_until_they_are_discarded(app, model, window_in):
    repository(app.folder, {"cart.py": "total = 0\n", ".gitignore": "out"})
    model.script(shell("sed -i s/0/1/ cart.py; mkdir out; echo 42 > out/report.csv"), say("Done."))
    window = await window_in(app.folder)
    window.press("Ctrl+O", "Up", "Return")
    await window.in_front()
    window.send("Mend the cart")
    await window.click("Allow once")
    await window.sees("Not tracked by git: out/report.csv.")
    await window.click("Keep as a branch")
    card = await window.card("Kept files · Needs you")
    await window.click("Review", card)
    dialog = await window.dialog()
    await window.click("Copy path", dialog)
    place = Path(QGuiApplication.clipboard().text())
    await until((place / "out/report.csv").exists)
    await window.click("Discard…", dialog)
    await window.sees("They are deleted for good.", dialog)
    await window.click("Discard", dialog)
    await until(lambda: not window.main.state.prompts)
    assert not place.exists()
