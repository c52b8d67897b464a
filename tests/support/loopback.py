"""Running a test where there is no network but loopback, for programs that listen on every interface."""

import functools
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.needs import needs

INSIDE = "LONGWATCH_TESTS_LOOPBACK_ONLY"


def loopback_only(test):
    """Put this above any other decorator. All cases of a test or class run in one pytest, in a namespace."""
    if os.environ.get(INSIDE):
        return test

    @pytest.mark.timeout(1200)  # Each case inside has the usual limit to itself.
    def outside(request, tmp_path):
        node = request.node.parent if isinstance(test, type) else request.node
        prefix = needs(namespace(), "no network namespace can be made here: that takes unshare and ip")
        options = ["-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'in'}"]
        done = subprocess.run(
            [*prefix, sys.executable, "-m", "pytest", *options, node.nodeid],
            cwd=request.config.rootpath,
            env=os.environ | {INSIDE: "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            pytest.fail(done.stdout, pytrace=False)
        print(done.stdout)
        if skipped := re.search(r"^SKIPPED \S+ \S+ (.*)", done.stdout, re.MULTILINE):
            pytest.skip(skipped[1])

    return type(test.__name__, (), {"test_all": staticmethod(outside)}) if isinstance(test, type) else outside


@functools.cache
def namespace():
    """The words that run a command in a new one, if this machine allows that."""
    unshare, ip = shutil.which("unshare"), shutil.which("ip") or shutil.which("ip", path="/usr/sbin:/sbin")
    if not (unshare and ip):
        return None
    as_root = ["--map-root-user"] if os.geteuid() else []
    prefix = [unshare, *as_root, "--net", "sh", "-c", '"$0" link set lo up && exec "$@"', ip]
    return prefix if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0 else None
