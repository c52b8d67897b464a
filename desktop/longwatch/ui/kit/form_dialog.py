"""A dialog around one form."""

from typing import Final

from PySide6.QtCore import QEvent, QObject, QSize
from PySide6.QtWidgets import QDialog, QWidget

from longwatch.ui.kit.form_drafts import FormDrafts
from longwatch.ui.kit.layout import stack
from longwatch.ui.kit.pages import PageStack, TitledPage
from longwatch.ui.kit.theme import GUTTER

_LEAST: Final = QSize(640, 200)


class FormDialog(QDialog):
    """A dialog that closes when its page is left. Esc and the close button keep the page's draft.

    With no size, it is as tall as its page, as far as the window beneath has room.
    """

    def __init__(
        self, parent: QWidget, page: TitledPage, drafts: FormDrafts, size: QSize | None = None
    ) -> None:
        super().__init__(parent)
        self._page = page
        self._fitted = 0
        self.setWindowTitle(page.accessibleName())
        self.setLayout(stack(PageStack(page, drafts)))
        self.setMinimumSize(_LEAST)
        self.resize(size or _LEAST)
        if not size:
            for part in (page, page.content):
                part.installEventFilter(self)
        page.left.connect(self.accept)
        page.take_focus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Fit the height to the page, and move the dialog up if it would leave the screen."""
        if event.type() in (QEvent.Type.Show, QEvent.Type.LayoutRequest) and (beneath := self.parentWidget()):
            height = min(self._page.height_without_scrolling(), beneath.height() - 2 * GUTTER)
            if height != self._fitted:  # A height set by the user stays until the content resizes.
                self._fitted = height
                self.resize(self.width(), height)
                below = self.frameGeometry().bottom() - self.screen().availableGeometry().bottom()
                if below > 0 and self.isVisible():
                    self.move(self.x(), self.y() - below)
        return False
