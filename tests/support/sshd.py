"""Another machine: a real sshd on loopback, with a disk, a user and keys of its own.

It runs in a mount namespace where `root/far` takes the place of `root`. So neither side finds a file of the
other at the path that the other knows it by.
"""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import sys
import threading

import psutil
import pytest

from tests.support.app import is_alive, throwaway_environment
from tests.support.needs import needs
from tests.support.waiting import until

PASSWORD = "open sesame"
_HASH = "$6$longwatch$Vi9wzhKiXqp3KKKSgZGPKuThA8pp3PGiD8npwT.L5Kdcy4bunMlBnG3suaoTQ0EcoKZAEAftl9BZHRwwrautK0"
_MOUNTS = """mount -t tmpfs none /run && mkdir -m 755 /run/sshd && mount --bind "$0/far/passwd" /etc/passwd &&
mount --bind "$0/far/hosts" /etc/hosts && mount --bind "$0/far" "$0" && cd / && exec "$@" """
LOOPBACK = "127.0.0.2"
"""What `localhost` means there."""


class Wire:
    """The network between the two, which can fail."""

    def __init__(self, port):
        self._far_port, self._live, self._all = port, set(), []
        self.is_down, self.accepted = False, 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def connections(self):
        return len(self._live) // 2

    def cut(self):
        """Both ends are told."""
        for end in list(self._all):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self._live.clear()

    def fall_silent(self):
        """The open connections stay open, and all that is sent on them is lost."""
        self._live.clear()

    def lose_answers(self):
        """Like that, but what is sent to the host still arrives."""
        self._live.difference_update(self._all[1::2])

    def close(self):
        self._all.append(self._listener)
        self.cut()
        for end in self._all:
            end.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self._listener.accept()[0]:
                if self.is_down:
                    near.close()
                    continue
                self.accepted += 1
                ends = (near, socket.create_connection(("127.0.0.1", self._far_port)))
                self._all += ends
                self._live.update(ends)
                for way in (ends, ends[::-1]):
                    way[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=way, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while chunk := source.recv(65536):
                if source in self._live:
                    sink.sendall(chunk)
        if source in self._live:
            self._live.discard(source)
            with contextlib.suppress(OSError):
                sink.shutdown(socket.SHUT_WR)


class Far:
    """ssh knows it as `far`."""

    def __init__(self, root, model_url):
        self._root, self.disk = root, root / "far"
        self.home = root / "far-home"
        """As it is named there."""
        self.program = self.file(".local/bin/longwatch")
        self.known_hosts = root / "known_hosts"
        self.port = _free_port()
        self.wire = Wire(self.port)
        self._set_up_longwatch(model_url)
        self._set_up_sshd()
        self.configure_ssh()
        _script(root / "bin" / "ssh", f'exec {shutil.which("ssh")} -F {root}/ssh_config "$@"')
        os.environ["PATH"] = f"{root / 'bin'}{os.pathsep}{os.environ['PATH']}"

    def file(self, name):
        """The test's way to one in the home there."""
        path = self.disk / self.home.name / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def configure_ssh(self, *lines, key="user_key"):
        usual = (
            *("HostName 127.0.0.1", f"Port {self.wire.port}", "User far", "HostKeyAlias far"),
            *(f"IdentityFile {self._root / key}", "IdentitiesOnly yes", "IdentityAgent none"),
            *(f"UserKnownHostsFile {self.known_hosts}", "GlobalKnownHostsFile /dev/null"),
            "KexAlgorithms curve25519-sha256",  # The default takes a tenth of a second.
        )
        (self._root / "ssh_config").write_text("\n".join([*lines, *usual]))

    def new_key(self, name, passphrase=""):
        """Returns its public half."""
        path = self._root / name
        words = ["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-C", "", "-N", passphrase, "-f", path]
        subprocess.run(words, check=True)
        return path.with_suffix(".pub").read_text()

    def run_first(self, code):
        """In each Python there, to make it another release or give it another clock."""
        self.file("first/sitecustomize.py").write_text(code)

    def runtime(self):
        with contextlib.suppress(OSError, ValueError, psutil.NoSuchProcess):
            process = psutil.Process(int(self.file("longwatch/data/runtime.pid").read_text()))
            return process if is_alive(process) else None
        return None

    def _set_up_longwatch(self, model_url):
        provider = f'[providers.test]\napi = "openai"\nbase_url = "{model_url}"\ncontext_window = 32768'
        config = f'model = "test/scripted"\nsandbox.engine = "none"\n{provider}\n'
        self.file("longwatch/config.toml").write_text(config)
        variables = throwaway_environment(self._root) | {"LONGWATCH_HOME": f"{self.home}/longwatch"}
        variables["PYTHONPATH"] = f"{self.home}/first"
        words = [f"{name}={value}" for name, value in variables.items() if name not in ("HOME", "PATH")]
        _script(self.program, f'exec env {shlex.join([*words, sys.executable])} -P -m longwatch "$@"')
        self.file(".bashrc").write_text(
            "echo 'Welcome! {\"id\":1}'; echo 'No mail.' >&2; printf 'no line end'"
        )

    def _set_up_sshd(self):
        root, ids = self._root, f"{os.getuid()}:{os.getgid()}"
        self.known_hosts.write_text(f"far {self.new_key('far/host_key')}")
        self.file(".ssh/authorized_keys").write_text(self.new_key("user_key"))
        users = f"far:{_HASH}:{ids}::{self.home}:/bin/bash\nsshd:*:65534:65534::/run/sshd:/bin/false\n"
        (self.disk / "passwd").write_text(users)
        (self.disk / "hosts").write_text(f"{LOOPBACK} localhost\n")
        settings = (
            *(f"ListenAddress 127.0.0.1:{self.port}", f"HostKey {root}/host_key", "PidFile none"),
            *("UsePAM no", "StrictModes no", "PermitRootLogin yes", "KbdInteractiveAuthentication no"),
        )
        (self.disk / "sshd_config").write_text("\n".join(settings))


def _script(path, line):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@pytest.fixture
async def far(tmp_path, model):
    sshd = needs(
        shutil.which("ssh") and shutil.which("sshd", path="/usr/sbin:/sbin"), "ssh or sshd is missing"
    )
    unshare = ["unshare", "--mount", *(["--map-current-user", "--keep-caps"] if os.getuid() else [])]
    works = shutil.which("unshare") and not subprocess.run([*unshare, "true"], capture_output=True).returncode
    needs(works, "no mount namespace can be made here")
    root, log = tmp_path.resolve(), tmp_path / "sshd.log"
    far = Far(root, model.base_url)
    words = [*unshare, "sh", "-c", _MOUNTS, root, sshd, "-D", "-e", "-f", root / "sshd_config"]
    with log.open("w") as said, subprocess.Popen(words, stderr=said) as server:
        try:
            await until(lambda: "Server listening" in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            yield far
        finally:
            far.wire.close()
            server.terminate()
            if runtime := far.runtime():
                runtime.terminate()
                await until(lambda: not is_alive(runtime))
    runtime_log = far.file("longwatch/logs/runtime.log")
    assert not runtime_log.exists() or "Traceback" not in runtime_log.read_text(), runtime_log.read_text()
