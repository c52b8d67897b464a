"""Whether Claude Code has a login or a key."""

import json
from typing import Final

from longwatch.backends.outside.contract import Process

STATUS: Final = ("auth", "status")
SIGN_IN: Final = (
    "Run `claude` in a terminal and sign in there, or give it an ANTHROPIC_API_KEY under Agents in Settings."
)


async def is_signed_in(process: Process) -> bool:
    """For one that was started with STATUS."""
    try:
        status = json.loads(await process.stdout.read())
    except ValueError:
        raise await process.failure() from None
    return isinstance(status, dict) and status.get("loggedIn") is True
