"""One loaded version of a plugin, running on its own thread."""

import asyncio
import contextlib
import inspect
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Final, TypeVar

from longwatch import plugin
from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.plugins import Segment
from longwatch.core.record import JsonObject
from longwatch.runtime.features.plugins import plugin_thread
from longwatch.runtime.features.plugins.context import PluginContext
from longwatch.runtime.features.plugins.declarations import CheckedDeclarations
from longwatch.runtime.features.plugins.discovery import PluginSource
from longwatch.runtime.features.plugins.invocation import CallContext, Invocation, PluginServices
from longwatch.runtime.features.plugins.plugin_thread import PluginFault, PluginThread, Raised, ThreadTask

log = logging.getLogger(__name__)

T = TypeVar("T")

LOAD_SECONDS: Final = 10
_PARTING_SECONDS: Final = 0.5


class RunningPlugin:
    contents: CheckedDeclarations
    config: object = None

    def __init__(
        self, source: PluginSource, services: PluginServices, on_fault: Callable[[str], None]
    ) -> None:
        self.name = source.name
        self._source = source
        self._services = services
        self._on_fault = on_fault
        self._worker = PluginThread(source.name)
        self._tasks: set[asyncio.Task[None]] = set()
        self._calls = 0
        self._retired = False

    async def load(self) -> None:
        self.contents = await self.call(
            "to load", lambda _: maybe_await(CheckedDeclarations(self._source.load())), seconds=LOAD_SECONDS
        )
        self.name = self.contents.plugin.name

    async def validate_settings(self, table: JsonObject) -> object:
        """Validate the plugin's settings, and return them as its config object."""
        return await self.call(
            "to read its settings", lambda _: maybe_await(self.contents.config(table)), seconds=LOAD_SECONDS
        )

    def spawn_declared_tasks(self) -> None:
        for task in self.contents.declared.tasks:
            self.spawn(task)

    def retire(self) -> list[asyncio.Task[None]]:
        """Clear its status segments, cancel its tasks and return them. Its thread ends with its last call."""
        self._retired = True
        self._services.segments.clear(self)
        if not self._calls:
            self._worker.stop()
        return [task for task in self._tasks if task.cancel()]

    def spawn(
        self,
        task: Callable[[plugin.Context], object],
        what: str = "in the background",
        call_context: CallContext | None = None,
        seconds: float | None = None,
    ) -> None:
        async def run() -> None:
            try:
                await self.call(what, partial(call_with_context, task), call_context, seconds)
            except PluginFault:
                pass
            except UserError as error:
                self._on_fault(f"The plugin {self.name} failed {what}: {error}")

        if not self._retired:
            self._tasks.add(running := asyncio.create_task(run()))
            running.add_done_callback(self._tasks.discard)

    def set_segment(self, segment: Segment) -> None:
        if not self._retired:
            self._services.segments.set(self, segment)

    async def call(
        self,
        what: str,
        work: Callable[[plugin.Context], Awaitable[T]],
        call_context: CallContext | None = None,
        seconds: float | None = None,
    ) -> T:
        """Run `work` on the plugin's thread. `what` names it in errors. `seconds` excludes questions."""
        if self._retired and not self._calls:
            # It was replaced while this call waited, as for an approval. Its old thread has gone.
            self._worker = PluginThread(self.name)
        invocation = Invocation(self.name, self._services, call_context or CallContext())
        context = PluginContext(self, invocation)
        piece = ThreadTask(self._worker, lambda: work(context))
        self._calls += 1
        try:
            async with invocation.timeouts.limit(seconds) if seconds else contextlib.nullcontext():
                result: T = await asyncio.shield(piece.outcome)
                return result
        except TimeoutError:
            at = plugin_thread.plugin_location(piece.stack(), self._source.root)
            limit = wording.duration(seconds or 0)
            raise self._report_and_build_fault(what, f"it did not finish within {limit}{at}") from None
        except Raised as raised:
            if isinstance(raised.error, plugin.PluginError):
                raise UserError(self._services.keys.mask(str(raised.error))) from None
            cause = plugin_thread.describe_error(raised.error, self._source.root)
            raise self._report_and_build_fault(what, cause) from None
        except asyncio.CancelledError:
            if invocation.is_asking:  # It is about to get None, and may have something to tidy.
                await asyncio.wait([piece.outcome], timeout=_PARTING_SECONDS)
            raise
        finally:
            piece.cancel()
            self._calls -= 1
            if self._retired and not self._calls:
                self._worker.stop()
            await invocation.close()

    def _report_and_build_fault(self, what: str, cause: str) -> PluginFault:
        words = self._services.keys.mask(f"The plugin {self.name} failed {what}: {cause}.")
        log.warning("%s", words)
        self._on_fault(words)
        return PluginFault(words)


async def call_with_context(function: Callable[[plugin.Context], object], context: plugin.Context) -> Any:
    return await maybe_await(function(context))


async def maybe_await(result: object) -> Any:
    """Return the result of a plugin's function, which may be `async` or not."""
    return await result if inspect.isawaitable(result) else result
