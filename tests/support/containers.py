"""Real Podman with a store of its own. `python -m tests.support.containers` makes the image, as root.

The image is Debian's smallest. Its packages come from a folder inside it, so no build needs a network.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from longwatch.sandbox.engines.bubblewrap import TRIAL
from tests.support.needs import needs

IMAGE = "localhost/longwatch-tests:1"

_FOLDER = Path(__file__).resolve().parents[2] / ".cache" / "podman"
_STAMP = _FOLDER / "image"
_SETTINGS = {
    # crun refuses the cgroups of many CI machines, and their hard limits cannot be raised.
    "CONTAINERS_CONF": '[engine]\nruntime = "runc"\nevents_logger = "none"\n'
    '[containers]\ndefault_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]\n',
    "CONTAINERS_STORAGE_CONF": f'[storage]\ndriver = "overlay"\ngraphroot = "{_FOLDER}/store"\n'
    f'runroot = "{_FOLDER}/run"\n',
    "CONTAINERS_REGISTRIES_CONF": "unqualified-search-registries = []\n",
}
ENVIRONMENT = {name: str(_FOLDER / name.lower()) for name in _SETTINGS}
# Each package holds one command, and runs this as it is installed.
_PACKAGES = {"greet": "", "wave": "", "breaker": "rm /usr/bin/ls", "slow": "echo Unpacking slowly; sleep 600"}


def has_bubblewrap() -> bool:
    trial = ["bwrap", *TRIAL]
    return bool(shutil.which("bwrap")) and subprocess.run(trial, capture_output=True).returncode == 0


def podman(*arguments: str, check: bool = True) -> str:
    done = subprocess.run(
        ["podman", *arguments], env=os.environ | ENVIRONMENT, capture_output=True, text=True
    )
    assert not (check and done.returncode), done.stderr
    return done.stdout.strip()


def containers_of(paths) -> list[str]:
    return podman("ps", "--all", "--quiet", "--filter", f"label=app.longwatch={paths.identity}").split()


def need_podman() -> None:
    is_made = shutil.which("podman") and _STAMP.exists() and _STAMP.read_text() == json.dumps(_PACKAGES)
    needs(is_made, "Podman's test image is missing: run python -m tests.support.containers, as root")


def clear(paths) -> None:
    """Remove what a home's runtime made."""
    if made := containers_of(paths):
        podman("rm", "--force", "--time", "0", *made)
    if built := podman("images", "--quiet", f"localhost/longwatch-{paths.identity}").split():
        podman("rmi", *built, check=False)


@contextlib.contextmanager
def docker_service():
    """Podman's API, for Docker's client. Gives the variables that lead the client there."""
    needs(shutil.which("docker"), "Docker's client is not installed.")
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "socket")
        command = ["podman", "system", "service", "--time", "0", f"unix://{socket}"]
        with subprocess.Popen(command, env=os.environ | ENVIRONMENT) as service:
            try:
                while not socket.exists() and service.poll() is None:
                    time.sleep(0.02)
                yield {"DOCKER_HOST": f"unix://{socket}", "DOCKER_BUILDKIT": "0"}
            finally:
                service.terminate()


def prepare() -> None:
    if _STAMP.exists() and _STAMP.read_text() == json.dumps(_PACKAGES):
        return
    if not (shutil.which("podman") and shutil.which("debootstrap") and os.geteuid() == 0):
        sys.exit("Making the image needs podman, debootstrap and root.")
    _FOLDER.mkdir(parents=True, exist_ok=True)
    for name, text in _SETTINGS.items():
        Path(ENVIRONMENT[name]).write_text(text)
    with tempfile.TemporaryDirectory() as work:
        root = Path(work, "root")
        bootstrap = ["debootstrap", "--variant=minbase", "--include=git", "bookworm", root]
        subprocess.run(bootstrap, check=True, stdout=subprocess.DEVNULL)
        for bulk in ("var/cache/apt/archives", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale"):
            shutil.rmtree(root / bulk)
        _stock(root / "srv/packages", Path(work))
        (root / "etc/apt/sources.list").write_text("deb [trusted=yes] file:/srv/packages ./\n")
        subprocess.run(["tar", "-C", root, "-cf", f"{work}/image.tar", "."], check=True)
        podman("import", f"{work}/image.tar", IMAGE)
    _STAMP.write_text(json.dumps(_PACKAGES))


def _stock(repository: Path, work: Path) -> None:
    repository.mkdir()
    for name, on_install in _PACKAGES.items():
        control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: {name}\n"
        files = {
            "DEBIAN/control": control,
            "DEBIAN/postinst": f"#!/bin/sh\n{on_install}\n",
            f"usr/bin/{name}": f"#!/bin/sh\necho {name} works\n",
        }
        for path, text in files.items():
            (file := work / name / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            file.chmod(0o755)
        subprocess.run(["dpkg-deb", "--build", work / name, repository], check=True, capture_output=True)
    index = subprocess.run(["dpkg-scanpackages", "."], cwd=repository, check=True, capture_output=True)
    (repository / "Packages").write_bytes(index.stdout)


if __name__ == "__main__":
    prepare()
