"""Scroll areas that take the height of their content, and scroll only when they must."""

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtWidgets import QFrame, QLayout, QScrollArea, QSizePolicy, QWidget

from longwatch.ui.kit.layout import boxed


class MaxHeightScroll(QScrollArea):
    """A scroll area as tall as its wrapped content, up to `tallest` pixels."""

    def __init__(self, content: QWidget, tallest: int) -> None:
        super().__init__(widgetResizable=True)
        self._content, self._tallest = content, tallest
        self.setObjectName("bounded")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setWidget(content)
        content.setAutoFillBackground(False)

    def fit(self) -> None:
        wanted, policy = self._content.heightForWidth(self.width()), Qt.ScrollBarPolicy
        self.setVerticalScrollBarPolicy(
            policy.ScrollBarAlwaysOn if wanted > self._tallest else policy.ScrollBarAlwaysOff
        )
        self.setFixedHeight(max(min(wanted, self._tallest), 0))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Resize):
            self.fit()
        return super().eventFilter(watched, event)


class FitContentScroll(QScrollArea):
    """A scroll area that asks for its content's height, so nested ones never show a second bar."""

    def __init__(self, layout: QLayout) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        policy = QSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self._content = boxed(layout)
        self.setWidget(self._content)
        self._content.setAutoFillBackground(False)
        self.viewport().setAutoFillBackground(False)

    def heightForWidth(self, width: int) -> int:
        content, border = self._content, 2 * self.frameWidth()
        wrapped = content.heightForWidth(width - border)
        return border + (wrapped if wrapped >= 0 else content.sizeHint().height())

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self.updateGeometry()
        return super().eventFilter(watched, event)
