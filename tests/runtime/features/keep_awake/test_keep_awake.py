"""Keeping the computer awake. The test's own program stands in for the system's."""

import os
import sys

import psutil
import pytest

from longwatch.rpc.methods.settings import SetDefaults
from tests.support.app import is_alive
from tests.support.scripted_model import hang, shell
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The stand-in is for systemd-inhibit")


async def test_the_computer_is_kept_awake_only_while_a_run_works(app, model, tmp_path):
    (tmp_path / "bin").mkdir()
    inhibit, holders = tmp_path / "bin" / "systemd-inhibit", tmp_path / "holders"
    inhibit.write_text(f'#!/bin/sh\necho $$ >> "{holders}"\nshift 3\nexec "$@"\n')
    inhibit.chmod(0o755)
    holders.touch()
    os.environ["PATH"] = f"{inhibit.parent}:{os.environ['PATH']}"

    def holding():
        started = [int(pid) for pid in holders.read_text().split()]
        try:
            return bool(started) and is_alive(psutil.Process(started[-1]))
        except psutil.NoSuchProcess:
            return False

    model.script(shell("true"), hang(), hang())
    await app.send("go")
    await app.prompt()
    assert not holders.read_text()
    await app.call(SetDefaults(keep_awake=True))
    await app.answer("allow")
    await model.reached(step=2)
    await until(holding)
    await app.call(SetDefaults(keep_awake=False))
    await until(lambda: not holding())
    await app.call(SetDefaults(keep_awake=True))
    await until(holding)
    await app.kill()
    await until(lambda: not holding())

    inhibit.write_text("#!/bin/sh\necho Access denied")
    await app.call(SetDefaults())
    await model.reached(step=3)
    await until(lambda: "systemd-inhibit says: Access denied" in app.paths.log_file.read_text())
