"""Starting Claude Code for one turn, and checking its sign-in."""

import json
from collections.abc import Iterator, Sequence
from typing import Final

from longwatch.backends.outside.claude.session import LONGEST_WAIT_SECONDS, ClaudeSession
from longwatch.backends.outside.claude.tools import MAPPED, tools_option
from longwatch.backends.outside.contract import BRIDGE, DriverHost, OutsideTurnSpec, Process
from longwatch.core.agent_presets import CLAUDE_CODE
from longwatch.core.config import Agent
from longwatch.core.models import Capabilities, Effort

STATUS: Final = ("auth", "status")


async def is_signed_in(process: Process) -> bool:
    """Return whether Claude Code has a login or a key. The process must have been started with STATUS."""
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

    def login_paths(self, agent: Agent) -> Sequence[str]:
        folder = agent.env.get("CLAUDE_CONFIG_DIR")
        return [folder] if folder else CLAUDE_CODE.login

    async def turn(self, spec: OutsideTurnSpec, host: DriverHost) -> None:
        async with host.spawn([*_STREAMING, *self._command_options(spec)], _ENVIRONMENT) as process:
            await ClaudeSession(spec, host, process).run()

    def _command_options(self, spec: OutsideTurnSpec) -> Iterator[str]:
        """Yield the turn's options. None holds a secret, so no config file is needed or left behind."""
        yield tools_option(spec.tools)
        # If the hook ever failed, it would go by its own rules. These make it ask even then.
        yield f"--settings={json.dumps({'permissions': {'ask': MAPPED}})}"
        if spec.aside or not spec.trusted:
            yield from ("--setting-sources=user", "--strict-mcp-config")
        if spec.aside:
            yield "--no-session-persistence"
        if spec.bridge:
            program, *arguments = spec.bridge.command
            server = {"type": "stdio", "command": program, "args": arguments, "alwaysLoad": True}
            yield f"--mcp-config={json.dumps({'mcpServers': {BRIDGE: server}})}"
        if spec.token:
            yield f"--resume={spec.token}"
        if spec.model:
            yield f"--model={spec.model}"
        if spec.effort in _EFFORTS:
            yield f"--effort={spec.effort}"
        if spec.dollars:
            yield f"--max-budget-usd={spec.dollars}"
