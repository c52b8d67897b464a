"""The "New run" dialog: the form for a task, a loop, a workflow or a schedule, which also edits schedules."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import partial
from pathlib import PurePath
from typing import Final

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QLayout, QLineEdit, QPlainTextEdit, QSizePolicy, QWidget

from longwatch.core import tool_lists, wording
from longwatch.core.chats import ChatOptions, parse_command
from longwatch.core.errors import UserError
from longwatch.core.library import Stock
from longwatch.core.runs import DEFAULT_ITERATIONS, MOST_ITERATIONS, Budget
from longwatch.core.schedules import Schedule
from longwatch.rpc.methods.runs import StartRun
from longwatch.rpc.methods.schedules import SaveSchedule
from longwatch.ui.crews.graph_layout import workflow_outline
from longwatch.ui.kit.controls import button, label, tooltip, typed_in
from longwatch.ui.kit.dialogs import run_dialog
from longwatch.ui.kit.fields import Dropdown, Form, SegmentedControl, named, read, refuse
from longwatch.ui.kit.form_dialog import FormDialog
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, boxed, stack
from longwatch.ui.kit.pages import Collapsible, TitledPage
from longwatch.ui.kit.path_picker import pick_folder
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.run_forms.amounts import read_count
from longwatch.ui.run_forms.budget_fields import BudgetFields
from longwatch.ui.run_forms.timing_fields import Repeat, Timetable, TimingFields
from longwatch.ui.run_forms.tool_lists import ToolFields
from longwatch.ui.settings.welcome import model_page
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import MODES


class WorkflowChoice(QWidget):
    """Chooses a workflow, and says what it does or why it did not load."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self.choice, self._description = Dropdown[str]({}), WrappedText(look="muted")
        self.setLayout(stack(self.choice, self._description, gap=GRID))
        self._list_workflows()
        self.choice.activated.connect(self._show_description)
        state.library_changed.connect(self._list_workflows)

    @property
    def name(self) -> str:
        return self.choice.value if self.choice.count() else "default"

    def _list_workflows(self) -> None:
        """List the workflows, broken ones too: a file is read again at the start, and may be fixed."""
        stock, chosen = self._state.library, self.name
        names = {each.name: each.name for each in stock.workflows}
        self.choice.set_options(
            names | {name: f"{name} (did not load)" for name in _load_errors(stock) if name not in names}
        )
        self.choice.select(chosen)
        self._show_description()

    def _show_description(self) -> None:
        stock = self._state.library
        if workflow := next((each for each in stock.workflows if each.name == self.name), None):
            lines = (workflow.description, workflow_outline(workflow.steps))
            self._description.put("\n".join(wording.one_line(line, 200) for line in lines if line), "muted")
        else:
            self._description.put(_load_errors(stock).get(self.name, ""), "bad")


def _load_errors(stock: Stock) -> dict[str, str]:
    files = ((PurePath(bad.path), bad.cause) for bad in stock.bad_files)
    return {path.stem.lower(): cause for path, cause in files if path.parent.name == "workflows"}


_RECENT: Final = 8


class OptionFields(Form):
    """The fields for a run's folder, model and permission mode."""

    def __init__(self, theme: Theme, state: State, page: TitledPage, options: ChatOptions) -> None:
        super().__init__()
        self._theme, self._state, self._page, self._initial = theme, state, page, options
        self._chats = sorted(state.chats.values(), key=lambda chat: -chat.updated_at)
        self._folder, self._model = Dropdown[str | None]({}), Dropdown[str | None]({})
        self._mode = Dropdown({mode: name for mode, (name, _) in MODES.items()})
        browse = named(button("Choose…", lambda: page.tasks.start(self._pick_folder())), "Choose a folder")
        more = named(button("Choose…", self._pick_model), "Choose a model")
        self._isolated = QCheckBox("Work in a worktree")
        self._isolated.setChecked(bool(options.isolated))
        self._isolated.setObjectName("choice")
        self._isolated.setToolTip(
            tooltip("In a copy of the repository. You apply, keep or discard its work.")
        )
        self._folder.currentIndexChanged.connect(lambda index: self._isolated.setVisible(index > 0))
        self.add(
            "Folder", self._folder, within=stack(_with_button(self._folder, browse), self._isolated, gap=GRID)
        )
        self.add("Model", self._model, within=_with_button(self._model, more))
        self._mode_hint = self.add("Permissions", self._mode)
        self._mode.select(options.mode or state.config.permissions.mode)
        self._mode.activated.connect(self._explain_mode)
        self._fill_folder_dropdown(options.folder or None)
        self._fill_model_dropdown(options.model)
        self._explain_mode()

    @property
    def options(self) -> ChatOptions:
        folder = self._folder.value
        isolated = (self._isolated.isChecked() and folder is not None) or None
        return self._initial.but(
            folder=folder, model=self._model.value, mode=self._mode.value, isolated=isolated
        )

    def _fill_folder_dropdown(self, chosen: str | None) -> None:
        recent = _first_unique(chosen, *(chat.own_folder for chat in self._chats if not chat.scratch))
        self._folder.set_options(
            {None: "Scratch folder", **{each: self._state.short_path(each) for each in recent}}
        )
        self._folder.select(chosen)

    def _fill_model_dropdown(self, chosen: str | None) -> None:
        recent = _first_unique(chosen, self._state.config.model, *(chat.model for chat in self._chats))
        self._model.set_options({None: "The default model", **{each: each for each in recent}})
        self._model.select(chosen)

    def _explain_mode(self) -> None:
        _, meaning = MODES[self._mode.value]
        self._mode_hint.put(meaning)
        self._mode.setAccessibleDescription(meaning)

    async def _pick_folder(self) -> None:
        if folder := await pick_folder(self._theme, self._state.link, self.window(), self._folder.value):
            self._fill_folder_dropdown(folder)

    def _pick_model(self) -> None:
        async def use(model: str) -> None:
            self._fill_model_dropdown(model)

        self._page.opened.emit(model_page(self._theme, self._state, self._model.value, use))


def _first_unique(*names: str | None) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))[:_RECENT]


def _with_button(field: QComboBox, action: QWidget) -> QLayout:
    field.setMinimumContentsLength(6)
    return beside(Stretch(field), action)


class LimitFields(QWidget):
    """A new run's tool list and budget, under a fold."""

    def __init__(
        self, theme: Theme, state: State, page: TitledPage, tools: Sequence[str] | None, budget: Budget
    ) -> None:
        super().__init__()
        self._tools, self.budget = ToolFields(theme, state, page, tools), BudgetFields(budget)
        fields = boxed(stack(self.budget, self._tools, gap=3 * GRID))
        self._fold = Collapsible(theme, "Tools and budget", fields, self._folded_summary)
        self.setLayout(stack(self._fold))

    def read_limits(self) -> tuple[tuple[str, ...] | None, Budget]:
        try:
            return self._tools.entries, self.budget.read_budget()
        except UserError:
            self._fold.unfold()
            raise

    def _folded_summary(self) -> str:
        entries = self._tools.entries
        tools = "All tools" if entries is None else f"Tools: {tool_lists.in_words(entries)}"
        return " · ".join([tools, *(self.budget.typed_amounts or ["no budget"])])


class NewRunKind(StrEnum):
    TASK = "Task"
    LOOP = "Loop"
    WORKFLOW = "Workflow"
    SCHEDULE = "Schedule"


_KIND_TEXTS: Final[Mapping[NewRunKind, tuple[str, str, str]]] = {
    NewRunKind.TASK: ("Works in the background, in a chat of its own.", "What should it do?", "Start task"),
    NewRunKind.LOOP: (
        "Repeats a prompt until its goal is met.",
        "What should it do each time?",
        "Start loop",
    ),
    NewRunKind.WORKFLOW: ("Has workers do it, step by step.", "What should they do?", "Start workflow"),
    NewRunKind.SCHEDULE: ("Starts a run by the clock.", "A prompt, or a slash command", "Save schedule"),
}
"""Each kind's meaning, the placeholder of its prompt, and the text of its button."""


class RunForm(TitledPage):
    def __init__(
        self,
        theme: Theme,
        state: State,
        options: ChatOptions,
        *,
        kind: NewRunKind = NewRunKind.TASK,
        only_schedule: bool = False,
        old: Schedule | None = None,
    ) -> None:
        title = "Edit schedule" if old else "Add a schedule" if only_schedule else "New run"
        super().__init__(theme, title, back=only_schedule)
        self._link, self._old, self.subject = state.link, old, old.id if old else ""
        self._kind = SegmentedControl(
            {each: each.value for each in NewRunKind}, NewRunKind.SCHEDULE if only_schedule else kind
        )
        self._meaning = WrappedText(look="muted")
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
        self._kind.changed.connect(self._show_fields_for_kind)
        self._show_fields_for_kind()

    def _lay_out(self) -> None:
        self._prompt.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._prompt.document().setDocumentMargin(2)
        self._prompt.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 6 * GRID)
        self._prompt.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self._iterations.setFixedWidth(self.fontMetrics().horizontalAdvance("00,000") + 6 * GRID)
        self._form.add("Kind", self._kind, within=beside(self._kind, Stretch(self._meaning), gap=3 * GRID))
        self._form.add("Workflow", self._workflow.choice, within=self._workflow)
        self._form.add("Prompt", self._prompt)
        self._form.stretch_row(self._prompt)
        self._form.add(
            "Goal",
            self._goal,
            "A separate model call judges it after each iteration. With no goal, all of them run.",
            within=beside(self._goal, label("at most"), self._iterations, label("iterations")),
        )
        fields = stack(Stretch(self._form), self._timing, self._options, self._limits, gap=3 * GRID)
        self.body.addLayout(fields, 1)
        self.add_footer_buttons(button("Cancel", self.left.emit), self._start)
        self.first_field = self._prompt

    def _show_fields_for_kind(self) -> None:
        kind = self._kind.value
        meaning, placeholder, action = _KIND_TEXTS[kind]
        self._meaning.put(meaning)
        self._prompt.setPlaceholderText(placeholder)
        self._start.setText(action)
        self._form.show_row(self._goal, kind is NewRunKind.LOOP)
        self._form.show_row(self._workflow.choice, kind is NewRunKind.WORKFLOW)
        self._timing.setVisible(kind is NewRunKind.SCHEDULE)
        self._limits.budget.show_budget_reached_hint(loop=kind is NewRunKind.LOOP)
        if not self.activity.is_busy:
            self.activity.clear()

    def _submit(self) -> None:
        doing = "Saving…" if self._kind.value is NewRunKind.SCHEDULE else "Starting…"
        self.activity.run_if_idle(doing, self._start_or_schedule_run())

    async def _start_or_schedule_run(self) -> None:
        text = typed_in(self._prompt).rstrip()  # A space in front keeps it from being a command.
        if not text:
            refuse(self._prompt, "Write a prompt: what should it do?")
        if self._kind.value is NewRunKind.SCHEDULE:
            await self._link.call(self._validate_and_build_schedule(text))
        else:
            await self._link.call(self._validate_and_build_start(text))
        self.left.emit()

    def _validate_and_build_start(self, text: str) -> StartRun:
        if parse_command(text):
            refuse(
                self._prompt,
                "Only a schedule or a chat takes a slash command. As a prompt, start it with a space.",
            )
        until = iterations = None
        if self._kind.value is NewRunKind.LOOP:
            until = self._goal.text().strip() or None
            iterations = read(self._iterations, partial(read_count, most=MOST_ITERATIONS))
        tools, budget = self._limits.read_limits()
        workflow = self._workflow.name if self._kind.value is NewRunKind.WORKFLOW else None
        return StartRun(
            text=text,
            options=self._options.options,
            workflow=workflow,
            until=until,
            iterations=iterations,
            tools=tools,
            budget=budget,
        )

    def _validate_and_build_schedule(self, text: str) -> SaveSchedule:
        timing = self._timing.read_timing()
        tools, budget = self._limits.read_limits()
        return SaveSchedule(
            schedule=self._old.id if self._old else None,
            text=text,
            cron=timing.cron,
            zone=timing.zone,
            options=self._options.options,
            tools=tools,
            budget=budget,
        )


async def new_run(
    theme: Theme, state: State, parent: QWidget, options: ChatOptions, *, workflow: bool = False
) -> None:
    """Show the dialog that starts a task, loop or workflow, or saves a schedule."""
    form = RunForm(theme, state, options, kind=NewRunKind.WORKFLOW if workflow else NewRunKind.TASK)
    # Where there is room, tall enough to show a schedule's permission mode without scrolling.
    height = min(max(parent.window().height() - 80, 540), 680)
    await run_dialog(FormDialog(parent, form, state.form_drafts, QSize(680, height)))
