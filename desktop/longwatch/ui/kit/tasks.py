"""Running coroutines from Qt's slots."""

import asyncio
import logging
from collections.abc import Callable, Coroutine

from PySide6.QtCore import QObject

from longwatch.core.errors import UserError

log = logging.getLogger(__name__)


class Tasks:
    """Runs one widget's coroutines and shows their errors. They are cancelled when it is destroyed."""

    def __init__(
        self, owner: QObject, show_error: Callable[[str], None], on_idle: Callable[[], None] | None = None
    ) -> None:
        self._show_error, self._on_idle = show_error, on_idle
        self._running: set[asyncio.Task[object]] = set()
        running = self._running
        # Not a bound method: this must work while the owner, and we with it, are being collected.
        owner.destroyed.connect(lambda: _cancel_all(running))

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def start(self, work: Coroutine[object, object, object]) -> asyncio.Task[object]:
        task = asyncio.ensure_future(work)
        self._running.add(task)
        task.add_done_callback(self._on_task_done)
        return task

    def start_replacing(self, name: str, work: Coroutine[object, object, object]) -> None:
        """Start work under a name, and cancel any that is still running under that name."""
        _cancel_all({task for task in self._running if task.get_name() == name})
        self.start(work).set_name(name)

    def cancel(self) -> None:
        _cancel_all(self._running)

    def _on_task_done(self, task: asyncio.Task[object]) -> None:
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, UserError):
            log.error("A task of the window failed", exc_info=error)
            error = UserError(f"Something went wrong in the window: {error!r}")
        # The owner may be destroyed after a task ends and before this callback runs.
        if task not in self._running:
            return
        self._running.remove(task)
        if error:
            self._show_error(str(error))
        if self._on_idle and not self._running:
            self._on_idle()


def _cancel_all(tasks: set[asyncio.Task[object]]) -> None:
    while tasks:
        task = tasks.pop()
        if not task.get_loop().is_closed():
            task.cancel()
