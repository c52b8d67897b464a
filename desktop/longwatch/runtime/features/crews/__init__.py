"""Crews: the workers that an agent starts, their reports, and the messages between them."""

from functools import partial

from longwatch.backends.contract import Backend
from longwatch.library.library import Library
from longwatch.runtime.features.crews import tools
from longwatch.runtime.features.crews.messaging import CrewMessaging
from longwatch.runtime.features.crews.reports import report_end
from longwatch.runtime.features.crews.service import CrewService
from longwatch.runtime.features.crews.worker_wait import WorkerWait
from longwatch.runtime.kernel import Kernel
from longwatch.tools.submit_result import SubmitResultTool


def setup(kernel: Kernel, backend: Backend, library: Library) -> CrewService:
    store, wait = kernel.store, WorkerWait(kernel.store, kernel.slots, kernel.inbox)
    crews = CrewService(store, kernel.runs, library, backend, wait)
    kernel.router.add(crews)
    kernel.tools.add(
        tools.SpawnAgentTool(crews, library),
        SubmitResultTool(store.runs),
        tools.AgentOutputTool(crews),
        tools.CancelAgentTool(crews),
        tools.IrcTool(CrewMessaging(store, crews)),
    )
    kernel.runs.on_end.append(partial(report_end, store))
    kernel.events.listeners.append(wait.update_waiters)
    return crews
