"""The doctor's checks of config.toml, the modes of our files, the keyring and the journal."""

import asyncio
import shutil
import stat
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Final

from longwatch.core import wording
from longwatch.core.doctor import Verdict
from longwatch.core.errors import UserError
from longwatch.core.limits import MIB
from longwatch.runtime.features.settings.secrets import handwritten_secret_values
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.doctor_types import CheckResult, DoctorCheck, Remedy
from longwatch.store.store import Store
from longwatch.system.files import mode_of
from longwatch.system.keys import KeyChain
from longwatch.system.paths import Paths
from longwatch.system.system_keyring import HOW_TO_UNLOCK

_READING_SECONDS: Final = 60
_LITTLE_BYTES: Final = 500 * MIB
_TOO_LITTLE_BYTES: Final = 50 * MIB
_ANY_ACCESS: Final = stat.S_IRWXG | stat.S_IRWXO
# Many systems give each user a group of their own, and let it write by default.
_CHANGING: Final = stat.S_IWOTH


@dataclass(eq=False)
class RuntimeChecks:
    _config: Configuration
    _store: Store
    _keys: KeyChain
    _paths: Paths
    _alerts: Callable[[], tuple[str, ...]]

    def checks(self) -> Iterator[DoctorCheck]:
        yield DoctorCheck("config", "config.toml", self._check_config_file)
        paths, has_secrets = self._paths, bool(handwritten_secret_values(self._config.current()))
        for subject, path, is_secret in (
            ("the config folder", paths.config, False),
            ("the config file", paths.config_file, has_secrets),
            ("the plugins folder", paths.plugins, False),
            ("the data folder", paths.data, True),
            ("the key file", paths.key_file, True),
        ):
            check = partial(_check_mode, path, is_secret=is_secret)
            yield DoctorCheck("config", f"the mode of {subject}", check)
        yield DoctorCheck("keyring", "the keyring", lambda: asyncio.to_thread(self._check_keyring))
        yield DoctorCheck("database", "the journal", self._check_journal, _READING_SECONDS)
        yield DoctorCheck("database", "free space", lambda: asyncio.to_thread(self._check_free_space))
        yield DoctorCheck("database", "damaged files", self._check_damaged_files)

    async def _check_config_file(self) -> CheckResult:
        settings = self._config.settings()
        if settings.problem:
            return CheckResult("error", settings.problem, "Until then no turn starts, and nothing is saved.")
        if settings.warnings:
            return CheckResult("warning", " ".join(settings.warnings))
        if not self._paths.config_file.exists():
            return CheckResult("ok", f"There is no {settings.path} yet, so the defaults hold.")
        return CheckResult("ok", f"{settings.path} has no mistakes.")

    def _check_keyring(self) -> CheckResult:
        state = self._keys.keyring.check()
        kept, pending = self._keys.names_in_keyring(), self._keys.pending_deletions()
        holds = f" It holds: {', '.join(kept)}." * bool(kept)
        holds += f" These are deleted from it when it next opens: {', '.join(pending)}." * bool(pending)
        status: Verdict = "error" if kept else "warning"
        if state == "locked":
            unlock = Remedy("Unlock", self._unlock)
            return CheckResult(status, f"The system's keyring is locked.{holds}", HOW_TO_UNLOCK, unlock)
        if state == "unlocked":
            return CheckResult("ok", "The system's keyring works.")
        if holds:
            return CheckResult(
                status,
                f"The runtime cannot reach the system's keyring.{holds}",
                "Run `longwatch runtime restart` in your desktop session, or enter the keys again.",
            )
        return CheckResult(
            "warning",
            "The system has no keyring.",
            f"Keys can come from environment variables, or be saved unencrypted in {self._paths.key_file}.",
        )

    async def _unlock(self) -> str:
        await asyncio.to_thread(self._keys.unlock)
        return "The keyring is unlocked."

    async def _check_journal(self) -> CheckResult:
        given_up = threading.Event()
        try:
            await asyncio.to_thread(self._store.verify, given_up.is_set)
        finally:
            given_up.set()
        return CheckResult("ok", "The journal is intact.")

    def _check_free_space(self) -> CheckResult:
        free = shutil.disk_usage(self._paths.data).free
        if free >= _LITTLE_BYTES:
            return CheckResult("ok", f"Its disk has {wording.size(free)} free.")
        return CheckResult(
            "error" if free < _TOO_LITTLE_BYTES else "warning",
            f"The disk of {self._paths.data} has only {wording.size(free)} free.",
            "Free some space. Runs are suspended when it is full.",
        )

    async def _check_damaged_files(self) -> CheckResult | None:
        alerts = self._alerts()
        return CheckResult("warning", " ".join(alerts)) if alerts else None


async def _check_mode(path: Path, *, is_secret: bool) -> CheckResult | None:
    mode, unwanted = mode_of(path), _ANY_ACCESS if is_secret else _CHANGING
    if mode is None or not mode & unwanted:
        return None
    tighter = mode & ~unwanted

    async def tighten() -> str:
        try:
            path.chmod(tighter)
        except OSError as error:
            raise UserError(f"The mode of {path} could not be changed: {error.strerror}.") from None
        return f"The mode of {path} is now {tighter:o}."

    text = (
        f"{path} holds private data, and its mode, {mode:o}, lets other users in."
        if is_secret
        else f"Every other user can change {path}, and so run commands as you."
    )
    return CheckResult("warning", text, remedy=Remedy("Restrict", tighten))
