"""Tells whether a running command may have changed a path, from what its write listener has seen."""

import os
from typing import NamedTuple

from longwatch.sandbox.git.controls import is_below
from longwatch.sandbox.writable_area import WritableArea
from longwatch.sandbox.writes import WriteListener


class RunningCommand(NamedTuple):
    area: WritableArea
    chat: str | None
    listener: WriteListener | None

    def may_have_changed(self, path: str) -> bool:
        """Say whether the command may have changed what is at or below a path, by that name.

        Ask after the path is read: a write is seen before it happens.
        """
        if self.listener is None:
            return True
        path = path.casefold()  # The disk may ignore case.
        inside = os.path.join(path, "")  # noqa: PTH118
        # The copies are atomic, and the listener's thread goes on adding.
        moved = [each.casefold() for each in self.listener.moved_or_chmodded.copy()]
        written = map(str.casefold, self.listener.written.copy())
        return any(each == path or each.startswith(inside) for each in (*moved, *written)) or any(
            is_below(path, each) for each in moved if path.startswith(each)
        )
