"""Starting Claude Code for one turn."""

import json
from collections.abc import Iterator, Sequence
from typing import Final

from longwatch.backends.outside.claude.session import LONGEST_WAIT_SECONDS, ClaudeSession
from longwatch.backends.outside.claude.tools import MAPPED, offering
from longwatch.backends.outside.contract import BRIDGE, DriverHost, OutsideTurnSpec, Process
from longwatch.core.agent_presets import CLAUDE_CODE
from longwatch.core.config import Agent
from longwatch.core.models import Capabilities, Effort

STATUS: Final = ("auth", "status")


async def is_signed_in(process: Process) -> bool:
    """For one that was started with STATUS."""
    try:
        status = json.loads(await process.stdout.read())
    except ValueError:
        raise await process.failure() from None
    return isinstance(status, dict) and status.get("loggedIn") is True


_STREAMING: Final = (
    *("--print", "--verbose", "--include-partial-messages"),
    *("--input-format=stream-json", "--output-format=stream-json"),
    *("--permission-mode=default", "--permission-prompt-tool=stdio"),
)
_ENVIRONMENT: Final = {
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # The process ends with the turn.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",  # A command is approved for the folder.
    "MCP_TOOL_TIMEOUT": str(LONGEST_WAIT_SECONDS * 1000),
}
_EFFORTS: Final = (Effort.LOW, Effort.MEDIUM, Effort.HIGH, Effort.MAX)


class ClaudeCodeDriver:
    models: Sequence[str] = ("opus", "sonnet", "haiku")

    def capabilities(self, agent: Agent) -> Capabilities:
        return Capabilities(resume=True, mcp=True, steering=True, images=True, cost=True, efforts=_EFFORTS)

    def program(self, agent: Agent) -> str:
        return agent.command or "claude"

    def login(self, agent: Agent) -> Sequence[str]:
        folder = agent.env.get("CLAUDE_CONFIG_DIR")
        return [folder] if folder else CLAUDE_CODE.login

    async def turn(self, brief: OutsideTurnSpec, host: DriverHost) -> None:
        async with host.spawn([*_STREAMING, *self._options(brief)], _ENVIRONMENT) as process:
            await ClaudeSession(brief, host, process).run()

    def _options(self, brief: OutsideTurnSpec) -> Iterator[str]:
        """None holds a secret, so no config file is needed, and none can be left behind."""
        yield offering(brief.tools)
        # If the hook ever failed, it would go by its own rules. These make it ask even then.
        yield f"--settings={json.dumps({'permissions': {'ask': MAPPED}})}"
        if brief.aside or not brief.trusted:
            yield from ("--setting-sources=user", "--strict-mcp-config")
        if brief.aside:
            yield "--no-session-persistence"
        if brief.bridge:
            program, *arguments = brief.bridge.command
            server = {"type": "stdio", "command": program, "args": arguments, "alwaysLoad": True}
            yield f"--mcp-config={json.dumps({'mcpServers': {BRIDGE: server}})}"
        if brief.token:
            yield f"--resume={brief.token}"
        if brief.model:
            yield f"--model={brief.model}"
        if brief.effort in _EFFORTS:
            yield f"--effort={brief.effort}"
        if brief.dollars:
            yield f"--max-budget-usd={brief.dollars}"
