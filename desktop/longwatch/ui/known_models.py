"""What each model can do, asked of the runtime when it is first wanted."""

import contextlib

from PySide6.QtCore import QObject, Signal

from longwatch.core.errors import UserError
from longwatch.core.models import ModelInfo
from longwatch.rpc.link import LinkState
from longwatch.rpc.methods.models import GetModel
from longwatch.ui.state import State
from longwatch.ui.tasks import Tasks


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
