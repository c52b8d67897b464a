"""Keeps the computer awake while a run works, if the user wants that."""

import asyncio
import logging
from collections.abc import Callable

from longwatch.core.errors import UserError
from longwatch.core.runs import Activity
from longwatch.rpc.notices import Notice, Notification, RunNotice, SettingsNotice
from longwatch.runtime.kernel import Kernel
from longwatch.system.children import Children
from longwatch.system.keep_awake import stay_awake

log = logging.getLogger(__name__)


class KeepAwake:
    def __init__(self, children: Children, publish: Callable[[Notice], None]) -> None:
        self._children, self._publish = children, publish
        self._wanted = False
        self._working: set[str] = set()
        """The runs that can get on without a person, be it after a pause for a retry."""
        self._holding: asyncio.Task[None] | None = None
        self._warned = False

    def hold_or_allow_sleep(self, notice: Notice) -> None:
        match notice:
            case RunNotice(run=run) if (
                run.is_live and not run.terminal and run.activity is not Activity.WAITING
            ):
                self._working.add(run.id)
            case RunNotice(run=run):
                self._working.discard(run.id)
            case SettingsNotice(settings=settings):
                self._wanted = settings.config.runs.keep_awake
                self._warned &= self._wanted
            case _:
                return
        if self._wanted and self._working:
            self._holding = self._holding or asyncio.create_task(self._prevent_sleep())
        elif self._holding:
            self._holding.cancel()
            self._holding = None

    async def _prevent_sleep(self) -> None:
        try:
            await stay_awake(self._children)
        except UserError as error:
            if not self._warned:
                self._warned = True
                log.warning(text := f"The computer cannot be kept awake. {error}")
                self._publish(Notification(plugin="Longwatch", text=text, level="warning"))


def setup(kernel: Kernel) -> None:
    kernel.events.listeners.append(KeepAwake(kernel.children, kernel.events.publish).hold_or_allow_sleep)
