"""How an outside agent is put in words."""

import shlex

from longwatch.core.agent_presets import preset_of
from longwatch.core.config import Agent


def program_of(agent: Agent) -> str:
    return agent.command or "claude"


def command_line(agent: Agent) -> str:
    return shlex.join([program_of(agent), *agent.args])


def missing(agent: Agent) -> str:
    preset = preset_of(agent)
    way = f"Install it with npm install -g {preset.package}, or give" if preset else "Give"
    return f"{program_of(agent)} was not found. {way} its whole path."
