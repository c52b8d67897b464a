"""The dialog in which one prompt is answered."""

from functools import partial
from typing import Final

from pydantic import JsonValue
from PySide6.QtCore import QEvent, QSize, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QCloseEvent, QDesktopServices, QGuiApplication, QKeyEvent
from PySide6.QtWidgets import QBoxLayout, QDialog, QLineEdit, QPushButton, QWidget

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.core.prompts import Prompt
from longwatch.rpc.methods.inbox import Answer, Dismiss
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.controls import ButtonLook, Line, button, restyle, tooltip
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.form_inputs import is_submit_key
from longwatch.ui.kit.form_view import FormView
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, boxed, stack
from longwatch.ui.kit.scroll_areas import FitContentScroll
from longwatch.ui.kit.text_boxes import TextBox, add_must_read_box
from longwatch.ui.kit.theme import GRID, GUTTER, Theme
from longwatch.ui.prompt_dialogs.answer_fields import OptionPicker, TextEntry
from longwatch.ui.prompt_dialogs.cards import AddressBox, PromptExpiryCountdown, prompt_heading
from longwatch.ui.shell.frame import is_typing
from longwatch.ui.shell.state import State
from longwatch.ui.transcript.prompt_cards import INPUT_DELAY_MS, closed_reason, is_consent

_WIDTH: Final = 140 * GRID
_TALLEST: Final = 180 * GRID
_REFUSALS: Final = {
    "decline": "Tell the server that you will not give this",
    "cancel": "Tell the server that you have made no choice",
}


class PromptDialog(QDialog):
    """A prompt's dialog. Later leaves the prompt waiting, and keeps what was typed for next time.

    Esc and closing do the same, except that they dismiss a plugin's question in which nothing was entered.
    """

    icon = ""
    """The icon of a subclass, in place of the one for whoever asks."""
    interrupted = Signal(QKeyEvent)
    """The dialog opened by itself just as the user began to type. Carries that key."""
    _ended = Signal()

    def __init__(self, theme: Theme, state: State, prompt: Prompt, parent: QWidget) -> None:
        super().__init__(parent)
        self.prompt = prompt
        self._state, self._link = state, state.link
        self._is_question = prompt.from_plugin and not prompt.wish
        """Whether a plugin asks a plain question, which Enter answers and Esc dismisses."""
        self._automatic = False
        self._closed: Prompt | None = None
        self.setWindowTitle(wording.one_line(prompt_heading(prompt), 80))
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._input_delay = QTimer(self, singleShot=True, interval=INPUT_DELAY_MS)
        self._input_delay.timeout.connect(self._enable_and_focus_answers)
        self._form, self._note = self._make_answer_field(theme), self._denial_field()
        self._activity = RequestStatus(theme)
        self._later = button("Later", self.reject, "quiet")
        self._later.setToolTip(tooltip("Leave it waiting" + ("" if self._is_question else " (Esc)")))
        self._answers = boxed(beside(*self._answer_buttons()))
        self._copy = button("Copy address", self._copy_address, "primary")
        self._lay_out(theme)
        self._copy.hide()
        if isinstance(self._form, FormView | OptionPicker):
            self._form.submitted.connect(self._submit)

    def present(self, over: QWidget, *, automatic: bool) -> None:
        """Open the dialog over a window. Its buttons wait a moment, so a stray key cannot answer."""
        self._automatic = automatic
        self.reparent_to(over)
        if not self.testAttribute(Qt.WidgetAttribute.WA_Resized):
            self.ensurePolished()
            self.resize(_WIDTH, 0)
            self._grow_to_fit()
        self._answers.setEnabled(False)
        self.setFocus()
        if self._form and not automatic:
            self._form.take_focus()
        self.open()
        self._input_delay.start()

    def reparent_to(self, window: QWidget) -> None:
        if window is not self.parentWidget():  # Qt would style every field afresh.
            self.setParent(window, self.windowFlags())

    def withdraw(self, closed: Prompt) -> None:
        """Close because the prompt has closed. If the user has typed, say so instead and keep the text."""
        self._closed = closed
        # It may be our own answer, of which the news comes apart from the result.
        if self._activity.is_busy or self._answers.isHidden():
            return
        if self._is_edited:
            self._end_with_error(closed_reason(closed))
        else:
            self.reject()

    def hasHeightForWidth(self) -> bool:
        return False  # Or else the window could not be smaller than its whole form.

    def minimumSizeHint(self) -> QSize:
        return QSize(105 * GRID, 45 * GRID)

    def event(self, event: QEvent) -> bool:
        """Grow the dialog when its content needs more room."""
        if event.type() == QEvent.Type.LayoutRequest:
            self._grow_to_fit()
        return super().event(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._can_dismiss:
            event.ignore()
            self._send_dismissal()
        else:
            super().closeEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self._can_dismiss:
            if not (self._input_delay.isActive() or event.isAutoRepeat()):
                self._send_dismissal()
        elif self._input_delay.isActive():
            if self._automatic and is_typing(event):
                self.interrupted.emit(event)
            elif not self._automatic and event.key() == Qt.Key.Key_Escape:
                self.reject()
        elif not is_submit_key(event):
            super().keyPressEvent(event)
        elif not event.isAutoRepeat():
            self._handle_enter()

    @property
    def _is_edited(self) -> bool:
        return bool((self._form and self._form.is_edited) or (self._note and self._note.text()))

    @property
    def _can_dismiss(self) -> bool:
        return self._is_question and self.isVisible() and not (self._answers.isHidden() or self._is_edited)

    def _handle_enter(self) -> None:
        if isinstance(focus := self.focusWidget(), QPushButton):
            focus.click()
        elif self._is_question:
            self._submit()
        elif self._note and focus is self._note:
            self._answer("no")

    def _grow_to_fit(self) -> None:
        """Grow for new content, such as an error. Past the height of the window beneath, the body scrolls."""
        beneath = self.parentWidget() or self
        wanted = min(self.heightForWidth(self.width()), _TALLEST, beneath.height() - 2 * GUTTER)
        self.resize(self.width(), max(self.height(), wanted))

    def _enable_and_focus_answers(self) -> None:
        self._answers.setEnabled(True)
        if self.focusWidget() is not self:
            return
        if self._form:
            self._form.take_focus()
        elif self._is_question and not self.prompt.call:  # Enter must not approve a tool call.
            self._answers.findChildren(QPushButton)[-1].setFocus()

    def _submit(self) -> None:
        if self._form and (values := self._form.values()) is not None:
            self._answer(values)

    def _answer(self, value: JsonValue) -> None:
        if not (self._input_delay.isActive() or self._activity.is_busy or self._answers.isHidden()):
            note = self._note.text().strip() if self._note and value == "no" else ""
            answer = Answer(prompt=self.prompt.id, value=value, note=note)
            self._activity.run("Sending your answer…", self._send_request(answer))

    def _send_dismissal(self) -> None:
        if not self._activity.is_busy:
            self._activity.run("Dismissing it…", self._send_request(Dismiss(prompt=self.prompt.id)))

    async def _send_request(self, request: Answer | Dismiss) -> None:
        """Send an answer or dismissal, open any URL in the reply, and close the dialog."""
        try:
            answered = await self._link.call(request)
        except UserError:
            if not self._closed:
                raise
            self._end_with_error(closed_reason(self._closed))
            return
        if answered.url_to_open:
            await self._link.forward_port_of(answered.url_to_open)
        if answered.url_to_open and not QDesktopServices.openUrl(QUrl(answered.url_to_open)):
            self._end_with_error("No browser could be opened. Copy the address and open it yourself.")
            self._copy.show()
            self._copy.setFocus()
        else:
            self.accept()

    def _end_with_error(self, reason: str) -> None:
        """Show why the prompt takes no answer now, and replace the answer buttons with Close."""
        self._activity.fail(reason)
        self._ended.emit()
        self._later.setText("Close")
        self._later.setToolTip("")
        restyle(self._later, "plain")
        if self._answers.isAncestorOf(self.focusWidget()):
            self.setFocus()
        self._answers.hide()
        self._foot.insertWidget(1, self._later)

    def _copy_address(self) -> None:
        QGuiApplication.clipboard().setText(self.prompt.url or "")
        self._activity.succeed("Copied. Paste it into a browser.")

    def _subtitle(self) -> str:
        run = self._state.runs.get(self.prompt.run or "")
        return f"For the run “{wording.one_line(run.title, 200)}”" if run else "Not part of a run"

    def _make_answer_field(self, theme: Theme) -> FormView | OptionPicker | TextEntry | None:
        match self.prompt.kind:
            case "form":
                return FormView(theme, self.prompt.fields)
            case "select" if not self.prompt.about_worktree:
                return OptionPicker(theme, self.prompt)
            case "input":
                return TextEntry(theme, self.prompt)
            case _:
                return None

    def _denial_field(self) -> QLineEdit | None:
        """Make the field for a note that goes with the answer "no", if the prompt takes one."""
        return None

    def _answer_buttons(self) -> list[QPushButton]:
        """The buttons that answer the prompt, with the consenting one last."""
        if isinstance(self._form, OptionPicker | TextEntry):
            return [button("Cancel", self._send_dismissal), button("OK", self._submit, "primary")]
        buttons = []
        for option in sorted(self.prompt.options, key=is_consent):
            look: ButtonLook = "primary" if is_consent(option) else "plain"
            buttons.append(button(reveal_invisible(option.label), partial(self._answer, option.value), look))
            if self._form and option.value in _REFUSALS:
                buttons[-1].setToolTip(tooltip(_REFUSALS[option.value]))
        return [*buttons, button("Submit", self._submit, "primary")] if self._form else buttons

    def _body_layout(self, theme: Theme) -> QBoxLayout:
        prompt = self.prompt
        body = stack(WrappedText(printable(prompt.title).strip(), selectable=True), gap=3 * GRID)
        if prompt.caution:
            sign = Glyph(theme, "triangle-alert", "attention")
            body.addLayout(beside(sign, WrappedText(prompt.caution, "attention")))
        if prompt.url:
            add_must_read_box(body, AddressBox(theme, prompt.text_to_show))
        elif prompt.detail and prompt.from_plugin:
            body.addWidget(WrappedText(printable(prompt.detail).strip(), "muted", selectable=True))
        elif prompt.detail:
            add_must_read_box(body, TextBox(reveal_invisible(prompt.detail), "What would be done"))
        return body

    def _lay_out(self, theme: Theme) -> None:
        prompt = self.prompt
        shape = self.icon or ("puzzle" if prompt.from_plugin else "globe" if prompt.url else "plug")
        words = stack(Line(self.windowTitle(), "strong"), Line(self._subtitle(), "muted"), gap=0)
        head = beside(Glyph(theme, shape, "accent", 6 * GRID), Stretch(words), gap=3 * GRID)
        body = self._body_layout(theme)
        if prompt.closes_at:
            head.addWidget(countdown := PromptExpiryCountdown(prompt.closes_at, self._link.now))
            self._ended.connect(countdown.hide)
        head.setContentsMargins(GUTTER, 5 * GRID, GUTTER, 4 * GRID)
        if self._form and prompt.fields:
            body.addSpacing(GRID)
            body.addWidget(self._form)
        body.addStretch(1)
        scroll = FitContentScroll(body)
        scroll.setObjectName("promptBody")
        scroll.setAccessibleName("Question")
        pinned = self._form if prompt.from_plugin else None

        def make_room_for_bar(_least: int, most: int) -> None:
            bar = scroll.verticalScrollBar().sizeHint().width() if most else 0
            body.setContentsMargins(GUTTER, 4 * GRID, GUTTER - bar, (3 if pinned else 5) * GRID)
            # Its text may be long, with no field in it that Tab would scroll to.
            if prompt.from_plugin or prompt.wish:
                scroll.setFocusPolicy(Qt.FocusPolicy.TabFocus if most else Qt.FocusPolicy.NoFocus)
            if pinned:
                restyle(scroll, "plain" if most else "open")
                pinned.setContentsMargins(GUTTER, 3 * GRID if most else 0, GUTTER, 0)

        make_room_for_bar(0, 0)
        scroll.verticalScrollBar().rangeChanged.connect(make_room_for_bar)
        self._foot = beside(self._later, None, self._answers, self._copy)
        foot = stack(self._activity, self._foot, gap=3 * GRID)
        if self._note:
            foot.insertWidget(1, self._note)
        foot.setContentsMargins(GUTTER, 4 * GRID, GUTTER, 4 * GRID)
        whole = stack(head, scroll, foot, gap=0)
        whole.setStretchFactor(scroll, 1)
        if pinned:  # It stays in sight, however long the question is.
            scroll.setMinimumHeight(12 * GRID)
            whole.insertWidget(2, pinned)
        self.setLayout(whole)
