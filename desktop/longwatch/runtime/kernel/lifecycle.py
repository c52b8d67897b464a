"""The phases of the runtime's start and stop, and when it exits."""

import asyncio
import inspect
import os
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine
from contextlib import ExitStack
from enum import Enum, auto

from longwatch import __version__
from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.runs import Reason
from longwatch.rpc.methods.runtime import Greeting, Hello, StopRuntime
from longwatch.rpc.notices import Stopping
from longwatch.rpc.requests import PROTOCOL
from longwatch.runtime.kernel.event_bus import ClientConnection, EventBus
from longwatch.runtime.kernel.router import Transaction, endpoint


class Phase(Enum):
    STARTING = auto()
    """The last runtime's children are dead, and its runs are about to be recovered."""
    STARTED = auto()
    """The runs are recovered, and clients are about to be served."""
    STOPPING = auto()
    """No new client is served, and the runs are about to be suspended."""
    DISCONNECTING = auto()
    """The runs are suspended. These hooks run at the same time, since each may wait for a process."""
    STOPPED = auto()
    """Nothing works any more. These hooks run in reverse order."""


class Lifecycle:
    """What the features do as the runtime starts and stops, and the methods that greet and stop it."""

    def __init__(self, events: EventBus, methods: Collection[str]) -> None:
        self.may_idle_out = True
        self.stopped = False
        """Whether it was told to exit and not come back."""
        self.background_tasks: list[Callable[[], Coroutine[object, object, None]]] = []
        """Each runs from the phase STARTED, and is cancelled before STOPPING."""
        self.reasons_to_stay: list[Callable[[], bool]] = []
        """The runtime does not exit for being idle while one of these is true."""
        self.loaders: list[Callable[[], Awaitable[object]]] = []
        """Each returns once a feature that loads in the background has done so."""
        self.alert_sources: list[Callable[[], tuple[str, ...]]] = []
        """Each gives warnings for every client that connects, such as about a damaged database."""
        self.resources = ExitStack()
        """What is closed after the event loop has ended."""
        self._events = events
        self._methods = methods
        self._hooks: dict[Phase, list[Callable[[], object]]] = {phase: [] for phase in Phase}
        self._reason: asyncio.Future[Reason] = asyncio.get_running_loop().create_future()

    def add_hook(self, phase: Phase, hook: Callable[[], object]) -> None:
        self._hooks[phase].append(hook)

    async def run_hooks(self, phase: Phase) -> None:
        hooks = self._hooks[phase]
        if phase is Phase.DISCONNECTING:
            await asyncio.gather(*map(_run_hook, hooks))
        else:
            for hook in hooks[::-1] if phase is Phase.STOPPED else hooks:
                await _run_hook(hook)

    async def wait_until_loaded(self) -> None:
        """Return once the tools, commands and checks that plugins add are known."""
        for loader in self.loaders:
            await loader()

    def alerts(self) -> tuple[str, ...]:
        return tuple(alert for source in self.alert_sources for alert in source())

    @endpoint(Transaction.NONE)
    def hello(self, request: Hello, client: ClientConnection) -> Greeting:
        """Greet a client: lower its access if it asks, check its protocol, and list the methods."""
        client.access = client.access.at_most(request.access or Level.OWNER)
        if request.protocol != PROTOCOL:
            raise UserError(
                f"The runtime (Longwatch {__version__}) speaks protocol {PROTOCOL}, not {request.protocol}. "
                "Update the older side, then run `longwatch runtime restart`."
            )
        return Greeting(
            protocol=PROTOCOL,
            version=__version__,
            pid=os.getpid(),
            time=time.time(),
            access=client.access,
            capabilities=tuple(sorted(self._methods)),
            alerts=self.alerts() if client.access.is_at_least(Level.MEMBER) else (),
        )

    @endpoint(Transaction.NONE)
    def stop(self, request: StopRuntime, access: Level) -> None:
        if not request.restart:
            access.require(Level.OWNER, "Stopping the runtime")
        self.stopped |= not request.restart
        self._events.publish(Stopping(restart=request.restart))
        self._request_exit(Reason.RUNTIME_RESTART if request.restart else Reason.RUNTIME_STOP)

    def terminate(self) -> None:
        """Stop on a signal. Clients start no other runtime, but the next one that starts resumes the runs."""
        self.stopped = True
        self._events.publish(Stopping(restart=False))
        self._request_exit(Reason.RUNTIME_RESTART)

    async def wait_for_stop(self, has_work: Callable[[], bool], idle_seconds: float) -> Reason:
        """Wait until told to stop, or until there has been no client and no work for `idle_seconds`."""
        loop = asyncio.get_running_loop()
        last_needed = loop.time()
        while not self._reason.done():
            if has_work() or self._events.clients or not self.may_idle_out:
                last_needed = loop.time()
            elif loop.time() - max(last_needed, self._events.last_left) >= idle_seconds:
                self._request_exit(Reason.RUNTIME_STOP)
            await asyncio.wait([self._reason], timeout=idle_seconds / 20)
        return self._reason.result()

    def _request_exit(self, reason: Reason) -> None:
        if not self._reason.done():
            self._reason.set_result(reason)


async def _run_hook(hook: Callable[[], object]) -> None:
    if inspect.isawaitable(result := hook()):
        await result
