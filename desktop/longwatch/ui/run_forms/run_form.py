"""The form for a new task, loop, workflow or schedule, and for changing a schedule."""

from collections.abc import Mapping
from enum import StrEnum
from functools import partial
from typing import Final, NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QSizePolicy

from longwatch.core.chats import ChatOptions, as_command
from longwatch.core.runs import DEFAULT_ITERATIONS, MOST_ITERATIONS, Budget
from longwatch.core.schedules import Schedule
from longwatch.rpc.methods.runs import StartRun
from longwatch.rpc.methods.schedules import SaveSchedule
from longwatch.ui.crews.workflow_choice import WorkflowChoice
from longwatch.ui.kit.controls import button, label, typed_in
from longwatch.ui.kit.fields import Form, Segments, named, read, refuse
from longwatch.ui.kit.layout import Text, beside, stack
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.run_forms.amounts import read_count
from longwatch.ui.run_forms.limit_fields import LimitFields
from longwatch.ui.run_forms.option_fields import OptionFields
from longwatch.ui.schedules.timetable import Repeat, Timetable
from longwatch.ui.schedules.timing_fields import TimingFields
from longwatch.ui.shell.state import State


class Kind(StrEnum):
    TASK = "Task"
    LOOP = "Loop"
    WORKFLOW = "Workflow"
    SCHEDULE = "Schedule"


class _Words(NamedTuple):
    meaning: str
    prompt: str
    action: str


_WORDS: Final[Mapping[Kind, _Words]] = {
    Kind.TASK: _Words("Works in the background, in a chat of its own.", "What should it do?", "Start task"),
    Kind.LOOP: _Words(
        "Repeats a prompt until its goal is met.", "What should it do each time?", "Start loop"
    ),
    Kind.WORKFLOW: _Words("Has workers do it, step by step.", "What should they do?", "Start workflow"),
    Kind.SCHEDULE: _Words("Starts a run by the clock.", "A prompt, or a slash command", "Save schedule"),
}


class RunForm(Page):
    def __init__(
        self,
        theme: Theme,
        state: State,
        options: ChatOptions,
        *,
        kind: Kind = Kind.TASK,
        only_schedule: bool = False,
        old: Schedule | None = None,
    ) -> None:
        title = "Edit schedule" if old else "Add a schedule" if only_schedule else "New run"
        super().__init__(theme, title, back=only_schedule)
        self._link, self._old, self.subject = state.link, old, old.id if old else ""
        self._kind = Segments({each: each.value for each in Kind}, Kind.SCHEDULE if only_schedule else kind)
        self._meaning = Text(look="muted")
        self._prompt = QPlainTextEdit(old.text if old else "", tabChangesFocus=True)
        self._workflow = WorkflowChoice(state)
        self._goal = QLineEdit(placeholderText="Optional, such as: all tests pass")
        self._iterations = named(QLineEdit(str(DEFAULT_ITERATIONS)), "Iterations")
        self._timing = TimingFields(
            state.link,
            old.cron if old else Timetable(Repeat.DAILY).cron,
            old.zone if old else state.settings.zone if state.settings else "",
        )
        self._options = OptionFields(theme, state, self, options)
        self._limits = LimitFields(
            theme, state, self, old.tools if old else None, old.budget if old else Budget()
        )
        self._start = button("", self._submit, "primary")
        self._form = Form()
        self._lay_out()
        self._form.show_row(self._kind, not only_schedule)
        self._kind.changed.connect(self._show_kind)
        self._show_kind()

    def _lay_out(self) -> None:
        self._prompt.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._prompt.document().setDocumentMargin(2)
        self._prompt.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 6 * GRID)
        self._prompt.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self._iterations.setFixedWidth(self.fontMetrics().horizontalAdvance("00,000") + 6 * GRID)
        kinds = beside(self._kind, self._meaning, gap=3 * GRID)
        kinds.setStretchFactor(self._meaning, 1)
        self._form.add("Kind", self._kind, within=kinds)
        self._form.add("Workflow", self._workflow.choice, within=self._workflow)
        self._form.add("Prompt", self._prompt)
        self._form.grow(self._prompt)
        self._form.add(
            "Goal",
            self._goal,
            "A separate model call judges it after each iteration. With no goal, all of them run.",
            within=beside(self._goal, label("at most"), self._iterations, label("iterations")),
        )
        fields = stack(self._form, self._timing, self._options, self._limits, gap=3 * GRID)
        fields.setStretchFactor(self._form, 1)
        self.body.addLayout(fields, 1)
        self.finish_with(button("Cancel", self.left.emit), self._start)
        self.first_field = self._prompt

    def _show_kind(self) -> None:
        kind = self._kind.value
        self._meaning.put(_WORDS[kind].meaning)
        self._prompt.setPlaceholderText(_WORDS[kind].prompt)
        self._start.setText(_WORDS[kind].action)
        self._form.show_row(self._goal, kind is Kind.LOOP)
        self._form.show_row(self._workflow.choice, kind is Kind.WORKFLOW)
        self._timing.setVisible(kind is Kind.SCHEDULE)
        self._limits.explain(loop=kind is Kind.LOOP)
        if not self.activity.busy:
            self.activity.clear()

    def _submit(self) -> None:
        if not self.activity.busy:
            self.activity.run("Saving…" if self._kind.value is Kind.SCHEDULE else "Starting…", self._send())

    async def _send(self) -> None:
        text = typed_in(self._prompt).rstrip()  # A space in front keeps it from being a command.
        if not text:
            refuse(self._prompt, "Write a prompt: what should it do?")
        if self._kind.value is Kind.SCHEDULE:
            await self._link.call(self._schedule(text))
        else:
            await self._link.call(self._run(text))
        self.left.emit()

    def _run(self, text: str) -> StartRun:
        if as_command(text):
            refuse(
                self._prompt,
                "Only a schedule or a chat takes a slash command. As a prompt, start it with a space.",
            )
        until = iterations = None
        if self._kind.value is Kind.LOOP:
            until = self._goal.text().strip() or None
            iterations = read(self._iterations, partial(read_count, most=MOST_ITERATIONS))
        tools, budget = self._limits.limits()
        options = self._options.options
        workflow = self._workflow.name if self._kind.value is Kind.WORKFLOW else None
        return StartRun(
            text=text,
            options=options,
            workflow=workflow,
            until=until,
            iterations=iterations,
            tools=tools,
            budget=budget,
        )

    def _schedule(self, text: str) -> SaveSchedule:
        timing = self._timing.timing()
        tools, budget = self._limits.limits()
        return SaveSchedule(
            schedule=self._old.id if self._old else None,
            text=text,
            cron=timing.cron,
            zone=timing.zone,
            options=self._options.options,
            tools=tools,
            budget=budget,
        )
