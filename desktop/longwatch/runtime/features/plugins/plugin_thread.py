"""Gives a plugin a thread and an event loop, and finds the line at which its code failed or hangs."""

import asyncio
import contextlib
import ctypes
import sys
import sysconfig
import threading
import traceback
from collections.abc import Awaitable, Callable
from pathlib import Path
from types import CoroutineType
from typing import Any, Final, Generic, TypeVar

from longwatch.core import wording
from longwatch.core.errors import UserError

_OURS: Final = (str(Path(__file__).parents[3]), sysconfig.get_path("stdlib"), "<")


class PluginFault(UserError):
    """The plugin raised an exception that it did not mean for the user, or hung."""


def describe_error(error: BaseException, root: str) -> str:
    if isinstance(error, SyntaxError) and error.filename and not error.filename.startswith("<"):
        return f"{type(error).__name__}: {error.msg} ({error.filename}, line {error.lineno})"
    words = wording.one_line(traceback.format_exception_only(error)[0], 1000)
    return words + plugin_location(traceback.extract_tb(error.__traceback__), root)


def plugin_location(stack: traceback.StackSummary, root: str) -> str:
    """Name the innermost line that is the plugin's, or failing that, not Python's or ours."""
    frames = [frame for frame in stack if frame.filename.startswith(root)]
    frames = frames or [frame for frame in stack if not frame.filename.startswith(_OURS)]
    return f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""


T = TypeVar("T")

_YIELD_SECONDS: Final = 1


class Raised(Exception):
    """Carries any exception between the loops. A SystemExit on its own would end the one that it reached."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class PluginThread:
    def __init__(self, name: str) -> None:
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self._run_event_loop, name=f"plugin {name}", daemon=True)
        self._stopping = False
        self.thread.start()

    def stop(self) -> None:
        """End the thread, and cancel the tasks that the plugin made for itself."""
        if not self._stopping:
            self._stopping = True
            asyncio.run_coroutine_threadsafe(self._cancel_tasks_and_stop(), self.loop)

    async def _cancel_tasks_and_stop(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        if tasks := [task for task in others if task.cancel()]:
            await asyncio.wait(tasks, timeout=_YIELD_SECONDS)
        await asyncio.sleep(0)  # One that has just ended has yet to hand its outcome over.
        self.loop.stop()

    def _run_event_loop(self) -> None:
        asyncio.set_event_loop(self.loop)
        while True:
            with contextlib.suppress(BaseException):
                self.loop.run_forever()
                if self._stopping:
                    break
        self.loop.close()


class ThreadTask(Generic[T]):
    """A coroutine that runs on a plugin's thread, as the runtime's loop sees it."""

    def __init__(self, worker: PluginThread, work: Callable[[], Awaitable[T]]) -> None:
        self._worker = worker
        self._task: asyncio.Task[Any] | None = None
        self._cancelled = False
        self.outcome: asyncio.Future[T] = asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(self._run(work), worker.loop)
        )
        self.outcome.add_done_callback(lambda done: done.cancelled() or done.exception())

    def stack(self) -> traceback.StackSummary:
        """Return the stack at which the task is stuck: its own `await`, or the code that has the thread."""
        frame = sys._current_frames().get(self._worker.thread.ident or 0)
        if frame and asyncio.current_task(self._worker.loop):
            return traceback.extract_stack(frame)
        frames, awaited = [], self._task and self._task.get_coro()
        while isinstance(awaited, CoroutineType) and awaited.cr_frame:
            frames.append((awaited.cr_frame, awaited.cr_frame.f_lineno))
            awaited = awaited.cr_await
        return traceback.StackSummary.extract(iter(frames))

    def cancel(self) -> None:
        self._cancelled = True
        if self._task and not self.outcome.done():
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                self._worker.loop.call_soon_threadsafe(self._task.cancel)
            asyncio.get_running_loop().call_later(_YIELD_SECONDS, self._interrupt_thread)

    def _interrupt_thread(self) -> None:
        """Raise in a loop that has no `await`. It would never see a cancellation, and slow every thread."""
        if self._task and asyncio.current_task(self._worker.loop) is self._task:
            thread = ctypes.c_ulong(self._worker.thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(asyncio.CancelledError))

    async def _run(self, work: Callable[[], Awaitable[T]]) -> T:
        self._task = asyncio.current_task()
        try:
            if self._cancelled:
                raise asyncio.CancelledError
            return await work()
        except BaseException as error:  # noqa: BLE001 - it is raised again on the other side
            raise Raised(error) from None
