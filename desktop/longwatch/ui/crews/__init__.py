"""Workers, crews and workflows in the window."""

from typing import TYPE_CHECKING

from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Shell

if TYPE_CHECKING:
    from longwatch.ui.transcript.chat_area import ChatArea


def register(shell: Shell, chat_area: "ChatArea") -> None:
    from longwatch.ui.crews import cards
    from longwatch.ui.crews.strip_manager import CrewStrips
    from longwatch.ui.crews.worker_bar import WorkerBar
    from longwatch.ui.transcript.rows import CallRow, SenderRow

    def open_parent() -> None:
        if worker := shell.options.worker:
            shell.navigator.open_chat(worker.parent)

    strips = CrewStrips(shell.frame, shell.state, shell.tabs, shell.navigator)
    shell.navigator.open_run.add_handler(lambda run: None if run.terminal else strips.open(run))
    shell.actions.add(
        WindowAction(
            "chat.parent", 110, "Go to the worker’s parent", open_parent, (), lambda: shell.options.worker
        )
    )
    shell.add_widget("banner", WorkerBar(shell.theme, shell.state, shell.tabs, open_parent))
    chat_area.add_card(SenderRow, cards.SenderLine)
    chat_area.add_card(CallRow, cards.WorkerCard, lambda row: row.call.card == "worker")
    chat_area.add_card(CallRow, cards.MessageCard, lambda row: row.call.card == "message")
    chat_area.add_card(CallRow, cards.ReportCard, lambda row: row.call.card == "report")
    chat_area.add_prompt_cards(
        lambda prompt: prompt.is_from_stuck_worker, cards.HelpCard, cards.ClosedHelpCard
    )
