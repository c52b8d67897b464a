"""A keyring in a folder of the test's. Each call while it is locked counts as one unlock dialog."""

import json
import os
import time
from pathlib import Path

from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked

_VARIABLE = "TEST_KEYRING_FOLDER"


class LockableKeyring(KeyringBackend):
    priority = 1

    @classmethod
    def install(cls, app):
        """Give this keyring to the runtimes that the app starts from now on."""
        (folder := app.folder.with_name("keyring")).mkdir()
        (folder / "keys").write_text("{}")
        os.environ[_VARIABLE] = str(folder)
        os.environ["PYTHON_KEYRING_BACKEND"] = f"{__name__}.{cls.__name__}"
        os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
        return cls()

    @property
    def keys(self):
        return json.loads(self._file("keys").read_text())

    @property
    def dialogs(self):
        return len(self._file("locked").read_text())

    def lock(self, *, dialog_stays_open=False):
        self._file("locked").write_text("")
        if dialog_stays_open:
            self._file("open").touch()

    def unlock(self):
        self._file("locked").unlink()
        self._file("open").unlink(missing_ok=True)

    def get_password(self, service, name):
        return self._opened().get(name)

    def set_password(self, service, name, value):
        self._file("keys").write_text(json.dumps(self._opened() | {name: value}))

    def delete_password(self, service, name):
        kept = {other: value for other, value in self._opened().items() if other != name}
        self._file("keys").write_text(json.dumps(kept))

    def _opened(self):
        while self._file("open").exists():
            time.sleep(0.05)
        if (lock := self._file("locked")).exists():
            lock.write_text(lock.read_text() + ".")
            raise KeyringLocked
        return self.keys

    def _file(self, name):
        return Path(os.environ[_VARIABLE], name)
