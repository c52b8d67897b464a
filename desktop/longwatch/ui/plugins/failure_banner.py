"""The banner that says that a plugin did not load."""

from collections.abc import Callable
from pathlib import PureWindowsPath

from longwatch.core.wording import one_line
from longwatch.ui.kit.controls import Line, tab_button, tooltip
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Banner, Stretch
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.state import State


class PluginFailureBanner(Banner):
    """Names the failed plugins. A dismissed failure returns only if it changes, or recurs after a fix."""

    def __init__(self, theme: Theme, state: State, open_plugins: Callable[[], object]) -> None:
        super().__init__()
        self._state = state
        self._dismissed: set[tuple[str, str]] = set()
        self._text = Line()
        buttons = (tab_button("Show plugins", open_plugins), tab_button("Dismiss", self._dismiss, "quiet"))
        self.fill(Glyph(theme, "puzzle", "attention"), Stretch(self._text), *buttons, warning=True)
        state.plugins_changed.connect(self._refresh)

    def _failures(self) -> list[tuple[str, str]]:
        return [(each.name, each.error_text) for each in self._state.plugins if each.error_text]

    def _summary(self) -> str:
        """Say which plugins failed. A duplicate is named by its file, since the plugin of that name works.

        The path is the runtime's, and a Windows path splits at either slash.
        """
        plugins = self._state.plugins
        failed = [each for each in plugins if each.error_text]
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
