"""The real opencode, with a dummy key, asking the scripted model."""

import json
from collections import deque
from pathlib import Path

from tests.support.node_tools import agent_program
from tests.support.scripted_model import call, say

OFFLINE = {
    f"OPENCODE_DISABLE_{each}": "1"
    for each in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
}


class Opencode:
    """Its settings are in the test's throwaway home, and allow everything."""

    def __init__(self, model, context=100_000):
        self._model, self._steps = model, deque()
        # It asks for a title at a time of its own choosing, and with no tools.
        model.respond = lambda request: self.respond(request) if request.body.get("tools") else say("Title")
        self.respond = lambda _: self._steps.popleft()
        small = {"limit": {"context": context, "output": 1000}, "cost": {"input": 1, "output": 2}}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": model.base_url, "apiKey": "x"},
            "models": {
                "small": small,
                "sighted": small | {"modalities": {"input": ["text", "image"], "output": ["text"]}},
            },
        }
        settings = {
            "model": "test/small",
            "small_model": "test/small",
            "enabled_providers": ["test"],
            "share": "disabled",
            "provider": {"test": provider},
            "permission": {"*": "allow", "bash": "allow"},
        }
        (programs := Path.home() / "bin").mkdir()
        self._program = programs / "opencode"
        self._program.symlink_to(agent_program("opencode"))  # As npm installs it.
        (folder := Path.home() / ".config" / "opencode").mkdir(parents=True)
        (folder / "opencode.json").write_text(json.dumps(settings))

    @property
    def config(self):
        offline = ", ".join(f"{name} = '1'" for name in OFFLINE)
        command = f"command = '{self._program}'\nargs = ['acp']"
        return f"[agents.opencode]\nkind = 'acp'\n{command}\nenv = {{ {offline} }}\n"

    def script(self, *steps):
        self._steps.extend(steps)

    @property
    def requests(self):
        return [each.body for each in self._model.requests if each.body.get("tools")]


def bash(command):
    return lent("shell", command=command)


def lent(name, /, **arguments):
    return call(f"longwatch_{name}", **arguments)
