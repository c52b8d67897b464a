"""The Reload dialog: a line for each scope, and the count of failures."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from longwatch.core import wording
from longwatch.rpc.methods.runtime import Reload
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.dialogs import run_dialog
from longwatch.ui.kit.form_dialog import FormDialog
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import WrappedText
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import GRID, Theme


async def show_reload_dialog(theme: Theme, link: Link, parent: QWidget) -> None:
    await run_dialog(FormDialog(parent, _ReloadPage(theme, link), {}, QSize(640, 380)))


class _ReloadPage(TitledPage):
    def __init__(self, theme: Theme, link: Link) -> None:
        super().__init__(theme, "Reload", "Live runs go on. A scope that fails keeps its last good state.")
        self._lines = QGridLayout()
        self._lines.setSpacing(3 * GRID)
        self._lines.setColumnStretch(2, 1)
        self.fill(self._lines)
        self.first_field = close = button("Close", self.left.emit, "primary")
        self.add_footer_buttons(close)
        self.activity.run("Reloading…", self._reload_all_and_list_results(theme, link))

    async def _reload_all_and_list_results(self, theme: Theme, link: Link) -> None:
        lines, top = await link.call(Reload()), Qt.AlignmentFlag.AlignTop
        for row, line in enumerate(lines):
            mark = Glyph(theme, *(("circle-check", "good") if line.ok else ("circle-x", "bad")))
            detail = WrappedText(line.detail if line.ok else f"Failed. {line.detail}", selectable=True)
            self._lines.addWidget(mark, row, 0, top)
            self._lines.addWidget(label(line.scope, "strong"), row, 1, top)
            self._lines.addWidget(detail, row, 2)
        failures = sum(not line.ok for line in lines)
        (self.activity.fail if failures else self.activity.succeed)(wording.count(failures, "failure"))
