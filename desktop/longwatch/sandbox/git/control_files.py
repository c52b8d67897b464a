"""Lists the control files of git repositories: those that decide which programs git runs."""

# This runs before and after every command, and pathlib is several times slower.
# ruff: noqa: PTH111, PTH112, PTH113, PTH114, PTH115, PTH117, PTH118, PTH119, PTH120, PTH206, PTH208

import contextlib
import os
import re
import shlex
from collections.abc import Generator, Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import product
from typing import Final, NamedTuple
from urllib.parse import unquote

from longwatch.core.limits import MIB
from longwatch.sandbox.git.config import ConfigEntry, parse
from longwatch.system.git import pointer_target
from longwatch.system.nofollow import try_lstat

LARGEST_BYTES: Final = 4 * MIB
"""No more of a control file is read."""

_MOST_LINKS: Final = 40
_HOOK: Final = re.compile(
    r"((pre|post|prepare|p4)-[a-z-]+|(applypatch|commit)-msg|update|proc-receive|reference-transaction"
    r"|push-to-checkout|sendemail-validate|fsmonitor-watchman)(\.d|\.legacy|\.local|\.exe)?",
    re.IGNORECASE,
)
_ONLY_FOR_HOOKS: Final = re.compile(r".*(hook|husky).*|_", re.IGNORECASE)
_NOT_OF_THE_HOOKS: Final = (".git", ".venv", "node_modules")
_INCLUDE: Final = re.compile(r"include(if\..*)?\.path", re.DOTALL)
_COMMAND: Final = re.compile(
    r"core\.(fsmonitor|sshcommand|pager|editor|askpass|gitproxy|alternaterefscommand)|sequence\.editor"
    r"|filter\..+\.(clean|smudge|process)|diff\.(external|.+\.(textconv|command))|merge\..+\.driver"
    r"|credential\.(.+\.)?helper|gpg\.(.+\.)?program|hook\..+\.command|pager\..+|interactive\.difffilter"
    r"|alias\..+|(difftool|mergetool|trailer)\..+\.(cmd|command|path)|submodule\..+\.update"
)
_REMOTE: Final = re.compile(r"remote\..+\.(url|pushurl)")
_INTERPRETER: Final = re.compile(r"(.*/)?((ba|da|z)?sh|python[\d.]*|node|perl|ruby|php)")
_SCRIPT: Final = re.compile(r"[^*=\s]+\.(sh|bash|py|[cm]?js|pl|rb)")
# What a hook says if a hook manager installed it, and the files in which that manager finds its commands.
_MANAGERS: Final = {
    re.compile(rb"pre_commit|pre-commit( run|-config)"): (".pre-commit-config.yaml",),
    re.compile(rb"lefthook"): tuple(
        f"{dot}lefthook{local}.{form}"
        for dot in ("", ".")
        for local in ("", "-local")
        for form in ("yml", "yaml", "toml", "json")
    ),
}


class ControlKind(Enum):
    REPOSITORY = auto()
    """A git folder, such as `.git`."""
    POINTER = auto()
    """A file that says where a git folder is."""
    LINK = auto()
    """A symbolic link on the way to another control file."""
    CONFIG = auto()
    HOOKS = auto()
    """A folder in which git looks for hooks."""
    PROGRAM = auto()
    """A hook, or a script that a config names."""
    REBASE_STEPS = auto()
    MERGE_STRATEGY = auto()


_IN_A_GIT_FOLDER: Final = {
    "rebase-merge/git-rebase-todo": ControlKind.REBASE_STEPS,
    "rebase-merge/strategy": ControlKind.MERGE_STRATEGY,
    "sequencer/opts": ControlKind.CONFIG,
}


class Control(NamedTuple):
    kind: ControlKind
    path: str
    """The path has no link above it, and need not exist."""

    def covers(self, path: str) -> bool:
        """Say whether writing this file would change what git runs."""
        ours, path = self.path.casefold(), path.casefold()  # The disk may ignore case.
        if self.kind is ControlKind.HOOKS:
            return is_below(path, ours) and _is_for_hooks(ours, path[len(ours) + 1 :].split(os.sep)[0])
        return path == ours


class ControlFileFinder:
    """Finds the control files that are on the disk now. Use a new one for each search.

    Each control file is yielded before it is read, so that the caller can restore it first.
    """

    def __init__(self, assumed: str = "") -> None:
        """`assumed` counts as a git folder, because it is about to become one."""
        self._assumed = assumed
        self.work_trees: dict[str, str] = {}
        """The top of each work tree that was met, and the git folder that holds its refs."""
        self._configs: dict[str, list[ConfigEntry]] = {}
        self._repositories: set[str] = set()
        self._hook_folders: set[str] = set()
        self._command_lists: dict[str, set[str]] = {}
        """For a hooks folder, the names of the files from which its hooks take their commands."""
        self._user_entries: list[ConfigEntry] = []

    def controls(self, places: Iterable[str]) -> Iterator[Control]:
        """Yield the control files of the user's config, and of the repositories at these folders."""
        for file in _user_config_paths():
            self._user_entries += yield from self._config_controls(file, os.sep)
        for place in places:
            if os.path.join(place, ".git") == self._assumed:
                yield Control(ControlKind.POINTER, self._assumed)
                yield from self._repository_controls(self._assumed, place)
            elif os.path.lexists(os.path.join(place, ".git")):
                repository = yield from _follow_links(".git", place)
                if not os.path.isdir(repository):
                    repository = yield from _follow_pointer(repository, place)
                if repository != place:  # Also if it is no repository yet: `git init` would keep its hooks.
                    yield from self._repository_controls(repository, place)
            if place not in self._repositories and (place == self._assumed or is_git_folder(place)):
                yield from self._repository_controls(place, None)

    def tracker_of(self, path: str) -> tuple[str, str] | None:
        """Return the git folder that may track a path, and the top of the work tree that has the path."""
        above = [top for top in self.work_trees if is_below(path, top)]
        if not above or is_below_any(path, self.work_trees.values()):
            return None
        top = max(above, key=len)
        return None if ".git" in path[len(top) :].split(os.sep) else (self.work_trees[top], top)

    def _repository_controls(self, own: str, top: str | None) -> Iterator[Control]:
        self._repositories.add(own)
        yield Control(ControlKind.REPOSITORY, own)
        common = yield from _follow_pointer((yield from _follow_links("commondir", own)), own)
        entries = [
            *self._user_entries,
            *(yield from self._config_controls("config", common)),
            *(yield from self._config_controls("config.worktree", own)),
        ]
        for name, kind in _IN_A_GIT_FOLDER.items():
            if os.path.lexists(os.path.join(own, os.path.dirname(name))):
                yield Control(kind, (yield from _follow_links(name, own)))
        tops = [top] if top else []
        for entry in entries:
            if entry.key == "core.worktree":
                tops += [(yield from _follow_links(entry.value, own, expand=False))]
        self.work_trees |= dict.fromkeys(tops, common)
        if os.path.basename(common) == ".git":  # A worktree's branches can be checked out there too.
            self.work_trees.setdefault(os.path.dirname(common), common)
        yield from self._hook_controls("hooks", common, tops)
        # Every value counts, also one that another overrides: a command could delete the other.
        for key, value, _ in entries:
            for base in (*tops, own):  # Git runs a program in one of these folders.
                if key == "core.hookspath" and value:
                    yield from self._hook_controls(value, base, tops)
                elif key == "init.templatedir" and os.path.isabs(template := os.path.expanduser(value)):
                    yield from self._config_controls(os.path.join(template, "config"), base)
                    yield from self._hook_controls(os.path.join(template, "hooks"), base)
                elif _REMOTE.fullmatch(key):  # A push runs the hooks at the other end.
                    yield from _follow_links(local_path(value), base)
                elif _COMMAND.fullmatch(key) and (value.startswith("!") or not key.startswith("alias.")):
                    for script in _scripts_run_by(value):
                        yield Control(ControlKind.PROGRAM, (yield from _follow_links(script, base)))

    def _config_controls(
        self, written: str, base: str, depth: int = 0
    ) -> Generator[Control, None, list[ConfigEntry]]:
        """Yield a config file and all that it includes on any condition. Return their entries."""
        path = os.path.join(base, os.path.expanduser(written))
        if path not in self._configs and depth <= 10:  # Git goes no deeper.
            entries = self._configs[path] = []
            yield Control(ControlKind.CONFIG, real := (yield from _follow_links(written, base)))
            for entry in parse(_read_or_empty(real)) or ():
                entries.append(entry)
                if _INCLUDE.fullmatch(entry.key):
                    beside = link_chain(os.path.dirname(path), base)[-1]
                    entries += [*(yield from self._config_controls(entry.value, beside, depth + 1))]
        return self._configs.get(path, [])

    def _hook_controls(self, written: str, base: str, tops: Sequence[str] = ()) -> Iterator[Control]:
        """Yield a hooks folder's files, and those of a hook manager in the work trees at `tops`."""
        folder = yield from _follow_links(written, base)
        if folder not in self._hook_folders:
            yield from self._files_of_hooks(folder)
        for top, name in product(tops, sorted(self._command_lists.get(folder, ()))):
            yield Control(ControlKind.PROGRAM, (yield from _follow_links(name, top)))
        if os.path.basename(folder) == "_":  # Husky's hooks run their namesakes in the folder above.
            yield from self._hook_controls("..", folder, tops)

    def _files_of_hooks(self, folder: str) -> Iterator[Control]:
        self._hook_folders.add(folder)
        yield Control(ControlKind.HOOKS, folder)
        pending = [(folder, name) for name in _list_or_empty(folder) if _is_for_hooks(folder, name)]
        while pending:
            above, name = pending.pop()
            if not os.path.isdir(path := (yield from _follow_links(os.path.join(".", name), above))):
                yield Control(ControlKind.PROGRAM, path)
                text = _read_or_empty(path) if _HOOK.fullmatch(name) else b""
                lists = (each for sign, names in _MANAGERS.items() if sign.search(text) for each in names)
                self._command_lists.setdefault(folder, set()).update(lists)
            elif path not in self._hook_folders and (is_below(path, folder) or _HOOK.fullmatch(name)):
                self._hook_folders.add(path)
                pending += ((path, name) for name in _list_or_empty(path) if name not in _NOT_OF_THE_HOOKS)


def control_files(places: Iterable[str]) -> Iterator[Control]:
    """Yield the controls of the repositories at these folders, less the git folders themselves."""
    return (each for each in ControlFileFinder().controls(places) if each.kind is not ControlKind.REPOSITORY)


def is_below(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def is_below_any(path: str, folders: Iterable[str]) -> bool:
    return any(is_below(path, folder) for folder in folders)


def detached_heads(repository: str) -> dict[str, str]:
    """Return the commit of each work tree that is on no branch, by git's name for its HEAD."""
    linked = _list_or_empty(os.path.join(repository, "worktrees"))
    names = ["HEAD", *(f"worktrees/{each}/HEAD" for each in linked)]
    found = {
        name: re.match(rb"[0-9a-fA-F]{40,64}", _read_or_empty(os.path.join(repository, name)))
        for name in names
    }
    return {name: commit[0].decode() for name, commit in found.items() if commit}


def is_git_folder(folder: str, *, adding: str = "") -> bool:
    """Say whether git takes this for a repository, or would once it had the entry `adding`."""

    def has(name: str) -> bool:
        return name.casefold() == adding.casefold() or os.path.lexists(os.path.join(folder, name))

    return has("HEAD") and (has("commondir") or (has("objects") and has("refs")))


def inode_at(path: str) -> int:
    """Return the inode number of what is at a path, without following a link, or 0 if nothing is."""
    return found.st_ino if (found := try_lstat(path)) else 0


def local_path(url: str) -> str:
    """Return the path that a remote's address means if it is on this computer."""
    return unquote(re.sub(r"^file://[^/]*", "", url)).partition("\0")[0] if url.startswith("file://") else url


def link_chain(written: str, base: str) -> list[str]:
    """Return each link that a path leads through, and then where it ends."""
    # `realpath` fails on a long chain of links.
    links, steps = [], _follow_links(written, base, expand=False)
    try:
        while True:
            links.append(next(steps).path)
    except StopIteration as end:
        return [*links, end.value]


def _follow_pointer(pointer: str, base: str) -> Generator[Control, None, str]:
    yield Control(ControlKind.POINTER, pointer)
    return (yield from _follow_links(pointer_target(pointer, _read_or_empty(pointer)), base, expand=False))


def _follow_links(written: str, base: str, *, expand: bool = True) -> Generator[Control, None, str]:
    """Resolve a path from a folder that has no link in it, and yield each link on the way."""
    here, pending, links = base, _component_stack(os.path.expanduser(written) if expand else written), 0
    while pending and links < _MOST_LINKS:
        step = os.path.normpath(os.path.join(here, pending.pop()))
        if os.path.islink(step):
            yield Control(ControlKind.LINK, step)
            with contextlib.suppress(OSError):  # The caller may have removed it.
                pending += _component_stack(os.readlink(step))
                links += 1
                continue
        here = step
    return here


def _component_stack(path: str) -> list[str]:
    """Split a path into a stack of its components, with the first on top.

    An absolute path's first component is the root, so that joining it discards the folder before it.
    """
    drive, rest = os.path.splitdrive(path.replace("/", os.sep))
    return [*filter(None, reversed(rest.split(os.sep))), *[drive + os.sep] * rest.startswith(os.sep)]


def _is_for_hooks(folder: str, name: str) -> bool:
    """Say whether an entry of a hooks folder is a hook, or a file that hooks may load."""
    if _ONLY_FOR_HOOKS.fullmatch(os.path.basename(folder)):
        return not name.endswith(".sample") and name not in _NOT_OF_THE_HOOKS
    return bool(_HOOK.fullmatch(name))


def _scripts_run_by(command: str) -> list[str]:
    """Return the files that a config's command line runs, unless they are found on the PATH."""
    try:
        program, *arguments = shlex.split(command.removeprefix("!"))
    except ValueError:
        return []
    is_interpreter = _INTERPRETER.fullmatch(program) and not {"-c", "-m"} & {*arguments[:2]}
    first = [each for each in arguments if not each.startswith("-")][:1] if is_interpreter else []
    return [program] * ("/" in program) + first + [*filter(_SCRIPT.fullmatch, arguments)]


def _user_config_paths() -> list[str]:
    configs = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    named = filter(None, map(os.environ.get, ("GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL")))
    return ["/etc/gitconfig", f"{configs}/git/config", "~/.gitconfig", *named]


def _list_or_empty(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _read_or_empty(path: str) -> bytes:
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb", opener=_open_nonblocking) as file:
                return file.read(min(os.fstat(file.fileno()).st_size, LARGEST_BYTES))
    return b""


def _open_nonblocking(path: str, flags: int) -> int:
    """Open a file without blocking, since a command could replace it with a pipe at the last moment."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))
