"""Settings: how the servers that were just imported are doing, and the values that they still need."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit

from longwatch.core import wording
from longwatch.core.mcp_imports import Candidate, Source
from longwatch.core.mcp_servers import ServerState
from longwatch.rpc.methods.mcp import SetSecret
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.form_drafts import FormDraft
from longwatch.ui.kit.layout import Text, beside, reveal, stack
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.mcp.error_panel import ServerErrorPanel
from longwatch.ui.mcp.import_cards import CandidateCard, SourceList
from longwatch.ui.mcp.server_model import ServerModel, server_badge
from longwatch.ui.shell.state import State


class ImportReport(Page):
    finished = Signal()

    def __init__(self, theme: Theme, state: State, sources: Sequence[Source]) -> None:
        done = [source.but(servers=tuple(_imported(source))) for source in sources]
        title = f"Imported {wording.count(sum(len(source.servers) for source in done), 'server')}"
        super().__init__(theme, title, back=True)
        self._theme, self._state = theme, state
        self.subject = None  # It never opens again. Its secrets are kept for their servers' own cards.
        self._cards: list[_Outcome] = []
        self._list = SourceList(theme, state, self._card)
        self._list.put([source for source in done if source.servers])
        self.fill(self._list)
        finish = button("Done", self._finish, "primary")
        self.finish_with(finish)
        self.first_field = next((field for card in self._cards for field in card.fields.values()), finish)
        state.servers_changed.connect(self._refresh)
        state.settings_changed.connect(self._refresh)
        self._refresh()

    def take_focus(self) -> None:
        super().take_focus()
        if isinstance(self.first_field, QLineEdit):
            reveal(self.first_field)

    def _card(self, candidate: Candidate) -> "_Outcome":
        self._cards.append(card := _Outcome(self._theme, self._state, self, candidate))
        return card

    def _refresh(self) -> None:
        focus = self.focusWidget()
        if isinstance(focus, QLineEdit) and not focus.visibleRegion().isEmpty():
            reveal(focus)  # The cards above it grow as their servers fail.
        states = {each.name: each for each in self._state.servers}
        names = (card.candidate.name for card in self._cards)
        ours = [states.get(name) or ServerState(name=name, status="connecting") for name in names]
        for card, now in zip(self._cards, ours, strict=True):
            card.refresh(now)
        self.lead.put(_summary(ours), "attention" if any(each.error for each in ours) else "muted")

    def _finish(self) -> None:
        async def finish() -> None:
            for card in self._cards:
                await card.save()
            self.finished.emit()

        if not self.activity.busy:
            self.activity.run("Saving…", finish())


class _Outcome(CandidateCard):
    def __init__(self, theme: Theme, state: State, page: Page, candidate: Candidate) -> None:
        super().__init__(theme, candidate)
        self._theme, self._state, self._page = theme, state, page
        self._trouble: ServerErrorPanel | None = None
        self.fields: dict[str, QLineEdit] = {}
        for wanted in candidate.wanted:
            self._ask(wanted.secret, wanted.title)

    def _ask(self, secret: str, title: str) -> None:
        name = f"{title}: {self.candidate.name}"
        field = self.fields[secret] = named(QLineEdit(placeholderText="Kept in the secret store"), name)
        field.setEchoMode(QLineEdit.EchoMode.Password)
        FormDraft(field, self._state.form_drafts, ("secret", secret))
        save = named(button("Save", self._save_typed), f"Save {name}")
        question = stack(Text(title), beside(field, save), gap=GRID)
        question.setContentsMargins(0, 2 * GRID, 0, 0)
        self.lines.addLayout(question)

    def refresh(self, state: ServerState) -> None:
        for secret in state.missing:
            if secret not in self.fields:  # A variable that turned out not to be set.
                self._ask(secret, secret)
        words, sign, colour = server_badge(state)
        self.glyph.change(sign, colour)
        if not self._trouble and state.name in self._state.config.mcp:
            server = ServerModel(self, self._state, state.name)
            self._trouble = ServerErrorPanel(self._theme, server, self._page, asks_for_values=False)
            self.body.insertWidget(1, self._trouble)
        said = [words] if state.error else filter(None, (words, state.remark))
        self.detail.put(" · ".join(said), "attention" if state.missing else "muted")

    async def save(self) -> None:
        for secret, field in list(self.fields.items()):
            if value := field.text().strip():
                await self._state.link.call(SetSecret(name=secret, value=value))
                field.clear()
                field.setPlaceholderText("Saved. Type another value to replace it")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter in a field saves it and stays, so that the user sees whether the value works."""
        typed = any(field.hasFocus() and field.text() for field in self.fields.values())
        if typed and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._save_typed()
        else:
            super().keyPressEvent(event)

    def _save_typed(self) -> None:
        self.activity.run("Saving…", self.save())


def _summary(servers: Sequence[ServerState]) -> str:
    """The one that failed may be far down the list."""
    connected = sum(each.status == "connected" for each in servers)
    if connected == len(servers):
        return "It is connected." if connected == 1 else "All are connected."
    said = f"{connected} of {len(servers)} connected." if len(servers) > 1 else ""
    if troubled := [f"“{each.name}”" for each in servers if each.error]:
        said += f" {wording.listed(troubled)} need{'s' * (len(troubled) == 1)} your attention."
    return said.strip()


def _imported(source: Source) -> list[Candidate]:
    return [each for each in source.servers if each.status == "imported"]
