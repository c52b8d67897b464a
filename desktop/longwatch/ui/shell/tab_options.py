"""A tab's folder, model and other options: its chat's, or before it has a chat, the ones last chosen."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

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
from longwatch.ui.shell.window_memory import Tab, WindowMemory

MODES: Final[Mapping[Mode, tuple[str, str]]] = {
    Mode.READ_ONLY: ("Read only", "Reads in the chat's folder. Everything else is refused."),
    Mode.ASK: ("Ask first", "Reads in the folder, and asks before anything else."),
    Mode.EDITS: ("Allow edits", "Also changes files in the folder. Asks before commands and other tools."),
    Mode.ALL: ("Allow all", "Runs commands and tools unasked. File tools still ask outside the folder."),
}
"""The name and the meaning of each permission mode."""


class ChatPlugin(NamedTuple):
    """The plugin that answers a chat in place of a model."""

    type: ChatType
    plugin: str
    absence: str = ""
    """Why it cannot answer, in words that follow the plugin's name."""

    @classmethod
    def of(cls, name: str, plugins: Sequence[PluginState]) -> "ChatPlugin":
        """Look up the chat type `plugin/name`. If it is missing, `absence` says why."""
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
    def status_text(self) -> str:
        """A sentence that says who answers the chat, or why nothing does."""
        if self.absence:
            return f"Nothing answers this chat: the plugin {self.plugin} {self.absence}."
        return f"The plugin {self.plugin} answers this chat, and no model does."


class ModelInfoCache(QObject):
    """A cache of what each model can do, fetched from the runtime on first use."""

    changed = Signal()

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._state = state
        self._tasks = Tasks(self, lambda _: None)
        self._known: dict[str, ModelInfo | None] = {}
        state.settings_changed.connect(self._clear_cache)
        state.link_changed.connect(self._clear_cache)
        state.run_ended.connect(self._refetch_agents)

    def info(self, model: str | None) -> ModelInfo | None:
        """What the model can do. None until the runtime has answered, which emits `changed`."""
        if model and model not in self._known and self._state.link.state is LinkState.CONNECTED:
            self._known[model] = None
            self._tasks.start(self._fetch(model))
        return self._known.get(model or "")

    def _clear_cache(self) -> None:
        self._known.clear()
        self.changed.emit()

    def _refetch_agents(self) -> None:
        """Fetch outside agents again, since one reports what it can do only when it runs."""
        for model, about in self._known.items():
            if about and about.agent:
                self._tasks.start(self._fetch(model))

    async def _fetch(self, model: str) -> None:
        with contextlib.suppress(UserError):  # Sending to this model will tell what is wrong with it.
            self._known[model] = await self._state.link.call(GetModel(model=model))
            self.changed.emit()


class TabOptions(QObject):
    """The folder, model, mode and other options of the current tab."""

    changed = Signal()
    """The user chose an option."""

    def __init__(self, memory: WindowMemory, state: State) -> None:
        super().__init__(state)
        self._memory, self._state = memory, state
        self.models = ModelInfoCache(state)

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

    def chat_plugin(self, tab: Tab | None = None) -> ChatPlugin | None:
        """The plugin that answers in `tab`, by default the current one. None if a model answers."""
        tab = tab or self._memory.current
        name = chat.type if (chat := self._state.chats.get(tab.chat)) else tab.type
        return ChatPlugin.of(name, self._state.plugins) if name else None

    def agent(self) -> AgentInfo | None:
        """The outside agent that answers in the current tab, once it is known."""
        about = None if self.chat_plugin() else self.models.info(self.in_force().model)
        return about.agent if about else None

    def in_force(self) -> ChatOptions:
        """The options in force for the current tab, except its type. No folder means a scratch one."""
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
        return self.with_defaults(self._memory.current)

    def with_defaults(self, tab: Tab) -> ChatOptions:
        """The options of a tab that has no chat yet, with the config's defaults filled in."""
        config, own = self._state.config, self.for_first_message(tab)
        return own.but(
            type=None,
            model=own.model or config.model,
            mode=own.mode or config.permissions.mode,
            effort=own.effort or config.effort,
        )

    def for_first_message(self, tab: Tab) -> ChatOptions:
        """The options to send with a tab's first message. The runtime fills in the rest."""
        if tab.type:
            return ChatOptions(folder=tab.folder or None, type=tab.type)
        habits = self._memory.habits
        last = habits.model if habits.default_model == (self._state.config.model or "") else ""
        return ChatOptions(
            folder=tab.folder or None,
            model=next((model for model in (tab.model, last) if self._is_configured(model)), None),
            mode=next((mode for mode in Mode if mode == tab.mode), None),
            effort=next((effort for effort in Effort if effort == tab.effort), None),
            role=tab.role or None,
            isolated=(tab.isolated and bool(tab.folder)) or None,
        )

    def remember(self, choice: ChatOptions) -> None:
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
        if role := self._state.library.find_role(choice.role):
            tab.model, tab.effort = role.model or tab.model, role.effort or tab.effort
        tab.mode = choice.mode or tab.mode
        tab.effort = choice.effort or tab.effort
        self._memory.save_soon()

    @property
    def needs_setup(self) -> bool:
        """Whether a model must be set up before the current tab can send."""
        settings = self._state.settings
        if settings is None or settings.problem or self.chat_plugin():
            return False
        return not (self.in_force().model and settings.config.sources)

    def _is_configured(self, model: str) -> bool:
        provider, _, name = model.partition("/")
        config = self._state.config
        is_local = provider == LOCAL and name in config.local.models
        return is_local or provider in (*config.providers, *config.agents)
