"""Sets up a sandbox's home, /tmp, git identity and granted configs, and an outside agent's login."""

import contextlib
import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.sandbox import Grants
from longwatch.sandbox.boundary import Boundary, Mount, Reach, why_forbidden
from longwatch.sandbox.state_dir import StateDir
from longwatch.system.children import Children
from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths, real_path

_OURS: Final = Path("/sandbox")
HOME: Final = _OURS / "home"
_TMP: Final = Path("/tmp")
_ACCOUNTS: Final = Path("/etc/passwd")
_GIT_IGNORE: Final = _OURS / "git-ignore"
_GIT_SETTINGS: Final = r"^(user\.(name|email)|init\.defaultbranch|core\.excludesfile)$"


def mounts_and_variables(
    boundary: Boundary, state: StateDir, grants: Grants, ssh_agent: str | None
) -> tuple[tuple[Mount, ...], dict[str, str]]:
    """Return all of a sandbox's mounts, in order, and the environment variables that point to them."""
    extras, environment = [Mount(_GIT_IGNORE, Reach.READ, state.git_ignore)], {}
    for variable, name, reach, source in _home_and_granted_mounts(state, grants, ssh_agent):
        if source.exists():
            extras.append(Mount(target := _OURS / name, reach, source))
            environment[variable] = target.as_posix()
    if known_hosts := environment.pop("KNOWN_HOSTS", None):
        environment["GIT_SSH_COMMAND"] = f"ssh -o GlobalKnownHostsFile={known_hosts}"
    if "GIT_CONFIG_GLOBAL" in environment:  # It would name an ignore list that is not here.
        environment["GIT_CONFIG_PARAMETERS"] = f"'core.excludesfile={_GIT_IGNORE.as_posix()}'"
    return _ordered_mounts(boundary, state.tmp, tuple(extras)), environment


@lru_cache(64)
def _ordered_mounts(boundary: Boundary, tmp: Path, extras: tuple[Mount, ...]) -> tuple[Mount, ...]:
    mounts = {mount.target: mount for mount in (*boundary.mounts, *extras)}
    if not _TMP.is_relative_to(boundary.folder):
        # Commands write to /tmp, and could turn a folder on the way to a mount into a link.
        tops = {Path(*place.parts[:3]) for place in mounts if _TMP in place.parents}
        mounts = {top: Mount(top, Reach.NONE) for top in tops} | mounts
        mounts[_TMP] = Mount(_TMP, Reach.WRITE, tmp)
    return tuple(sorted(mounts.values(), key=lambda mount: mount.target.parts))


def _home_and_granted_mounts(
    state: StateDir, grants: Grants, ssh_agent: str | None
) -> Iterator[tuple[str, str, Reach, Path]]:
    yield "HOME", HOME.name, Reach.WRITE, state.home
    yield "GIT_CONFIG_SYSTEM", "git-identity", Reach.READ, state.git_config
    configs = _config_home()
    if "git" in grants.configs:
        for source in (f"{configs}/git/config", "~/.gitconfig"):
            yield "GIT_CONFIG_GLOBAL", "gitconfig", Reach.READ, real_path(source)
    if "gh" in grants.configs:
        yield "GH_CONFIG_DIR", "gh", Reach.READ, real_path(f"{configs}/gh")
    if grants.ssh_agent and ssh_agent:
        yield "SSH_AUTH_SOCK", "ssh-agent", Reach.READ, real_path(ssh_agent)
        yield "KNOWN_HOSTS", "known_hosts", Reach.READ, real_path("~/.ssh/known_hosts")


async def write_identity_files(state: StateDir, folder: Path, children: Children, path: str) -> None:
    """Write the sandbox's git config, git ignore list and passwd. A repository's own config still wins."""
    settings = await _read_global_git_settings(folder, children, path)
    ignored = _read_git_ignore(settings.pop("core.excludesfile", f"{_config_home()}/git/ignore"))
    lines = ["[include]", "path = /etc/gitconfig"]
    for key, value in (settings | {"core.excludesfile": _GIT_IGNORE.as_posix()}).items():
        section, _, name = key.partition(".")
        lines += [f"[{section}]", f"{name} = {json.dumps(value, ensure_ascii=False)}"]
    _write_in_place(state.git_config, "\n".join([*lines, ""]).encode())
    _write_in_place(state.git_ignore, ignored)
    _write_in_place(state.accounts, _passwd_content())


def accounts_mount(state: StateDir) -> Mount:
    """Return the mount of /etc/passwd, where Java and ssh find the home, whatever HOME says."""
    return Mount(real_path(_ACCOUNTS), Reach.READ, state.accounts)


async def _read_global_git_settings(folder: Path, children: Children, path: str) -> dict[str, str]:
    if not (git := shutil.which("git", path=path)):
        return {}
    asking = [git, "config", "--global", "--includes", "--null", "--get-regexp", _GIT_SETTINGS]
    listed = await children.output(asking, folder=folder)
    entries = (entry.partition("\n") for entry in listed.text.split("\0")[:-1] if listed.status == 0)
    return {key: value for key, _, value in entries}


def _read_git_ignore(written: str) -> bytes:
    """Read the user's ignore list, if it is named like one: a command could re-point a link to it."""
    with contextlib.suppress(OSError):
        if re.search("ignore|exclude", (file := real_path(written)).name, re.IGNORECASE) and file.is_file():
            return file.read_bytes()
    return b""


def _passwd_content() -> bytes:
    if sys.platform != "linux":
        return b""
    import pwd

    ours = b""
    with contextlib.suppress(KeyError):
        user = pwd.getpwuid(os.getuid())
        fields = (user.pw_name, "x", user.pw_uid, user.pw_gid, user.pw_gecos, HOME, user.pw_shell)
        ours = os.fsencode(":".join(map(str, fields)) + "\n")
    return ours + _ACCOUNTS.read_bytes()  # The first line for a user counts.


def _config_home() -> str:
    return os.environ.get("XDG_CONFIG_HOME") or "~/.config"


def _write_in_place(file: Path, content: bytes) -> None:
    """Write a file without replacing its inode, which a running container may have mounted."""
    if not file.exists() or file.read_bytes() != content:
        file.write_bytes(content)


@dataclass(frozen=True)
class OutsideAgent:
    """What another agent program, such as Claude Code, needs in a folder's sandbox."""

    login: Sequence[str]
    """The paths that the agent may write to. Those in the user's home also appear in its own."""
    bridge: Path | None

    def prepare_login_mounts(self, paths: Paths) -> list[Mount]:
        return [Mount(place, Reach.WRITE, real) for place, real in self._prepare_login_paths(paths)]

    def with_own_home(self, mounts: Sequence[Mount], paths: Paths) -> tuple[Mount, ...]:
        """Replace the folder's home, where a command could leave something for the agent to load."""
        logins = (
            Mount(HOME / place.relative_to(Path.home()), Reach.WRITE, real)
            for place, real in self._prepare_login_paths(paths)
            if place.is_relative_to(Path.home())
        )
        others = (mount for mount in mounts if mount.target != HOME)
        return (*others, Mount(HOME, Reach.WRITE, fresh=True), *logins)

    def _prepare_login_paths(self, paths: Paths) -> Iterator[tuple[Path, Path]]:
        """Yield each login path and its target, making missing folders. Raises UserError if forbidden."""
        for written in sorted(self.login):
            place = Path.home() / written.removeprefix("~/")
            real = real_path(written, Path.home())
            if what := why_forbidden(real, paths):
                raise UserError(
                    f"{written} is {what}, so it cannot be an agent's login. Name a narrower place."
                )
            if not (real.exists() or real.suffix):  # Its sessions must outlast the turn.
                make_private_folder(real)
            if real.exists():
                yield place, real
