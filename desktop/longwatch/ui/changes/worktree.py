"""What the card and the dialog about a worktree share."""

from collections.abc import Callable
from functools import partial
from typing import Final

from PySide6.QtWidgets import QPushButton, QWidget

from longwatch.core.invisible import revealed
from longwatch.core.prompts import Prompt
from longwatch.ui.kit.controls import ButtonLook, button, tooltip
from longwatch.ui.kit.dialogs import confirm

IN_WORKTREE: Final = (".",)
"""The paths of a scope that leaves out what the chat changed before it had this worktree."""

_DISCARD: Final = "discard"
_LOOKS: Final[dict[str, ButtonLook]] = {"apply": "primary", "keep": "primary", _DISCARD: "danger"}


def answer_buttons(prompt: Prompt, choose: Callable[[str], object]) -> list[QPushButton]:
    buttons = []
    for option in prompt.options:
        text = option.label + "…" * (option.value == _DISCARD)
        buttons.append(button(text, partial(choose, option.value), _LOOKS.get(option.value, "plain")))
        buttons[-1].setToolTip(tooltip(option.description))
    return buttons


async def is_meant(parent: QWidget, prompt: Prompt, value: str) -> bool:
    """The one answer that cannot be taken back is asked about again."""
    title, what = ("worktree", "All of its work is") if prompt.chat else ("files", "They are")
    text = f"{revealed(prompt.detail)}\n\n{what} deleted for good. This cannot be undone."
    return value != _DISCARD or await confirm(parent, f"Discard the {title}?", text, "Discard", danger=True)
