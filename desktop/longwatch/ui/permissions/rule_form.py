"""Writing a permission rule."""

from collections.abc import Mapping
from typing import Final
from urllib.parse import urlsplit

from PySide6.QtWidgets import QCheckBox, QLineEdit

from longwatch.core.permissions import Rule, Verdict
from longwatch.rpc.methods.settings import AddRule, ListFolder
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.fields import Choice, Form, refuse
from longwatch.ui.kit.layout import beside, stack
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.path_picker import pick_folder
from longwatch.ui.kit.remote_paths import expand
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.state import State

ACTIONS: Final[Mapping[Verdict, str]] = {Verdict.ALLOW: "Allow", Verdict.ASK: "Ask", Verdict.DENY: "Deny"}


class RuleForm(Page):
    """A call has at most one of a command, a path and a host, so a rule on two would match nothing."""

    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Add a rule", back=True)
        self._theme, self._state = theme, state
        self._picking = Tasks(self, self.activity.fail)
        self._action = Choice(ACTIONS)
        self._command = QLineEdit(placeholderText="git status")
        self._exact = QCheckBox("Only exactly this command line")
        self._path = QLineEdit(placeholderText="*.env")
        self._host = QLineEdit(placeholderText="*.example.com")
        self._tool = QLineEdit(placeholderText="Any tool")
        self._folder = QLineEdit(placeholderText="Every folder")
        self._subject = Choice(
            {self._command: "A command", self._path: "A path", self._host: "A host", self._tool: "A tool"}
        )
        self._form = form = Form()
        form.add("Action", self._action)
        form.add("Applies to", self._subject)
        form.add("Command", self._command, within=stack(self._command, self._exact))
        form.add("Path", self._path, "A name, or a path from the folder. It covers all below; * is any text.")
        form.add("Host", self._host, "The host that a tool would reach; * is any text.")
        form.add("Tool", self._tool, "Such as edit or fetch. An MCP tool is server__tool; * is any text.")
        browse = button("Choose…", lambda: self._picking.start(self._pick()))
        form.add(
            "Folder", self._folder, "Only for chats in this folder.", within=beside(self._folder, browse)
        )
        self.fill(form)
        self.finish_with(button("Cancel", self.left.emit), button("Add rule", self._submit, "primary"))
        self._subject.activated.connect(self._show_rows)
        self._show_rows()

    def _show_rows(self) -> None:
        for field in (self._command, self._path, self._host):
            self._form.show_row(field, field is self._subject.value)

    async def _pick(self) -> None:
        if folder := await pick_folder(self._theme, self._state.link, self.window(), self._folder.text()):
            self._folder.setText(folder)

    def _submit(self) -> None:
        if not self.activity.busy:
            self.activity.run("Saving…", self._save())

    async def _save(self) -> None:
        rule = self._read()
        if folder := self._folder.text().strip():
            # A rule's folder is compared as text, so it needs the runtime's own spelling.
            rule = rule.but(folder=(await self._state.link.call(ListFolder(path=folder))).path)
        await self._state.link.call(AddRule(rule=rule))
        self.left.emit()

    def _read(self) -> Rule:
        field = self._subject.value
        text = field.text().strip()
        if not text:
            refuse(field, f"Say which {field.accessibleName().lower()} the rule is about.")
        rule = Rule(action=self._action.value, tool=self._tool.text().strip() or "*")
        if field is self._command:
            return rule.but(command=text, exact=self._exact.isChecked())
        if field is self._path:
            return rule.but(path=expand(text, self._state.settings.home) if self._state.settings else text)
        if field is self._host:
            return rule.but(host=self._read_host(text))
        return rule

    def _read_host(self, text: str) -> str:
        """Just the host, also of a pasted address: with a scheme or a port the rule would match nothing."""
        try:
            host = urlsplit(text if "://" in text else f"//{text}").hostname
        except ValueError:
            host = None
        return host or refuse(self._host, "Give a host, such as example.com.")
