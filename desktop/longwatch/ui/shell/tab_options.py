"""The choices that hold for a tab: its chat's, or before there is a chat, its own and the last ones made."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from longwatch.core.chats import Chat, ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.models import LOCAL, AgentInfo, Effort, ModelInfo
from longwatch.core.permissions import Mode
from longwatch.core.plugins import ChatType, PluginState
from longwatch.core.runs import Run
from longwatch.core.wording import one_line
from longwatch.core.workers import Worker
from longwatch.rpc.methods.models import GetModel
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.shell.state import State
from longwatch.ui.shell.window_memory import Memory, Tab


class Answerer(NamedTuple):
    type: ChatType
    plugin: str
    absence: str = ""
    """Why it cannot answer, in words that follow the plugin's name."""

    @classmethod
    def of(cls, name: str, plugins: Sequence[PluginState]) -> "Answerer":
        owner, _, own_name = name.partition("/")
        plugin = next((each for each in plugins if each.name == owner), None)
        for offered in plugin.chat_types if plugin else ():
            if offered.name == name:
                return cls(offered, owner)
        absence = {
            None: "is not installed",
            "loading": "",
            "loaded": "no longer has this type of chat",
            "failed": "did not load",
            "disabled": "is off",
        }[plugin.status if plugin else None]
        return cls(ChatType(name=name, title=own_name.replace("-", " ").capitalize()), owner, absence)

    @property
    def title(self) -> str:
        return one_line(self.type.title, 80)

    @property
    def standing(self) -> str:
        if self.absence:
            return f"Nothing answers this chat: the plugin {self.plugin} {self.absence}."
        return f"The plugin {self.plugin} answers this chat, and no model does."


class KnownModels(QObject):
    changed = Signal()

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._state = state
        self._tasks = Tasks(self, lambda _: None)
        self._known: dict[str, ModelInfo | None] = {}
        state.settings_changed.connect(self._forget)
        state.link_changed.connect(self._forget)
        state.run_ended.connect(self._ask_agents_again)

    def about(self, model: str | None) -> ModelInfo | None:
        """None until the answer has come."""
        if model and model not in self._known and self._state.link_state is LinkState.CONNECTED:
            self._known[model] = None
            self._tasks.start(self._learn(model))
        return self._known.get(model or "")

    def _forget(self) -> None:
        self._known.clear()
        self.changed.emit()

    def _ask_agents_again(self) -> None:
        """An outside agent tells what it can do only when it runs."""
        for model, about in self._known.items():
            if about and about.agent:
                self._tasks.start(self._learn(model))

    async def _learn(self, model: str) -> None:
        with contextlib.suppress(UserError):  # Sending to this model will tell what is wrong with it.
            self._known[model] = await self._state.link.call(GetModel(model=model))
            self.changed.emit()


class Options(QObject):
    """The folder, model, mode and other options of the current tab."""

    changed = Signal()
    """The user chose an option."""

    def __init__(self, memory: Memory, state: State) -> None:
        super().__init__(state)
        self._memory, self._state = memory, state
        self.models = KnownModels(state)

    @property
    def chat(self) -> Chat | None:
        return self._state.chats.get(self._memory.current.chat)

    @property
    def turn(self) -> Run | None:
        """The current chat's run that has not ended, of whatever kind."""
        return self._state.turn_of(self._memory.current.chat)

    @property
    def worker(self) -> Worker | None:
        return chat.worker if (chat := self.chat) else None

    @property
    def folder(self) -> str:
        """Where the current tab's commands run. Empty while that is a scratch folder yet to be made."""
        return chat.folder if (chat := self.chat) else self._memory.current.folder

    def answerer(self, tab: Tab | None = None) -> Answerer | None:
        """Of the current tab, unless one is given. None if a model answers."""
        tab = tab or self._memory.current
        name = chat.type if (chat := self._state.chats.get(tab.chat)) else tab.type
        return Answerer.of(name, self._state.plugins) if name else None

    def agent(self) -> AgentInfo | None:
        """The outside agent that answers in the current tab, once it is known."""
        about = None if self.answerer() else self.models.about(self.shown().model)
        return about.agent if about else None

    def shown(self) -> ChatOptions:
        """All that holds for the current tab, but for its type. No folder means a scratch one."""
        if chat := self.chat:
            folder = None if chat.scratch else chat.own_folder
            return ChatOptions(
                folder=folder,
                model=chat.model,
                mode=chat.mode,
                effort=chat.effort,
                role=chat.role,
                isolated=chat.isolated,
            )
        return self.filled_in(self._memory.current)

    def filled_in(self, tab: Tab) -> ChatOptions:
        """All that holds for a tab that has no chat yet."""
        config, own = self._state.config, self.to_start(tab)
        return own.but(
            type=None,
            model=own.model or config.model,
            mode=own.mode or config.permissions.mode,
            effort=own.effort or config.effort,
        )

    def to_start(self, tab: Tab) -> ChatOptions:
        """What the tab's first message carries. The runtime fills in the rest."""
        if tab.type:
            return ChatOptions(folder=tab.folder or None, type=tab.type)
        habits = self._memory.habits
        last = habits.model if habits.default_model == (self._state.config.model or "") else ""
        return ChatOptions(
            folder=tab.folder or None,
            model=next((model for model in (tab.model, last) if self._exists(model)), None),
            mode=next((mode for mode in Mode if mode == tab.mode), None),
            effort=next((effort for effort in Effort if effort == tab.effort), None),
            role=tab.role or None,
            isolated=(tab.isolated and bool(tab.folder)) or None,
        )

    def note(self, choice: ChatOptions) -> None:
        """Keep a choice for the current tab, and a folder or model for new tabs too. Scratch is `""`."""
        tab, habits = self._memory.current, self._memory.habits
        if choice.folder is not None:
            tab.folder = habits.folder = choice.folder
        if choice.isolated is not None:
            tab.isolated = choice.isolated
        if choice.model:
            tab.model = habits.model = choice.model
            habits.default_model = self._state.config.model or ""
        if choice.role is not None:
            tab.role = choice.role
        if role := self._state.library.role(choice.role):
            tab.model, tab.effort = role.model or tab.model, role.effort or tab.effort
        tab.mode = choice.mode or tab.mode
        tab.effort = choice.effort or tab.effort
        self._memory.changed()

    @property
    def needs_setup(self) -> bool:
        settings = self._state.settings
        if settings is None or settings.problem or self.answerer():
            return False
        return not (self.shown().model and settings.config.sources)

    def _exists(self, model: str) -> bool:
        provider, _, name = model.partition("/")
        config = self._state.config
        return provider in (*config.providers, *config.agents) or (
            provider == LOCAL and name in config.local.models
        )
