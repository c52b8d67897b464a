"""The git repository that holds the backup, and nothing else."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from longwatch.bundled.backup.snapshot import CONFIG, FOLDERS, BackupFile, mask_url_passwords
from longwatch.bundled.masking import masked
from longwatch.plugin import Context, PluginError

_MARKER_FILE: Final = ".longwatch-backup"
_SECONDS: Final = 120
_OPTIONS: Final = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.autocrlf=false",
    "commit.gpgSign=false",
    "push.gpgSign=false",
    "gc.autoDetach=false",
    "credential.interactive=false",
    "user.name=Longwatch",
    "user.email=longwatch@localhost",
)
# With no terminal and none of these helpers, neither git nor ssh has a way to ask.
_UNATTENDED: Final = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
_FOR_SIGNING_IN: Final = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS")


class Repository:
    def __init__(self, ctx: Context, folder: Path) -> None:
        self._ctx = ctx
        self.folder = folder

    def require_own_folder(self) -> None:
        """Raise PluginError unless the folder is the backup's, as its files are replaced and deleted."""
        sources = ((self._ctx.config_folder / name).resolve() for name in FOLDERS)
        if any(map(self.folder.resolve().is_relative_to, sources)):
            raise PluginError(f"{self.folder} is among what is backed up. Choose another folder.")
        if self.folder.exists() and not (self.folder / _MARKER_FILE).exists() and any(self.folder.iterdir()):
            raise PluginError(f"{self.folder} holds other files. Choose an empty or a new folder.")

    async def commit(self, files: Mapping[Path, BackupFile]) -> bool:
        """Mirror the files into the repository and commit them. Returns whether anything had changed."""
        self.require_own_folder()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / _MARKER_FILE).touch()
        if not (self.folder / ".git" / "HEAD").exists():
            await self._run_git("init", "--quiet", "--template=", "--initial-branch=main")
        # These outrank all other attributes, so no filter runs and every byte is kept.
        (self.folder / ".git/info").mkdir(exist_ok=True)
        (self.folder / ".git/info/attributes").write_text("* -filter -text\n")
        self._mirror_files(files)
        ours = [name for name in (_MARKER_FILE, CONFIG, *FOLDERS) if (self.folder / name).exists()]
        await self._run_git("add", "--force", "--", *ours)
        await self._run_git("add", "--update")
        if not await self._run_git("diff", "--cached", "--name-only"):
            return False
        await self._run_git("commit", "--quiet", "--message=Back up memory and config")
        return True

    async def push(self, remote: str) -> None:
        """Push if there is anything new. Never by force: the remote may hold another computer's backup."""
        state = [masked(self._ctx, mask_url_passwords(remote)), await self._run_git("rev-parse", "HEAD")]
        if await self._ctx.storage.get("pushed") != state:
            await self._run_git("push", "--quiet", "--", remote, "HEAD:refs/heads/main")
            await self._ctx.storage.set("pushed", state)

    async def _run_git(self, *arguments: str) -> str:
        """Run git in the repository, unattended, and return its output. Raises PluginError if it fails."""
        options = [word for option in _OPTIONS for word in ("-c", option)]
        environment = _UNATTENDED | {name: os.environ[name] for name in _FOR_SIGNING_IN if name in os.environ}
        environment["GIT_DIR"] = str(self.folder / ".git")  # Or git would look in the folders above.
        try:
            done = await self._ctx.execute(
                "git", *options, *arguments, folder=self.folder, environment=environment, timeout=_SECONDS
            )
        except TimeoutError:
            raise PluginError(f"git {arguments[0]} did not finish within {_SECONDS} s.") from None
        except FileNotFoundError:
            raise PluginError("git is not installed.") from None
        if done.status:
            lines = (line for line in done.stderr.splitlines() if line and not line.startswith("hint:"))
            errors = masked(self._ctx, mask_url_passwords(" ".join(lines)))
            raise PluginError(f"git {arguments[0]} failed: {errors[:500]}")
        return done.stdout.strip()

    def _mirror_files(self, files: Mapping[Path, BackupFile]) -> None:
        for name in (CONFIG, *FOLDERS):
            top = self.folder / name
            for path in sorted([top] if top.is_symlink() else [top, *top.rglob("*")], reverse=True):
                if path.is_symlink() or (path.is_file() and path.relative_to(self.folder) not in files):
                    path.unlink()
                elif path.is_dir() and not any(path.iterdir()):
                    path.rmdir()
        for relative, file in files.items():
            path = self.folder / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists() or path.read_bytes() != file.content:
                path.write_bytes(file.content)
            path.chmod(0o700 if file.is_executable else 0o600)
