"""The basic tools: reading, changing and searching files, commands, fetching, and asking the user."""

from longwatch.runtime.features.terminals.service import TerminalService
from longwatch.runtime.features.tools.background import BackgroundTool
from longwatch.runtime.features.tools.shell import ShellTool
from longwatch.runtime.kernel import Kernel
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.tools.ask_user import AskUserTool
from longwatch.tools.fetch import FetchTool
from longwatch.tools.grep_find import FindTool, GrepTool
from longwatch.tools.read import ReadTool
from longwatch.tools.write_edit import EditTool, WriteTool


def setup(kernel: Kernel, sandboxes: Sandboxes, terminals: TerminalService) -> None:
    background = BackgroundTool(terminals)
    shell = ShellTool(sandboxes, background, kernel.events.publish, kernel.keys.mask)
    kernel.tools.add(ReadTool(), WriteTool(), EditTool(), shell, background)
    kernel.tools.add(GrepTool(), FindTool(), FetchTool(), AskUserTool())
    kernel.subscriptions.snapshot_parts.append(lambda _: {"tools": kernel.tools.built_in_catalog})
