"""The transcript's cards for prompts that have a dialog, and the widgets that both of them show."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Final

from PySide6.QtCore import QTimer
from PySide6.QtGui import QColor, QFont, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QLabel, QWidget

from longwatch.core.invisible_characters import reveal_invisible
from longwatch.core.prompts import Prompt
from longwatch.rpc.methods.inbox import Dismiss
from longwatch.ui.kit.controls import tab_button
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.layout import beside, shrinkable_column
from longwatch.ui.kit.text_boxes import TextBox, add_must_read_box
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.transcript.prompt_cards import ClosedCard, PromptCard
from longwatch.ui.transcript.text_layout import qt_length

_HOST: Final = re.compile(r"[A-Za-z][\w+.-]*://(?:[^/?#]*@)?([^/?#]*)")
"""What stands before an `@` only looks like a host."""


class PromptExpiryCountdown(QLabel):
    def __init__(self, closes_at: float, now: Callable[[], float]) -> None:
        super().__init__()
        self.setProperty("look", "muted")
        self._closes_at, self._now = closes_at, now
        ticks = QTimer(self, interval=250)
        ticks.timeout.connect(self._show_time_left)
        ticks.start()
        self._show_time_left()

    def _show_time_left(self) -> None:
        minutes, seconds = divmod(math.ceil(max(self._closes_at - self._now(), 0)), 60)
        left = f"{minutes}:{seconds:02}" if minutes < 60 else f"{minutes // 60:,} h {minutes % 60} min"
        self.setText(f"Closes in {left}")


class AddressBox(TextBox):
    """A web address in full, with its host highlighted."""

    def __init__(self, theme: Theme, address: str) -> None:
        super().__init__(reveal_invisible(address), "Address")
        self._theme = theme
        self._highlight_host()
        theme.changed.connect(self._highlight_host)

    def _highlight_host(self) -> None:
        if host := _HOST.match(text := self.toPlainText()):
            cursor, look = QTextCursor(self.document()), QTextCharFormat()
            start, end = host.span(1)
            cursor.setPosition(qt_length(text[:start]))
            cursor.setPosition(qt_length(text[:end]), QTextCursor.MoveMode.KeepAnchor)
            look.setFontWeight(QFont.Weight.Bold)
            look.setBackground(QColor(self._theme.colours.selection))
            cursor.setCharFormat(look)


class DialogCard(PromptCard):
    """A card whose button opens the dialog in which the prompt is answered."""

    def _title_text(self) -> str:
        return prompt_heading(self.row.prompt)

    def _fill(self, prompt: Prompt) -> None:
        self.content.addWidget(TextBox(printable(prompt.title).strip(), "Message", "body"))
        if prompt.url:
            add_must_read_box(self.content, AddressBox(self.context.theme, prompt.text_to_show))
        words = "Fill in…" if prompt.fields else "Answer…"
        buttons = [
            tab_button(words, partial(self.context.navigator.open_prompt_dialog, prompt.id), "primary")
        ]
        if prompt.from_plugin:
            buttons.append(tab_button("Dismiss", partial(self.disable_and_send, Dismiss(prompt=prompt.id))))
        line = beside(*buttons, None)
        if prompt.closes_at:
            line.addWidget(PromptExpiryCountdown(prompt.closes_at, self.context.conversation.link.now))
        shrinkable_column(self.controls, top=GRID).addLayout(line)


class ClosedPluginCard(ClosedCard):
    icon = "puzzle"

    def _make_question_widgets(self, title: str) -> list[QWidget]:
        return [TextBox(f"{self.row.prompt.origin}: {title}", "Question", "muted")]


def prompt_heading(prompt: Prompt) -> str:
    if prompt.wish or prompt.about_worktree:
        return prompt.title
    if prompt.from_plugin:
        return f"The plugin {prompt.origin} {'asks' if prompt.state == 'open' else 'asked'}"
    if prompt.kind == "form":
        return f"{prompt.origin} asks for input"
    if prompt.sign_in:
        return f"Sign in to {prompt.origin}"
    return f"{prompt.origin} asks to open a web page" if prompt.url else f"{prompt.origin} asks for approval"
