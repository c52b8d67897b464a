"""What the cards of the crew's tools show under their line, without being opened."""

from collections.abc import Mapping
from typing import Final

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from longwatch.core import wording
from longwatch.core.messages import CallStatus, ToolCall
from longwatch.core.runs import Run
from longwatch.core.tools import Headline, arguments_of, headline
from longwatch.core.workers import SUBMIT
from longwatch.ui.crews.words import doing, name_of, spent_by
from longwatch.ui.kit import controls
from longwatch.ui.kit.controls import Line, button, label, restyle, tooltip
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.run_marks import NEEDS_YOU, mark_of
from longwatch.ui.transcript.boxes import TextBox
from longwatch.ui.transcript.exact import printable
from longwatch.ui.transcript.row_view import Scene, column
from longwatch.ui.transcript.rows import CallRow

_PAD: Final = 3 * GRID


class Foot(QFrame):
    def __init__(self, scene: Scene, row: CallRow) -> None:
        super().__init__()
        self.setObjectName("toolBody")
        self.scene, self.row = scene, row

    def headline(self) -> Headline:
        return headline(self.row.ran)

    def show_row(self, row: CallRow) -> None:
        self.row = row


class _WorkerFoot(Foot):
    """The worker that the call is about, as it stands now."""

    def __init__(self, scene: Scene, row: CallRow) -> None:
        super().__init__(scene, row)
        self._mark, self._name = Glyph(scene.theme, "bullet", size=14), Line(look="section")
        self._doing, self._spent = Line(look="muted"), label(look="muted")
        self._open = button("Open", self._open_worker, "quiet")
        self._open.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        line = controls.row(self, margins=(_PAD - 1, 2, GRID, 2), spacing=2 * GRID)
        for part in (self._mark, self._name, self._doing, self._spent, self._open):
            line.addWidget(part, int(part is self._doing))
        self._watch = scene.conversation.crew_of(row.run)
        self._watch.changed.connect(self._draw)

    def headline(self) -> Headline:
        role, task = (_argument(self.row.ran, name) for name in ("role", "task"))
        return Headline(f"Task for {wording.one_line(role, 40) or 'a worker'}", wording.one_line(task, 200))

    def show_row(self, row: CallRow) -> None:
        super().show_row(row)
        self._draw()

    def _worker(self) -> Run | None:
        row, runs = self.row, self._watch.crew.runs if self._watch.crew else ()
        own = (run for run in runs if run.parent == row.run and run.assignment)
        begun = (run.chat for run in own if run.assignment and run.assignment.key == row.call.id)
        return self._watch.latest_in(row.result.worker if row.result else next(begun, None))

    def _draw(self) -> None:
        worker = self._worker()
        self.setVisible(worker is not None)
        if worker and self._watch.crew:
            mark = mark_of(worker)
            self._mark.change(mark.icon, mark.token)
            self._name.setText(name_of(worker))
            self._doing.setText(doing(worker))
            self._doing.setToolTip(tooltip(doing(worker)))
            restyle(self._doing, "attention" if mark is NEEDS_YOU else "muted")
            self._spent.setText(spent_by(self._watch.crew, worker))
            self._open.setAccessibleName(f"Open {name_of(worker)}")

    def _open_worker(self) -> None:
        if worker := self._worker():
            self.scene.chat_wanted.emit(worker.chat)


class _IrcFoot(Foot):
    """What one agent says to another is prose, and worth more than the end of a line."""

    def __init__(self, scene: Scene, row: CallRow) -> None:
        super().__init__(scene, row)
        self._said = ""
        self._box: TextBox | None = None
        self._column = column(self, sides=_PAD, top=2 * GRID, bottom=2 * GRID - 2)

    def headline(self) -> Headline:
        if _argument(self.row.ran, "op") == "list":
            return Headline("List the crew", "")
        return Headline(f"Message to {wording.one_line(_argument(self.row.ran, 'to'), 60) or 'all'}", "")

    def _words(self) -> str:
        call, result = self.row.ran, self.row.result
        said = _argument(call, "message") or _argument(call, "text")
        waited = _argument(call, "wait") or _argument(call, "timeout")
        return f"{said}\n\n{result.text}" if waited and result and result.status is CallStatus.OK else said

    def show_row(self, row: CallRow) -> None:
        super().show_row(row)
        said = printable(self._words()).strip()
        if said != self._said:
            if self._box:
                self._box.deleteLater()
            self._said, self._box = said, TextBox(said, self.headline().title, "body")
            self._column.addWidget(self._box)
        self.setVisible(bool(said))


class _ResultFoot(Foot):
    """It has only a headline: a report or a question is rows of the transcript."""

    def headline(self) -> Headline:
        asks = _argument(self.row.ran, "outcome") == "needs_input"
        return Headline("Question for you" if asks else "Result", "")

    def show_row(self, row: CallRow) -> None:
        super().show_row(row)
        self.hide()


FEET: Final[Mapping[str, type[Foot]]] = {"spawn_agent": _WorkerFoot, SUBMIT: _ResultFoot, "irc": _IrcFoot}


def _argument(call: ToolCall, name: str) -> str:
    return str(arguments_of(call).get(name) or "")
