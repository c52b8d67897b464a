"""The banner that says that a plugin did not load."""

from collections.abc import Callable
from pathlib import PureWindowsPath

from PySide6.QtWidgets import QFrame

from longwatch.core.wording import one_line
from longwatch.ui.kit.controls import Line, restyle, tab_button, tooltip
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Stretch, beside
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.state import State


class PluginFailureBanner(QFrame):
    """Names the failed plugins. A dismissed failure returns only if it changes, or recurs after a fix."""

    def __init__(self, theme: Theme, state: State, open_plugins: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("banner")
        restyle(self, "attention")
        self._state = state
        self._dismissed: set[tuple[str, str]] = set()
        self._text = Line()
        buttons = (tab_button("Show plugins", open_plugins), tab_button("Dismiss", self._dismiss, "quiet"))
        parts = (Glyph(theme, "puzzle", "attention"), Stretch(self._text), *buttons)
        self.setLayout(beside(*parts, margins=(4 * GRID, 2 * GRID, 3 * GRID, 2 * GRID)))
        self.hide()
        state.plugins_changed.connect(self._refresh)

    def _failures(self) -> list[tuple[str, str]]:
        return [(each.name, each.trouble) for each in self._state.plugins if each.trouble]

    def _summary(self) -> str:
        """Say which plugins failed. A duplicate is named by its file, since the plugin of that name works.

        The path is the runtime's, and a Windows path splits at either slash.
        """
        plugins = self._state.plugins
        failed = [each for each in plugins if each.trouble]
        names = [each.name for each in failed if not each.is_shadowed(plugins)]
        message = f"The plugin{'s' * (len(names) > 1)} {one_line(', '.join(names), 200)} did not load."
        duplicates = (
            f"{PureWindowsPath(each.path).name} did not load: another plugin is named {each.name}."
            for each in failed
            if each.is_shadowed(plugins)
        )
        return " ".join([*[message] * bool(names), *duplicates])

    def _refresh(self) -> None:
        failures = self._failures()
        self._dismissed.intersection_update(failures)
        self._text.setText(self._summary())
        self._text.setToolTip(tooltip("\n".join(f"{name}: {trouble}" for name, trouble in failures)))
        self.setVisible(not self._dismissed.issuperset(failures))

    def _dismiss(self) -> None:
        self._dismissed = set(self._failures())
        self._refresh()
