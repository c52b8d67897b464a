"""The Settings window. It only puts the pages side by side."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QFrame, QListWidget, QListWidgetItem, QStackedWidget, QWidget

from longwatch.ui.kit.controls import button, set_tab_order
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import beside, in_reading_order, stack
from longwatch.ui.kit.pages import Page, Trail
from longwatch.ui.kit.theme import GRID, ICON, Theme
from longwatch.ui.settings.problem_card import Problem
from longwatch.ui.shell.state import State
from longwatch.ui.shell.window import PageContext, SettingsPage


class SettingsDialog(QDialog):
    """A change takes effect when it is made, so there is nothing to apply on closing."""

    wrote = Signal(str)
    """It closed, with text for the composer."""

    def __init__(
        self,
        theme: Theme,
        state: State,
        parent: QWidget | None,
        pages: Sequence[SettingsPage],
        page: str,
        folder: str = "",
    ) -> None:
        """Open at the page named `page`. `folder` is the current chat's."""
        super().__init__(parent)
        self.setWindowTitle(f"Settings on {state.link.host.target}" if state.link.host else "Settings")
        self._pages, self._context = pages, PageContext(theme, state, folder, self._write_in_composer)
        self._made: dict[int, Trail] = {}
        self._names = names = named(QListWidget(), "Settings pages")
        names.setProperty("setup", "pages")
        names.ensurePolished()  # Rows are measured once, so their padding must be known by then.
        names.setIconSize(QSize(ICON, ICON))
        names.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._trails = QStackedWidget()
        for each in pages:
            names.addItem(QListWidgetItem(icon(theme, each.icon), each.title))
        names.currentRowChanged.connect(self._turn_to)
        names.setCurrentRow([each.name for each in pages].index(page))
        self._problem = Problem(theme, state)
        self._problem.setProperty("setup", "banner")
        self._close = button("Close", self.accept)
        self._content = stack(self._problem, self._trails, gap=0)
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
            first = self._pages[row].make(self._context)
            self._made[row] = Trail(first, self._context.state.form_drafts)
            self._trails.addWidget(self._made[row])
        self._trails.setCurrentWidget(self._made[row])

    def _write_in_composer(self, text: str) -> None:
        self.accept()
        self.wrote.emit(text)

    def _side(self) -> QFrame:
        side, layout = QFrame(), stack(self._names, self._close)
        side.setProperty("setup", "side")
        side.setFixedWidth(self.fontMetrics().averageCharWidth() * 14 + 18 * GRID)
        side.setLayout(layout)
        layout.setContentsMargins(3 * GRID, 4 * GRID, 3 * GRID, 4 * GRID)
        return side
