"""Scrolling pages with a title, the stack that holds them, and a collapsible section."""

from collections.abc import Awaitable, Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from typing import Final

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QFrame,
    QPushButton,
    QScrollArea,
    QStackedWidget,
    QToolButton,
    QWidget,
)

from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.controls import Line, button, has_focus_within, icon_button, restyle, set_tab_order
from longwatch.ui.kit.form_drafts import FormDraft, FormDrafts
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import (
    Part,
    Stretch,
    WrappedText,
    beside,
    boxed,
    framed,
    reveal,
    stack,
    tab_stops_in_order,
)
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, GUTTER, Theme


class Collapsible(QWidget):
    """A heading that shows or hides the widget under it."""

    def __init__(self, theme: Theme, title: str, content: QWidget, summary: Callable[[], str] = str) -> None:
        """While it is folded, the summary stands beside the heading."""
        super().__init__()
        self._theme, self._content, self._summarise = theme, content, summary
        self._summary = Line(look="muted")
        self._heading = button(title, self._toggle, "quiet")
        self._heading.setProperty("setup", "fold")
        self._heading.setCheckable(True)
        self.setLayout(stack(beside(self._heading, Stretch(self._summary)), content))
        self.unfold(False)

    def unfold(self, unfolded: bool = True) -> None:
        self._heading.setChecked(unfolded)
        self._heading.setIcon(icon(self._theme, "chevron-down" if unfolded else "chevron-right"))
        self._content.setVisible(unfolded)
        self._summary.setText("" if unfolded else self._summarise())

    def _toggle(self) -> None:
        self.unfold(self._heading.isChecked())
        reveal(self)


_WIDEST: Final = 640


class TitledPage(QWidget):
    """A title over scrolling content, with a status line and optional buttons at the foot."""

    opened = Signal(QWidget)
    """Another page is to be shown over this one."""
    left = Signal()
    """The page is finished or cancelled, which drops its draft, or `go_back` was called."""
    restored = Signal()
    """The fields have been filled in from a draft."""

    def __init__(self, theme: Theme, title: str, lead: str = "", *, back: bool = False) -> None:
        super().__init__()
        self.setAccessibleName(title)
        self.activity = RequestStatus(theme)
        self.activity.setContentsMargins(0, 2 * GRID, 0, 4 * GRID)
        self.tasks = Tasks(self, self.activity.fail)
        """For work that shows no progress, such as a dialog."""
        self.lead = WrappedText(lead, "muted")
        self.first_field: QWidget | None = None
        """Gets the focus first. Not a focus proxy, since Tab would then skip all that comes before it."""
        self.subject: Hashable | None = ""
        """What the page edits, to tell its draft from others of that title. With None, it keeps no draft."""
        self._primary: QPushButton | None = None
        self._draft: FormDraft | None = None
        self._notice: QFrame | None = None
        self._unfinished = False
        self.left.connect(self.forget_draft)
        top = beside(Stretch(WrappedText(title, "heading")))
        if back:
            top.insertWidget(0, icon_button(icon(theme, "arrow-left"), "Back", self.go_back))
        self.body = stack(stack(top, self.lead, gap=GRID), gap=5 * GRID)
        self.content = boxed(self.body)
        """What scrolls."""
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setProperty("setup", "page")
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setWidget(self.content)
        self._scroll.verticalScrollBar().rangeChanged.connect(self._update_margins)
        self._foot = stack(self.activity, gap=0)
        self._frame = stack(Stretch(self._scroll), self._foot, gap=0)
        self.setLayout(self._frame)

    def fill(self, *parts: Part) -> None:
        """Add the page's content, from top to bottom."""
        self.body.addLayout(stack(*parts, gap=5 * GRID))
        self.body.addStretch(1)

    def add_footer_buttons(self, *buttons: QPushButton) -> None:
        """Add buttons that stay in view however the page is scrolled. Enter presses the last."""
        self._foot.addLayout(beside(None, *buttons, margins=(0, 2 * GRID, 0, 4 * GRID)))
        self.activity.setContentsMargins(0, 2 * GRID, 0, GRID)
        self._primary = buttons[-1]

    def add_cancel_and_save(self, action: str, save: Callable[[], Awaitable[None]]) -> None:
        """Add Cancel, and a button named `action` that calls `save` and then leaves the page."""

        async def save_and_leave() -> None:
            await save()
            self.left.emit()

        primary = button(action, lambda: self.activity.run_if_idle("Saving…", save_and_leave()), "primary")
        self.add_footer_buttons(button("Cancel", self.left.emit), primary)

    def page_button(self, text: str, make: Callable[[], "TitledPage"]) -> QPushButton:
        """Make a button that opens another page over this one."""
        return button(text, lambda: self.opened.emit(make()))

    def keep_draft(self, drafts: FormDrafts) -> None:
        """Keep a form's unsaved changes. On a page with no closing buttons, changes take effect at once."""
        if self._primary and self.subject is not None:
            draft_key = (type(self).__name__, self.accessibleName(), self.subject)
            self._draft = FormDraft(self.content, drafts, draft_key)
            self._draft.restored.connect(self._show_restored)
            self._draft.restore()

    def forget_draft(self) -> None:
        if self._draft and not self._unfinished:
            self._draft.forget()
            if self._notice:
                self._notice.hide()

    def filling_in(self) -> AbstractContextManager[None]:
        """A context in which changes to fields count as starting values, and not as the user's edits."""
        return self._draft.filling_in() if self._draft else nullcontext()

    def go_back(self) -> None:
        """Leave the page, and keep its draft."""
        self._unfinished = True
        self.left.emit()

    def height_without_scrolling(self) -> int:
        foot = max(self._foot.heightForWidth(self.width()), self._foot.minimumSize().height())
        return self.content.heightForWidth(self._scroll.viewport().width()) + 2 * GRID + foot

    def scroll_to_top(self) -> None:
        self._scroll.verticalScrollBar().setValue(0)

    def take_focus(self) -> None:
        """Give the focus to the first field, or else to the first button."""
        stops = [widget for widget in tab_stops_in_order(self.body) if widget.isVisibleTo(self)]
        fields = [widget for widget in stops if not isinstance(widget, QAbstractButton)]
        (self.first_field or [*(fields if self._primary else ()), *stops, self][0]).setFocus()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_margins()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Click the focused button on Enter, or else the primary one."""
        focus = self.focusWidget()
        target = focus if isinstance(focus, QPushButton | QToolButton) else self._primary
        if target and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            target.click()
        else:
            super().keyPressEvent(event)

    def focusNextPrevChild(self, forward: bool) -> bool:
        set_tab_order(tab_stops_in_order(self._frame))
        return super().focusNextPrevChild(forward)

    def _show_restored(self) -> None:
        """Say that the fields hold a draft, which could otherwise pass for what is saved."""
        assert self._draft
        changed = self._draft.changed_fields
        for fold in self.findChildren(Collapsible):
            if any(map(fold.isAncestorOf, changed)):
                fold.unfold()
        if not self._notice:
            words = WrappedText("Your unsaved changes were kept.", "muted")
            again = button("Start over", self._revert_draft, "quiet")
            line = beside(Stretch(words), again, margins=(3 * GRID, GRID // 2, GRID, GRID // 2))
            self._notice = framed("forecast", line)
            self.body.insertWidget(1, self._notice)
        self._notice.show()
        self.restored.emit()

    def _revert_draft(self) -> None:
        assert self._draft
        assert self._notice
        self._draft.revert()
        self._notice.hide()
        self.take_focus()

    def _update_margins(self) -> None:
        side = max(GUTTER, (self.width() - _WIDEST) // 2)
        bar = self._scroll.verticalScrollBar()
        # The scroll bar lies in the margin, so nothing moves when it appears.
        right = side - (bar.sizeHint().width() if bar.maximum() else 0)
        self.body.setContentsMargins(side, 5 * GRID, right, GRID if self._primary else 5 * GRID)
        self._foot.setContentsMargins(side, 0, side, 0)
        restyle(self._scroll, "ruled" if self._primary and bar.maximum() else "plain")


class PageStack(QStackedWidget):
    """A first page and those that were opened from it. Back or Esc leaves the newest."""

    def __init__(self, first: TitledPage, drafts: FormDrafts) -> None:
        super().__init__()
        self._drafts = drafts
        self._pages: list[TitledPage] = []
        self.enter(first)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not (event.key() == Qt.Key.Key_Escape and self.go_back()):
            super().keyPressEvent(event)

    def go_back(self) -> bool:
        """Leave the newest page, and return whether there was one to leave."""
        if opened := len(self._pages) > 1:
            self._pages[-1].go_back()
        return opened

    def enter(self, page: TitledPage) -> None:
        """Show `page` over the current one."""
        page.keep_draft(self._drafts)
        page.opened.connect(self.enter)
        if self._pages:
            page.left.connect(self._remove_sender)
        self._pages.append(page)
        self.addWidget(page)
        # A page may open after a wait, when the user is already typing somewhere else.
        had_focus = has_focus_within(self)
        self.setCurrentWidget(page)
        if had_focus:
            page.take_focus()

    def _remove_sender(self) -> None:
        """Remove the page that emitted `left`, and any that were opened from it."""
        depth = next(depth for depth, page in enumerate(self._pages) if page is self.sender())
        self._pages, gone = self._pages[:depth], self._pages[depth:]
        self.setCurrentWidget(self._pages[-1])
        for page in gone:
            page.blockSignals(True)
            self.removeWidget(page)
            page.deleteLater()
