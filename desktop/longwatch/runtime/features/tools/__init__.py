"""The basic tools: reading, changing and searching files, commands, fetching, and asking the user."""

from longwatch.runtime.features.terminals.service import TerminalService
from longwatch.runtime.kernel import Kernel
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.tools.ask_user import AskUser
from longwatch.tools.background import Background
from longwatch.tools.change import Edit, Write
from longwatch.tools.fetch import Fetch
from longwatch.tools.read import Read
from longwatch.tools.search import Find, Grep
from longwatch.tools.shell import Shell


def setup(kernel: Kernel, sandboxes: Sandboxes, terminals: TerminalService) -> None:
    background = Background(terminals)
    shell = Shell(sandboxes, background, kernel.events.publish, kernel.keys.mask)
    kernel.tools.add(Read(), Write(), Edit(), shell, background, Grep(), Find(), Fetch(), AskUser())
