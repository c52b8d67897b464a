"""The Changes window: the files that a run or a chat changed, and the diff of the selected one."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Final

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QGuiApplication, QKeySequence, QPainter, QShortcut
from PySide6.QtWidgets import QDialog, QSplitter, QWidget

from longwatch.core.changes import ChangeSet, FileChange, Scope
from longwatch.core.errors import UserError
from longwatch.core.wording import one_line
from longwatch.rpc.methods.changes import DiffChanges, ListChanges
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.changes import labels
from longwatch.ui.changes.cards import FileAndLineTotals
from longwatch.ui.changes.diff_view import DiffView
from longwatch.ui.changes.labels import ChangedItem
from longwatch.ui.changes.undo_dialog import UndoDialog
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.controls import Line, button, column, label, set_tab_order, tooltip
from longwatch.ui.kit.dialogs import run_dialog
from longwatch.ui.kit.fields import ListFilterField, SegmentedControl, named
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, boxed, named_frame, stack
from longwatch.ui.kit.painted_list import PaintedList, paint_text
from longwatch.ui.kit.refetch import Refetch
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, GUTTER, Theme
from longwatch.ui.shell.state import State


class FileList(PaintedList):
    selection_changed = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__("Changed files", QFontMetrics(theme.small).height() + 3 * GRID)
        self.setObjectName("changedFiles")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._theme = theme
        self._items: Sequence[ChangedItem] = ()
        self.selectionModel().currentChanged.connect(self.selection_changed)

    @property
    def selected_item(self) -> ChangedItem | None:
        row = self.currentIndex().row()
        return self._items[row] if 0 <= row < len(self._items) else None

    def show_items(self, items: Sequence[ChangedItem]) -> None:
        """Replace the list. The selected file stays selected, wherever it now is."""
        path, self._items = self.selected_item and self.selected_item.path, items
        self.blockSignals(True)
        self.show_rows([_FileRow(self._theme, each, lambda: self.selected_item) for each in items])
        self._select_row(next((row for row, each in enumerate(items) if each.path == path), 0))
        self.blockSignals(False)
        self.selection_changed.emit()

    def move_selection(self, by: int) -> None:
        self._select_row(min(max(self.currentIndex().row() + by, 0), len(self._items) - 1))

    def _select_row(self, row: int) -> None:
        if row != self.currentIndex().row():
            self.setCurrentIndex(self.model().index(row, 0))


@dataclass(frozen=True)
class _FileRow:
    theme: Theme
    item: ChangedItem
    chosen: Callable[[], ChangedItem | None]

    @property
    def accessible_text(self) -> str:
        item = self.item
        undone = "undone" * (isinstance(item, FileChange) and item.undone)
        parts = (labels.display_path(item.path), labels.describe_change(item), *labels.line_counts([item]))
        return " · ".join(filter(None, (*parts, undone)))

    def paint(self, painter: QPainter, area: QRect, *, hovered: bool, focused: bool) -> None:
        item, colours, small = self.item, self.theme.colours, self.theme.small
        fill = colours.selection if self.chosen() is item else colours.hover if hovered else "transparent"
        painter.setPen(QColor(colours.accent if focused else "transparent"))
        painter.setBrush(QColor(fill))
        painter.drawRoundedRect(area.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
        line, badge = area.adjusted(2 * GRID, 0, -2 * GRID, 0), labels.status_badge(item)
        (bold := QFont(self.theme.code)).setBold(True)
        paint_text(painter, line, badge.letter, bold, vars(colours)[badge.token])
        line.adjust(4 * GRID + 2, 0, 0, 0)
        (added, removed), tag = labels.line_counts([item]), labels.row_tag(item)
        for text, colour in ((removed, colours.bad), (added, colours.good), (tag, colours.muted)):
            if text:
                line.adjust(0, 0, -paint_text(painter, line, text, small, colour, right=True) - 6, 0)
        in_force = isinstance(item, FileChange) and not item.undone
        (font := QFont(small)).setStrikeOut(isinstance(item, FileChange) and item.undone)
        folder, _, name = labels.display_path(item.path).rpartition("/")
        name = QFontMetrics(font).elidedText(name, Qt.TextElideMode.ElideMiddle, line.width())
        taken = paint_text(painter, line, name, font, colours.text if in_force else colours.muted)
        if line.width() - taken > 8 * GRID:
            paint_text(painter, line.adjusted(taken + 2 * GRID, 0, 0, 0), folder, small, colours.muted)


_KEY_REPEAT_SECONDS: Final = 0.1


class FilePane(QWidget):
    """Shows the selected file: how it changed, and its diff."""

    def __init__(self, theme: Theme, link: Link, confirm: Callable[[labels.Direction, Scope], None]) -> None:
        super().__init__()
        self._link, self._open_undo_dialog = link, confirm
        self._scope = Scope()
        self._item: ChangedItem | None = None
        self._activity = RequestStatus(theme)
        self._activity.setContentsMargins(4 * GRID, 2 * GRID, 4 * GRID, 2 * GRID)
        self._diff_loading = Tasks(self, self._activity.fail)
        self._path = Line(look="strong", cut=Qt.TextElideMode.ElideMiddle)
        self._description, self._warning = WrappedText(look="muted"), WrappedText(look="attention")
        self.undo_button = button("", self._open_undo_dialog_for_file)
        self.diff = DiffView(theme)
        self._no_diff_text = WrappedText(look="muted")
        self._no_diff_text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._no_diff_text.setMargin(GUTTER)
        self._head = named_frame("changesBar")
        texts = Stretch(stack(self._path, self._description, self._warning, gap=0))
        self._head.setLayout(beside(texts, self.undo_button, gap=3 * GRID, margins=(4 * GRID, 2 * GRID) * 2))
        parts = (self._head, self._activity, Stretch(self.diff), Stretch(self._no_diff_text))
        self.setLayout(stack(*parts, gap=0))

    def show_item(self, scope: Scope, item: ChangedItem | None) -> None:
        scope = scope.but(paths=(item.path,) if item else ())
        # While a key is held, the runtime is not asked about each file that goes by.
        pause = _KEY_REPEAT_SECONDS if self._activity.is_busy else 0
        self._activity.cancel()
        if scope != self._scope:
            self._diff_loading.cancel()
            self.diff.clear_diff()
        self._scope, self._item = scope, item
        self._no_diff_text.put(instead := labels.no_diff_reason(item) if item else "No file matches.")
        self.diff.setVisible(not instead)
        self._head.setVisible(item is not None)
        self.undo_button.setVisible(isinstance(item, FileChange))
        if item:
            self._path.setText(labels.display_path(item.path))
            self._path.setToolTip(tooltip(labels.display_path(item.path)))
            self._description.put(labels.describe_change(item))
            self._warning.put(labels.undone_or_shared_warning(item))
            self.undo_button.setText(f"{self._direction_for_file.capitalize()} file…")
            if not instead:
                self._activity.run("Comparing…", self._fetch_and_show_diff(item.path, pause))

    @property
    def _direction_for_file(self) -> labels.Direction:
        return "redo" if isinstance(self._item, FileChange) and self._item.undone else "undo"

    def _open_undo_dialog_for_file(self) -> None:
        if isinstance(self._item, FileChange):
            self._open_undo_dialog(self._direction_for_file, self._scope)

    async def _fetch_and_show_diff(self, path: str, pause: float) -> None:
        await asyncio.sleep(pause)
        diff = await self._link.call(DiffChanges(scope=self._scope))
        self._diff_loading.start_replacing("diff", self.diff.show_diff(path, diff))


class ChangesView(QDialog):
    """The window for one scope. The scope always names the chat, even when it names a run."""

    def __init__(self, theme: Theme, state: State, scope: Scope, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme, self._state, self._initial_scope = theme, state, scope
        self._changes: ChangeSet | None = None
        self._failed = self._was_live = False
        self._activity = RequestStatus(theme)
        self._tasks = Tasks(self, self._activity.fail)
        self._listing = Refetch(self._tasks, self._fetch_and_show_changes)
        self._title, self._totals = Line(look="strong"), FileAndLineTotals()
        self._live = label("· still at work", "muted")
        self._whole_chat = SegmentedControl({False: "This run", True: "Whole chat"}, scope.run is None)
        self._files, self._pane = FileList(theme), FilePane(theme, state.link, self._open_undo_dialog)
        self._filter = named(ListFilterField(self._files), "Filter files")
        self._split = QSplitter(childrenCollapsible=False, handleWidth=1)
        self._empty, self._why_empty = QWidget(), WrappedText(look="muted")
        self._gaps = WrappedText(look="attention")
        self._copy = button("Copy patch", lambda: self._activity.run("Copying…", self._copy_patch()), "quiet")
        self._undo = button("Undo all…", lambda: self._open_undo_dialog("undo", self._scope))
        self._redo = button("Redo all…", lambda: self._open_undo_dialog("redo", self._scope))
        self._lay_out()
        self._connect_signals()
        self.setMinimumSize(640, 400)
        room = parent.screen().availableSize().boundedTo(_main_window_size(parent))
        self.resize(QSize(1180, 780).boundedTo(room))
        self._update_title_or_close()
        self._reload()

    @property
    def _scope(self) -> Scope:
        return self._initial_scope.but(run=None) if self._whole_chat.value else self._initial_scope

    def _reload(self) -> None:
        self._changes = None
        self._show_changes()
        self._update_live_state()
        self._listing.restart()

    async def _fetch_and_show_changes(self) -> None:
        try:
            changes = await self._state.link.call(ListChanges(scope=self._scope))
        except UserError as error:
            self._failed = True
            self._activity.fail(str(error))
            return
        if self._failed:
            self._failed = False
            self._activity.clear()
        self._changes = changes
        self._show_changes()

    def _show_changes(self) -> None:
        changes = self._changes or ChangeSet()
        any_file, had_files = bool(changes.files or changes.unkept), not self._split.isHidden()
        self._totals.show_changes(changes, "No changes" if self._changes else "Looking…")
        self._split.setVisible(any_file)
        self._empty.setVisible(self._changes is not None and not any_file)
        has_losses = changes.more or changes.pruned or changes.skipped
        self._gaps.put("\n".join(labels.coverage_gaps(changes)), "attention" if has_losses else "muted")
        self._copy.setVisible(bool(changes.files))
        self._undo.setVisible("undo" in labels.available_directions(changes))
        self._redo.setVisible("redo" in labels.available_directions(changes))
        self._apply_filter()
        if any_file and not had_files and not self._whole_chat.isAncestorOf(self.focusWidget()):
            self._files.setFocus()

    def _apply_filter(self) -> None:
        changes, query = self._changes or ChangeSet(), self._filter.text().strip().casefold()
        items: tuple[labels.ChangedItem, ...] = (*changes.files, *changes.unkept)
        self._files.show_items([each for each in items if query in each.path.casefold()])

    def _show_selected_file(self) -> None:
        self._pane.show_item(self._scope, self._files.selected_item)

    def _on_files_changed(self, chat: str, run: str) -> None:
        if chat in ("", self._initial_scope.chat) and (not run or self._scope.run in (None, run)):
            self._listing.schedule()

    def _update_title_or_close(self) -> None:
        if chat := self._state.chats.get(self._initial_scope.chat or ""):
            self._title.setText(title := one_line(chat.title, 200))
            self.setWindowTitle(f"Changes - {one_line(title, 80).replace('[*]', '[*][*]')}")
        else:
            self.reject()

    def _update_live_state(self) -> None:
        """Show whether the run is still at work, and list the changes again once it has stopped."""
        turn = self._state.turn_of(self._initial_scope.chat)
        live = bool(turn and turn.is_live and self._scope.run in (None, turn.id))
        if self._was_live and not live:  # The runtime sends no notice for `Unkept` changes.
            self._listing.schedule()
        self._was_live = live
        self._live.setVisible(live)
        self._why_empty.put(
            "Files appear here as the agent changes them."
            if live
            else "What the agent changes in the chat’s folder shows here, to review and to undo."
        )

    def _open_undo_dialog(self, direction: labels.Direction, scope: Scope) -> None:
        self._activity.clear()
        self._tasks.start(run_dialog(UndoDialog(self._theme, self._state.link, self, direction, scope)))

    async def _copy_patch(self) -> None:
        QGuiApplication.clipboard().setText(await self._state.link.call(DiffChanges(scope=self._scope)))
        self._activity.succeed("Copied, as a patch that git apply takes.")

    def _focus_filter(self) -> None:
        self._filter.setFocus()
        self._filter.selectAll()

    def _connect_signals(self) -> None:
        self._whole_chat.changed.connect(self._reload)
        self._filter.textChanged.connect(self._apply_filter)
        self._files.selection_changed.connect(self._show_selected_file)
        self._state.files_changed.connect(self._on_files_changed)
        self._state.chats_changed.connect(self._update_title_or_close)
        self._state.runs_changed.connect(self._update_live_state)
        for keys, do in (
            ("Alt+Down", partial(self._files.move_selection, 1)),
            ("Alt+Up", partial(self._files.move_selection, -1)),
            ("Ctrl+F", self._focus_filter),
            ("Ctrl+Z", self._pane.undo_button.click),
            ("Ctrl+W", self.reject),
        ):
            QShortcut(QKeySequence(keys), self).activated.connect(do)

    def _lay_out(self) -> None:
        bar, side, foot = map(named_frame, ("changesBar", "side", "changesFoot"))
        close = button("Close", self.reject)
        margins = (4 * GRID, 3 * GRID, 4 * GRID, 3 * GRID)
        texts = Stretch(stack(self._title, beside(self._totals, self._live, None, gap=GRID), gap=0))
        bar.setLayout(beside(texts, self._whole_chat, gap=3 * GRID, margins=margins))
        self._whole_chat.setVisible(self._initial_scope.run is not None)
        self._filter.setPlaceholderText("Filter files")
        field = beside(self._filter, margins=(0, 0, 3 * GRID, 0))
        side.setLayout(stack(field, self._files, margins=(2 * GRID, 2 * GRID, 0, 0)))
        side.setMinimumWidth(45 * GRID)
        self._split.addWidget(side)
        self._split.addWidget(self._pane)
        self._split.setSizes([2800, 7200])
        self._why_empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        sign = beside(None, Glyph(self._theme, "file-diff", "accent", 8 * GRID), None)
        heading = beside(None, label("No changes to show", "heading"), None)
        self._empty.setLayout(stack(None, sign, heading, self._why_empty, None, gap=3 * GRID))
        self._empty.setContentsMargins(GUTTER, 0, GUTTER, 0)
        buttons = beside(self._copy, None, self._redo, self._undo, close)
        column(foot, margins=margins).addLayout(stack(self._gaps, self._activity, buttons))
        self.setLayout(stack(bar, Stretch(boxed(stack(self._split, self._empty))), foot, gap=0))
        in_pane = (self._pane.diff, self._pane.undo_button)
        set_tab_order([self._filter, self._files, *in_pane, self._copy, self._redo, self._undo, close])
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFocus()


def _main_window_size(widget: QWidget) -> QSize:
    """Return the size of the main window, even from a dialog over it."""
    while above := widget.parentWidget():
        widget = above
    return widget.size()
