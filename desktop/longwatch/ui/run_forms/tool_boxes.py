"""A tool list as boxes to tick."""

from collections.abc import Collection, Mapping, Sequence
from typing import Final

from PySide6.QtWidgets import QCheckBox, QFrame, QGridLayout

from longwatch.core.tool_lists import EVERY_SERVER, EVERY_SERVER_TO_READ, GROUPS, TOOLS
from longwatch.core.wording import one_line
from longwatch.ui.kit.controls import label, literal, tooltip
from longwatch.ui.kit.layout import stack
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.state import State

_GROUPS: Final = ("files", "inspect")
"""Those with a box, the widest first."""
_COLUMNS: Final = 4
_NARROW_CHARACTERS: Final = 11


class ToolBoxes(QFrame):
    """A group is ticked while all of its tools are. Names that are not offered keep a box of their own."""

    def __init__(self, state: State, entries: Sequence[str]) -> None:
        super().__init__()
        self.setProperty("setup", "card")
        ticked = dict.fromkeys(name for entry in entries for name in GROUPS.get(entry, (entry,)))
        self._boxes: dict[str, QCheckBox] = {}
        self._rows = stack(gap=3 * GRID)
        self._rows.setContentsMargins(3 * GRID // 2, 3 * GRID, 3 * GRID, 3 * GRID)
        self.setLayout(self._rows)
        self._add("Groups", {name: name for name in _GROUPS}, ticked)
        self._add("Tools", {name: name for name in TOOLS}, ticked)
        if added := state.settings.added_tools if state.settings else ():
            self._add("Added tools", {name: name for name in added}, added if "all" in entries else ticked)
        servers = {f"mcp:{name}": name for name in state.config.mcp}
        to_read = {
            name: f"{name.removeprefix('mcp-read:')}, to read"
            for name in ticked
            if name.startswith("mcp-read:")
        }
        every = {EVERY_SERVER: "All servers"}
        self._add(
            "MCP servers", every | servers | to_read | {EVERY_SERVER_TO_READ: "All servers, to read"}, ticked
        )
        if others := {name: name for name in ticked if name not in self._boxes}:
            self._add("Also named", others, ticked)
        for group in _GROUPS:
            self._boxes[group].setToolTip(tooltip(", ".join(GROUPS[group])))
        self._boxes[EVERY_SERVER].setToolTip(tooltip("Also those that are added later"))
        self._boxes[EVERY_SERVER_TO_READ].setToolTip(
            tooltip("Only tools that their server says change nothing")
        )
        self._boxes["spawn_agent"].setToolTip(tooltip("Starts workers, with no more tools than these"))
        if EVERY_SERVER in ticked:
            self._spread(EVERY_SERVER)
        self._settle()

    @property
    def entries(self) -> tuple[str, ...]:
        """The shortest list that says what is ticked."""
        entries: list[str] = []
        covered: set[str] = set()
        for name, box in self._boxes.items():
            if box.isChecked() and not covered.issuperset(GROUPS.get(name, (name,))):
                entries.append(name)
                covered.update(self._members(name))
        return tuple(entries)

    def _add(self, title: str, texts: Mapping[str, str], ticked: Collection[str]) -> None:
        narrow = max(map(len, texts.values())) <= _NARROW_CHARACTERS
        columns, grid = _COLUMNS if narrow else _COLUMNS // 2, QGridLayout()
        grid.setSpacing(2 * GRID)
        for index, (name, text) in enumerate(texts.items()):
            box = self._boxes[name] = QCheckBox(literal(one_line(text, 24)))
            box.setChecked(name in ticked)
            box.setAccessibleName(f"{title}: {text}")
            box.setMinimumWidth(1)
            box.clicked.connect(lambda _=False, name=name: self._spread(name))
            grid.addWidget(box, *divmod(index, columns))
        for column in range(columns):
            grid.setColumnStretch(column, 1)
        heading = label(title, "section")
        heading.setContentsMargins(3 * GRID // 2, 0, 0, 0)
        self._rows.addLayout(stack(heading, grid, gap=GRID))

    def _members(self, name: str) -> Sequence[str]:
        if name == EVERY_SERVER:
            return [each for each in self._boxes if each.startswith(("mcp:", "mcp-read:")) and each != name]
        return GROUPS.get(name, ())

    def _spread(self, name: str) -> None:
        for member in self._members(name):
            self._boxes[member].setChecked(self._boxes[name].isChecked())
        self._settle()

    def _settle(self) -> None:
        for group in _GROUPS:
            self._boxes[group].setChecked(all(self._boxes[tool].isChecked() for tool in GROUPS[group]))
        for server in self._members(EVERY_SERVER):
            self._boxes[server].setEnabled(not self._boxes[EVERY_SERVER].isChecked())
