"""What ACP leaves open, for the agents that we know: how to make each ask first and distrust a folder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final

from longwatch.core.agent_presets import matching_preset
from longwatch.core.config import Agent
from longwatch.core.models import Capabilities


@dataclass(frozen=True)
class AgentQuirks:
    arguments: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    trusting: Mapping[str, str] = field(default_factory=dict)
    distrusting: Mapping[str, str] = field(default_factory=dict)
    """Further variables, by whether the folder is trusted."""
    always_loads: Sequence[str] = ()
    """The files that the agent loads from a folder and its parents, and cannot be told not to."""
    servers_need_trust: bool = False
    reports_cost: bool = False
    interruptible: bool = False
    """Whether it is known to continue after a cancelled prompt, which is the only way to steer it."""
    uses_our_shell: bool = False
    title_is_command: bool = False
    asks_early: bool = False
    """Whether it may ask about a call before it has told the arguments."""
    plan_tool: str | None = None
    """The tool by which it keeps its plan, if it sends none."""
    title_if_invalid: str | None = None
    """The title of a call that it reports as completed, though the tool or its arguments were invalid."""

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            resume=True,
            mcp=True,
            images=True,
            steering=self.interruptible,
            cost=self.reports_cost,
            own_shell=not self.uses_our_shell,
        )


_OPENCODE: Final = {
    # The rules of an agent come after all others, and so beat whatever the user's own config allows.
    "default_agent": "longwatch",
    "agent": {
        "longwatch": {
            "mode": "primary",
            "permission": {
                "*": "ask",
                "todowrite": "allow",
                # Whatever it is told, it runs a line with no command in it unasked, such as `> file`.
                "bash": "deny",
                # Ours are lent, which pass over the paths that a rule guards.
                "grep": "deny",
                "glob": "deny",
                # These are second questions about a call that is asked about anyway.
                "external_directory": "allow",
                "doom_loop": "allow",
                # Version 1.19 does not pass on the questions of these, and waits for the answers for ever.
                "task": "deny",
                "question": "deny",
                "plan_enter": "deny",
                "plan_exit": "deny",
            },
        }
    },
    # A call through the bridge may wait for a person. No timer of JavaScript's runs longer than this.
    "experimental": {"continue_loop_on_deny": True, "mcp_timeout": 2**31 - 1},
}

_QUIRKS: Final[Mapping[str, AgentQuirks]] = {
    "opencode": AgentQuirks(
        environment={"OPENCODE_CONFIG_CONTENT": json.dumps(_OPENCODE)},
        distrusting={"OPENCODE_DISABLE_PROJECT_CONFIG": "1"},
        # In spite of that variable and of --pure, version 1.19 runs the plugins that these hold or name.
        always_loads=(".opencode", "opencode.json", "opencode.jsonc"),
        reports_cost=True,
        interruptible=True,
        uses_our_shell=True,
        asks_early=True,
        plan_tool="todowrite",
        title_if_invalid="Invalid Tool",
    ),
    "gemini": AgentQuirks(
        arguments=("--approval-mode", "default"),
        trusting={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
        distrusting={"GEMINI_CLI_TRUST_WORKSPACE": "false"},
        servers_need_trust=True,
        title_is_command=True,
    ),
    "codex": AgentQuirks(environment={"INITIAL_AGENT_MODE": "read-only"}, always_loads=(".codex",)),
}


def quirks_of(agent: Agent) -> AgentQuirks:
    preset = matching_preset(agent)
    return _QUIRKS[preset.name] if preset else AgentQuirks()
