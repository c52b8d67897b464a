"""The list of suggestions above the composer."""

from typing import Final

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtWidgets import QFrame, QTreeWidget, QTreeWidgetItem, QWidget

from longwatch.core.wording import one_line
from longwatch.ui.composer.offers import Offer, Suggestions
from longwatch.ui.kit.controls import column, label
from longwatch.ui.kit.theme import GRID, Theme

_ROWS_SHOWN: Final = 8
_TITLE_SHARE: Final = 0.6


class OfferList(QFrame):
    """It floats over the transcript inside the window, so the editor never loses the focus to it."""

    clicked = Signal()

    def __init__(self, theme: Theme, composer: QWidget) -> None:
        super().__init__(composer.parentWidget())
        self._theme, self._composer = theme, composer
        self.suggestions = Suggestions()
        self.setObjectName("completion")
        self._rows = QTreeWidget(columnCount=2)
        self._rows.setHeaderHidden(True)
        self._rows.setRootIsDecorated(False)
        self._rows.setAccessibleName("Suggestions")
        self._rows.setUniformRowHeights(True)
        self._rows.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._rows.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._rows.itemClicked.connect(self.clicked)
        self._hint = label(look="muted", wrap=True)
        self._parts = column(self, margins=(GRID,) * 4)
        self._parts.addWidget(self._rows)
        self._parts.addWidget(self._hint)
        self.hide()

    @property
    def chosen(self) -> Offer | None:
        offers = self.suggestions.offers
        return offers[self._rows.currentIndex().row()] if offers else None

    def present(self, suggestions: Suggestions) -> None:
        """An offer that the user has moved to stays chosen."""
        moved_to = self.chosen if self._rows.currentIndex().row() > 0 else None
        self.suggestions = offers, hint = suggestions
        self._rows.clear()
        for offer in offers:
            item = QTreeWidgetItem(self._rows, [one_line(offer.title, 200), one_line(offer.summary, 200)])
            item.setFont(1, self._theme.small)
            item.setForeground(1, self._rows.palette().placeholderText())
        self._choose(offers.index(moved_to) if moved_to in offers else 0)
        self._rows.setVisible(bool(offers))
        self._rows.setColumnHidden(1, not any(offer.summary for offer in offers))
        self._hint.setText(one_line(hint, 300))
        self._hint.setVisible(bool(hint))
        self.setVisible(bool(offers or hint))
        if offers or hint:
            self.place()

    def step(self, rows: int) -> None:
        self._choose((self._rows.currentIndex().row() + rows) % len(self.suggestions.offers))

    def place(self) -> None:
        rows, width = self._rows, self._composer.width()
        height = max(rows.sizeHintForRow(0), 1)
        fitting = max(self._composer.y() // height - 2, 1)  # The hint and the margins take the other two.
        rows.setFixedHeight(min(rows.topLevelItemCount(), fitting, _ROWS_SHOWN) * height)
        rows.setColumnWidth(0, min(rows.sizeHintForColumn(0) + 2 * GRID, round(width * _TITLE_SHARE)))
        self._parts.activate()
        self.resize(width, max(self.heightForWidth(width), self.minimumSizeHint().height()))
        self.move(self._composer.pos() - QPoint(0, self.height() + GRID))
        self.raise_()

    def _choose(self, row: int) -> None:
        self._rows.setCurrentIndex(self._rows.model().index(row, 0))
