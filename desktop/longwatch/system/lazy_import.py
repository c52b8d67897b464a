"""Imports heavy modules without blocking the event loop."""

import asyncio
import importlib
import threading
from typing import Final

_ONE_AT_A_TIME: Final = threading.Lock()


async def load_module(*names: str) -> None:
    """Import modules on a thread, so that a later import statement returns at once."""
    await asyncio.to_thread(_import_serially, names)


def _import_serially(names: tuple[str, ...]) -> None:
    # Two threads that enter a package with circular imports by different doors can each get half a module.
    with _ONE_AT_A_TIME:
        for name in names:
            importlib.import_module(name)
