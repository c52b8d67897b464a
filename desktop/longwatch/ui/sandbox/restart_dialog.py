"""The dialog that asks whether to restart the sandbox, as an agent or a plugin has requested."""

from PySide6.QtWidgets import QBoxLayout, QLineEdit

from longwatch.core.wording import one_line
from longwatch.ui.kit.layout import stack
from longwatch.ui.kit.theme import Theme
from longwatch.ui.prompt_dialogs.dialog import PromptDialog
from longwatch.ui.sandbox.restart_request import RestartRequestView, make_denial_note_field, restart_requester


class RestartDialog(PromptDialog):
    icon = "box"

    def _subtitle(self) -> str:
        chat = self._state.chats.get(self.prompt.chat or "")
        where = f", in “{one_line(chat.title, 200)}”" if chat else ""
        return f"The {restart_requester(self.prompt)} asks{where}"

    def _denial_field(self) -> QLineEdit:
        return make_denial_note_field(self.prompt)

    def _body_layout(self, theme: Theme) -> QBoxLayout:
        self._request = RestartRequestView(self.prompt)
        self._state.prompts_changed.connect(self._update_paused_runs)
        return stack(self._request)

    def _update_paused_runs(self) -> None:
        if (now := self._state.prompts.get(self.prompt.id)) and now.wish:
            self._request.show_pauses(now.wish)
