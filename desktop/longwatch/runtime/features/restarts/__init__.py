"""Changing what a folder's sandbox is granted, and restarting it: asking for that, and carrying it out."""

from longwatch.core.chats import Command
from longwatch.mcp.servers import Servers
from longwatch.rpc.methods.sandbox import RestartSandbox
from longwatch.runtime.features.restarts.grant_requests import RestartRequests
from longwatch.runtime.features.restarts.methods import SandboxMethods
from longwatch.runtime.features.restarts.service import RestartRunner, RunPauses
from longwatch.runtime.features.restarts.tools import RequestRestartTool
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.lifecycle import Phase
from longwatch.sandbox.sandboxes import Sandboxes


def setup(kernel: Kernel, sandboxes: Sandboxes, servers: Servers) -> RestartRequests:
    store = kernel.store
    requests, pauses = RestartRequests(store, sandboxes), RunPauses(store, kernel.runs, kernel.config)
    runner = RestartRunner(store, sandboxes, pauses, kernel.config, servers.restart_confined_in)
    kernel.router.add(methods := SandboxMethods(store, sandboxes, requests, runner))
    command = Command(name="restart", summary="Restart the container", needs=RestartSandbox.needs)
    kernel.commands.add_prepared(120, command, methods.choose_engine_and_get_restart_handler)
    kernel.tools.add(RequestRestartTool(requests, sandboxes))
    kernel.inbox.handlers.append(requests)
    kernel.events.listeners.append(requests.refresh_prompts_on_run_change)
    kernel.lifecycle.reasons_to_stay.append(
        lambda: runner.is_busy or any(prompt.wish for prompt in store.prompts.open())
    )
    kernel.lifecycle.add_hook(Phase.STARTED, runner.start)
    kernel.lifecycle.add_hook(Phase.STOPPING, runner.close)
    return requests
