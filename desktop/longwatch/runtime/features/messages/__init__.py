"""What the user types: sending it, trying again, forking a chat, and completing a draft."""

from longwatch.mcp.servers import Servers
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.messages.completion import CompletionMethods
from longwatch.runtime.features.messages.methods import MessageMethods
from longwatch.runtime.features.runs.methods import RunMethods
from longwatch.runtime.features.terminals.service import TerminalService
from longwatch.runtime.features.workflows.methods import WorkflowMethods
from longwatch.runtime.kernel import Kernel
from longwatch.sandbox.sandboxes import Sandboxes


def setup(
    kernel: Kernel,
    sandboxes: Sandboxes,
    terminals: TerminalService,
    servers: Servers,
    chats: ChatService,
    runs: RunMethods,
    workflows: WorkflowMethods,
) -> None:
    store, config, commands = kernel.store, kernel.config, kernel.commands
    kernel.router.add(MessageMethods(store, config, commands, terminals, servers, chats, runs, workflows))
    kernel.router.add(CompletionMethods(commands, config, servers, sandboxes))
