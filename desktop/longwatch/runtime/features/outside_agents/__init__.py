"""Setting up and checking outside agents, such as Claude Code, which can take a turn in place of a model."""

from longwatch.backends.models import Models
from longwatch.backends.outside.programs import Programs
from longwatch.mcp.servers import Servers
from longwatch.runtime.features.outside_agents.checks import AgentChecks
from longwatch.runtime.features.outside_agents.methods import OutsideAgentMethods
from longwatch.runtime.kernel import Kernel


def setup(kernel: Kernel, models: Models, servers: Servers) -> Programs:
    programs = Programs(servers.surroundings)
    kernel.router.add(OutsideAgentMethods(kernel.config, models.agents, programs, kernel.keys, kernel.paths))
    kernel.checks.append(AgentChecks(kernel.config, programs, kernel.paths).checks)
    return programs
