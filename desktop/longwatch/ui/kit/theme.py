"""Colours, sizes and fonts, in one place. The theme follows the system's, live."""

import tomllib
from dataclasses import asdict, dataclass
from string import Template
from typing import Final, Literal, TypeAlias

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPalette
from PySide6.QtWidgets import QApplication

from longwatch.system.paths import RESOURCES

Appearance: TypeAlias = Literal["system", "light", "dark"]

GRID: Final = 4
RADIUS: Final = 8
ICON: Final = 16
COLUMN: Final = 760
"""The widest that the transcript and the composer grow."""
GUTTER: Final = 6 * GRID
"""The least space on either side of that column."""

_SMALL: Final = 0.88
_THEMES: Final = RESOURCES / "themes"


@dataclass(frozen=True)
class Colours:
    background: str
    panel: str
    card: str
    line: str
    hover: str
    text: str
    muted: str
    accent: str
    on_accent: str
    selection: str
    good: str
    attention: str
    bad: str
    good_tint: str
    attention_tint: str
    bad_tint: str


class Theme(QObject):
    """The application's colours and fonts."""

    changed = Signal()

    def __init__(self, application: QApplication, appearance: Appearance = "system") -> None:
        super().__init__(application)
        self._application = application
        self.appearance = appearance
        self.body = application.font()
        self.body.setPointSizeF(max(self.body.pointSizeF(), 10.5))
        self.small = QFont(self.body)
        self.small.setPointSizeF(self.body.pointSizeF() * _SMALL)
        self.code = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        self.code.setPointSizeF(self.small.pointSizeF())
        application.setStyle("Fusion")
        application.setFont(self.body)
        application.styleHints().colorSchemeChanged.connect(self._apply_colours)
        self._apply_colours()

    def set_appearance(self, appearance: Appearance) -> None:
        self.appearance = appearance
        self._apply_colours()

    def _apply_colours(self) -> None:
        system_is_dark = self._application.styleHints().colorScheme() == Qt.ColorScheme.Dark
        self.dark = system_is_dark if self.appearance == "system" else self.appearance == "dark"
        themes = tomllib.loads((_THEMES / "colours.toml").read_text(encoding="utf-8"))
        self.colours = Colours(**themes["dark" if self.dark else "light"])
        self._application.setPalette(_palette(self.colours))
        sheet = "\n".join(path.read_text(encoding="utf-8") for path in sorted(_THEMES.glob("*.qss")))
        self._application.setStyleSheet(
            Template(sheet).substitute(
                asdict(self.colours),
                radius=f"{RADIUS}px",
                body=f"{self.body.pointSizeF():.1f}pt",
                small=f"{self.small.pointSizeF():.1f}pt",
                large=f"{self.body.pointSizeF() * 1.5:.1f}pt",
                code=f'"{self.code.family()}"',
                shade="dark" if self.dark else "light",
                themes=_THEMES.as_posix(),
            )
        )
        self.changed.emit()


def _palette(colours: Colours) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(colours.card), QColor(colours.background))
    for roles, colour in (
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText), colours.text),
        ((role.Base, role.ToolTipBase), colours.card),
        ((role.Highlight, role.Link, role.Accent), colours.accent),
        ((role.HighlightedText,), colours.on_accent),
        ((role.PlaceholderText,), colours.muted),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    return palette


def bold_font(font: QFont, scale: float = 1.0) -> QFont:
    strong = QFont(font)
    strong.setWeight(QFont.Weight.DemiBold)
    strong.setPointSizeF(font.pointSizeF() * scale)
    return strong
