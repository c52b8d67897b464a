"""Settings: outside agents, and the folders whose settings they may load."""

from longwatch.rpc.methods.outside_agents import TrustFolder
from longwatch.ui.kit.cards import Card, Cards
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.dialogs import confirm
from longwatch.ui.kit.layout import Text, section
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.path_picker import pick_folder
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import Theme
from longwatch.ui.outside_agents.cards import AgentCards
from longwatch.ui.shell.state import State


class AgentsPage(Page):
    def __init__(self, theme: Theme, state: State) -> None:
        lead = "Other programs that do a whole turn with their own tools and login. Choose one like a model."
        super().__init__(theme, "Agents", lead)
        self._theme, self._state = theme, state
        self._picker_start: str | None = None
        self._tasks = Tasks(self, self.activity.fail)
        agents = AgentCards(
            theme, state, self, "No agent yet. Add Claude Code, opencode, Gemini CLI, Codex or any ACP agent."
        )
        self._folders = Cards[str, Card](self._folder_card, "No folder is trusted.")
        meaning = (
            "A folder can hold settings, hooks and plugins for an agent, and these run commands unasked. "
            "The four agents that Longwatch knows load them only in a trusted folder."
        )
        self.fill(
            section("Outside agents", agents, action=button("Add an agent", agents.open_add_form)),
            section(
                "Trusted folders",
                self._folders,
                Text(meaning, "muted"),
                action=button("Trust a folder…", lambda: self._tasks.start(self._pick_and_trust_folder())),
            ),
        )
        state.settings_changed.connect(self._refresh)
        self._refresh()

    def suggest(self, folder: str) -> None:
        """Set the folder in which the "Trust a folder" picker starts."""
        self._picker_start = folder or None

    def _refresh(self) -> None:
        self._folders.keep(self._state.config.trusted_folders)

    def _folder_card(self, folder: str) -> Card:
        card = Card(self._theme, "folder", self._state.short_path(folder), "And all that is in it")
        untrust = TrustFolder(folder=folder, trusted=False)
        card.offer(
            button("Stop trusting", lambda: card.activity.run("Saving…", self._state.link.call(untrust)))
        )
        return card

    async def _pick_and_trust_folder(self) -> None:
        link = self._state.link
        if folder := await pick_folder(self._theme, link, self.window(), self._picker_start):
            text = "Agents will load the settings, hooks and plugins in it and in every folder inside it."
            if await confirm(self.window(), f"Trust {self._state.short_path(folder)}?", text, "Trust"):
                await link.call(TrustFolder(folder=folder))
