"""The locations of Longwatch's config, data and logs, and ways to resolve a path."""

import contextlib
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import platformdirs

PACKAGE: Final = Path(__file__).resolve().parents[1]

# A wheel carries the resources inside the package; a checkout has them at its top.
RESOURCES: Final = (
    PACKAGE / "resources" if (PACKAGE / "resources").is_dir() else PACKAGE.parents[1] / "resources"
)


@dataclass(frozen=True)
class Paths:
    config: Path
    data: Path
    logs: Path
    scratch: Path

    @classmethod
    def under(cls, home: Path) -> "Paths":
        home = expand_home(home).resolve()
        return cls(home, home / "data", home / "logs", home / "scratch")

    @classmethod
    def from_environment(cls) -> "Paths":
        if home := os.environ.get("LONGWATCH_HOME"):
            return cls.under(Path(home))
        folders = platformdirs.PlatformDirs("longwatch", appauthor=False)
        shared = folders.user_data_path.resolve()
        return cls(
            folders.user_config_path.resolve(),
            shared / "data",
            folders.user_log_path.resolve(),
            shared / "scratch",
        )

    @property
    def custom_home(self) -> str:
        """The LONGWATCH_HOME that gives these paths, if any does."""
        return str(self.config) if self == Paths.under(self.config) else ""

    @property
    def config_file(self) -> Path:
        return self.config / "config.toml"

    @property
    def plugins(self) -> Path:
        return self.config / "plugins"

    @property
    def skills(self) -> Path:
        return self.config / "skills"

    @property
    def templates(self) -> Path:
        return self.config / "prompts"

    @property
    def roles(self) -> Path:
        return self.config / "roles"

    @property
    def workflows(self) -> Path:
        return self.config / "workflows"

    @property
    def memory(self) -> Path:
        return self.config / "memory"

    @property
    def key_file(self) -> Path:
        return self.data / "keys.json"

    @property
    def models(self) -> Path:
        return self.data / "models"

    @property
    def uploads(self) -> Path:
        return self.data / "uploads"

    @property
    def sandboxes(self) -> Path:
        return self.data / "sandboxes"

    @property
    def snapshots(self) -> Path:
        return self.data / "snapshots.sqlite"

    @property
    def worktrees(self) -> Path:
        """The folder of git worktrees. It is outside the data folder, which no sandbox sees."""
        return self.scratch.with_name("worktrees")

    @property
    def tokens(self) -> Path:
        return self.data / "tokens"

    @property
    def log_file(self) -> Path:
        return self.logs / "runtime.log"

    @property
    def identity(self) -> str:
        """A hash that tells this data folder's runtime, keys and children from those of any other."""
        return hashlib.sha256(os.fsencode(self.data)).hexdigest()[:16]

    @property
    def config_and_data(self) -> tuple[Path, ...]:
        """Longwatch's config and data paths. Any of them may be a link into a folder of dotfiles."""
        library = (self.skills, self.templates, self.roles, self.workflows, self.memory)
        return (self.config_file, self.plugins, *library, self.data, self.logs)

    @property
    def private(self) -> frozenset[Path]:
        """Longwatch's config and data paths, with links resolved."""
        return frozenset(map(real_path, self.config_and_data))


def expand_home(path: str | Path) -> Path:
    """Expand `~`. Unlike pathlib, this leaves the `~name` of an unknown user as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def ignores_case(folder: Path) -> bool:
    """Whether the file system ignores case, as tested in the nearest folder with a suitable name."""
    for each in (folder, *folder.parents):
        with contextlib.suppress(OSError), os.scandir(each) as entries:
            for entry in entries:
                other = entry.name.swapcase()
                if entry.name.isascii() and other != entry.name:
                    return os.path.lexists(each / other) and other not in os.listdir(each)  # noqa: PTH208
    return False


def real_path(path: str | Path, base: Path = Path()) -> Path:
    """Resolve `~` and every symlink. Unlike pathlib, this never raises for a bad name or a loop."""
    return Path(os.path.realpath(base / expand_home(path)))
