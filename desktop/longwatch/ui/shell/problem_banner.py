"""The banner for a lost connection, a locked keyring, or a problem in the journal or config.toml."""

import contextlib
from collections.abc import Callable
from typing import Final, NamedTuple

from PySide6.QtCore import Qt, QTimer

from longwatch.core.errors import UserError
from longwatch.core.wording import one_line
from longwatch.rpc.methods.models import UnlockKeyring
from longwatch.rpc.methods.settings import GetSettings
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.kit.controls import label, restyle, tab_button
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Banner, Stretch
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.state import State

_GRACE_MS: Final = 500
_FIRST_GRACE_MS: Final = 3000
"""Starting a runtime is part of most launches, and the status bar already tells of it."""
_WARNINGS_SHOWN: Final = 3


class _Notice(NamedTuple):
    token: str
    text: str
    action: str = ""
    do: Callable[[], object] = lambda: None


class ProblemBanner(Banner):
    def __init__(self, theme: Theme, state: State, show_error: Callable[[str], None]) -> None:
        super().__init__()
        self._state = state
        self._tasks = Tasks(self, show_error)
        self._unlocking = Tasks(self, self._show_unlock_error)
        self._unlock_error = ""
        self._dismissed: set[str] = set()
        self._was_connected = False
        self._sign = Glyph(theme, "triangle-alert")
        self._text = label(wrap=True)
        self._text.setMinimumWidth(1)
        self._text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._button = tab_button("", self._run_button_action)
        self._grace = QTimer(self, singleShot=True)
        self.fill(self._sign, Stretch(self._text), self._button, warning=True)
        self._grace.start(_FIRST_GRACE_MS)
        self._grace.timeout.connect(self._refresh)
        state.link_changed.connect(self._on_link_changed)
        state.settings_changed.connect(self._refresh)
        state.keyring_changed.connect(self._show_unlock_error)

    def recheck_config(self) -> None:
        """Have the runtime check whether config.toml was edited by hand."""
        if self._state.link.state is LinkState.CONNECTED:
            self._tasks.start(self._trigger_config_reload())

    async def _trigger_config_reload(self) -> None:
        with contextlib.suppress(UserError):  # Fails only when disconnected, which the banner shows.
            await self._state.link.call(GetSettings())

    def _on_link_changed(self) -> None:
        self._was_connected |= self._state.link.state is LinkState.CONNECTED
        if self._state.link.state is LinkState.CONNECTING:
            self._grace.start(_GRACE_MS)
        self._refresh()

    def _current_notice(self) -> _Notice | None:
        link, settings = self._state.link, self._state.settings
        if link.state is LinkState.DOWN:
            action = "Connect" if link.host and not link.stopped else "Start"
            return _Notice("bad", one_line(link.problem, 400), action, link.start_runtime)
        if link.state is LinkState.CONNECTING and not self._grace.isActive():
            doing = "Reconnecting" if self._was_connected else "Connecting"
            if link.host and link.problem:
                text = f"{one_line(link.problem, 400)} {doing}…"
                text += f" Runs on {link.host.target} do not need this link." * self._was_connected
                return _Notice("attention", text, "Try now", link.start_runtime)
            return _Notice("attention", f"{doing} to {link.host.target if link.host else 'the runtime'}…")
        if settings and settings.problem:
            return _Notice("bad", one_line(settings.problem, 400), "Check again", self.recheck_config)
        if warnings := [each for each in self._all_warnings() if each not in self._dismissed]:
            lines = [one_line(warning, 600) for warning in warnings[:_WARNINGS_SHOWN]]
            if more := len(warnings) - len(lines):
                lines.append(f"And {more} more.")
            return _Notice("attention", "\n".join(lines), "Dismiss", self._dismiss_warnings)
        if self._state.keyring_locked:
            text = "The system's keyring is locked, so Longwatch cannot read the keys in it."
            return _Notice("attention", self._unlock_error or text, "Unlock", self._unlock_keyring)
        return None

    def _all_warnings(self) -> tuple[str, ...]:
        link, settings = self._state.link, self._state.settings
        return (*filter(None, [link.mismatch]), *link.alerts, *(settings.warnings if settings else ()))

    def _refresh(self) -> None:
        notice = self._current_notice()
        if notice:
            self._sign.set_icon("triangle-alert", notice.token)
            self._text.setText(notice.text)
            self._button.setText(notice.action)
            self._button.setVisible(bool(notice.action))
            restyle(self, notice.token)
        self.setVisible(notice is not None)

    def _run_button_action(self) -> None:
        if notice := self._current_notice():
            notice.do()

    def _unlock_keyring(self) -> None:
        self._show_unlock_error()
        self._unlocking.start(self._state.link.call(UnlockKeyring()))

    def _show_unlock_error(self, error: str = "") -> None:
        """Put the error in the keyring's own notice, so that it goes when that does."""
        self._unlock_error = one_line(error, 400)
        self._refresh()

    def _dismiss_warnings(self) -> None:
        self._dismissed = set(self._all_warnings())
        self._refresh()
