"""Chooses a run's tools (all, a saved list, or one by one), and saves a tool list under a name."""

from collections.abc import Collection, Mapping, Sequence
from typing import Final

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QFrame, QGridLayout, QLineEdit

from longwatch.core import tool_lists
from longwatch.core.tool_lists import EVERY_SERVER, EVERY_SERVER_TO_READ
from longwatch.core.wording import one_line
from longwatch.rpc.methods.settings import SaveToolList
from longwatch.ui.kit.controls import button, label, literal, tooltip
from longwatch.ui.kit.fields import Dropdown, Form, named, new_name
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, reveal, stack
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.state import State

_COLUMNS: Final = 4
_NARROW_CHARACTERS: Final = 11


class ToolCheckboxes(QFrame):
    """A box for each tool. A group is ticked while all its tools are, and an unknown name keeps a box."""

    def __init__(self, state: State, entries: Sequence[str]) -> None:
        super().__init__()
        self.setProperty("setup", "card")
        self._state, self._given = state, tuple(entries)
        self._boxes: dict[str, QCheckBox] = {}
        self._rows = stack(gap=3 * GRID, margins=(3 * GRID // 2, 3 * GRID, 3 * GRID, 3 * GRID))
        self.setLayout(self._rows)
        self._add_boxes()
        state.settings_changed.connect(self._add_boxes)

    def _add_boxes(self) -> None:
        """Add the boxes once, as soon as the runtime has said which tools it has."""
        state, entries, groups = self._state, self._given, self._state.tools.groups
        if self._boxes or state.settings is None:
            return
        self._groups = {name: tools for name, tools in groups.items() if name not in ("all", "none")}
        ticked = dict.fromkeys(name for entry in entries for name in groups.get(entry, (entry,)))
        self._add_section("Groups", {name: name for name in self._groups}, ticked)
        self._add_section("Tools", {name: name for name in state.tools.entries}, ticked)
        if added := state.settings.added_tools:
            self._add_section(
                "Added tools", {name: name for name in added}, added if "all" in entries else ticked
            )
        servers = {f"mcp:{name}": name for name in state.config.mcp}
        to_read = {
            name: f"{name.removeprefix('mcp-read:')}, to read"
            for name in ticked
            if name.startswith("mcp-read:")
        }
        every = {EVERY_SERVER: "All servers"}
        self._add_section(
            "MCP servers", every | servers | to_read | {EVERY_SERVER_TO_READ: "All servers, to read"}, ticked
        )
        if others := {name: name for name in ticked if name not in self._boxes}:
            self._add_section("Also named", others, ticked)
        hints = {
            **{group: ", ".join(tools) for group, tools in self._groups.items()},
            **state.tools.entries,
            EVERY_SERVER: "Also those that are added later",
            EVERY_SERVER_TO_READ: "Only tools that their server says change nothing",
        }
        for name, hint in hints.items():
            self._boxes[name].setToolTip(tooltip(hint))
        if EVERY_SERVER in ticked:
            self._copy_tick_to_members(EVERY_SERVER)
        self._update_group_boxes()

    @property
    def entries(self) -> tuple[str, ...]:
        """The shortest tool list that covers the ticked boxes."""
        entries: list[str] = []
        covered: set[str] = set()
        for name, box in self._boxes.items():
            if box.isChecked() and not covered.issuperset(self._groups.get(name, (name,))):
                entries.append(name)
                covered.update(self._members_of(name))
        return tuple(entries) if self._boxes else self._given

    def _add_section(self, title: str, texts: Mapping[str, str], ticked: Collection[str]) -> None:
        narrow = max(map(len, texts.values())) <= _NARROW_CHARACTERS
        columns, grid = _COLUMNS if narrow else _COLUMNS // 2, QGridLayout()
        grid.setSpacing(2 * GRID)
        for index, (name, text) in enumerate(texts.items()):
            box = self._boxes[name] = QCheckBox(literal(one_line(text, 24)))
            box.setChecked(name in ticked)
            box.setAccessibleName(f"{title}: {text}")
            box.setMinimumWidth(1)
            box.clicked.connect(lambda _=False, name=name: self._copy_tick_to_members(name))
            grid.addWidget(box, *divmod(index, columns))
        for column in range(columns):
            grid.setColumnStretch(column, 1)
        heading = label(title, "section")
        heading.setContentsMargins(3 * GRID // 2, 0, 0, 0)
        self._rows.addLayout(stack(heading, grid, gap=GRID))

    def _members_of(self, name: str) -> Sequence[str]:
        if name == EVERY_SERVER:
            return [each for each in self._boxes if each.startswith(("mcp:", "mcp-read:")) and each != name]
        return self._groups.get(name, ())

    def _copy_tick_to_members(self, name: str) -> None:
        for member in self._members_of(name):
            self._boxes[member].setChecked(self._boxes[name].isChecked())
        self._update_group_boxes()

    def _update_group_boxes(self) -> None:
        for group, tools in self._groups.items():
            self._boxes[group].setChecked(all(self._boxes[tool].isChecked() for tool in tools))
        for server in self._members_of(EVERY_SERVER):
            self._boxes[server].setEnabled(not self._boxes[EVERY_SERVER].isChecked())


class ToolListForm(TitledPage):
    saved = Signal(str)

    def __init__(self, theme: Theme, state: State, entries: Sequence[str], name: str = "") -> None:
        """Edit the list called `name`, or with no name, save a new one."""
        title = f"Edit {name}" if name else "Save a tool list"
        super().__init__(
            theme, title, "A change reaches every run and schedule that names the list.", back=True
        )
        self._state, self._existing = state, name
        self._name = QLineEdit(name, placeholderText="review")
        self._boxes = ToolCheckboxes(state, entries)
        form = Form()
        form.add("Name", self._name)
        form.show_row(self._name, not name)
        form.add("Tools", self._boxes)
        self.fill(form)
        self.add_cancel_and_save("Save list", self._save)

    async def _save(self) -> None:
        name = self._existing or new_name(self._name, self._state.config.tool_lists)
        await self._state.link.call(SaveToolList(name=name, tools=self._boxes.entries))
        self.saved.emit(name)


_ALL: Final = "all"
_CHOSEN: Final = ""


class ToolFields(Form):
    def __init__(self, theme: Theme, state: State, page: TitledPage, entries: Sequence[str] | None) -> None:
        super().__init__()
        self._theme, self._state, self._page = theme, state, page
        config = state.config
        entries = (_ALL,) if entries is None else entries
        whole = len(entries) == 1 and entries[0] in (_ALL, *config.tool_lists)
        self._source = named(Dropdown[str]({}), "Tools")
        self._boxes = ToolCheckboxes(state, (_ALL,) if whole else entries)
        self._contents = WrappedText(look="muted")
        self._save = button("Save as…", self._open_save_list_form)
        top = beside(Stretch(self._source), self._save)
        self.add("Tools", self._source, within=stack(top, self._contents, self._boxes))
        self._source.activated.connect(self._show_saved_list_or_checkboxes)
        self._source.activated.connect(lambda: reveal(self))
        state.settings_changed.connect(self._show_saved_list_or_checkboxes)
        self._fill_source_dropdown(entries[0] if whole else _CHOSEN)

    @property
    def entries(self) -> tuple[str, ...] | None:
        """The chosen tool list, or None for every tool."""
        source = self._source.value
        return None if source == _ALL else self._boxes.entries if source == _CHOSEN else (source,)

    def _fill_source_dropdown(self, source: str) -> None:
        names = [*self._state.config.tool_lists, source]
        saved = {name: f"Saved list: {name}" for name in names if name not in (_ALL, _CHOSEN)}
        self._source.set_options({_ALL: "All tools", **saved, _CHOSEN: "Only those I choose"})
        self._source.select(source)
        self._show_saved_list_or_checkboxes()

    def _show_saved_list_or_checkboxes(self) -> None:
        saved = self._state.config.tool_lists.get(self._source.value)
        self._contents.put("" if saved is None else tool_lists.in_words(saved))
        for part in (self._boxes, self._save):
            part.setVisible(self._source.value == _CHOSEN)

    def _open_save_list_form(self) -> None:
        form = ToolListForm(self._theme, self._state, self._boxes.entries)
        form.saved.connect(self._fill_source_dropdown)
        self._page.opened.emit(form)
