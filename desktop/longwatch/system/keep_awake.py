"""Keeps the computer from sleeping. The screen may still go dark and lock."""

import asyncio
import subprocess
import sys
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.wording import one_line
from longwatch.system.children import Children

if sys.platform == "win32":
    import ctypes

    _CONTINUOUS: Final = 0x80000000
    _SYSTEM_REQUIRED: Final = 0x1

    async def stay_awake(children: Children) -> None:
        """Keep the computer awake until cancelled. Raises UserError if the system will not."""
        set_state = ctypes.windll.kernel32.SetThreadExecutionState
        if not set_state(ctypes.c_uint(_CONTINUOUS | _SYSTEM_REQUIRED)):
            raise UserError("Windows refused.")
        try:
            await asyncio.Future()
        finally:
            set_state(ctypes.c_uint(_CONTINUOUS))

else:
    _INHIBITOR: Final = (
        ("caffeinate", "-i")
        if sys.platform == "darwin"
        else ("systemd-inhibit", "--what=sleep", "--who=Longwatch", "--why=A run is working")
    )

    async def stay_awake(children: Children) -> None:
        """Keep the computer awake until cancelled. Raises UserError if the system will not."""
        try:
            # `cat` ends with its input, so a runtime that is killed lets go at once.
            async with children.spawn([*_INHIBITOR, "cat"], stdin=subprocess.PIPE) as inhibitor:
                assert inhibitor.stdout
                message = one_line((await inhibitor.stdout.read()).decode(errors="replace"), 200)
        except OSError as error:
            raise UserError(f"{_INHIBITOR[0]} cannot be started: {error.strerror}.") from None
        raise UserError(f"{_INHIBITOR[0]} says: {message}" if message else f"{_INHIBITOR[0]} has ended.")
