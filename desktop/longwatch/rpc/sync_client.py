"""One question to a runtime that is up, without asyncio or pydantic, which are slow to import."""

import json
from typing import Any

from longwatch.core.errors import UserError
from longwatch.system.paths import Paths
from longwatch.system.socket_address import send_and_receive


def call_sync(paths: Paths, method: str) -> Any:
    """The result as plain JSON. None if there is no runtime, or it has an error or an alert to tell of."""
    requests = (json.dumps({"jsonrpc": "2.0", "id": each, "method": each}) for each in ("hello", method))
    try:
        answers = map(json.loads, send_and_receive(paths, [f"{each}\n".encode() for each in requests]))
        results = {answer["id"]: answer["result"] for answer in answers}
        return None if results["hello"]["alerts"] else results[method]
    except (OSError, ValueError, KeyError, UserError):
        return None
