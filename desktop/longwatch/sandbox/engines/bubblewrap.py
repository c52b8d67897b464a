"""The bubblewrap engine, which gives each command new Linux namespaces and this computer's programs."""

import asyncio
import contextlib
import dataclasses
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from functools import cache
from pathlib import Path
from typing import Final

from longwatch.core.sandbox import Engine
from longwatch.sandbox import toolchains
from longwatch.sandbox.boundary import Mount, Reach
from longwatch.sandbox.engines.protocol import CommandRunner, Launch, Layout, SandboxEngine
from longwatch.sandbox.environment import HOME, OutsideAgent, accounts_mount
from longwatch.sandbox.state_dir import StateDir
from longwatch.sandbox.toolchains import SYSTEM
from longwatch.sandbox.writes import NoObserver, WriteListener
from longwatch.system import seccomp
from longwatch.system.children import Children
from longwatch.system.paths import Paths

_ISOLATION: Final = ("--unshare-all", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev")
_OF_THE_HOST: Final = ("TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
# Not all of /, whose bind fails if any mount on this computer goes away meanwhile.
_PROGRAMS: Final = tuple(word for place in map(str, SYSTEM) for word in ("--ro-bind-try", place, place))

TRIAL: Final = (*_PROGRAMS, *_ISOLATION, "/bin/sh", "-c", ":")
"""Arguments that fail where the system allows no such namespaces."""
_TRIAL_FILE: Final = "/dev/shm/trial"
_TRIAL_SECONDS: Final = 30
_BRIDGE_SOCKET: Final = HOME.with_name("bridge")

_RESTRICTION: Final = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
# The first two are what bubblewrap says once AppArmor has left it no capabilities in its new namespace.
_SYMPTOM: Final = re.compile(r"uid map: Permission denied|RTM_NEW(ADDR|LINK)|[cC]reat(e|ing) new namespace")
_PACKAGED: Final = Path("/usr/lib/longwatch/longwatch")
_OUR_PROFILE: Final = (
    "sudo cp /usr/share/longwatch/apparmor/longwatch /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/longwatch && longwatch runtime stop"
)
_UBUNTUS_PROFILE: Final = (
    "sudo apt install apparmor-profiles && "
    "sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)


class BubblewrapEngine(SandboxEngine):
    program_name = "bwrap"

    def __init__(self, name: Engine, children: Children, paths: Paths) -> None:
        self.name = name
        self._children = children
        self._paths = paths
        self._program = ""

    async def probe(self, program: str, path: str) -> str:
        """Try bubblewrap and return its error, or "". Also sets `fix` and `watches_writes`."""
        result = await self._children.output([program, *TRIAL])
        self.fix = apparmor_fix(result.errors) if result.status else ""
        if result.status:
            return result.errors or f"exit status {result.status}"
        if program != self._program:
            self.watches_writes = await _can_watch_writes(program, self._children)
        self._program = program
        return ""

    async def open(
        self, layout: Layout, host: CommandRunner, agent: OutsideAgent | None, log: Callable[[str], None]
    ) -> CommandRunner:
        bridge = [Mount(_BRIDGE_SOCKET, Reach.READ, agent.bridge)] if agent and agent.bridge else []
        layout = dataclasses.replace(
            layout,
            mounts=(*layout.mounts, accounts_mount(StateDir(self._paths, layout.folder)), *bridge),
            environment={**toolchains.variables(), **layout.environment},
        )
        return BubblewrapRunner(self._program, host, layout)

    def program_mounts(self, path: str, folder: Path) -> Sequence[Mount]:
        return toolchains.mounts(path, folder, self._paths)

    def bridge_command(self, socket: Path) -> Sequence[str]:
        return super().bridge_command(_BRIDGE_SOCKET)

    def was_uninstalled(self) -> bool:
        return not Path(self._program).exists()


class BubblewrapRunner:
    def __init__(self, program: str, host: CommandRunner, layout: Layout) -> None:
        self._program = program
        self._host = host
        self._layout = layout

    def shell(self, line: str) -> Sequence[str]:
        return self._host.shell(line)

    def spawn(self, launch: Launch) -> AbstractAsyncContextManager[asyncio.subprocess.Process]:
        if launch.listener:
            launch.listener.launcher = self._program
        unset = (name for name in _OF_THE_HOST if name not in launch.environment)
        command = [
            self._program,
            *_ISOLATION,
            *(["--share-net"] if self._layout.config.network else []),
            *(word for name in unset for word in ("--unsetenv", name)),
            *map(str, _mount_options(self._layout)),
            *("--chdir", str(launch.folder), "--"),
            # The terminal is taken inside, or Ctrl+C would end bubblewrap along with the command.
            *(["setsid", "-c"] if launch.tty else []),
            *launch.command,
        ]
        variables = {**self._layout.environment, **launch.environment}
        return self._host.spawn(dataclasses.replace(launch, command=command, environment=variables, tty=None))


@cache
def _system_links() -> list[str | Path]:
    links = filter(Path.is_symlink, SYSTEM)
    return [word for link in links for word in ("--symlink", link.readlink(), link)]


def _mount_options(layout: Layout) -> Iterator[str | Path]:
    yield from _system_links()
    if layout.config.network and not (resolver := Path("/etc/resolv.conf").resolve()).is_relative_to("/etc"):
        yield from ("--ro-bind-try", resolver, resolver)
    emptied = [Path("/")]
    for mount in layout.mounts:
        if mount.fresh:
            yield from ("--tmpfs", mount.target)
        elif mount.reach is not Reach.NONE:
            option = "--bind" if mount.reach is Reach.WRITE else "--ro-bind"
            yield from (option, mount.source or mount.target, mount.target)
        elif mount.target.is_dir():
            emptied.append(mount.target)
            yield from ("--tmpfs", mount.target)
        else:
            yield from ("--ro-bind", "/dev/null", mount.target)
    # A write that went into memory would seem to work, and be lost.
    for folder in emptied:
        yield from ("--remount-ro", folder)


async def _can_watch_writes(program: str, children: Children) -> bool:
    """Try whether a listener sees a command's writes. It needs Linux 5.5, and to read a child's memory."""
    if not seccomp.is_supported():
        return False
    listener = WriteListener(NoObserver())
    command = [program, *TRIAL[:-1], f": >{_TRIAL_FILE}"]
    try:
        async with children.spawn(command, stdout=subprocess.DEVNULL, prepare=listener.attach) as process:
            status = await asyncio.wait_for(process.wait(), _TRIAL_SECONDS)
            return status == 0 and _TRIAL_FILE in listener.written
    except OSError:
        return False
    finally:
        listener.close()


def apparmor_fix(complaint: str) -> str:
    """Return what to do about a failure of bubblewrap, if AppArmor is the cause, as on Ubuntu 24.04."""
    with contextlib.suppress(OSError):
        if _SYMPTOM.search(complaint) and _RESTRICTION.read_bytes().strip() == b"1":
            command = _OUR_PROFILE if Path(sys.executable).resolve() == _PACKAGED else _UBUNTUS_PROFILE
            return f"AppArmor denies bubblewrap its user namespaces. To allow them, run `{command}`."
    return ""
