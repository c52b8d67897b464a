"""A blocking call to a running runtime, without asyncio or pydantic, which are slow to import."""

import json
from typing import Any

from longwatch.core.errors import UserError
from longwatch.system.paths import Paths
from longwatch.system.socket_address import send_and_receive


def call_sync(paths: Paths, method: str) -> Any:
    """Call a method and return plain JSON. Give None if there is no runtime, an error or an alert."""
    requests = (json.dumps({"jsonrpc": "2.0", "id": each, "method": each}) for each in ("hello", method))
    try:
        answers = map(json.loads, send_and_receive(paths, [f"{each}\n".encode() for each in requests]))
        results = {answer["id"]: answer["result"] for answer in answers}
        return None if results["hello"]["alerts"] else results[method]
    except (OSError, ValueError, KeyError, UserError):
        return None
