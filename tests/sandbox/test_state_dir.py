"""Clearing away what sandboxes keep."""

import os
import shutil
import subprocess
import sys

from longwatch.sandbox.state_dir import StateDir
from tests.support.needs import needs

CLEARING = """
from longwatch.sandbox.state_dir import remove_stale_state
from longwatch.system.paths import Paths
remove_stale_state(Paths.from_environment(), ())
"""


def bound_by_modes():
    """The words that run a command so. Root is not, as a rule."""
    if os.geteuid():
        return []
    needs(shutil.which("setpriv"), "setpriv is not installed.")
    return ["setpriv", "--bounding-set", "-dac_override", "--inh-caps", "-dac_override"]


async def test_stale_homes_go_with_their_read_only_folders_and_no_link_is_followed(app, tmp_path):
    (outside := tmp_path / "outside").mkdir(0o555)
    gone, unused, used = (StateDir(app.paths, each) for each in (tmp_path / "gone", tmp_path, app.folder))
    for each in (gone, unused, used):
        each.create_or_touch()
        (module := each.home / "go/pkg/mod/module").mkdir(parents=True)
        (module / "go.mod").touch()
        (module / "link").symlink_to(outside)
        module.chmod(0o555)
    os.utime(unused.top / "folder", (0, 0))
    subprocess.run([*bound_by_modes(), sys.executable, "-c", CLEARING], check=True)
    assert (gone.top.exists(), [*unused.home.iterdir()]) == (False, [])
    assert (used.home / "go/pkg/mod/module/go.mod").exists()
    assert outside.stat().st_mode & 0o777 == 0o555
