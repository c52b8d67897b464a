"""The Settings window. It only puts the pages side by side."""

from collections.abc import Callable, Mapping
from typing import Final, Literal, TypeAlias

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QFrame, QListWidget, QListWidgetItem, QStackedWidget, QWidget

from longwatch.ui.doctor.page import DoctorPage
from longwatch.ui.kit.controls import button, set_tab_order
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import beside, in_reading_order, stack
from longwatch.ui.kit.pages import Page, Trail
from longwatch.ui.kit.theme import GRID, ICON, Theme
from longwatch.ui.library.page import SkillsPage
from longwatch.ui.mcp.page import ServersPage
from longwatch.ui.models.page import ModelsPage
from longwatch.ui.outside_agents.page import AgentsPage
from longwatch.ui.permissions.page import PermissionsPage
from longwatch.ui.plugins.page import PluginsPage
from longwatch.ui.runs.settings_page import RunsPage
from longwatch.ui.sandbox.page import SandboxPage
from longwatch.ui.schedules.page import SchedulesPage
from longwatch.ui.settings.general_page import GeneralPage
from longwatch.ui.settings.problem_card import Problem
from longwatch.ui.shell.state import State
from longwatch.ui.usage.page import UsagePage

PageName: TypeAlias = Literal[
    "general",
    "models",
    "agents",
    "permissions",
    "sandbox",
    "mcp",
    "skills",
    "plugins",
    "runs",
    "schedules",
    "usage",
    "doctor",
]

_PAGES: Final[Mapping[PageName, tuple[str, str, Callable[[Theme, State], Page]]]] = {
    "general": ("General", "settings", GeneralPage),
    "models": ("Models", "cpu", ModelsPage),
    "agents": ("Agents", "bot", AgentsPage),
    "permissions": ("Permissions", "shield", PermissionsPage),
    "sandbox": ("Sandbox", "box", SandboxPage),
    "mcp": ("MCP servers", "plug", ServersPage),
    "skills": ("Skills", "book-open", SkillsPage),
    "plugins": ("Plugins", "puzzle", PluginsPage),
    "runs": ("Runs", "activity", RunsPage),
    "schedules": ("Schedules", "calendar-clock", SchedulesPage),
    "usage": ("Usage", "gauge", UsagePage),
    "doctor": ("Doctor", "stethoscope", DoctorPage),
}


class SettingsDialog(QDialog):
    """A change takes effect when it is made, so there is nothing to apply on closing."""

    wrote = Signal(str)
    """It closed, with text for the composer."""

    def __init__(
        self, theme: Theme, state: State, parent: QWidget | None, page: PageName = "general", folder: str = ""
    ) -> None:
        """`folder` is the current chat's."""
        super().__init__(parent)
        self.setWindowTitle(f"Settings on {state.link.host.target}" if state.link.host else "Settings")
        self._theme, self._state, self._folder = theme, state, folder
        self._made: dict[int, Trail] = {}
        self._names = names = named(QListWidget(), "Settings pages")
        names.setProperty("setup", "pages")
        names.ensurePolished()  # Rows are measured once, so their padding must be known by then.
        names.setIconSize(QSize(ICON, ICON))
        names.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._trails = pages = QStackedWidget()
        for title, sign, _ in _PAGES.values():
            names.addItem(QListWidgetItem(icon(theme, sign), title))
        names.currentRowChanged.connect(self._turn_to)
        names.setCurrentRow(list(_PAGES).index(page))
        self._problem = Problem(theme, state)
        self._problem.setProperty("setup", "banner")
        self._close = button("Close", self.accept)
        self._content = stack(self._problem, pages, gap=0)
        self.setLayout(beside(self._side(), self._content, gap=0))
        self.setMinimumSize(780, 440)
        self.resize(800, 560)
        self._problem.check()
        names.setFocus()

    def go_on_to(self, page: Page) -> None:
        """Open a page over the one that is shown."""
        self._trail.enter(page)
        page.take_focus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Esc goes back a page before it closes anything, also from the side panel."""
        if not (event.key() == Qt.Key.Key_Escape and self._trail.go_back()):
            super().keyPressEvent(event)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self._problem.check()  # The user may be back from editing the file.
        super().changeEvent(event)

    def focusNextPrevChild(self, forward: bool) -> bool:
        set_tab_order([self._names, *in_reading_order(self._content), self._close])
        return super().focusNextPrevChild(forward)

    @property
    def _trail(self) -> Trail:
        trail = self._trails.currentWidget()
        assert isinstance(trail, Trail)
        return trail

    def _turn_to(self, row: int) -> None:
        """A page is built when it is first wanted."""
        if row not in self._made:
            *_, make = list(_PAGES.values())[row]
            first = make(self._theme, self._state)
            if isinstance(first, ServersPage):
                first.wrote.connect(self.accept)
                first.wrote.connect(self.wrote)
            elif isinstance(first, SandboxPage):
                first.put_first(self._folder)
            elif isinstance(first, AgentsPage):
                first.suggest(self._folder)
            self._made[row] = Trail(first, self._state.form_drafts)
            self._trails.addWidget(self._made[row])
        self._trails.setCurrentWidget(self._made[row])

    def _side(self) -> QFrame:
        side, layout = QFrame(), stack(self._names, self._close)
        side.setProperty("setup", "side")
        side.setFixedWidth(self.fontMetrics().averageCharWidth() * 14 + 18 * GRID)
        side.setLayout(layout)
        layout.setContentsMargins(3 * GRID, 4 * GRID, 3 * GRID, 4 * GRID)
        return side
