"""Launching runs, and reading and controlling them."""

from longwatch.backends.contract import Backend
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.runs.commands import RunCommands
from longwatch.runtime.features.runs.launcher import Launcher
from longwatch.runtime.features.runs.methods import RunMethods
from longwatch.runtime.features.runs.missing_folder import MissingFolderWatch
from longwatch.runtime.kernel import Kernel


def setup(kernel: Kernel, backend: Backend, chats: ChatService) -> RunMethods:
    store, watch = kernel.store, MissingFolderWatch(kernel.store, kernel.runs)
    launcher = Launcher(store, kernel.config, kernel.runs, kernel.tools, backend, kernel.paths)
    runs = RunMethods(store, kernel.runs, kernel.config, kernel.events, kernel.inbox, chats, launcher)
    kernel.router.add(runs)
    RunCommands(store, runs).add_to(kernel.commands)
    kernel.events.listeners.append(watch.wake_if_folder_lost)
    kernel.lifecycle.background_tasks.append(watch.resume_runs_forever)
    kernel.lifecycle.reasons_to_stay.append(lambda: bool(watch.runs_waiting_for_folder))
    return runs
