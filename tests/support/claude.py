"""The real Claude Code, with a dummy key, asking the scripted model."""

import json

from tests.support.node_tools import agent_program
from tests.support.scripted_model import call

WITH_TODOS = {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1", "CLAUDE_CODE_ENABLE_TASKS": "0"}


def config(model, extra="", **more):
    """A variable that is None is left out."""
    env = {
        "ANTHROPIC_BASE_URL": model.url_for("anthropic"),
        "ANTHROPIC_API_KEY": "sk-ant-not-a-real-key",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    } | more
    variables = ", ".join(f"{name} = {json.dumps(value)}" for name, value in env.items() if value is not None)
    command = agent_program("claude")
    return f"[agents.claude]\nkind = 'claude-code'\ncommand = '{command}'\nenv = {{ {variables} }}\n{extra}\n"


def bash(command):
    return call("Bash", command=command, description="Run it")


def lent(name, /, **arguments):
    return call(f"mcp__longwatch__{name}", **arguments)


def plan(*steps):
    return call(
        "TodoWrite", todos=[{"content": each, "activeForm": each, "status": "pending"} for each in steps]
    )
