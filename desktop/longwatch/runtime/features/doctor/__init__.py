"""The doctor, which runs the checks of all features and applies their fixes."""

from longwatch.core.chats import Command
from longwatch.rpc.methods.runtime import Diagnose
from longwatch.runtime.features.doctor.config_and_storage_checks import RuntimeChecks
from longwatch.runtime.features.doctor.runner import Doctor
from longwatch.runtime.kernel import Kernel


def setup(kernel: Kernel) -> None:
    config, keys, paths, lifecycle = kernel.config, kernel.keys, kernel.paths, kernel.lifecycle
    kernel.checks.append(RuntimeChecks(config, kernel.store, keys, paths, lifecycle.alerts).checks)
    doctor = Doctor(kernel.checks, config, lifecycle.wait_until_loaded, keys.mask, paths.log_file)
    kernel.router.add(doctor)
    command = Command(name="doctor", summary="Check the set-up", needs=Diagnose.needs)
    kernel.commands.add_report(110, command, doctor.run_slash_command)
