"""Shows an agent's or a plugin's request to restart the sandbox, in its dialog and on its card."""

from functools import partial
from typing import Final

from PySide6.QtWidgets import QLineEdit, QWidget

from longwatch.core import wording
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.core.prompts import Prompt
from longwatch.core.sandbox import Grants, Wish
from longwatch.ui.kit.controls import LONGEST_LINE, isolated, label, tab_button
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.layout import WrappedText, beside, shrinkable_column, stack
from longwatch.ui.kit.text_boxes import TextBox, add_must_read_box, tab_stop_while_scrollable
from longwatch.ui.kit.theme import GRID
from longwatch.ui.transcript.prompt_cards import ClosedCard, PromptCard, is_consent
from longwatch.ui.transcript.rows import PromptRow

_MOST_NAMED: Final = 8


def restart_requester(prompt: Prompt) -> str:
    """Who asks for a sandbox restart: the agent or a plugin."""
    return f"plugin {prompt.origin}" if prompt.from_plugin else "agent"


def requested_grants_text(wish: Wish) -> str:
    """List the grants, one a line. Folders come last, so that many cannot push the network out of sight."""
    added = (*wish.add.but(mounts=()).lines, *Grants(mounts=wish.add.mounts).lines)
    text = "\n".join(f"+ {reveal_invisible(line)}" for line in added)
    return text or "Nothing is added. The container starts afresh."


def make_denial_note_field(prompt: Prompt) -> QLineEdit:
    asker = "plugin" if prompt.from_plugin else "model"
    field = QLineEdit(
        placeholderText=f"If you deny it, tell the {asker} why (optional)", maxLength=LONGEST_LINE
    )
    field.setAccessibleName(f"Note for the {asker}")
    return field


class RestartRequestView(QWidget):
    def __init__(self, prompt: Prompt, *, seen_from_below: bool = False) -> None:
        """Put the asker's reason at the far end, where it cannot push the changes out of sight."""
        super().__init__()
        assert prompt.wish
        self._pausing, self._paused = label(look="section"), WrappedText(selectable=True)
        what = stack(label("What changes", "section"), gap=GRID)
        add_must_read_box(what, TextBox(requested_grants_text(prompt.wish), "What changes", "body"))
        what.addWidget(
            WrappedText(f"For every chat in {reveal_invisible(prompt.wish.folder)}", "muted", selectable=True)
        )
        pauses = stack(self._pausing, self._paused, gap=GRID)
        tab_stop_while_scrollable(reason := TextBox(printable(prompt.detail).strip(), "Reason", "body"))
        whose = f"The {'plugin' if prompt.from_plugin else 'agent'}’s reason"
        why = stack(label(whose, "section"), reason, gap=GRID)
        parts = shrinkable_column(self, spacing=3 * GRID)
        for part in (why, what, pauses) if seen_from_below else (what, pauses, why):
            parts.addLayout(part)
        self.show_pauses(prompt.wish)

    def show_pauses(self, wish: Wish) -> None:
        """List the runs that the restart would pause, and the terminals that it would end."""
        self._pausing.setText(f"Pauses {wording.count(len(wish.pauses), 'run')}" if wish.pauses else "Pauses")
        text = _quoted_titles(wish.pauses) or "No other run."
        if wish.ends:
            text += f"\nEnds {wording.count(len(wish.ends), 'terminal')}: {_quoted_titles(wish.ends)}"
        self._paused.put(text)


def _quoted_titles(titles: tuple[str, ...]) -> str:
    quoted = [f"“{isolated(wording.one_line(title, 60))}”" for title in titles[:_MOST_NAMED]]
    more = len(titles) - len(quoted)
    return ", ".join(quoted) + f" and {more:,} more" * bool(more)


class RestartCard(PromptCard):
    """A request to restart the sandbox, with the same content and answers as its dialog."""

    def _fill(self, prompt: Prompt) -> None:
        self._caution.put(f"The {restart_requester(prompt)} asks", "muted")
        self._wish = RestartRequestView(prompt, seen_from_below=True)
        self._note = make_denial_note_field(prompt)
        self._note.returnPressed.connect(self._deny)
        accept = next(filter(is_consent, prompt.options))
        allow = tab_button(accept.label, partial(self.answer, "yes"), "primary")
        shrinkable_column(self.controls, top=GRID).addLayout(
            beside(allow, tab_button("Deny", self._deny), self._note)
        )
        self.content.addWidget(self._wish)

    def update_row(self, row: PromptRow) -> bool:
        """Update the runs that the restart would pause, which is all that can change. Typed text stays."""
        assert row.prompt.wish
        self.row = row
        self._wish.show_pauses(row.prompt.wish)
        return True

    def _deny(self) -> None:
        self.answer("no", self._note.text().strip())


class ClosedRestartCard(ClosedCard):
    icon = "box"

    def _make_question_widgets(self, title: str) -> list[QWidget]:
        prompt = self.row.prompt
        assert prompt.wish
        # The agent's reason is on its call.
        reason = wording.one_line(printable(prompt.detail), 400) if prompt.from_plugin else ""
        asked = f"The {restart_requester(prompt)} asked: {title} {reason}".strip()
        grants = requested_grants_text(prompt.wish)
        return [TextBox(asked, "Question", "muted"), TextBox(grants, "What changes", "muted")]

    def _answer_text(self) -> str:
        if (prompt := self.row.prompt).answer == "yes":
            return "Accepted."
        return f"Denied: {prompt.note}" if prompt.note else "Denied."
