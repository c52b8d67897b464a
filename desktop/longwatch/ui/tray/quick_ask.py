"""A small composer that floats over whatever the user is doing."""

import re
from typing import Final

from PySide6.QtCore import QEvent, QPoint, Qt, Signal
from PySide6.QtGui import QCursor, QGuiApplication, QMouseEvent
from PySide6.QtWidgets import QDialog, QLayout

from longwatch.core import wording
from longwatch.ui.composer.editor import Editor
from longwatch.ui.kit.controls import Line, button, icon_button, set_tab_order, tooltip
from longwatch.ui.kit.icons import Glyph, icon
from longwatch.ui.kit.layout import Stretch, beside, named_frame, stack
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.window_memory import WindowMemory

_WIDTH: Final = 150 * GRID
_MOST_COPIED: Final = 200_000


class QuickAsk(QDialog):
    """Closing it keeps the draft, but not what was taken from the clipboard."""

    asked = Signal(str)

    def __init__(self, theme: Theme, memory: WindowMemory) -> None:
        super().__init__(None, Qt.WindowType.FramelessWindowHint | Qt.WindowType.WindowStaysOnTopHint)
        self.setWindowTitle("Quick ask - Longwatch")
        self.setObjectName("quickAsk")
        self._memory = memory
        self._copied = ""
        self._awaits_clipboard = False
        self._editor = Editor()
        self._editor.set_text(memory.habits.quick_draft)
        self._about, self._excerpt = Line(look="muted"), Line(look="muted")
        self._send = button("Send", self._submit, "primary")
        self._send.setToolTip(tooltip("Send (Enter). Shift+Enter breaks the line."))
        self._clipboard = named_frame("copied")
        self._lay_out(theme)
        self._editor.entered.connect(self._submit)
        self._editor.textChanged.connect(self._save_draft_and_refresh)
        self._save_draft_and_refresh()

    def present(self, about: str, *, about_clipboard: bool) -> None:
        self._about.setText(about)
        self._detach_clipboard()
        if about_clipboard:
            self._attach_clipboard()
        if self.isHidden():
            screen = (QGuiApplication.screenAt(QCursor.pos()) or self.screen()).availableGeometry()
            self.move(screen.topLeft() + QPoint((screen.width() - _WIDTH) // 2, screen.height() // 4))
        self.show()
        self.raise_()
        self.activateWindow()

    def changeEvent(self, event: QEvent) -> None:
        """On activation, read the clipboard again if it seemed empty before."""
        # On Wayland only the active window may read the clipboard.
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow() and self._awaits_clipboard:
            self._attach_clipboard()
            self._awaits_clipboard = False
        super().changeEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.windowHandle().startSystemMove()

    def _attach_clipboard(self) -> None:
        text = QGuiApplication.clipboard().text()
        size = wording.count(len(text), "character")
        self._awaits_clipboard = not text
        if not text.strip():
            self._excerpt.setText("The clipboard holds no text.")
        elif len(text) > _MOST_COPIED:
            self._excerpt.setText(f"The clipboard is left out: {size} are too many for a message.")
        else:
            self._copied = text
            self._excerpt.setText(f"{size} · {wording.one_line(text, 120)}")
            self._editor.show_hint("Ask about the clipboard")
        self._clipboard.show()
        self._save_draft_and_refresh()

    def _detach_clipboard(self) -> None:
        self._copied, self._awaits_clipboard = "", False
        self._editor.show_hint("Ask for anything")
        self._editor.setFocus()
        self._clipboard.hide()
        self._save_draft_and_refresh()

    def _save_draft_and_refresh(self) -> None:
        self._memory.habits.quick_draft = self._editor.text()
        self._memory.save_soon()
        self._send.setEnabled(bool(self._editor.text().strip() or self._copied))

    def _submit(self) -> None:
        if self._send.isEnabled():
            question = self._editor.text().strip() or "Explain this."
            self.asked.emit(f"{question}\n\n{_as_code_block(self._copied)}" if self._copied else question)
            self._editor.clear()
            self.accept()

    def _lay_out(self, theme: Theme) -> None:
        drop = icon_button(icon(theme, "x"), "Leave the clipboard out", self._detach_clipboard)
        copied = (Glyph(theme, "copy"), Stretch(self._excerpt), drop)
        self._clipboard.setLayout(beside(*copied, margins=(2 * GRID, GRID // 2, GRID // 2, GRID // 2)))
        close = button("Close", self.reject, "quiet")
        close.setToolTip(tooltip("Close, and keep the draft (Esc)"))
        foot = beside(Glyph(theme, "longwatch"), Stretch(self._about), close, self._send)
        foot.setContentsMargins(2 * GRID, 0, 0, 0)
        self.setLayout(whole := stack(self._clipboard, self._editor, foot, margins=(3 * GRID,) * 4))
        whole.setSizeConstraints(QLayout.SizeConstraint.SetNoConstraint, QLayout.SizeConstraint.SetFixedSize)
        self.setFixedWidth(_WIDTH)
        set_tab_order([self._editor, self._send, close, drop])


def _as_code_block(text: str) -> str:
    """Put text in a Markdown code block, whose fence is longer than any backticks in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"
