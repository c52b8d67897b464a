import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from longwatch.core.config import Provider
from longwatch.core.errors import UserError
from longwatch.system.keys import KeyChain
from longwatch.system.paths import Paths
from tests.support.needs import needs


def test_with_no_keyring_a_key_can_go_in_a_private_file_and_a_variable_comes_first():
    paths = Paths.from_environment()
    keys, provider = KeyChain(paths), Provider(api_key_env="WORK_KEY")
    assert keys.keyring.check() == "missing"
    with pytest.raises(UserError, match="environment variable or a private file"):
        keys.save("work", "sk-from-the-file", "keyring")

    keys.save("work", " sk-from-the-file\n", "file")
    assert keys.find("work", provider) == ("sk-from-the-file", "file")
    assert paths.key_file.stat().st_mode & 0o777 == 0o600
    os.environ["WORK_KEY"] = "sk-from-the-shell"
    assert keys.find("work", provider) == ("sk-from-the-shell", "environment")
    assert keys.mask("sk-from-the-file sk-from-the-shell") == "[key hidden] [key hidden]"

    keys.remove("work")
    assert keys.find("work", Provider()) == (None, "none")


IN_A_DESKTOP_SESSION = """
import contextlib, subprocess, time
import secretstorage
from longwatch.core.config import Provider
from longwatch.system.keys import KeyChain
from longwatch.system.paths import Paths

daemon = subprocess.Popen(
    ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"], stdin=subprocess.PIPE
)
try:
    daemon.stdin.write(b"password")
    daemon.stdin.close()
    ask = "dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.ListNames"
    while "org.freedesktop.secrets" not in subprocess.getoutput(ask):
        time.sleep(0.05)
    paths = Paths.from_environment()
    KeyChain(paths).save("work", "sk-was-in-the-file", "file")
    KeyChain(paths).save("work", "sk-in-the-keyring", "keyring")
    print("found", *KeyChain(paths).find("work", Provider()), "sk-" in paths.key_file.read_text())
    with contextlib.closing(secretstorage.dbus_init()) as bus:
        secretstorage.Collection(bus).lock()
    keys = KeyChain(paths)
    keys.load_keyring()
    print("state", keys.keyring.check(), "dialog", keys.keyring._dialog_was_cancelled)
finally:
    daemon.terminate()
"""


def test_a_key_goes_in_a_real_keyring_and_leaves_the_file_and_a_lock_is_seen_with_no_dialog(tmp_path):
    needs(
        shutil.which("dbus-run-session") and shutil.which("gnome-keyring-daemon"),
        "needs dbus and gnome-keyring",
    )
    del os.environ["PYTHON_KEYRING_BACKEND"]
    os.environ["XDG_RUNTIME_DIR"] = str(tmp_path)
    command = ["dbus-run-session", sys.executable, "-c", IN_A_DESKTOP_SESSION]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "found sk-in-the-keyring keyring False" in done.stdout, done.stderr
    assert "state locked dialog False" in done.stdout, done.stderr


def test_a_stand_in_for_a_key_is_not_masked():
    keys = KeyChain(Paths.from_environment())
    values = ["placeholder", "lm-studio", "not-needed", "abc1", "hunter22", "sk-secret", "a" * 16]
    for value in values:
        keys.conceal(value)
    assert [value for value in values if keys.mask(value) == value] == values[:4]


def test_a_secret_that_holds_another_is_hidden_whole():
    keys = KeyChain(Paths.from_environment())
    secrets = [f"sk-the-same-start{'-and-more' * times}" for times in (3, 0, 5, 1, 7, 2, 6, 4)]
    for secret in secrets:
        keys.conceal(secret)
    assert [*map(keys.mask, secrets)] == ["[key hidden]"] * len(secrets)


def test_secrets_that_threads_come_upon_at_once_are_all_hidden():
    keys, interval = KeyChain(Paths.from_environment()), sys.getswitchinterval()
    secrets = [f"sk-number-{number:04}" for number in range(2000)]
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(keys.conceal, secrets))
    finally:
        sys.setswitchinterval(interval)
    assert "sk-" not in keys.mask(" ".join(secrets))
