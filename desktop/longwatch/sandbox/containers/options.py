"""A layout as the options of `run`."""

import csv
import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path

from longwatch.sandbox.boundary import Mount, Reach
from longwatch.sandbox.engine import Layout


def fingerprint(layout: Layout) -> str:
    """A mount follows a file and not its name, so one that was replaced calls for a new container too."""
    inodes = [os.lstat(mount.source or mount.target).st_ino for mount in layout.mounts]
    return hashlib.sha256(ascii((layout, inodes)).encode()).hexdigest()[:8]


def run_options(layout: Layout, blanks: Path) -> Iterator[str]:
    """`blanks` is a folder for the empty folders that hide others, and for the fresh ones."""
    config = layout.config
    yield from ("--read-only", "--cap-drop", "ALL", "--security-opt", "no-new-privileges")
    yield from ("--security-opt", "label=disable")  # SELinux would otherwise have the folder relabelled.
    yield from ("--network", "host" if config.network else "none")
    yield from ("--memory", f"{config.memory_mib}m", "--pids-limit", str(config.processes))
    yield from ("--stop-timeout", "0")  # Podman's `rm` would wait, and has no `--time` before version 4.
    for name, value in layout.environment.items():
        yield from ("--env", f"{name}={value}")
    for number, mount in enumerate(layout.mounts):
        is_blank = mount.fresh or mount.reach is Reach.NONE
        source = _blank(mount, layout, blanks / str(number)) if is_blank else mount.source or mount.target
        fields = ["type=bind", f"source={source}", f"target={mount.target.as_posix()}"]
        yield from ("--mount", _csv(fields + ["readonly"] * (mount.reach is not Reach.WRITE)))


def _blank(hidden: Mount, layout: Layout, blank: Path) -> Path:
    """With a place for each mount below it. Not a tmpfs, which Podman fills with what it covers."""
    for mount in (each for each in layout.mounts if each.target.is_relative_to(hidden.target)):
        place = blank / mount.target.relative_to(hidden.target)
        place.parent.mkdir(parents=True, exist_ok=True)
        is_folder = mount.fresh or (mount.source or mount.target).is_dir()
        place.mkdir(exist_ok=True) if is_folder else place.touch()
    return blank


def _csv(fields: list[str]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="\n").writerow(fields)
    return line.getvalue().removesuffix("\n")
