"""The window on another machine's runtime, whose disk it cannot see."""

import json

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit

from longwatch import __version__
from longwatch.system.single_instance import is_locked
from longwatch.ui.composer import outbox
from longwatch.ui.hosts import connect
from tests.support.scripted_model import hang, say, shell, together
from tests.support.sshd import PASSWORD, far
from tests.support.waiting import until
from tests.support.widgets import dialog_over, field, fill, press, rows, sees
from tests.support.window import words
from tests.ui.attachments.test_attachments import drag, holding, names, ready
from tests.ui.changes.test_reviewing import changes_view
from tests.ui.terminals.test_terminals import shows

__all__ = ["far"]


async def choose_file(root, path):
    chooser = await until(
        lambda: next((each for each in root.findChildren(QFileDialog) if each.isVisible()), None)
    )
    chooser.findChild(QLineEdit).setText(str(path))
    chooser.accept()


async def test_files_go_each_way_and_the_work_is_on_the_hosts_disk(app, far, launch, model):
    far.file("project/a.txt").write_text("old\n")
    far.run_first("import time; real = time.time; time.time = lambda: real() - 7200")
    (app.folder / "notes.txt").write_text("only on the laptop")
    window = await launch(host="far")
    assert (window.frame.windowTitle(), far.home.exists()) == ("Longwatch on far", False)

    await window.click("Choose a folder…")
    picker = await window.dialog()
    await until(lambda: rows(field(picker, "Contents of the folder")) == ["first", "longwatch", "project"])
    fill(picker, "Path", "~/project")
    await press(picker, "Choose this folder")
    await window.in_front()
    await window.sees("project", window.frame.composer)

    window.main.intake.pick_and_attach_folder()
    picker = await window.dialog()
    await until(field(picker, "Path").text)
    await press(picker, "Choose this folder")
    await window.in_front()
    drag(window, holding(app.folder / "notes.txt", app.folder), window.editor)
    await window.sees("work is a folder on this computer, which an agent on far cannot read.")
    (pixels := QMimeData()).setImageData(QImage(8, 8, QImage.Format.Format_Mono))
    QApplication.clipboard().setMimeData(pixels)
    window.editor.setFocus()
    window.press("Ctrl+V")
    await ready(window, "project", "notes.txt", names(window)[2])
    QApplication.clipboard().clear()
    model.script(shell("echo new > a.txt"), hang("Done."))
    window.send("Go")
    await window.sees("runs on far")
    await window.click("Allow once", window.frame.pages)
    await window.reads("Done.")
    assert "only on the laptop" in json.dumps(model.requests[0].body)
    assert "2 h 0 min" not in words(await window.card("Go · Working"))  # Its clock is that far behind ours.
    model.release()
    await until(lambda: window.main.options.turn is None)

    window.main.actions["chat.md"].trigger()
    await choose_file(window.frame, app.folder / "chat.md")
    await until(lambda: (app.folder / "chat.md").exists() and "Done." in (app.folder / "chat.md").read_text())
    await window.in_front()

    window.press("Ctrl+Shift+D")
    view = await changes_view()
    await window.row("Changed files", "a.txt")
    await window.sees("+1", view)
    view.close()
    await window.in_front()

    window.editor.setFocus()
    window.type("!cat a.txt; read; echo got $REPLY")
    await window.sees("Runs on far.")
    window.press("Return")
    await shows(window, "new")
    far.wire.cut()
    await until(lambda: far.wire.connections and "Connected to far" in words(window.frame.status))
    window.send("keys")
    await shows(window, "got keys")

    (config := app.folder / "mcp.json").write_text('{"mcpServers": {"tea": {"command": "brew-tea"}}}')
    window.main.navigator.import_servers(None)
    settings = await dialog_over(window.frame)
    assert settings.windowTitle() == "Settings on far"
    await press(settings, "Choose a file…")
    await choose_file(settings, config)
    await press(settings, "Import 1 server")
    await until(lambda: "brew-tea" in far.file("longwatch/config.toml").read_text())
    assert not is_locked(app.paths)


async def test_nothing_is_lost_or_doubled_when_the_link_falls(far, launch, model, monkeypatch):
    monkeypatch.setattr(outbox, "_LAST_SEND_SECONDS", 0)
    log = far.file("log")
    model.script(together(shell(f"echo x >> {far.home}/log"), hang("One.")), hang("Two."))
    window = await launch(host="far")
    window.send("First")
    await window.reads("One.")
    far.wire.is_down = True
    far.wire.cut()
    model.release()
    await window.sees("Reconnecting… Runs on far do not need this link.")
    far.wire.is_down = False
    await window.click("Try now")

    # The link hangs, and the answer gets through without the window's hearing of it.
    await window.sees("Allow once", window.frame.pages)
    far.wire.lose_answers()
    await window.click("Allow once", window.frame.pages)
    await model.reached(step=2)
    model.release()
    await window.reads("Two.")
    assert window.main.tabs.current.error == ""

    # One message never leaves, and one arrives as the window closes.
    model.script(say("Three."), say("Four."), say("Five."))
    await until(lambda: window.main.options.turn is None)
    far.wire.fall_silent()
    window.editor.setFocus()
    window.send("Second")
    await window.sees("Sending: Second")
    far.wire.cut()
    await window.reads("Three.")
    await until(lambda: window.main.options.turn is None)
    far.wire.lose_answers()
    window.send("Third")
    await model.reached(step=4)
    await window.close()

    window = await launch(host="far")
    await window.sees("may have arrived. Sent again as it is, it counts once.")
    assert window.editor.text() == "Third"
    window.press("Return")
    window.send("Third")
    await window.reads("Five.")
    said = [each["content"] for each in model.requests[-1].body["messages"] if each["role"] == "user"]
    assert (said, log.read_text()) == (["First", "Second", "Third", "Third"], "x\n")
    assert [window.transcript().count(each) for each in ("One.", "Two.", "Three.", "Four.")] == [1] * 4


async def test_a_host_is_chosen_trusted_and_logged_in_to_once(far, launch, monkeypatch):
    launched = []
    monkeypatch.setattr(connect, "launch_window", lambda _, arguments: launched.append(arguments))
    home = await launch()
    await home.click("Connected")
    dialog = await home.dialog()
    home.send("-oProxyCommand=id")
    await sees(dialog, "is not an SSH target")
    program = far.program.rename(far.file("aside"))
    fill(dialog, "SSH target", "far")
    home.press("Return")
    await sees(dialog, "Longwatch was not found on far.")
    program.rename(far.program)
    far.known_hosts.write_text("")
    far.configure_ssh("PubkeyAuthentication no")
    await press(dialog, "Connect")
    assert await until(lambda: launched) == [["--host=far"]]
    await home.close()

    far.run_first("import longwatch; longwatch.__version__ = '0.0.1'")
    window = await launch(host="far", ready=False)
    await window.complete()
    await press(await window.dialog(), "Cancel")
    await window.sees("The login to far was cancelled.")
    await window.click("Connect")
    await sees(trust := await window.dialog(), "SHA256:")
    await press(trust, "Trust")
    await window.focuses(lambda widget: isinstance(widget, QLineEdit))
    window.send(PASSWORD)
    await window.sees(f"This computer has Longwatch {__version__}, and far runs 0.0.1. Upgrade it on far")
    far.wire.cut()
    logins = far.wire.accepted
    await until(lambda: far.wire.accepted > logins and "Connected to far" in words(window.frame.status))

    far.configure_ssh("PubkeyAuthentication no", "PasswordAuthentication no")
    far.wire.cut()
    await window.sees("far refused the login.")
