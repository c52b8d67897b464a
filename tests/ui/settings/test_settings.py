import os
import socket

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QApplication, QScrollArea, QWidget

from longwatch.core.models import Effort
from longwatch.core.permissions import Mode, Rule, Verdict
from tests.support.waiting import until
from tests.support.widgets import choose, dialog_over, field, fill, key, press, sees, tab_stops
from tests.support.window import buttons, words

KEY = "gsk_4f9a7c1e5b2d8f60aB3dE9fG1hJ"
KEYRING = """
from pathlib import Path
from keyring.backend import KeyringBackend

class Keyring(KeyringBackend):
    priority = 1

    def set_password(self, service, name, value):
        Path(__file__).with_name(f"{name}.secret").write_text(value)

    def get_password(self, service, name):
        file = Path(__file__).with_name(f"{name}.secret")
        return file.read_text() if file.exists() else None
"""


async def test_defaults_are_saved_and_a_broken_file_is_reported_and_left_alone(
    open_settings, app, model, theme, show
):
    model.names = ["other", "scripted"]
    app.configure("[permissions]\nmdoe = 1\n")
    dialog, state = await open_settings("general")
    await sees(dialog, "Did you mean mode?")
    choose(dialog, "Appearance", "Dark")
    assert theme.dark
    choose(dialog, "Reasoning effort", "High")
    await until(lambda: state.settings.config.effort is Effort.HIGH)
    await press(dialog, "Choose…: Model")
    await until(field(dialog, "Models").currentItem)
    assert field(dialog, "Models").currentItem().text(0) == "scripted"
    key(dialog, Qt.Key.Key_Up)
    key(dialog, Qt.Key.Key_Return)
    await sees(dialog, "test/other")

    good = app.paths.config_file.read_text()
    app.paths.config_file.write_text("model =\n")
    choose(dialog, "Reasoning effort", "Max")
    await sees(dialog, "line 1")
    await until(lambda: field(dialog, "Reasoning effort").currentText() == "High")
    assert app.paths.config_file.read_text() == "model =\n"
    await until(show(QWidget()).isActiveWindow)
    dialog.activateWindow()
    await sees(dialog, "Nothing can be saved")
    app.paths.config_file.write_text(good)
    await press(dialog, "Read again")
    await until(lambda: "Nothing can be saved" not in words(dialog))

    assert (await app.cli("runtime", "stop")).code == 0
    await press(dialog, "Start")
    await until(app.process)
    await until(lambda: "not running" not in words(dialog))


async def test_a_provider_is_edited_tested_and_removed_and_says_where_its_key_is(open_settings, app, model):
    os.environ["WORK_KEY"] = model.key = KEY
    dialog, state = await open_settings("models")
    await sees(dialog, "No key")

    await press(dialog, "Edit test")
    await sees(dialog, "no keyring")
    choose(dialog, "Kept in", "An environment variable")
    fill(dialog, "Variable", KEY)
    await press(dialog, "Save")
    await sees(dialog, "not the key itself")
    fill(dialog, "Variable", "WORK_KEY")
    await press(dialog, "Save")
    await sees(dialog, "Key from the variable WORK_KEY")
    assert state.settings.config.providers["test"].context_window == 32768
    assert not app.paths.key_file.exists()

    await press(dialog, "Edit test")
    await sees(dialog, "no keyring")
    choose(dialog, "Kept in", "A private file")
    fill(dialog, "Key", KEY)
    await press(dialog, "Save")
    await sees(dialog, "Key in a private file")

    await press(dialog, "Edit test")
    await until(lambda: "saved key" in field(dialog, "Key").placeholderText())
    assert not field(dialog, "Key").text()
    fill(dialog, "Context size", "")
    await press(dialog, "Save")
    await press(dialog, "Test: test")
    await sees(dialog, "Connected. It offers 1 model.")
    assert state.settings.config.providers["test"].context_window is None

    await press(dialog, "Remove test")
    await press(await dialog_over(dialog), "Remove")
    await sees(dialog, "No provider yet.")
    await until(lambda: KEY not in app.paths.key_file.read_text())


async def test_a_key_goes_to_the_keyring_where_there_is_one(open_settings, app, model, tmp_path):
    (tmp_path / "folder_keyring.py").write_text(KEYRING)
    os.environ.update(PYTHONPATH=str(tmp_path), PYTHON_KEYRING_BACKEND="folder_keyring.Keyring")
    await app.cli("runtime", "start")  # A forked one would not heed PYTHONPATH.
    model.key = KEY
    dialog, _ = await open_settings("models")
    await press(dialog, "Edit test")
    fill(dialog, "Key", KEY)
    await press(dialog, "Save")
    await sees(dialog, "Key in the system's keyring")
    assert (tmp_path / "test.secret").read_text() == KEY
    assert KEY not in app.paths.key_file.read_text()

    await press(dialog, "Edit test")
    await until(lambda: "saved key" in field(dialog, "Key").placeholderText())
    assert "no keyring" not in words(dialog)
    choose(dialog, "Kept in", "A private file")
    await press(dialog, "Save")
    await sees(dialog, "To move the key, paste it again.")
    field(dialog, "Back").setFocus()
    key(dialog, Qt.Key.Key_Return)
    await sees(dialog, "Add a provider")


async def test_a_silent_server_shows_progress_that_can_be_cancelled(open_settings):
    dialog, state = await open_settings("models")
    await press(dialog, "Add a provider")
    choose(dialog, "Provider", "Any compatible URL")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        fill(dialog, "Address", address)
        fill(dialog, "Name", "test")
        await press(dialog, "Connect")
        await sees(dialog, "The name test is taken.")
        fill(dialog, "Name", "later")
        await press(dialog, "Connect")
        await sees(dialog, "Testing the connection…")
        await press(dialog, "Cancel")
        assert "Testing" not in words(dialog)
        assert not buttons(dialog, "Save anyway")
        silent.shutdown(socket.SHUT_RDWR)
        await press(dialog, "Connect")
        await press(dialog, "Save anyway")
    await sees(dialog, address)
    assert list(state.settings.config.providers) == ["test", "later"]


async def test_a_folder_is_shared_with_members_and_unshared(open_settings, app):
    dialog, state = await open_settings("permissions")
    await press(dialog, "Share a folder…")
    picker = await dialog_over(dialog)
    fill(picker, "Path", str(app.folder))
    key(picker, Qt.Key.Key_Return, Qt.KeyboardModifier.ControlModifier)
    await sees(dialog, f"Share {app.folder}?")
    await press(dialog, "Share")
    await until(lambda: state.settings.config.shared_folders == (str(app.folder),))
    await press(dialog, f"Stop sharing: {app.folder}")
    await sees(dialog, "No folder is shared.")


async def test_sharing_the_home_folder_says_what_that_means(open_settings):
    dialog, state = await open_settings("permissions")
    await press(dialog, "Share a folder…")
    picker = await dialog_over(dialog)
    fill(picker, "Path", state.settings.home)
    key(picker, Qt.Key.Key_Return, Qt.KeyboardModifier.ControlModifier)
    await sees(dialog, "Share your whole home folder?")
    await press(dialog, "Cancel")


async def test_the_mode_is_chosen_and_rules_are_added_and_removed(open_settings, app):
    long = "<b>" + "x" * 400
    app.configure(f'[[permissions.rules]]\naction = "allow"\ncommand = "{long}"\nexact = true\n')
    dialog, state = await open_settings("permissions")
    await sees(dialog, f"any tool {long}")
    (scroll,) = [each for each in dialog.findChildren(QScrollArea) if each.isVisible()]
    assert scroll.widget().width() <= scroll.viewport().width()
    key(dialog, Qt.Key.Key_Tab)
    key(dialog, Qt.Key.Key_Down)
    await until(lambda: state.settings.config.permissions.mode is Mode.EDITS)
    await press(dialog, f"Remove: any tool {long}")
    await sees(dialog, "No rules yet.")

    for action, subject, typed in (
        ("Allow", "Command", "git status"),
        ("Ask", "Host", "https://Example.com:8443/page"),
        ("Deny", "Path", "~/.ssh"),
    ):
        await press(dialog, "Add a rule")
        choose(dialog, "Action", action)
        choose(dialog, "Applies to", f"A {subject.lower()}")
        await press(dialog, "Add rule")
        await sees(dialog, f"Say which {subject.lower()}")
        fill(dialog, subject, typed)
        fill(dialog, "Folder", f"{app.folder}/" if action == "Allow" else "")
        key(dialog, Qt.Key.Key_Return)
        await sees(dialog, f"{action} in ")

    private = f"{os.environ['HOME']}/.ssh"
    assert state.settings.config.permissions.rules == (
        Rule(action=Verdict.ALLOW, command="git status", folder=str(app.folder)),
        Rule(action=Verdict.ASK, host="example.com"),
        Rule(action=Verdict.DENY, path=private),
    )
    field(dialog, "Settings pages").setFocus()
    assert tab_stops(dialog) == [
        "Allow edits",
        "Add a rule",
        f"Remove: any tool {private}",
        "Remove: any tool example.com",
        "Remove: any tool git status …",
        "Share a folder…",
        "Close",
        "Settings pages",
    ]


async def test_no_page_opens_a_window_of_its_own_while_it_is_built(open_settings):
    class Spy(QObject):
        def eventFilter(self, watched, event):
            if event.type() == QEvent.Type.Show and watched.isWidgetType() and watched.isWindow():
                opened.append(type(watched).__name__)
            return False

    dialog, _ = await open_settings("general")
    names, opened = field(dialog, "Settings pages"), []
    QApplication.instance().installEventFilter(spy := Spy())
    for row in range(names.count() - 1):  # The last is the doctor, which would look around this computer.
        names.setCurrentRow(row)
    QApplication.instance().removeEventFilter(spy)
    assert not opened
