"""The pane of one terminal: a header with its command, status and buttons, above its screen."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QApplication, QWidget

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.runs import Run
from longwatch.rpc.methods.runs import StopRun
from longwatch.ui.kit.controls import Line, button, has_focus_within, icon_button, label, restyle, tooltip
from longwatch.ui.kit.icons import Glyph, icon
from longwatch.ui.kit.layout import Stretch, beside, named_frame, stack
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.run_marks import describe_place, terminal_mark
from longwatch.ui.shell.state import State
from longwatch.ui.terminals.card import TerminalRunWatch
from longwatch.ui.terminals.keyboard import Keyboard
from longwatch.ui.terminals.screen import TerminalScreen
from longwatch.ui.terminals.screen_feed import ScreenFeed


class TerminalPane(QWidget):
    dismissed = Signal()
    rerun_requested = Signal(object)
    attach_output_requested = Signal(str)

    def __init__(self, frame: Frame, state: State, run: Run, reserved: Sequence[QKeySequence]) -> None:
        super().__init__()
        theme, show_error = frame.theme, frame.composer.show_error
        self.run, self._state, self._editor = run, state, frame.composer.editor
        self._tasks = Tasks(self, show_error)
        self._feed = ScreenFeed(self, state.link, run.id, show_error)
        self.screen_view = TerminalScreen(theme, self._feed)
        self._keyboard = Keyboard(self.screen_view, self._feed, reserved, show_error)
        self._watch = TerminalRunWatch(self, state.link, run.id)
        self._mark, self._status = Glyph(theme, "terminal", size=14), label(look="muted")
        self._status.setMinimumWidth(1)
        self._detail = label(look="muted", wrap=True)
        self._stop = button("Stop", lambda: self._tasks.start(state.link.call(StopRun(run=run.id))))
        self._again = button("Run again", lambda: self.rerun_requested.emit(self.run))
        self._head = named_frame("terminalHead")
        self._lay_out(theme)
        self.setFocusProxy(self.screen_view)
        self._keyboard.left.connect(self._editor.setFocus)
        self._watch.changed.connect(self._update_run_and_release_focus_if_ended)
        state.runs_changed.connect(self._refresh_run)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._show_focus)
        self._update_header()
        self._refresh_run()

    def _refresh_run(self) -> None:
        self._watch.update_from(self._state.runs)

    def _update_run_and_release_focus_if_ended(self) -> None:
        assert self._watch.run
        was_live, self.run = not self.run.has_ended, self._watch.run
        if was_live and self.run.has_ended and has_focus_within(self) and not self._keyboard.in_mid_line:
            self._editor.setFocus()
        self._update_header()

    def _update_header(self) -> None:
        run, sign = self.run, terminal_mark(self.run)
        self._mark.set_icon(sign.icon, sign.token)
        self._status.setText(f"{sign.meaning} · {describe_place(run, self._state.link)}")
        self._detail.setText(run.detail)
        self._detail.setVisible(bool(run.detail) and run.detail.rstrip(".") != sign.meaning)
        self._stop.setVisible(not run.has_ended)
        self._again.setVisible(run.has_ended)

    def _show_focus(self) -> None:
        restyle(self._head, "focused" if self.screen_view.hasFocus() else "plain")
        self.screen_view.viewport().update()

    async def _add_output_to_message(self) -> None:
        text = await self._feed.fetch_text(*self.screen_view.selection or ())
        if not text.strip():
            raise UserError("There is no output to add.")
        command = self.run.terminal and self.run.terminal.command
        self.attach_output_requested.emit(f"$ {command}\n{text}" if command else text)

    def _lay_out(self, theme: Theme) -> None:
        command = self.run.terminal.title if self.run.terminal else self.run.title
        title = Line(wording.one_line(command, 80), "code")
        title.setToolTip(tooltip(command[:2000]))
        add = button("Add to message", lambda: self._tasks.start(self._add_output_to_message()), "quiet")
        add.setToolTip(tooltip("Attach the selection, or else all of the output, as plain text"))
        hide = icon_button(icon(theme, "x"), "Hide terminal", self.dismissed.emit)
        hide.setToolTip(tooltip("Hide the terminal (Ctrl+`). That never stops it."))
        line = beside(self._mark, Stretch(title), self._status)
        for control in (add, self._stop, self._again, hide):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            line.addWidget(control)
        self._detail.setContentsMargins(14 + 2 * GRID, 0, 0, GRID)
        self._head.setLayout(stack(line, self._detail, gap=0, margins=(3 * GRID, GRID, 2 * GRID, GRID)))
        self.setLayout(stack(self._head, Stretch(self.screen_view), gap=0, margins=(0, 0, 0, 2 * GRID)))
