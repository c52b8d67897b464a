"""The outside agents that Longwatch knows by name."""

import re
from dataclasses import dataclass
from typing import Final

from longwatch.core.config import Agent


@dataclass(frozen=True, eq=False)
class AgentPreset:
    name: str
    label: str
    agent: Agent
    programs: tuple[str, ...]
    """The names of the agent's program and package, by which a command is recognised as this agent."""
    package: str
    """The npm package that installs the agent."""
    sign_in: str
    """The command that signs in."""
    login: tuple[str, ...] = ()


CLAUDE_CODE: Final = AgentPreset(
    name="claude",
    label="Claude Code",
    agent=Agent(kind="claude-code", command="claude"),
    programs=(),
    package="@anthropic-ai/claude-code",
    sign_in="claude",
    login=("~/.claude", "~/.claude.json"),
)
AGENT_PRESETS: Final = (
    CLAUDE_CODE,
    AgentPreset(
        name="opencode",
        label="opencode",
        agent=Agent(kind="acp", command="opencode", args=("acp",)),
        programs=("opencode", "opencode-ai"),
        package="opencode-ai",
        sign_in="opencode auth login",
        login=(
            "~/.config/opencode",
            "~/.local/share/opencode",
            "~/.local/state/opencode",
            "~/.cache/opencode",
        ),
    ),
    AgentPreset(
        name="gemini",
        label="Gemini CLI",
        agent=Agent(kind="acp", command="gemini", args=("--acp",)),
        programs=("gemini", "gemini-cli"),
        package="@google/gemini-cli",
        sign_in="gemini",
        login=("~/.gemini",),
    ),
    AgentPreset(
        name="codex",
        label="Codex",
        agent=Agent(kind="acp", command="codex-acp"),
        programs=("codex-acp",),
        package="@agentclientprotocol/codex-acp",
        sign_in="codex login",
        login=("~/.codex",),
    ),
)

_RUNNERS: Final = frozenset({"npx", "bunx", "pnpx", "node", "bun"})


def program_of(agent: Agent) -> str:
    return agent.command or "claude"


def matching_preset(agent: Agent) -> AgentPreset | None:
    if agent.kind == "claude-code":
        return CLAUDE_CODE
    words = (_program_name(word) for word in (agent.command or "", *agent.args) if not word.startswith("-"))
    program = next((word for word in words if word not in _RUNNERS), "")
    return next((preset for preset in AGENT_PRESETS if program in preset.programs), None)


def _program_name(word: str) -> str:
    """Strip a word's folder or npm scope, and its version or extension."""
    return re.split(r"[@.]", re.split(r"[/\\]", word)[-1])[0].lower()
