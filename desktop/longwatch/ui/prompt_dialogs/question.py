"""The parts of a prompt's dialog that say who asks, and what."""

from PySide6.QtWidgets import QBoxLayout

from longwatch.core import wording
from longwatch.core.invisible import revealed
from longwatch.core.prompts import Prompt
from longwatch.ui.kit.controls import Line
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Text, beside, stack
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.prompt_dialogs.address import AddressBox
from longwatch.ui.prompt_dialogs.consent import add_box
from longwatch.ui.prompt_dialogs.words import who
from longwatch.ui.shell.state import State
from longwatch.ui.transcript.boxes import TextBox
from longwatch.ui.transcript.exact import printable


def asker(theme: Theme, state: State, prompt: Prompt, title: str) -> QBoxLayout:
    shape = "puzzle" if prompt.from_plugin else "globe" if prompt.url else "plug"
    ours = "box" if prompt.wish else "git-branch" if prompt.about_worktree else ""
    sign = Glyph(theme, ours or shape, "accent", 6 * GRID)
    head = beside(
        sign, stack(Line(title, "strong"), Line(_whose(state, prompt), "muted"), gap=0), gap=3 * GRID
    )
    head.setStretch(1, 1)
    return head


def question(theme: Theme, prompt: Prompt) -> QBoxLayout:
    body = stack(Text(printable(prompt.title).strip(), selectable=True), gap=3 * GRID)
    if prompt.caution:
        body.addLayout(beside(Glyph(theme, "triangle-alert", "attention"), Text(prompt.caution, "attention")))
    if prompt.url:
        add_box(body, AddressBox(theme, prompt.shown))
    elif prompt.detail and prompt.from_plugin:
        body.addWidget(Text(printable(prompt.detail).strip(), "muted", selectable=True))
    elif prompt.detail:
        add_box(body, TextBox(revealed(prompt.detail), "What would be done"))
    return body


def _whose(state: State, prompt: Prompt) -> str:
    run = state.runs.get(prompt.run or "")
    chat = state.chats.get(prompt.chat or "")
    if chat and prompt.about_worktree:
        return f"“{wording.one_line(chat.title, 200)}”, in {state.short_path(chat.own_folder)}"
    if prompt.about_worktree:
        return "They are neither in your folder nor on a branch"
    if prompt.wish:
        return f"The {who(prompt)} asks" + (f", in “{wording.one_line(chat.title, 200)}”" if chat else "")
    return f"For the run “{wording.one_line(run.title, 200)}”" if run else "Not part of a run"
