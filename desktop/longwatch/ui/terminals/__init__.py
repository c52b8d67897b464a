"""The terminal pane. The runtime keeps each screen, and the pane shows the visible part."""

from typing import TYPE_CHECKING

from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Shell

if TYPE_CHECKING:
    from longwatch.ui.attachments.drop_paste_pick import FileInput
    from longwatch.ui.composer.outbox import Outbox
    from longwatch.ui.terminals.controller import TerminalController
    from longwatch.ui.transcript.chat_area import ChatArea


def register(
    shell: Shell, chat_area: "ChatArea", outbox: "Outbox", intake: "FileInput"
) -> "TerminalController":
    from longwatch.ui.terminals.card import TerminalCard
    from longwatch.ui.terminals.controller import TerminalController
    from longwatch.ui.transcript.rows import TerminalRow

    terminals = TerminalController(shell.frame, shell.state, shell.tabs, shell.options, shell.actions, intake)
    shell.actions.add(
        WindowAction("terminal.toggle", 10, "Go to or hide terminal", terminals.toggle, ("Ctrl+`",)),
        WindowAction("terminal.new", 20, "New terminal", terminals.new_shell),
        WindowAction(
            "terminal.sandbox", 30, "New terminal in the sandbox", lambda: terminals.new_shell(sandboxed=True)
        ),
    )
    shell.navigator.open_run.add_handler(lambda run: terminals.open(run) if run.terminal else None)
    shell.navigator.show_terminal.add_handler(lambda run: terminals.show_run(run, shell.tabs.current.chat))
    shell.navigator.rerun_terminal.add_handler(terminals.run_again)
    outbox.terminal_started.connect(terminals.show_run)
    chat_area.add_card(TerminalRow, TerminalCard)
    return terminals
