"""Settings: choosing which of other apps' MCP servers to import, or which of a folder's own to trust."""

import asyncio
from pathlib import Path
from typing import Final

from PySide6.QtCore import QDir, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFileDialog, QPlainTextEdit

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.mcp_imports import Candidate, Source
from longwatch.rpc.methods.mcp import ImportServers, PreviewImport, Where
from longwatch.system.other_apps_config import check_size, read_text
from longwatch.ui.kit.activity import Activity
from longwatch.ui.kit.cards import Card
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.dialogs import answer
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.layout import Text, beside, stack
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.mcp.import_cards import CandidateCard, ChoiceCard, SourceList
from longwatch.ui.mcp.import_report import ImportReport
from longwatch.ui.shell.state import State

_TYPING_MS: Final = 250
_NONE_INSTALLED: Final = (
    "No servers were found in Claude Desktop, Claude Code, Cursor, VS Code, Zed, Codex, opencode or goose. "
    "Paste a config above, or choose a file."
)
_IMPORT: Final = "Bring in the servers that you use in other apps. Their files are only read."
_TRUST: Final = (
    "A server runs with your rights, so trust only commands that you would run yourself. "
    "Only this folder's chats get it, and if the folder changes its command, you are asked again."
)


class ImportPage(Page):
    def __init__(self, theme: Theme, state: State, folder: str | None = None) -> None:
        """With a folder, it shows that folder's own servers and nothing else."""
        title = "This folder's servers" if folder else "Import MCP servers"
        super().__init__(theme, title, _TRUST if folder else _IMPORT, back=True)
        self._theme, self._state, self.subject = theme, state, folder or ""
        self._start = self._where = Where(folder=folder)
        self._shown: tuple[Source, ...] | None = None
        self._cards: list[ChoiceCard] = []
        self._choices: dict[str, bool] = {}
        self._reading = Activity(theme)
        self._choosing = Tasks(self, self._reading.fail)
        self._text = named(QPlainTextEdit(tabChangesFocus=True), "Config to import")
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._list = SourceList(theme, state, self._card)
        self._empty = Text.placeholder("")
        self._installed = button("Show installed apps", self._show_installed, "quiet")
        self._all = button("Select none", self._select_all, "quiet")
        self._import = button("Import", self._submit, "primary")
        self._lay_out()
        self._text.textChanged.connect(self._typed)
        self._typing.timeout.connect(self._read_typed)
        self.restored.connect(self._read_typed)
        self._installed.hide()
        self._count()

    def showEvent(self, event: QShowEvent) -> None:
        """Also on the way back from the report, when some of the servers are no longer new."""
        self._look(self._where)

    def _lay_out(self) -> None:
        self._text.setPlaceholderText("Paste a config, a “claude mcp add” line, or a server's address")
        self._text.setProperty("setup", "code")
        self._text.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self._text.setFixedHeight(18 * GRID)
        choose = button("Choose a file…", lambda: self._choosing.start(self._choose_file()))
        given = stack(self._text, beside(choose, self._installed, None))
        cancel = button("Cancel", self.left.emit)
        self.fill(given, self._reading, self._empty, self._list)
        self.finish_with(self._all, cancel, self._import)
        if self._start.folder:
            self._text.hide()
            choose.hide()
            self.first_field = cancel  # A stray Enter must not trust anything.

    def _typed(self) -> None:
        self._import.setEnabled(False)
        self._typing.start()

    def _read_typed(self) -> None:
        text = self._text.toPlainText()
        self._look(Where(text=text) if text.strip() else self._start)

    def _show_installed(self) -> None:
        self._text.clear()
        self._text.setFocus()

    async def _choose_file(self) -> None:
        dialog = QFileDialog(self, "Choose a config", QDir.homePath())
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.setFilter(dialog.filter() | QDir.Filter.Hidden)
        if await answer(dialog):
            path = dialog.selectedFiles()[0]
            text = await asyncio.to_thread(read_text, Path(path))
            self._text.clear()
            self._look(Where(text=text, path=None if self._state.link.host else path))

    def _look(self, where: Where) -> None:
        async def look() -> None:
            try:
                check_size(len(where.text or ""), "The text")
                sources = await self._state.link.call(PreviewImport(where=where))
            except UserError:
                self._show(None)
                raise
            self._show(sources)

        self._typing.stop()
        if where != self._where:
            self._where = where
            self._import.setEnabled(False)
        self._installed.setVisible(where != self._start)
        self._reading.cancel()
        self._reading.run("Looking for servers…", look())

    def _show(self, sources: tuple[Source, ...] | None) -> None:
        if sources != self._shown:
            self._shown, self._cards = sources, []
            self._list.put(sources or ())
        nothing = "This folder has no MCP servers of its own." if self._start.folder else _NONE_INSTALLED
        self._empty.put(nothing if sources == () else "")
        self._count()

    def _card(self, candidate: Candidate) -> Card:
        if not candidate.is_importable:
            return CandidateCard(self._theme, candidate)
        if self._start.folder:  # The page says once whose they are.
            candidate = candidate.but(server=candidate.server.but(folder=None))
        card = ChoiceCard(self._theme, candidate)
        card.box.setChecked(self._choices.get(candidate.id, not candidate.twin))
        card.box.toggled.connect(self._count)
        self._cards.append(card)
        return card

    def _chosen(self) -> tuple[str, ...]:
        return tuple(card.candidate.id for card in self._cards if card.box.isChecked())

    def _count(self) -> None:
        self._choices |= {card.candidate.id: card.box.isChecked() for card in self._cards}
        chosen, verb = self._chosen(), "Trust" if self._start.folder else "Import"
        self._import.setText(f"{verb} {wording.count(len(chosen), 'server')}" if chosen else verb)
        self._import.setEnabled(bool(chosen) and not self._typing.isActive())
        self._all.setText("Select none" if chosen else "Select all")
        self._all.setVisible(len(self._cards) > 1)

    def _select_all(self) -> None:
        tick = not self._chosen()
        for card in self._cards:
            card.box.setChecked(tick)

    def _submit(self) -> None:
        if not self.activity.busy:
            self.activity.run("Importing…", self._import_chosen(self._where, self._chosen()))

    async def _import_chosen(self, where: Where, chosen: tuple[str, ...]) -> None:
        try:
            sources = await self._state.link.call(ImportServers(where=where, only=chosen))
        except UserError:
            self._look(self._where)
            raise
        self.forget_draft()
        report = ImportReport(self._theme, self._state, sources)
        report.finished.connect(self.left)
        self.opened.emit(report)
