"""The systemd unit. The test plays systemd's part, since a user's manager needs a login."""

import configparser
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import psutil

from longwatch.rpc.methods.runs import GetRun
from tests.support.app import LONGWATCH
from tests.support.needs import needs
from tests.support.scripted_model import hang, say
from tests.support.waiting import until

UNIT = Path(__file__).parents[2] / "packaging" / "linux" / "longwatch.service"


def test_systemd_finds_no_fault_in_it(tmp_path):
    analyze = needs(shutil.which("systemd-analyze"), "systemd is not installed.")
    os.environ["XDG_RUNTIME_DIR"] = str(tmp_path)
    done = subprocess.run([analyze, "--user", "verify", UNIT], capture_output=True, text=True)
    assert (done.returncode, UNIT.name in done.stderr) == (0, False), done.stderr


async def test_its_command_takes_the_runs_over_and_stays_the_runtime_until_stopped(app, model):
    (program := Path.home() / ".local/bin/longwatch").parent.mkdir(parents=True)
    program.write_text(f'#!/bin/sh\nexec {shlex.join(LONGWATCH)} "$@"\n')
    program.chmod(0o755)
    # Not the PATH of this machine, which may have another Longwatch.
    Path.home().joinpath(".profile").write_text(f"export WORK_KEY=sk-work PATH={program.parent}")
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(UNIT)
    model.script(hang(), say("Resumed."))
    run = await app.send("Go")
    await model.reached(step=1)

    with subprocess.Popen(shlex.split(unit["Service"]["ExecStart"].replace("$$", "$"))) as service:
        try:
            await model.reached(step=2)
            assert (await app.wait(run)).result == "Resumed."
            assert (await app.process()).pid == service.pid
            assert psutil.Process(service.pid).environ()["WORK_KEY"] == "sk-work"
            assert (await app.cli("runtime", "restart", "--json")).json["pid"] == service.pid
            assert (await app.call(GetRun(run=run.id))).result == "Resumed."
            await app.cli("runtime", "stop")
            await until(lambda: service.poll() is not None)
        finally:
            service.kill()
    assert service.returncode == 0  # So `Restart=on-failure` leaves it stopped.
