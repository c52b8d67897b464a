"""Settings: importing other apps' MCP servers or trusting a folder's own, and the report afterwards."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Final

from PySide6.QtCore import QDir, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QShowEvent
from PySide6.QtWidgets import QCheckBox, QFileDialog, QLineEdit, QPlainTextEdit, QWidget

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.mcp_imports import BadEntry, Candidate, Source
from longwatch.core.mcp_servers import ServerState
from longwatch.rpc.methods.mcp import ImportServers, PreviewImport, SetSecret, Where
from longwatch.system.other_apps_config import check_size, read_text
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.cards import Card
from longwatch.ui.kit.controls import Line, button, label, tooltip
from longwatch.ui.kit.dialogs import run_dialog
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.form_drafts import FormDraft
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, boxed, dispose, reveal, show_part, stack
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.mcp.error_panel import ServerErrorPanel
from longwatch.ui.mcp.server_model import ServerModel, server_badge
from longwatch.ui.shell.state import State

_BADGES: Final = {"changed": "Changed", "present": "Already set up", "repeated": "Listed above"}


class CandidateCard(Card):
    """A server that was found in another app's config."""

    def __init__(self, theme: Theme, candidate: Candidate) -> None:
        super().__init__(theme, "globe" if candidate.server.url else "plug", candidate.name)
        self.candidate = candidate
        self.set_badge(_BADGES.get(candidate.status, ""))
        self.add_line(" ".join(candidate.remarks))


class ChoiceCard(CandidateCard):
    """A server that can be imported, with a checkbox in place of its icon."""

    def __init__(self, theme: Theme, candidate: Candidate) -> None:
        super().__init__(theme, candidate)
        self.lines.insertWidget(1, WrappedText("\n".join(candidate.lines), "code", selectable=True))
        self.box = named(QCheckBox(), f"Import {candidate.name}")
        self.box.setAccessibleDescription(" ".join([*candidate.lines, *candidate.remarks]))
        self.box.setProperty("setup", "pick")
        self.body.replaceWidget(self.glyph, self.box)
        self.glyph.hide()
        if titles := ", ".join(each.title for each in candidate.wanted):
            self.add_line(f"You will be asked for: {titles}", "attention")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.box.click()


def skipped_entry_card(theme: Theme, entry: BadEntry) -> Card:
    card = Card(theme, "triangle-alert", entry.name, entry.reason, "attention")
    card.set_badge("Skipped")
    return card


class ServersBySource(QWidget):
    def __init__(self, theme: Theme, state: State, make: Callable[[Candidate], Card]) -> None:
        super().__init__()
        self._theme, self._state, self._make = theme, state, make
        self._sections: list[QWidget] = []
        self._column = stack(gap=5 * GRID)
        self.setLayout(self._column)

    def replace_sources(self, sources: Sequence[Source]) -> None:
        for gone in self._sections:
            self._column.removeWidget(gone)
            dispose(gone)
        self._sections = [self._make_section(source) for source in sources]
        for section in self._sections:
            self._column.addWidget(section)
        show_part(self, bool(sources))

    def _make_section(self, source: Source) -> QWidget:
        path = Line(self._state.short_path(source.path or ""), "muted")
        path.setToolTip(tooltip(source.path or ""))
        title = label(source.app or ("File" if source.path else "Pasted text"), "section")
        unread = [BadEntry(name="This file cannot be read", reason=source.problem)] if source.problem else []
        faults = (skipped_entry_card(self._theme, entry) for entry in (*source.bad, *unread))
        return boxed(stack(beside(title, Stretch(path)), *map(self._make, source.servers), *faults))


class ImportReport(TitledPage):
    """Shows how the imported servers are doing, and asks for the values that they still need."""

    finished = Signal()

    def __init__(self, theme: Theme, state: State, sources: Sequence[Source]) -> None:
        done = [source.but(servers=tuple(_imported_servers(source))) for source in sources]
        title = f"Imported {wording.count(sum(len(source.servers) for source in done), 'server')}"
        super().__init__(theme, title, back=True)
        self._theme, self._state = theme, state
        self.subject = None  # It never opens again. Its secrets are kept for their servers' own cards.
        self._cards: list[_ImportedCard] = []
        listing = ServersBySource(theme, state, self._make_card)
        listing.replace_sources([source for source in done if source.servers])
        self.fill(listing)
        finish = button(
            "Done", lambda: self.activity.run_if_idle("Saving…", self._save_secrets_and_finish()), "primary"
        )
        self.add_footer_buttons(finish)
        self.first_field = next((field for card in self._cards for field in card.fields.values()), finish)
        state.servers_changed.connect(self._show_server_states)
        state.settings_changed.connect(self._show_server_states)
        self._show_server_states()

    def take_focus(self) -> None:
        super().take_focus()
        if isinstance(self.first_field, QLineEdit):
            reveal(self.first_field)

    def _make_card(self, candidate: Candidate) -> "_ImportedCard":
        self._cards.append(card := _ImportedCard(self._theme, self._state, self, candidate))
        return card

    def _show_server_states(self) -> None:
        focus = self.focusWidget()
        if isinstance(focus, QLineEdit) and not focus.visibleRegion().isEmpty():
            reveal(focus)  # The cards above it grow as their servers fail.
        states = {each.name: each for each in self._state.servers}
        names = (card.candidate.name for card in self._cards)
        ours = [states.get(name) or ServerState(name=name, status="connecting") for name in names]
        for card, now in zip(self._cards, ours, strict=True):
            card.refresh(now)
        self.lead.put(_summary(ours), "attention" if any(each.error for each in ours) else "muted")

    async def _save_secrets_and_finish(self) -> None:
        for card in self._cards:
            await card.save_typed_secrets()
        self.finished.emit()


class _ImportedCard(CandidateCard):
    def __init__(self, theme: Theme, state: State, page: TitledPage, candidate: Candidate) -> None:
        super().__init__(theme, candidate)
        self._theme, self._state, self._page = theme, state, page
        self._error_panel: ServerErrorPanel | None = None
        self.fields: dict[str, QLineEdit] = {}
        for wanted in candidate.wanted:
            self._add_secret_field(wanted.secret, wanted.title)

    def _add_secret_field(self, secret: str, title: str) -> None:
        name = f"{title}: {self.candidate.name}"
        field = self.fields[secret] = named(QLineEdit(placeholderText="Kept in the secret store"), name)
        field.setEchoMode(QLineEdit.EchoMode.Password)
        FormDraft(field, self._state.form_drafts, ("secret", secret))
        save = named(button("Save", self._start_saving_secrets), f"Save {name}")
        question = stack(WrappedText(title), beside(field, save), gap=GRID, margins=(0, 2 * GRID, 0, 0))
        self.lines.addLayout(question)

    def refresh(self, state: ServerState) -> None:
        for secret in state.missing:
            if secret not in self.fields:  # A variable that turned out not to be set.
                self._add_secret_field(secret, secret)
        sign, colour, words = server_badge(state)
        self.glyph.set_icon(sign, colour)
        if not self._error_panel and state.name in self._state.config.mcp:
            server = ServerModel(self, self._state, state.name)
            self._error_panel = ServerErrorPanel(self._theme, server, self._page, asks_for_values=False)
            self.body.insertWidget(1, self._error_panel)
        parts = [words] if state.error else filter(None, (words, state.remark))
        self.detail.put(" · ".join(parts), "attention" if state.missing else "muted")

    async def save_typed_secrets(self) -> None:
        for secret, field in list(self.fields.items()):
            if value := field.text().strip():
                await self._state.link.call(SetSecret(name=secret, value=value))
                field.clear()
                field.setPlaceholderText("Saved. Type another value to replace it")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter in a field saves it and stays, so that the user sees whether the value works."""
        typed = any(field.hasFocus() and field.text() for field in self.fields.values())
        if typed and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._start_saving_secrets()
        else:
            super().keyPressEvent(event)

    def _start_saving_secrets(self) -> None:
        self.activity.run("Saving…", self.save_typed_secrets())


def _summary(servers: Sequence[ServerState]) -> str:
    """Sum up the servers, naming those that failed, which may be far down the list."""
    connected = sum(each.status == "connected" for each in servers)
    if connected == len(servers):
        return "It is connected." if connected == 1 else "All are connected."
    text = f"{connected} of {len(servers)} connected." if len(servers) > 1 else ""
    if troubled := [f"“{each.name}”" for each in servers if each.error]:
        text += f" {wording.listed(troubled)} need{'s' * (len(troubled) == 1)} your attention."
    return text.strip()


def _imported_servers(source: Source) -> list[Candidate]:
    return [each for each in source.servers if each.status == "imported"]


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


class ImportPage(TitledPage):
    def __init__(self, theme: Theme, state: State, folder: str | None = None) -> None:
        """With a folder, it shows that folder's own servers and nothing else."""
        title = "This folder's servers" if folder else "Import MCP servers"
        super().__init__(theme, title, _TRUST if folder else _IMPORT, back=True)
        self._theme, self._state, self.subject = theme, state, folder or ""
        self._start = self._where = Where(folder=folder)
        self._shown: tuple[Source, ...] | None = None
        self._cards: list[ChoiceCard] = []
        self._choices: dict[str, bool] = {}
        self._reading = RequestStatus(theme)
        self._choosing = Tasks(self, self._reading.fail)
        self._text = named(QPlainTextEdit(tabChangesFocus=True), "Config to import")
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._list = ServersBySource(theme, state, self._make_card)
        self._empty = WrappedText.placeholder("")
        self._installed = button("Show installed apps", self._clear_pasted_text, "quiet")
        self._all = button("Select none", self._toggle_all, "quiet")
        self._import = button("Import", self._start_import, "primary")
        self._lay_out()
        self._text.textChanged.connect(self._on_text_changed)
        self._typing.timeout.connect(self._preview_typed)
        self.restored.connect(self._preview_typed)
        self._installed.hide()
        self._remember_ticks_and_update_buttons()

    def showEvent(self, event: QShowEvent) -> None:
        """Preview again, also on the way back from the report, when some servers are no longer new."""
        self._start_preview(self._where)

    def _lay_out(self) -> None:
        self._text.setPlaceholderText("Paste a config, a “claude mcp add” line, or a server's address")
        self._text.setProperty("setup", "code")
        self._text.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self._text.setFixedHeight(18 * GRID)
        choose = button("Choose a file…", lambda: self._choosing.start(self._pick_and_preview_file()))
        given = stack(self._text, beside(choose, self._installed, None))
        cancel = button("Cancel", self.left.emit)
        self.fill(given, self._reading, self._empty, self._list)
        self.add_footer_buttons(self._all, cancel, self._import)
        if self._start.folder:
            self._text.hide()
            choose.hide()
            self.first_field = cancel  # A stray Enter must not trust anything.

    def _on_text_changed(self) -> None:
        self._import.setEnabled(False)
        self._typing.start()

    def _preview_typed(self) -> None:
        text = self._text.toPlainText()
        self._start_preview(Where(text=text) if text.strip() else self._start)

    def _clear_pasted_text(self) -> None:
        self._text.clear()
        self._text.setFocus()

    async def _pick_and_preview_file(self) -> None:
        dialog = QFileDialog(self, "Choose a config", QDir.homePath())
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.setFilter(dialog.filter() | QDir.Filter.Hidden)
        if await run_dialog(dialog):
            path = dialog.selectedFiles()[0]
            text = await asyncio.to_thread(read_text, Path(path))
            self._text.clear()
            self._start_preview(Where(text=text, path=None if self._state.link.host else path))

    def _start_preview(self, where: Where) -> None:
        async def look() -> None:
            try:
                check_size(len(where.text or ""), "The text")
                sources = await self._state.link.call(PreviewImport(where=where))
            except UserError:
                self._show_sources(None)
                raise
            self._show_sources(sources)

        self._typing.stop()
        if where != self._where:
            self._where = where
            self._import.setEnabled(False)
        self._installed.setVisible(where != self._start)
        self._reading.cancel_and_run("Looking for servers…", look())

    def _show_sources(self, sources: tuple[Source, ...] | None) -> None:
        if sources != self._shown:
            self._shown, self._cards = sources, []
            self._list.replace_sources(sources or ())
        nothing = "This folder has no MCP servers of its own." if self._start.folder else _NONE_INSTALLED
        self._empty.put(nothing if sources == () else "")
        self._remember_ticks_and_update_buttons()

    def _make_card(self, candidate: Candidate) -> Card:
        if not candidate.would_change_config:
            return CandidateCard(self._theme, candidate)
        if self._start.folder:  # The page names the folder, so each card need not.
            candidate = candidate.but(server=candidate.server.but(folder=None))
        card = ChoiceCard(self._theme, candidate)
        card.box.setChecked(self._choices.get(candidate.id, not candidate.twin))
        card.box.toggled.connect(self._remember_ticks_and_update_buttons)
        self._cards.append(card)
        return card

    def _chosen_ids(self) -> tuple[str, ...]:
        return tuple(card.candidate.id for card in self._cards if card.box.isChecked())

    def _remember_ticks_and_update_buttons(self) -> None:
        self._choices |= {card.candidate.id: card.box.isChecked() for card in self._cards}
        chosen, verb = self._chosen_ids(), "Trust" if self._start.folder else "Import"
        self._import.setText(f"{verb} {wording.count(len(chosen), 'server')}" if chosen else verb)
        self._import.setEnabled(bool(chosen) and not self._typing.isActive())
        self._all.setText("Select none" if chosen else "Select all")
        self._all.setVisible(len(self._cards) > 1)

    def _toggle_all(self) -> None:
        tick = not self._chosen_ids()
        for card in self._cards:
            card.box.setChecked(tick)

    def _start_import(self) -> None:
        self.activity.run_if_idle("Importing…", self._import_and_open_report(self._where, self._chosen_ids()))

    async def _import_and_open_report(self, where: Where, chosen: tuple[str, ...]) -> None:
        try:
            sources = await self._state.link.call(ImportServers(where=where, only=chosen))
        except UserError:
            self._start_preview(self._where)
            raise
        self.forget_draft()
        report = ImportReport(self._theme, self._state, sources)
        report.finished.connect(self.left)
        self.opened.emit(report)
