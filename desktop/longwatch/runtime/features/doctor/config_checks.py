"""Checks of config.toml, and of who else can get at our files."""

import stat
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Final

from longwatch.core.errors import UserError
from longwatch.runtime.features.settings.secrets import written_out
from longwatch.runtime.kernel.checks import Check, Finding, Remedy
from longwatch.runtime.kernel.config import Configuration
from longwatch.system.files import mode_of
from longwatch.system.paths import Paths

_ANY_ACCESS: Final = stat.S_IRWXG | stat.S_IRWXO
# Many systems give each user a group of their own, and let it write by default.
_CHANGING: Final = stat.S_IWOTH


class ConfigChecks:
    def __init__(self, configuration: Configuration, paths: Paths) -> None:
        self._configuration = configuration
        self._paths = paths

    def checks(self) -> Iterator[Check]:
        yield Check("config", "config.toml", self._file)
        paths, has_secrets = self._paths, bool(written_out(self._configuration.current()))
        for subject, path, is_secret in (
            ("the config folder", paths.config, False),
            ("the config file", paths.config_file, has_secrets),
            ("the plugins folder", paths.plugins, False),
            ("the data folder", paths.data, True),
            ("the key file", paths.key_file, True),
        ):
            yield Check("config", f"the mode of {subject}", partial(_mode, path, is_secret=is_secret))

    async def _file(self) -> Finding:
        settings = self._configuration.settings()
        if settings.problem:
            return Finding("error", settings.problem, "Until then no turn starts, and nothing is saved.")
        if settings.warnings:
            return Finding("warning", " ".join(settings.warnings))
        if not self._paths.config_file.exists():
            return Finding("ok", f"There is no {settings.path} yet, so the defaults hold.")
        return Finding("ok", f"{settings.path} has no mistakes.")


async def _mode(path: Path, *, is_secret: bool) -> Finding | None:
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
    return Finding("warning", text, remedy=Remedy("Restrict", tighten))
