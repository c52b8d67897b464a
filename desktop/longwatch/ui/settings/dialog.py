"""The Settings dialog: a list of the features' pages, beside the one that is chosen."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QListWidget, QListWidgetItem, QStackedWidget, QWidget

from longwatch.rpc.methods.settings import GetSettings
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.kit.cards import Card
from longwatch.ui.kit.controls import button, set_tab_order
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import beside, framed, stack, tab_stops_in_order
from longwatch.ui.kit.pages import PageStack, TitledPage
from longwatch.ui.kit.theme import GRID, ICON, Theme
from longwatch.ui.shell.state import State
from longwatch.ui.shell.window import PageContext, SettingsPage


class SettingsProblemCard(Card):
    """Says why settings cannot be shown or saved. It is hidden while they can."""

    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "triangle-alert", "", colour="attention")
        self._state = state
        self.setProperty("setup", "problem")
        self._retry = button("Try again", self._start_runtime_and_recheck)
        self.add_buttons(self._retry)
        self._retry.setAccessibleName("")
        state.settings_changed.connect(self._refresh)
        state.link_changed.connect(self._refresh)
        self.hide()

    def check(self) -> None:
        """Show the known problem, and have the runtime check whether config.toml has changed."""
        self._refresh()
        self.activity.run("Reading the settings…", self._state.link.call(GetSettings()))

    def _refresh(self) -> None:
        link, settings = self._state.link, self._state.settings
        if link.state is LinkState.DOWN:
            title, detail, action = "The runtime is not running", link.problem, "Start"
        else:
            title, action = "Nothing can be saved until config.toml is fixed", "Read again"
            detail = (settings and settings.problem) or ""
        self.title.put(title)
        self.detail.put(detail)
        self._retry.setText(action)
        self.setVisible(bool(detail))

    def _start_runtime_and_recheck(self) -> None:
        self._state.link.start_runtime()
        self.check()


class SettingsDialog(QDialog):
    """Shows the pages that features registered. Changes take effect at once, so there is no Apply."""

    wrote = Signal(str)
    """The dialog closed, with text for the composer."""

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
        self._pages, self._context = pages, PageContext(theme, state, folder, self._close_and_fill_composer)
        self._stacks_by_row: dict[int, PageStack] = {}
        self._names = names = named(QListWidget(), "Settings pages")
        names.setProperty("setup", "pages")
        names.ensurePolished()  # Rows are measured once, so their padding must be known by then.
        names.setIconSize(QSize(ICON, ICON))
        names.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._stacks = QStackedWidget()
        for each in pages:
            names.addItem(QListWidgetItem(icon(theme, each.icon), each.title))
        names.currentRowChanged.connect(self._build_page_once_and_show)
        names.setCurrentRow([each.name for each in pages].index(page))
        self._problem = SettingsProblemCard(theme, state)
        self._problem.setProperty("setup", "banner")
        self._close = button("Close", self.accept)
        self._content = stack(self._problem, self._stacks, gap=0)
        side = framed("side", stack(names, self._close, margins=(3 * GRID, 4 * GRID, 3 * GRID, 4 * GRID)))
        side.setFixedWidth(self.fontMetrics().averageCharWidth() * 14 + 18 * GRID)
        self.setLayout(beside(side, self._content, gap=0))
        self.setMinimumSize(780, 440)
        self.resize(800, 560)
        self._problem.check()
        names.setFocus()

    def push_page(self, page: TitledPage) -> None:
        """Open a page over the one that is shown."""
        self._current_stack.enter(page)
        page.take_focus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Esc goes back a page before it closes anything, also from the side panel."""
        if not (event.key() == Qt.Key.Key_Escape and self._current_stack.go_back()):
            super().keyPressEvent(event)

    def changeEvent(self, event: QEvent) -> None:
        """Check config.toml again when the dialog becomes the active window."""
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self._problem.check()  # The user may be back from editing the file.
        super().changeEvent(event)

    def focusNextPrevChild(self, forward: bool) -> bool:
        set_tab_order([self._names, *tab_stops_in_order(self._content), self._close])
        return super().focusNextPrevChild(forward)

    @property
    def _current_stack(self) -> PageStack:
        trail = self._stacks.currentWidget()
        assert isinstance(trail, PageStack)
        return trail

    def _build_page_once_and_show(self, row: int) -> None:
        if row not in self._stacks_by_row:
            first = self._pages[row].make(self._context)
            self._stacks_by_row[row] = PageStack(first, self._context.state.form_drafts)
            self._stacks.addWidget(self._stacks_by_row[row])
        self._stacks.setCurrentWidget(self._stacks_by_row[row])

    def _close_and_fill_composer(self, text: str) -> None:
        self.accept()
        self.wrote.emit(text)
