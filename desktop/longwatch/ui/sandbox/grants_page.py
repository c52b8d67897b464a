"""Settings: what one folder's sandbox is granted."""

from collections.abc import Callable, Mapping
from typing import Final

from pydantic import TypeAdapter, ValidationError
from PySide6.QtWidgets import QLineEdit

from longwatch.core.errors import UserError
from longwatch.core.record import explain
from longwatch.core.sandbox import Grants, Package
from longwatch.rpc.methods.sandbox import CancelRestart, ChangeGrants, RestartSandbox, WaitForRestart
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import Line, button
from longwatch.ui.kit.dialogs import confirm
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.fields import Switch, named
from longwatch.ui.kit.form_drafts import FormDraft
from longwatch.ui.kit.layout import WrappedText, beside, boxed, section
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.path_picker import pick_folder
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.sandbox.build_log import BuildLog
from longwatch.ui.sandbox.status import active_restarts, engine_card_title, engine_status
from longwatch.ui.shell.state import State

_CHANGING: Final = "Changing the sandbox…"


class SandboxChanger:
    """Sends a change and shows its progress. Cancel cancels the restart, but leaving the page does not."""

    def __init__(self, link: Link, folder: str, activity: RequestStatus) -> None:
        self._link, self._folder, self._activity = link, folder, activity
        self._awaited: set[str] = set()
        self._cancelling = Tasks(activity, activity.fail)
        activity.cancelled.connect(lambda: self._cancel_restarts())

    def grant(self, grants: Grants, on_done: Callable[[], object] | None = None) -> None:
        self._activity.run(
            _CHANGING, self._send_and_await_restart(ChangeGrants(folder=self._folder, add=grants), on_done)
        )

    def withdraw(self, grants: Grants) -> None:
        self._activity.run(
            _CHANGING, self._send_and_await_restart(ChangeGrants(folder=self._folder, remove=grants))
        )

    def restart(self) -> None:
        self._activity.run("Restarting…", self._send_and_await_restart(RestartSandbox(folder=self._folder)))

    async def _send_and_await_restart(
        self, request: ChangeGrants | RestartSandbox, on_done: Callable[[], object] | None = None
    ) -> None:
        restart = await self._link.call(request)
        self._awaited.add(restart.id)
        restart = await self._link.call(WaitForRestart(restart=restart.id))
        self._awaited.discard(restart.id)
        if restart.stage == "failed":
            raise UserError(restart.detail)
        if isinstance(request, RestartSandbox):
            self._activity.succeed(restart.detail)
        if on_done:
            on_done()

    def _cancel_restarts(self) -> None:
        while self._awaited:
            self._cancelling.start(self._link.call(CancelRestart(restart=self._awaited.pop())))


_NETWORK: Final = Grants(network=True)
_SWITCHES: Final[Mapping[Grants, tuple[str, str, str]]] = {
    _NETWORK: ("globe", "Network", "The internet, and services on this computer."),
    Grants(ssh_agent=True): ("key-round", "SSH agent", "Commands can sign in wherever your keys do."),
    Grants(configs=("git",)): ("git-branch", "git config", "Read-only, with any token in it."),
    Grants(configs=("gh",)): ("settings", "gh config", "Read-only, with any token in it."),
}
_MOVING: Final = "Packages need a container. It has its image's programs, and not those of this computer."


def folder_name(state: State, folder: str) -> str:
    """Return the folder's short path, or name a scratch folder after its chat."""
    scratch = next((chat for chat in state.chats.values() if chat.scratch and chat.folder == folder), None)
    return f"The scratch folder of “{scratch.title}”" if scratch else state.short_path(folder)


class GrantsPage(TitledPage):
    def __init__(self, theme: Theme, state: State, folder: str) -> None:
        super().__init__(theme, "Grants", folder_name(state, folder), back=True)
        self._theme, self._state, self._folder = theme, state, folder
        self._container_warning = state.link.with_host_name(_MOVING)
        self._switches: dict[Grants, Switch] = {}
        self._engine = Card(theme, "box", "")
        self._last_build_line = Line(look="code")
        restarting = SandboxChanger(state.link, folder, self._engine.activity)
        self._log = button("Build log", lambda: BuildLog.show_over(self.window(), state, folder))
        self._restart = button("Restart container", restarting.restart)
        self._back = button(
            "Back to bubblewrap", lambda: self.tasks.start(self._ask_to_return_to_bubblewrap(restarting))
        )
        self._container = boxed(beside(self._restart, self._back, None))
        self._container.setContentsMargins(7 * GRID, 0, 0, 0)
        self._engine.body.insertWidget(1, self._container)
        self._mounts = CardList[Grants, Card](
            self._granted_card, "None. Commands can read those that you add."
        )
        self._packages = CardList[Grants, Card](self._granted_card)
        self._about_packages = WrappedText(look="muted")
        self._package_field = named(QLineEdit(placeholderText="jq ripgrep"), "Packages to add")
        FormDraft(self._package_field, state.form_drafts, ("packages", folder))
        self._installing, mounting = RequestStatus(theme), RequestStatus(theme)
        self._installs = SandboxChanger(state.link, folder, self._installing)
        mounts = SandboxChanger(state.link, folder, mounting)
        install = button("Add packages", lambda: self.tasks.start(self._add_packages()))
        self._package_field.returnPressed.connect(install.click)
        mount = button("Add a folder…", lambda: self.tasks.start(self._pick_and_grant_folder(mounts)))
        self.fill(
            self._engine,
            section("Can reach", *map(self._switch_card, _SWITCHES)),
            section("Reference folders", self._mounts, mounting, action=mount),
            section(
                "Packages",
                self._packages,
                beside(self._package_field, install),
                self._installing,
                self._last_build_line,
                self._about_packages,
                action=self._log,
            ),
        )
        self.first_field = self._switches[_NETWORK]
        for signal in (state.sandboxes_changed, state.settings_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        sandboxes, folder = self._state.sandboxes, self._folder
        grants = sandboxes.of(folder).grants
        for grant, switch in self._switches.items():
            switch.setChecked(not grant - (grants | Grants(network=sandboxes.network)))
        self._mounts.show_keys(each for each in grants.single_grants if each.mounts)
        self._packages.show_keys(each for each in grants.single_grants if each.packages)
        everyones = ", ".join(self._state.config.sandbox.packages)
        about = f"config.toml gives every container {everyones}." if everyones else ""
        self._about_packages.put(self._container_warning if self._packages_need_container else about)
        self._refresh_engine_card()

    def _refresh_engine_card(self) -> None:
        sandboxes, folder = self._state.sandboxes, self._folder
        status, restarts = engine_status(sandboxes, folder), active_restarts(sandboxes, folder)
        doing = restarts and f"{restarts[0].detail.rstrip('.') or 'Waiting'}…"
        self._engine.title.put(engine_card_title(sandboxes, status.name))
        self._engine.detail.put(doing or self._state.link.with_host_name(status.meaning), status.token)
        self._engine.glyph.set_icon(status.icon, status.token)
        self._last_build_line.setText(printable(sandboxes.builds.get(folder, "")))
        self._last_build_line.setVisible(folder in sandboxes.builds)
        self._restart.setVisible(sandboxes.has_container(folder))
        self._log.setVisible(sandboxes.has_container(folder) or folder in sandboxes.builds)
        self._back.setVisible(sandboxes.of(folder).grants.container and sandboxes.engine == "bubblewrap")
        self._container.setVisible(not (self._restart.isHidden() and self._back.isHidden()))

    @property
    def _packages_need_container(self) -> bool:
        return self._state.sandboxes.engine_of(self._folder) == "bubblewrap"

    def _switch_card(self, grant: Grants) -> Card:
        sign, title, meaning = _SWITCHES[grant]
        card = Card(self._theme, sign, title, self._state.link.with_host_name(meaning))
        changer = SandboxChanger(self._state.link, self._folder, card.activity)
        self._switches[grant] = Switch(
            self._theme, title, lambda on: changer.grant(grant) if on else changer.withdraw(grant)
        )
        card.add_buttons(self._switches[grant])
        return card

    def _granted_card(self, grant: Grants) -> Card:
        name = self._state.short_path(grant.mounts[0]) if grant.mounts else grant.packages[0]
        card = Card(self._theme, "book-open" if grant.mounts else "package", name)
        changer = SandboxChanger(self._state.link, self._folder, card.activity)
        card.add_buttons(button("Withdraw", lambda: changer.withdraw(grant)))
        return card

    async def _pick_and_grant_folder(self, changer: SandboxChanger) -> None:
        if picked := await pick_folder(self._theme, self._state.link, self.window(), self._folder):
            changer.grant(Grants(mounts=(picked,)))

    async def _add_packages(self) -> None:
        typed = self._package_field.text()
        names = typed.replace(",", " ").split()
        try:
            wanted = Grants(packages=tuple(map(TypeAdapter[str](Package).validate_python, names)))
        except ValidationError as error:
            self._installing.fail(f"{explain(error)}.")
            return
        if not wanted:
            self._installing.fail("Name the packages to add, with spaces between them.")
        elif not self._packages_need_container or await confirm(
            self.window(), "Use a container for this folder?", self._container_warning, "Use a container"
        ):
            self._installs.grant(wanted, lambda: self._clear_packages_if_unchanged(typed))

    def _clear_packages_if_unchanged(self, typed: str) -> None:
        if self._package_field.text() == typed:
            self._package_field.clear()

    async def _ask_to_return_to_bubblewrap(self, changer: SandboxChanger) -> None:
        text = "Its container is removed, and its packages are withdrawn."
        if await confirm(self.window(), "Go back to bubblewrap for this folder?", text, "Use bubblewrap"):
            changer.withdraw(Grants(container=True))
