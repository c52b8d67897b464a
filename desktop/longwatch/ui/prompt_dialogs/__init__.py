"""Prompts that are answered in a dialog, and going from one waiting prompt to the next."""

from typing import TYPE_CHECKING

from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Shell

if TYPE_CHECKING:
    from longwatch.ui.prompt_dialogs.dialog_queue import DialogQueue
    from longwatch.ui.transcript.chat_area import ChatArea


def register(shell: Shell, chat_area: "ChatArea") -> "DialogQueue":
    from longwatch.ui.prompt_dialogs.cards import ClosedPluginCard, DialogCard
    from longwatch.ui.prompt_dialogs.dialog_queue import DialogQueue, has_dialog

    state, queue = shell.state, DialogQueue(shell.frame, shell.state, shell.tabs)
    last_reviewed = ""

    def review(prompt: str) -> None:
        nonlocal last_reviewed
        last_reviewed = prompt
        queue.show(prompt)

    def review_next() -> None:
        prompts = list(state.prompts)
        following = prompts.index(last_reviewed) + 1 if last_reviewed in prompts else 0
        shell.navigator.review_prompt(prompts[following % len(prompts)])

    shell.navigator.open_prompt_dialog.add_handler(queue.show)
    shell.navigator.review_prompt.add_handler(review)
    shell.actions.add(
        WindowAction(
            "run.review", 30, "Review what needs you", review_next, ("Ctrl+J",), lambda: state.prompts
        )
    )
    chat_area.add_prompt_cards(has_dialog, DialogCard)
    chat_area.add_prompt_cards(lambda prompt: prompt.from_plugin, DialogCard, ClosedPluginCard)
    return queue
