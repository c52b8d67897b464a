"""When the runtime leaves, and why."""

import asyncio
import os
import time
from collections.abc import Callable, Collection

from longwatch import __version__
from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.runs import Reason
from longwatch.rpc.methods.runtime import Greeting, Hello, StopRuntime
from longwatch.rpc.notices import Stopping
from longwatch.rpc.requests import PROTOCOL
from longwatch.runtime.kernel.event_bus import ClientConnection, EventBus


class Lifecycle:
    def __init__(
        self, hub: EventBus, methods: Collection[str], alerts: Callable[[], tuple[str, ...]]
    ) -> None:
        self.may_idle_out = True
        self.stopped = False
        """Whether it was told to leave and not come back."""
        self._alerts = alerts
        self._hub = hub
        self._methods = methods
        self._reason: asyncio.Future[Reason] = asyncio.get_running_loop().create_future()

    def hello(self, request: Hello, peer: ClientConnection) -> Greeting:
        peer.access = peer.access.at_most(request.access or Level.OWNER)
        if request.protocol != PROTOCOL:
            raise UserError(
                f"The runtime (Longwatch {__version__}) speaks protocol {PROTOCOL}, not {request.protocol}. "
                "Update the older side, then run `longwatch runtime restart`."
            )
        capabilities = tuple(sorted(self._methods))
        return Greeting(
            protocol=PROTOCOL,
            version=__version__,
            pid=os.getpid(),
            time=time.time(),
            access=peer.access,
            capabilities=capabilities,
            alerts=self._alerts() if peer.access.covers(Level.MEMBER) else (),
        )

    def stop(self, request: StopRuntime, access: Level) -> None:
        if not request.restart:
            access.require(Level.OWNER, "Stopping the runtime")
        self.stopped |= not request.restart
        self._hub.publish(Stopping(restart=request.restart))
        self._end(Reason.RUNTIME_RESTART if request.restart else Reason.RUNTIME_STOP)

    def terminate(self) -> None:
        """The computer may be shutting down: clients start no other runtime, but the next one resumes."""
        self.stopped = True
        self._hub.publish(Stopping(restart=False))
        self._end(Reason.RUNTIME_RESTART)

    async def run(self, attend: Callable[[], bool], idle_seconds: float) -> Reason:
        """Wait for the end. `attend` is called now and then, and says whether there is work to stay for."""
        loop = asyncio.get_running_loop()
        last_needed = loop.time()
        while not self._reason.done():
            if attend() or self._hub.peers or not self.may_idle_out:
                last_needed = loop.time()
            elif loop.time() - max(last_needed, self._hub.last_left) >= idle_seconds:
                self._end(Reason.RUNTIME_STOP)
            await asyncio.wait([self._reason], timeout=idle_seconds / 20)
        return self._reason.result()

    def _end(self, reason: Reason) -> None:
        if not self._reason.done():
            self._reason.set_result(reason)
