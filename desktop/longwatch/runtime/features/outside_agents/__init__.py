"""Setting up and checking outside agents, such as Claude Code, which can take a turn in place of a model."""

from longwatch.backends.models import Models
from longwatch.backends.outside.programs import Programs
from longwatch.runtime.features.outside_agents.methods import OutsideAgentMethods
from longwatch.runtime.kernel import Kernel
from longwatch.sandbox.sandboxes import Sandboxes


def setup(kernel: Kernel, models: Models, sandboxes: Sandboxes) -> Programs:
    programs = Programs(kernel.children, kernel.login_shell, sandboxes, kernel.keys)
    methods = OutsideAgentMethods(kernel.config, models.agents, programs, kernel.keys, kernel.paths)
    kernel.router.add(methods)
    kernel.checks.append(methods.checks)
    return programs
