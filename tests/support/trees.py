"""Folders to change, and telling whether two are the same to the last byte."""

import ctypes
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def plant(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def picture(folder):
    """Each path's type and mode, with its bytes or its link's target."""
    found = {}
    for above, folders, files in os.walk(folder):
        for path in (Path(above, name) for name in folders + files):
            mode = path.lstat().st_mode
            content = path.readlink() if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()
            found[path.relative_to(folder).as_posix()] = (oct(mode), content)
    return found


def git(folder, *arguments, stdin=None):
    command = ["git", "-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def repository(folder, files):
    plant(folder, files)
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", ".")
    git(folder, "commit", "--message", "First")


def without_privileges(work):
    """Do the work on a thread that modes bind, with all that it starts, also if the tests run as root."""

    def drop():
        if sys.platform == "linux":
            libc, no_new_privileges = ctypes.CDLL(None), 38
            assert libc.prctl(no_new_privileges, *map(ctypes.c_long, (1, 0, 0, 0))) == 0
            assert libc.capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()) == 0

    with ThreadPoolExecutor(1, initializer=drop) as thread:
        return thread.submit(work).result()
