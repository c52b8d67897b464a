"""Settings: the outside agents, what each is granted, and the folders whose settings they may load."""

from functools import partial

from PySide6.QtWidgets import QWidget

from longwatch.core import wording
from longwatch.core.agent_presets import program_of
from longwatch.core.config import Agent
from longwatch.core.models import DEFAULT, AgentInfo
from longwatch.rpc.methods.models import GetModel
from longwatch.rpc.methods.outside_agents import CheckAgent, FindPrograms, RemoveAgent, TrustFolder
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import button, icon_button
from longwatch.ui.kit.dialogs import confirm
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import WrappedText, section, stack
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.path_picker import pick_folder
from longwatch.ui.kit.theme import GRID, ICON, Theme
from longwatch.ui.models.model_choice import ModelChoicePage
from longwatch.ui.outside_agents.form import AgentForm, command_line, not_found_message
from longwatch.ui.shell.state import State


class AgentCards(QWidget):
    def __init__(self, theme: Theme, state: State, page: TitledPage, empty: str = "") -> None:
        """Forms that the cards open are shown over `page`."""
        super().__init__()
        self._state = state
        self._cards = CardList[str, _AgentCard](partial(_AgentCard, theme, state, page), empty)
        self.setLayout(stack(self._cards))
        state.settings_changed.connect(self._refresh)
        state.sandboxes_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        config = self._state.config
        for name, card in self._cards.show_keys(config.agents).items():
            card.set_badge("Default" if (config.model or "").startswith(f"{name}/") else "")
            card.refresh(config.agents[name])


class _AgentCard(Card):
    def __init__(self, theme: Theme, state: State, page: TitledPage, name: str) -> None:
        super().__init__(theme, "bot", name)
        self._state, self._name = state, name
        self._found_line, self._sandbox_line, self._grants = (WrappedText(look="muted") for _ in range(3))
        facts = stack(self._found_line, self._sandbox_line, self._grants, gap=GRID)
        facts.setContentsMargins(ICON + 3 * GRID, 0, 0, 0)
        self.body.insertLayout(1, facts)
        self.add_buttons(
            page.page_button("Use…", lambda: ModelChoicePage(theme, state, name)),
            button("Test", lambda: self.activity.cancel_and_run("Starting it…", self._test_connection())),
            icon_button(
                icon(theme, "pencil"), f"Edit {name}", lambda: page.opened.emit(AgentForm(theme, state, name))
            ),
            icon_button(icon(theme, "trash-2"), f"Remove {name}", self._ask_to_remove),
        )

    def refresh(self, agent: Agent) -> None:
        self.detail.put(command_line(agent))
        self.tasks.start_replacing("lookup", self._show_program_path_and_grants(agent))

    def _ask_to_remove(self) -> None:
        text = "Its program and its own login stay. Chats that use it will need another model."
        self.confirm_and_send(f"Remove {self._name}?", text, self._state.link, RemoveAgent(name=self._name))

    async def _test_connection(self) -> None:
        _, *models = await self._state.link.call(CheckAgent(name=self._name))
        offer = f"offers {wording.count(len(models), 'model')}" if models else "chooses its own model"
        self.activity.succeed(f"It answers, and {offer}.")

    async def _show_program_path_and_grants(self, agent: Agent) -> None:
        link, program = self._state.link, program_of(agent)
        found = (await link.call(FindPrograms(programs=(program,)))).get(program)
        about = (await link.call(GetModel(model=f"{self._name}/{DEFAULT}"))).agent
        if found:
            place = self._state.short_path(found)
            self._found_line.put("" if found == program else f"Found at {place}", "muted")
        else:
            self._found_line.put(not_found_message(agent), "attention")
        self._show_grants(about)

    def _show_grants(self, about: AgentInfo | None) -> None:
        grants = about.grants if about else None
        if grants is None:
            self._sandbox_line.put("Not in the sandbox: it can reach all that you can.", "attention")
        elif self._state.sandboxes.lost:
            self._sandbox_line.put("It does not start while the sandbox is not working.", "attention")
            grants = None
        elif self._state.sandboxes.engine == "none":
            self._sandbox_line.put("No sandbox is in use, so it can reach all that you can.", "attention")
            grants = None
        else:
            self._sandbox_line.put("In the sandbox, where it also gets:", "muted")
        self._grants.put("\n".join(f"•  {line}" for line in grants or ()))


class AgentsPage(TitledPage):
    def __init__(self, theme: Theme, state: State, folder: str) -> None:
        """The "Trust a folder" picker starts in `folder`."""
        lead = "Other programs that do a whole turn with their own tools and login. Choose one like a model."
        super().__init__(theme, "Agents", lead)
        self._theme, self._state, self._picker_start = theme, state, folder
        agents = AgentCards(
            theme, state, self, "No agent yet. Add Claude Code, opencode, Gemini CLI, Codex or any ACP agent."
        )
        add = self.page_button("Add an agent", lambda: AgentForm(theme, state))
        self._folders = CardList[str, Card](self._folder_card, "No folder is trusted.")
        meaning = (
            "A folder can hold settings, hooks and plugins for an agent, and these run commands unasked. "
            "The four agents that Longwatch knows load them only in a trusted folder."
        )
        self.fill(
            section("Outside agents", agents, action=add),
            section(
                "Trusted folders",
                self._folders,
                WrappedText(meaning, "muted"),
                action=button("Trust a folder…", lambda: self.tasks.start(self._pick_and_trust_folder())),
            ),
        )
        state.settings_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self._folders.show_keys(self._state.config.trusted_folders)

    def _folder_card(self, folder: str) -> Card:
        card = Card(self._theme, "folder", self._state.short_path(folder), "And all that is in it")
        untrust = TrustFolder(folder=folder, trusted=False)
        card.add_request_button("Stop trusting", "Saving…", self._state.link, untrust)
        return card

    async def _pick_and_trust_folder(self) -> None:
        link = self._state.link
        if folder := await pick_folder(self._theme, link, self.window(), self._picker_start):
            text = "Agents will load the settings, hooks and plugins in it and in every folder inside it."
            if await confirm(self.window(), f"Trust {self._state.short_path(folder)}?", text, "Trust"):
                await link.call(TrustFolder(folder=folder))
