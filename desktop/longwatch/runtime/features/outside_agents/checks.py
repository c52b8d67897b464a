"""The doctor's checks of the outside agents. None is given a turn, so none costs money."""

from collections.abc import Iterator
from functools import partial
from typing import Final

from longwatch.backends.outside.claude.driver import STATUS, is_signed_in
from longwatch.backends.outside.claude.session import SIGN_IN
from longwatch.backends.outside.programs import Programs
from longwatch.core.config import Agent
from longwatch.core.errors import UserError
from longwatch.runtime.kernel.checks import CheckResult, DoctorCheck
from longwatch.runtime.kernel.config import Configuration
from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths, real_path

_SECONDS: Final = 20


class AgentChecks:
    def __init__(self, config: Configuration, programs: Programs, paths: Paths) -> None:
        self._config = config
        self._programs = programs
        self._paths = paths

    def checks(self) -> Iterator[DoctorCheck]:
        for name, agent in self._config.current().agents.items():
            yield DoctorCheck(
                "models", f"the agent {name}", partial(self._check_agent, name, agent), _SECONDS
            )

    async def _check_agent(self, name: str, agent: Agent) -> CheckResult:
        """Check an agent in the sandbox if it works there: a login in the keyring does not reach inside."""
        programs, folder = self._programs, real_path(self._paths.scratch / "agents")
        make_private_folder(folder)
        try:
            program = (await programs.resolve_command(name, agent)).command
            where = (
                "in the sandbox" if (await programs.engine(agent, folder)).confines else "outside the sandbox"
            )
            if agent.kind == "claude-code":
                async with programs.spawn(name, agent, folder, STATUS) as process:
                    if not await is_signed_in(process):
                        return CheckResult("warning", f"The agent {name} has no login {where}.", SIGN_IN)
        except UserError as error:
            return CheckResult("error", f"The agent {name} cannot be used.", str(error))
        return CheckResult("ok", f"The agent {name} is {program}, and runs {where}.")
