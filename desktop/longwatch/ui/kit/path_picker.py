"""Choosing a folder or a file on the runtime's disk."""

import re
from urllib.parse import unquote

from PySide6.QtCore import (
    QItemSelectionModel,
    QModelIndex,
    QSize,
    QStringListModel,
    Qt,
)
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QLineEdit,
    QListView,
    QPushButton,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolButton,
    QWidget,
)

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.rpc.methods.settings import ListFolder, Listing
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.controls import button, icon_button, literal
from longwatch.ui.kit.dialogs import run_dialog
from longwatch.ui.kit.fields import ListFilterField, named
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import WrappedText, beside, stack
from longwatch.ui.kit.painted_list import Index
from longwatch.ui.kit.remote_paths import remote
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, ICON, Theme


async def pick_folder(theme: Theme, link: Link, parent: QWidget, start: str | None) -> str | None:
    picker = PathPicker(theme, link, parent, start, suffix=None)
    return picker.picked if await run_dialog(picker) else None


async def pick_file(theme: Theme, link: Link, parent: QWidget, suffix: str) -> str | None:
    picker = PathPicker(theme, link, parent, None, suffix)
    return picker.picked if await run_dialog(picker) else None


def choose_folder_button(theme: Theme, link: Link, tasks: Tasks, field: QLineEdit) -> QPushButton:
    """Make a button that fills `field` with a folder that the user picks."""

    async def pick() -> None:
        if folder := await pick_folder(theme, link, field.window(), field.text()):
            field.setText(folder)

    return button("Choose…", lambda: tasks.start(pick()))


class PathPicker(QDialog):
    """A dialog that picks a file whose name ends in `suffix`, or without a suffix, a folder."""

    def __init__(
        self, theme: Theme, link: Link, parent: QWidget, start: str | None, suffix: str | None
    ) -> None:
        super().__init__(parent)
        self.picked: str | None = None
        self._link, self._suffix = link, suffix
        self._listing: Listing | None = None
        self._paths: list[str] = []
        self._names = QStringListModel(self)
        self._list = named(QListView(uniformItemSizes=True), "Contents of the folder")
        self._icons = _IconDelegate(theme, self._list)
        self._path = named(ListFilterField(self._list), "Path")
        self._hidden = QCheckBox("Show hidden")
        self._empty = WrappedText.overlay_for(self._list)
        self._activity = RequestStatus(theme)
        self._up = icon_button(icon(theme, "arrow-up"), "Up one folder", self._go_up)
        self._choose = button("Choose", self._choose_current_path, "primary")
        self._lay_out(icon_button(icon(theme, "house"), "Home folder", lambda: self._go_to("~")))
        self._list.doubleClicked.connect(self._open_row)
        self._list.selectionModel().selectionChanged.connect(self._update_choose_button)
        self._path.textEdited.connect(self._forget_selection)
        self._hidden.toggled.connect(self._show_listing)
        QShortcut(QKeySequence("Ctrl+L"), self, self._focus_path_field)
        QShortcut(QKeySequence("Ctrl+H"), self, self._hidden.toggle)
        QShortcut(QKeySequence("Alt+Up"), self, self._go_up)
        self._activity.run("Reading the folder…", self._open_start_folder(start or "~"))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Open or choose a path on Enter, choose on Ctrl+Enter, and go up on Backspace."""
        focus = self.focusWidget()
        if event.key() == Qt.Key.Key_Backspace and focus is self._list:
            self._go_up()
        elif event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._choose_current_path()
        elif isinstance(focus, QPushButton | QToolButton):
            focus.click()
        elif self._selected_path() or (focus is self._list and self._paths):
            self._open_row(self._list.currentIndex())
        elif self._listing and self._typed_path() == self._listing.path:
            self._choose_current_path()
        else:
            self._go_to(self._typed_path())

    def _lay_out(self, home: QWidget) -> None:
        where = f" on {self._link.host.target}" if self._link.host else ""
        self.setWindowTitle(f"Choose a {f'{self._suffix} file' if self._suffix else 'folder'}{where}")
        self._list.setModel(self._names)
        self._list.setIconSize(QSize(ICON, ICON))
        self._list.setItemDelegate(self._icons)
        self._list.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self._list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._list.setProperty("setup", "list")
        self._path.setPlaceholderText("Type or paste a path")
        layout = stack(
            beside(self._up, home, self._path, gap=GRID),
            self._list,
            self._activity,
            beside(self._hidden, None, button("Cancel", self.reject), self._choose),
            gap=3 * GRID,
            margins=(4 * GRID,) * 4,
        )
        self.setLayout(layout)
        self.resize(560, 460)
        self._path.setFocus()

    async def _open_start_folder(self, start: str) -> None:
        try:
            await self._load_folder(start)
        except UserError:
            await self._load_folder("~")
            self._select_untouched_path()
            raise
        self._select_untouched_path()

    def _select_untouched_path(self) -> None:
        if not self._path.isModified():
            self._path.selectAll()

    def _go_to(self, path: str, *, choose: bool = False) -> None:
        """Open a folder, or accept a matching file. With `choose`, a picker of folders accepts the folder."""
        self._path.setModified(False)
        self._activity.cancel_and_run("Reading the folder…", self._open_or_choose(path, choose))

    async def _open_or_choose(self, path: str, choose: bool) -> None:
        if self._suffix and path.lower().endswith(self._suffix):
            place = remote(path)
            listing = await self._link.call(ListFolder(path=str(place.parent), suffix=self._suffix))
            whole = str(remote(listing.path) / place.name)
            if whole in listing.files:
                self._accept_path(whole)
                return
            if whole not in listing.folders:
                raise UserError(f"There is no file {place.name} in {listing.path}. Check the path.")
        listing = await self._load_folder(path)
        if choose and not self._suffix:
            self._accept_path(listing.path)

    async def _load_folder(self, path: str) -> Listing:
        listing = await self._link.call(ListFolder(path=path, suffix=self._suffix))
        came_from, self._listing = self._listing and self._listing.path, listing
        if not self._path.isModified():  # What was typed during the wait stays.
            self._path.setText(listing.path)
        self._up.setEnabled(listing.parent is not None)
        self._show_listing()
        if came_from in self._paths:
            index = self._names.index(self._paths.index(came_from))
            self._list.selectionModel().setCurrentIndex(index, QItemSelectionModel.SelectionFlag.NoUpdate)
        return listing

    def _show_listing(self) -> None:
        if not self._listing:
            return
        start, hidden = len(self._listing.path), self._hidden.isChecked()
        names = {path: path[start:].lstrip("/\\") for path in (*self._listing.folders, *self._listing.files)}
        shown = {path: name for path, name in names.items() if hidden or not name.startswith(".")}
        self._paths = list(shown)
        self._icons.folders = sum(path in shown for path in self._listing.folders)
        self._names.setStringList(list(shown.values()))
        self._list.scrollToTop()
        nothing = f"No folders or {self._suffix} files here" if self._suffix else "No folders inside this one"
        self._empty.put("" if shown else f"{nothing}, other than hidden ones." if names else f"{nothing}.")
        self._update_choose_button()

    def _open_row(self, index: QModelIndex) -> None:
        if index.isValid():
            self._go_to(self._paths[index.row()])

    def _go_up(self) -> None:
        if self._listing and self._listing.parent:
            self._go_to(self._listing.parent)

    def _choose_current_path(self) -> None:
        self._go_to(self._selected_path() or self._typed_path(), choose=True)

    def _accept_path(self, path: str) -> None:
        self.picked = path
        self.accept()

    def _selected_path(self) -> str | None:
        return next((self._paths[index.row()] for index in self._list.selectedIndexes()), None)

    def _typed_path(self) -> str:
        """The field's path, without what file managers and terminals put around one."""
        text = self._path.text()
        if self._listing and text == self._listing.path:
            return text
        text = re.sub(r"""\A(["'])(.*)\1\Z""", r"\2", text.strip())
        if text.startswith("file://"):
            text = unquote(text.removeprefix("file://"))
        if self._listing and not text.startswith("~"):
            return str(remote(self._listing.path) / text)
        return text or "~"

    def _focus_path_field(self) -> None:
        self._path.setFocus()
        self._path.selectAll()

    def _forget_selection(self) -> None:
        self._list.selectionModel().clear()
        self._update_choose_button()

    def _update_choose_button(self) -> None:
        selected = self._selected_path()
        if self._suffix:
            self._choose.setEnabled(bool(selected) or self._path.isModified())
        elif selected:
            self._choose.setText(literal(f"Choose “{wording.one_line(remote(selected).name, 24)}”"))
        else:
            self._choose.setText("Choose this folder")


class _IconDelegate(QStyledItemDelegate):
    """Gives rows their icons as they are painted, so a long list costs no more than its names."""

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(parent)
        self.folders = 0
        self._folder, self._file = icon(theme, "folder"), icon(theme, "file", "accent")

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        option.features |= QStyleOptionViewItem.ViewItemFeature.HasDecoration
        option.icon = self._folder if index.row() < self.folders else self._file
