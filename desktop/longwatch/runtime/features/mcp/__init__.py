"""MCP servers: keeping them running as configured, offering their tools, and using them by hand."""

from collections.abc import Iterator
from functools import partial

from longwatch.backends.contract import Backend
from longwatch.core import wording
from longwatch.core.chats import Command
from longwatch.core.mcp_servers import ServerState
from longwatch.core.mentions import prompt_command_name, prompt_usage
from longwatch.mcp.launcher import ServerLauncher
from longwatch.mcp.servers import Servers
from longwatch.rpc.notices import KeyringNotice, Notice, ServersNotice
from longwatch.runtime.features.mcp.checks import server_checks
from longwatch.runtime.features.mcp.config_methods import McpConfigMethods
from longwatch.runtime.features.mcp.methods import ManualRequester, McpMethods
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.lifecycle import Phase
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.tools import mcp_tools


def setup(kernel: Kernel, backend: Backend, sandboxes: Sandboxes) -> Servers:
    def announce(states: tuple[ServerState, ...]) -> None:
        kernel.events.publish(ServersNotice(servers=states))

    requester = ManualRequester(kernel.store, kernel.config, backend, kernel.inbox)
    launcher = ServerLauncher(kernel.children, kernel.login_shell, sandboxes)
    servers = Servers(launcher, kernel.login_shell, kernel.keys, kernel.paths.tokens, requester, announce)
    methods = McpMethods(kernel.config, servers, requester)
    kernel.router.add(methods, McpConfigMethods(kernel.config, servers, kernel.keys))
    kernel.commands.add(80, Command(name="mcp", summary="List the MCP servers"), methods.list_for_mcp_command)
    kernel.commands.hints.append(partial(_prompt_commands, servers))
    kernel.tools.add(
        mcp_tools.McpSearchTool(servers),
        mcp_tools.McpListTool(servers),
        mcp_tools.McpDescribeTool(servers),
        mcp_tools.McpCallTool(servers, sandboxes),
        mcp_tools.McpListResourcesTool(servers),
        mcp_tools.McpReadResourceTool(servers),
    )
    kernel.checks.append(partial(server_checks, servers))
    kernel.reloaders["mcp"] = methods.reload
    kernel.config.listeners.append(lambda config: servers.configure(config.mcp))
    kernel.events.listeners.append(partial(_restart_servers_waiting_for_keyring, servers))
    kernel.subscriptions.snapshot_parts.append(lambda _: {"servers": servers.states})
    kernel.lifecycle.add_hook(Phase.DISCONNECTING, servers.close)
    return servers


def _prompt_commands(servers: Servers) -> Iterator[Command]:
    for server in servers.all:
        for prompt in server.catalog.listing.prompts:
            name = prompt_command_name(server.name, prompt.name)
            summary = wording.one_line(prompt.description, 120)
            yield Command(name=name, argument=prompt_usage(prompt), summary=summary, completes=True)


def _restart_servers_waiting_for_keyring(servers: Servers, notice: Notice) -> None:
    if isinstance(notice, KeyringNotice) and not notice.locked:
        for server in servers.all:
            if server.state.problem == "keyring_locked":
                server.restart()
