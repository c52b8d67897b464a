"""Calls a plugin's action, showing its form first and its result after."""

from functools import partial

from pydantic_core import to_json
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from longwatch.core.errors import UserError
from longwatch.core.plugins import PluginAction
from longwatch.core.record import JsonObject
from longwatch.core.wording import one_line
from longwatch.rpc.methods.plugins import ActionResult, CallAction
from longwatch.rpc.notices import Notification
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.dialogs import run_dialog
from longwatch.ui.kit.form_dialog import FormDialog
from longwatch.ui.kit.layout import WrappedText
from longwatch.ui.kit.theme import Theme
from longwatch.ui.kit.viewers import OutputDialog
from longwatch.ui.plugins.forms import PluginFormPage
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State
from longwatch.ui.shell.toasts import TOAST_CHARACTERS, Toasts


async def call_action(
    frame: Frame, state: State, toasts: Toasts, action: PluginAction, chat: str | None
) -> None:
    """Run a plugin's action, after a form if it has fields, and show the outcome as a toast."""
    request = CallAction(action=action.name, chat=chat)
    try:
        if action.fields:
            page = _ActionForm(frame.theme, state, action, request)
            await run_dialog(FormDialog(frame, page, state.form_drafts))
            result = page.result
        else:
            result = await state.call_action(request)
    except UserError as error:
        toasts.add(Notification(plugin=action.plugin, text=str(error), level="error"))
        return
    if result is None:  # The form was cancelled.
        return
    text = result.message or f"{action.title}: done."
    notice = Notification(plugin=action.plugin, text=text, level="success")
    if result.data is None and text == one_line(text, TOAST_CHARACTERS):
        toasts.add(notice)
    else:
        toasts.add_result(notice, partial(_show_result, frame, state.link, action, result))


def _show_result(parent: QWidget, link: Link, action: PluginAction, result: ActionResult) -> None:
    """Show a result's data in a dialog, or else its message, which was too long for a toast."""
    if result.data is None:
        content, name = result.message.encode(), "result.txt"
    else:
        content, name = to_json(result.data, indent=2), "result.json"
    dialog = OutputDialog(parent, link, content, action.title, name)
    if result.message and result.data is not None:
        dialog.parts.insertWidget(0, WrappedText(one_line(result.message, 600), selectable=True))

    def copy() -> None:
        QGuiApplication.clipboard().setText(content.decode())
        dialog.status.setText("Copied")

    dialog.bar.insertWidget(dialog.bar.indexOf(dialog.status) + 1, button("Copy", copy))
    dialog.open()


class _ActionForm(PluginFormPage):
    submit_label, busy_label = "Run", "Running…"

    def __init__(self, theme: Theme, state: State, action: PluginAction, request: CallAction) -> None:
        lead = f"Plugin {action.plugin} · {one_line(action.description, 400)}".removesuffix(" · ")
        super().__init__(theme, one_line(action.title, 80), lead, action.fields)
        self._state, self._request, self.subject = state, request, action.name
        self.result: ActionResult | None = None

    async def submit_values(self, values: JsonObject) -> None:
        request = CallAction(action=self._request.action, args=values, chat=self._request.chat)
        self.result = await self._state.call_action(request)
