"""Dialogs that are awaited. `exec()` inside a coroutine would break every other task."""

import asyncio
from collections.abc import Hashable

from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.form_drafts import FormDraft, FormDrafts
from longwatch.ui.kit.layout import beside, boxed, dispose, stack
from longwatch.ui.kit.theme import GRID


async def run_dialog(dialog: QDialog) -> bool:
    """Open the dialog and say whether it was accepted. Read its fields before the next `await`."""
    accepted = asyncio.get_running_loop().create_future()
    gone = False

    def resolve(result: int = QDialog.DialogCode.Rejected) -> None:
        if not accepted.done():
            accepted.set_result(result == QDialog.DialogCode.Accepted)

    def on_destroyed() -> None:
        nonlocal gone
        gone = True
        resolve()

    dialog.finished.connect(resolve)
    dialog.destroyed.connect(on_destroyed)
    dialog.open()
    try:
        return bool(await accepted)
    finally:
        if not gone:
            dispose(dialog)


async def confirm(parent: QWidget, title: str, text: str, action: str, *, danger: bool = False) -> bool:
    """Ask whether to go ahead. `action` is the text of the button that does."""
    dialog = _QuestionDialog(parent, title, label(text, wrap=True), action, danger=danger)
    # A stray Enter must not destroy anything.
    default = dialog.cancel if danger else dialog.proceed
    default.setDefault(True)
    default.setFocus()
    return await run_dialog(dialog)


async def ask_text(
    parent: QWidget, title: str, text: str, drafts: FormDrafts | None = None, subject: Hashable = None
) -> str | None:
    """Let the user change `text`. None if they cancel, or close the dialog, which keeps a draft."""
    field = QLineEdit(text)
    field.setAccessibleName(title)
    field.selectAll()
    dialog = _QuestionDialog(parent, title, field, "Save")
    dialog.proceed.setDefault(True)
    dialog.proceed.setEnabled(bool(text.strip()))
    field.textChanged.connect(lambda typed: dialog.proceed.setEnabled(bool(typed.strip())))
    draft = FormDraft(field, {} if drafts is None else drafts, (title, subject))
    for ending in (dialog.proceed, dialog.cancel):
        ending.clicked.connect(draft.forget)
    field.setFocus()
    return field.text().strip() if await run_dialog(dialog) else None


async def ask_secret(parent: QWidget, title: str, text: str, action: str) -> str | None:
    """Ask for a password. None if the user cancels."""
    field = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
    field.setAccessibleName(text)
    body = boxed(stack(label(text, wrap=True), field))
    dialog = _QuestionDialog(parent, title, body, action)
    dialog.proceed.setDefault(True)
    field.setFocus()
    return field.text() if await run_dialog(dialog) else None


class _QuestionDialog(QDialog):
    def __init__(
        self, parent: QWidget, title: str, body: QWidget, action: str, *, danger: bool = False
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(105 * GRID)
        self.cancel = button("Cancel", self.reject)
        self.proceed = button(action, self.accept, "danger" if danger else "primary")
        for each in (self.cancel, self.proceed):
            each.setAutoDefault(True)
        heading, buttons = label(title, "strong", wrap=True), beside(None, self.cancel, self.proceed)
        self.setLayout(parts := stack(heading, body, gap=3 * GRID, margins=(5 * GRID,) * 4))
        parts.addStretch()
        parts.addLayout(buttons)
