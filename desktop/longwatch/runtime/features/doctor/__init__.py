"""The doctor, which runs the checks of all features, and has those of the config and the storage."""

from longwatch.core.chats import Command
from longwatch.rpc.methods.runtime import Diagnose
from longwatch.runtime.features.doctor.config_checks import ConfigChecks
from longwatch.runtime.features.doctor.methods import Doctor
from longwatch.runtime.features.doctor.storage_checks import StorageChecks
from longwatch.runtime.kernel import Kernel


def setup(kernel: Kernel) -> None:
    kernel.checks.append(ConfigChecks(kernel.config, kernel.paths).checks)
    kernel.checks.append(
        StorageChecks(kernel.store, kernel.keys, kernel.paths, kernel.lifecycle.alerts).checks
    )
    doctor = Doctor(
        kernel.checks, kernel.config, kernel.lifecycle.loaded, kernel.keys.mask, kernel.paths.log_file
    )
    kernel.router.add(doctor)
    kernel.commands.add_report(
        Command(name="doctor", summary="Check the set-up", needs=Diagnose.needs), doctor.command
    )
