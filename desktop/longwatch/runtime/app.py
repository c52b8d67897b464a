"""Builds the runtime: the kernel, and then each feature after those that it needs."""

from longwatch.runtime.features import (
    agent,
    attachments,
    changes,
    chats,
    crews,
    doctor,
    keep_awake,
    library,
    mcp,
    messages,
    models,
    outside_agents,
    permissions,
    plugin_runs,
    plugins,
    reload,
    restarts,
    runs,
    sandbox,
    schedules,
    settings,
    terminals,
    tools,
    workflows,
    worktrees,
)
from longwatch.runtime.kernel import Kernel
from longwatch.system.keys import KeyChain
from longwatch.system.paths import Paths


def build(paths: Paths, keys: KeyChain) -> Kernel:
    kernel = Kernel(paths, keys)
    settings.setup(kernel)
    permissions.setup(kernel)
    keep_awake.setup(kernel)
    backend = models.setup(kernel)
    skills = library.setup(kernel, backend)
    sandboxes = sandbox.setup(kernel)
    undo = changes.setup(kernel)
    chat_worktrees = worktrees.setup(kernel, sandboxes, undo)
    terminal_service = terminals.setup(kernel, sandboxes, undo)
    tools.setup(kernel, sandboxes, terminal_service)
    servers = mcp.setup(kernel, backend, sandboxes)
    restarter = restarts.setup(kernel, sandboxes, servers)
    programs = outside_agents.setup(kernel, backend, sandboxes)
    stager = attachments.setup(kernel)
    crew = crews.setup(kernel, backend, skills)
    host = plugins.setup(kernel, sandboxes, restarter, crew)
    turns = agent.setup(
        kernel, backend, skills, sandboxes, undo, chat_worktrees, servers, programs, stager, crew, host
    )
    chat_service = chats.setup(kernel, backend, skills, host)
    run_methods = runs.setup(kernel, backend, chat_service)
    workflow_methods = workflows.setup(kernel, skills, chat_worktrees, crew, turns, chat_service, run_methods)
    scheduler = schedules.setup(kernel, chat_service, run_methods)
    plugin_runs.setup(kernel, host, turns, chat_service, run_methods, scheduler)
    messages.setup(kernel, sandboxes, terminal_service, servers, chat_service, run_methods, workflow_methods)
    reload.setup(kernel)
    doctor.setup(kernel)
    return kernel
