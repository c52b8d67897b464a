"""Line icons that take their colour from the theme each time they are painted."""

from collections.abc import Callable
from functools import lru_cache

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QIcon, QIconEngine, QPainter, QPaintEvent, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QWidget

from longwatch.system.paths import RESOURCES
from longwatch.ui.kit.theme import ICON, Theme


def paint_icon(painter: QPainter, area: QRect | QRectF, name: str, colour: str) -> None:
    ratio = painter.device().devicePixelRatio()
    size = round(area.width() * ratio), round(area.height() * ratio)
    painter.drawPixmap(area.topLeft(), _render_icon(name, colour, *size, ratio))


def icon(theme: Theme, name: str, token: str = "muted") -> QIcon:
    """An icon in the theme's colour of that name."""
    return QIcon(_ThemedIconEngine(theme, name, token))


def application_icon(mark: Callable[[QPainter], None] = lambda _: None) -> QIcon:
    """Longwatch's icon, drawn at each size to be sharp. `mark` paints over it, on a 64 by 64 square."""
    drawn = QIcon()
    for size in (16, 22, 24, 32, 48, 64, 128):
        pixmap = QPixmap(size, size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            painter.setWindow(0, 0, 64, 64)
            _load_tinted_svg("longwatch", "white").render(painter, QRectF(painter.window()))
            mark(painter)
        drawn.addPixmap(pixmap)
    return drawn


class Glyph(QWidget):
    """A widget that shows one icon."""

    def __init__(self, theme: Theme, name: str, token: str = "muted", size: int = ICON) -> None:
        super().__init__()
        self._theme, self._name, self._token = theme, name, token
        self.setFixedSize(size, size)

    def set_icon(self, name: str, token: str) -> None:
        if (name, token) != (self._name, self._token):
            self._name, self._token = name, token
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_icon(painter, self.rect(), self._name, vars(self._theme.colours)[self._token])


@lru_cache(maxsize=256)
def _load_tinted_svg(name: str, colour: str) -> QSvgRenderer:
    drawing = (RESOURCES / "icons" / f"{name}.svg").read_bytes()
    return QSvgRenderer(drawing.replace(b"currentColor", colour.encode()))


@lru_cache(maxsize=512)
def _render_icon(
    name: str, colour: str, width: int, height: int, ratio: float = 1.0, opacity: float = 1.0
) -> QPixmap:
    if min(width, height) <= 0:
        return QPixmap()
    pixmap = QPixmap(width, height)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setOpacity(opacity)
        _load_tinted_svg(name, colour).render(painter, QRectF(pixmap.rect()))
    pixmap.setDevicePixelRatio(ratio)
    return pixmap


def _opacity(mode: QIcon.Mode) -> float:
    return 0.4 if mode == QIcon.Mode.Disabled else 1.0


class _ThemedIconEngine(QIconEngine):
    def __init__(self, theme: Theme, name: str, token: str) -> None:
        super().__init__()
        self._theme, self._name, self._token = theme, name, token

    def clone(self) -> QIconEngine:
        return _ThemedIconEngine(self._theme, self._name, self._token)

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        painter.save()
        painter.setOpacity(_opacity(mode))
        paint_icon(painter, rect, self._name, vars(self._theme.colours)[self._token])
        painter.restore()

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        colour = vars(self._theme.colours)[self._token]
        return _render_icon(self._name, colour, size.width(), size.height(), opacity=_opacity(mode))
