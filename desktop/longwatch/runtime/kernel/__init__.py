"""The part of the runtime that every feature needs. It imports no feature."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from longwatch.core.doctor import Scope
from longwatch.core.errors import UserError
from longwatch.core.limits import IDLE_EXIT_SECONDS
from longwatch.runtime.kernel.commands import CommandTable
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.connections import serve_client
from longwatch.runtime.kernel.doctor_types import DoctorCheck
from longwatch.runtime.kernel.event_bus import EventBus
from longwatch.runtime.kernel.inbox import Inbox
from longwatch.runtime.kernel.keyring import KeyringMonitor
from longwatch.runtime.kernel.lifecycle import Lifecycle, Phase
from longwatch.runtime.kernel.recovery import recover
from longwatch.runtime.kernel.router import Router
from longwatch.runtime.kernel.slots import Slots
from longwatch.runtime.kernel.subscriptions import Subscriptions
from longwatch.runtime.kernel.supervisor import Supervisor
from longwatch.store.store import Store
from longwatch.system.children import Children
from longwatch.system.keys import KeyChain
from longwatch.system.login_shell import LoginShell
from longwatch.system.paths import Paths
from longwatch.system.sockets import listen, remove_leftover_sockets
from longwatch.tools.tool import Toolbox


class Kernel:
    """Holds the shared parts with which each feature registers, and starts and stops the runtime."""

    def __init__(self, paths: Paths, keys: KeyChain) -> None:
        self.paths = paths
        self.keys = keys
        self.children = Children(paths.identity)
        self.login_shell = LoginShell(self.children)
        self.events = EventBus()
        self.config = Configuration(paths.config_file, self.events.publish, self._has_working_runs)
        self.tools = Toolbox(self.config.current)
        self.store = Store(paths.data, self.events.publish, keys.mask, self.tools.for_clients)
        self.keyring = KeyringMonitor(keys, self.events.publish)
        self.router = Router(self.store, self.keyring.wait_until_loaded)
        self.lifecycle = Lifecycle(self.events, self.router.routes)
        self.subscriptions = Subscriptions(self.store, self.config, self.keyring)
        self.slots = Slots(self.config)
        self.inbox = Inbox(self.store, self.slots, keys.conceal)
        self.runs = Supervisor(self.store, self.config)
        self.commands = CommandTable(self.store, self.lifecycle.wait_until_loaded)
        self.checks: list[Callable[[], Iterable[DoctorCheck]]] = []
        """Each gives some of the doctor's checks."""
        self.reloaders: dict[Scope, Callable[[], Awaitable[str]]] = {}
        """Each reads one scope of `/reload` again, and says how that went."""
        self.lifecycle.alert_sources.append(self.store.alerts)
        self.router.add(self.lifecycle, self.subscriptions, self.inbox, self.commands, self.keyring)

    async def run(self) -> None:
        """Start, serve clients until told to stop or idle for long, and shut down."""
        self.keyring.start()
        await self.children.end_all()
        remove_leftover_sockets(self.paths)
        await self.lifecycle.run_hooks(Phase.STARTING)
        recover(self.store, self.runs)
        await self.lifecycle.run_hooks(Phase.STARTED)
        tasks = [asyncio.create_task(work()) for work in self.lifecycle.background_tasks]
        stop_listening = await listen(self.paths, partial(serve_client, self.router, self.events))
        reason = await self.lifecycle.wait_for_stop(self._tick, IDLE_EXIT_SECONDS)
        stop_listening()
        for task in tasks:
            task.cancel()
        self._save_heartbeat()
        await self.lifecycle.run_hooks(Phase.STOPPING)
        await self.runs.suspend_all(reason)
        await self.lifecycle.run_hooks(Phase.DISCONNECTING)
        await self.runs.suspend_all(reason)  # A client that was still connected may have started one.
        await self.lifecycle.run_hooks(Phase.STOPPED)
        await self.children.end_own_processes()
        self.keys.keyring.close()

    def close(self) -> None:
        """Close the databases, once the event loop has ended."""
        self.lifecycle.resources.close()
        self.store.close()

    def _tick(self) -> bool:
        """Save the heartbeat, and say whether the runtime has work to stay up for."""
        self._save_heartbeat()
        return (
            self.runs.is_busy
            or self.store.journal.has_lock_waiters()
            or any(prompt.run for prompt in self.store.prompts.open())
            or any(is_needed() for is_needed in self.lifecycle.reasons_to_stay)
        )

    def _save_heartbeat(self) -> None:
        if self.runs.is_busy:
            with contextlib.suppress(UserError):  # A disk that fails is reported by the runs themselves.
                self.store.save_heartbeat()

    def _has_working_runs(self) -> bool:
        return any(run.is_live and run.holds_its_chat for run in self.store.runs.unended())
