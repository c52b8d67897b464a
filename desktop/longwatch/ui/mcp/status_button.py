"""The status bar's button that counts the MCP servers, and those with a problem."""

from collections import Counter
from collections.abc import Callable
from typing import Final

from PySide6.QtWidgets import QPushButton

from longwatch.core import wording
from longwatch.ui.kit.controls import restyle, tooltip
from longwatch.ui.mcp.server_model import server_badge
from longwatch.ui.shell.state import State

_LOOKS: Final = {"bad": "danger", "attention": "attention", "accent": "quiet"}
"""The button's look for each status colour that is worth a mention, the gravest first."""
_MOST_TROUBLES: Final = 2


class ServersStatusButton(QPushButton):
    def __init__(self, state: State, on_click: Callable[[], object]) -> None:
        super().__init__(autoDefault=False)
        self._state = state
        self.clicked.connect(lambda: on_click())
        for signal in (state.link_changed, state.servers_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        servers = {each.name: server_badge(each) for each in self._state.servers if each.status != "disabled"}
        parts = [wording.count(len(servers), "MCP server") if servers else "No MCP servers"]
        unwell = Counter(each for each in servers.values() if each.token in _LOOKS)
        gravest = sorted(unwell, key=lambda each: list(_LOOKS).index(each.token))[:_MOST_TROUBLES]
        for each in gravest:
            words = each.meaning.lower().rstrip("…")
            parts.append(f"{unwell[each]} {words.replace('needs', 'need') if unwell[each] > 1 else words}")
        lines = (f"{name}: {each.meaning}" for name, each in servers.items())
        self.setText(" · ".join(parts))
        self.setToolTip(tooltip("\n".join(lines)))
        self.setVisible(self._state.settings is not None)
        restyle(self, _LOOKS[gravest[0].token] if gravest else "quiet")
