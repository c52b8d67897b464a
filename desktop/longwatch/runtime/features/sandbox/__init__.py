"""The sandboxes in which commands run: their state, the doctor's check of them, and their cleanup."""

import asyncio
import contextlib
from functools import partial
from pathlib import Path
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.sandbox import SandboxState
from longwatch.rpc.notices import SandboxesNotice
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.doctor_types import CheckResult, DoctorCheck
from longwatch.runtime.kernel.lifecycle import Phase
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.store import Store

_TIDY_SECONDS: Final = 300


class SandboxCleanup:
    def __init__(self, store: Store, sandboxes: Sandboxes) -> None:
        self._store = store
        self._sandboxes = sandboxes
        self._reconfigured = asyncio.Event()

    def invalidate_and_wake(self) -> None:
        self._sandboxes.invalidate()
        self._reconfigured.set()

    async def clean_up_and_rechoose_forever(self) -> None:
        while True:
            try:
                await asyncio.wait_for(self._reconfigured.wait(), _TIDY_SECONDS)
            except TimeoutError:
                with contextlib.suppress(UserError, OSError):
                    await self._remove_unused()
            else:
                self._reconfigured.clear()
                self._sandboxes.publish_state()
                await self._sandboxes.choose()

    async def _remove_unused(self) -> None:
        store = self._store
        if not store.sandboxes.unended_restarts():
            live = (run for run in store.runs.unended() if run.is_live)
            await self._sandboxes.remove_idle({Path(store.chats.get(run.chat).folder) for run in live})
            unended = {Path(store.chats.get(run.chat).folder) for run in store.runs.unended()}
            await self._sandboxes.remove_stale(unended)


def setup(kernel: Kernel) -> Sandboxes:
    def announce(state: SandboxState) -> None:
        kernel.events.publish(SandboxesNotice(sandboxes=state))

    store, config, paths = kernel.store, kernel.config.current, kernel.paths
    sandboxes = Sandboxes(store.sandboxes, config, kernel.children, kernel.login_shell, paths, announce)
    cleanup = SandboxCleanup(store, sandboxes)
    sandboxes.git.listeners.append(partial(_add_git_guard_note, store))
    kernel.config.listeners.append(lambda _: cleanup.invalidate_and_wake())
    kernel.checks.append(lambda: [DoctorCheck("sandbox", "the sandbox", partial(_probe_sandbox, sandboxes))])
    kernel.subscriptions.snapshot_parts.append(lambda _: {"sandboxes": sandboxes.state})
    kernel.lifecycle.add_hook(Phase.STARTING, sandboxes.recover)
    kernel.lifecycle.background_tasks.append(cleanup.clean_up_and_rechoose_forever)
    # A container that was used lately stays, for the next runtime to find.
    kernel.lifecycle.add_hook(Phase.STOPPED, partial(sandboxes.remove_idle, ()))
    return sandboxes


def _add_git_guard_note(store: Store, chat: str, note: Note, tell_model: bool) -> None:
    with store.transaction():
        known = store.chats.get(chat)
        store.journal.append(chat, None, note)
        if tell_model:
            store.chats.put(known.with_news(f"[{note.text}]"))


async def _probe_sandbox(sandboxes: Sandboxes) -> CheckResult:
    sandboxes.invalidate()
    engine, problem, lost = await sandboxes.choose()
    if lost or (problem and engine.confines):
        return CheckResult("error", problem, "Until then each command asks first." * lost)
    if engine.confines and sandboxes.config.engine == "auto" and sandboxes.engines.suggested_fix:
        return CheckResult("warning", f"Commands run in {engine.name}.", sandboxes.engines.suggested_fix)
    if engine.confines:
        return CheckResult("ok", f"Commands run in {engine.name}.")
    return CheckResult(
        "warning",
        f"Commands run with all your rights. {problem or 'The sandbox is turned off.'}",
        "Use bubblewrap, Podman or Docker, or read each command before you allow it.",
    )
