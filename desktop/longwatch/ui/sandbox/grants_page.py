"""Settings: what one folder's sandbox is granted."""

from collections.abc import Callable, Mapping
from typing import Final

from pydantic import TypeAdapter, ValidationError
from PySide6.QtWidgets import QLineEdit, QWidget

from longwatch.core.errors import UserError
from longwatch.core.record import explain
from longwatch.core.sandbox import Grants, Package
from longwatch.rpc.methods.sandbox import CancelRestart, ChangeGrants, RestartSandbox, WaitForRestart
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.activity import Activity
from longwatch.ui.kit.cards import Card, Cards
from longwatch.ui.kit.controls import Line, button
from longwatch.ui.kit.dialogs import confirm
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.form_drafts import FormDraft
from longwatch.ui.kit.layout import Text, beside, section
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.path_picker import pick_folder
from longwatch.ui.kit.switch import Switch
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.sandbox.build_log import BuildLog
from longwatch.ui.sandbox.status import active_restarts, engine_status, engine_title, has_container
from longwatch.ui.shell.state import State
from longwatch.ui.transcript.display_text import printable


class SandboxChanger:
    """Cancel there cancels the restart. Leaving the page does not."""

    def __init__(self, link: Link, activity: Activity) -> None:
        self._link, self._activity = link, activity
        self._awaited: set[str] = set()
        self._cancelling = Tasks(activity, activity.fail)
        activity.cancelled.connect(lambda: self._cancel())

    def make(
        self, request: ChangeGrants | RestartSandbox, on_done: Callable[[], object] = lambda: None
    ) -> None:
        doing = "Restarting…" if isinstance(request, RestartSandbox) else "Changing the sandbox…"
        self._activity.run(doing, self._make(request, on_done))

    async def _make(self, request: ChangeGrants | RestartSandbox, on_done: Callable[[], object]) -> None:
        restart = await self._link.call(request)
        self._awaited.add(restart.id)
        restart = await self._link.call(WaitForRestart(restart=restart.id))
        self._awaited.discard(restart.id)
        if restart.stage == "failed":
            raise UserError(restart.detail)
        if isinstance(request, RestartSandbox):
            self._activity.succeed(restart.detail)
        on_done()

    def _cancel(self) -> None:
        while self._awaited:
            self._cancelling.start(self._link.call(CancelRestart(restart=self._awaited.pop())))


_NETWORK: Final = Grants(network=True)
_CONTAINER: Final = Grants(container=True)
_SWITCHES: Final[Mapping[Grants, tuple[str, str, str]]] = {
    _NETWORK: ("globe", "Network", "The internet, and services on this computer."),
    Grants(ssh_agent=True): ("key-round", "SSH agent", "Commands can sign in wherever your keys do."),
    Grants(configs=("git",)): ("git-branch", "git config", "Read-only, with any token in it."),
    Grants(configs=("gh",)): ("settings", "gh config", "Read-only, with any token in it."),
}
_MOVING: Final = "Packages need a container. It has its image's programs, and not those of this computer."


def folder_name(state: State, folder: str) -> str:
    scratch = next((chat for chat in state.chats.values() if chat.scratch and chat.folder == folder), None)
    return f"The scratch folder of “{scratch.title}”" if scratch else state.short_path(folder)


class GrantsPage(Page):
    def __init__(self, theme: Theme, state: State, folder: str) -> None:
        super().__init__(theme, "Grants", folder_name(state, folder), back=True)
        self._theme, self._state, self._folder = theme, state, folder
        self._asking = Tasks(self, self.activity.fail)
        self._moving = state.link.placed(_MOVING)
        self._switches: dict[Grants, Switch] = {}
        self._engine = Card(theme, "box", "")
        self._newest = Line(look="code")
        restarting = SandboxChanger(state.link, self._engine.activity)
        self._log = button("Build log", lambda: BuildLog.show_over(self.window(), state, folder))
        self._restart = button("Restart container", lambda: restarting.make(RestartSandbox(folder=folder)))
        self._back = button("Back to bubblewrap", lambda: self._asking.start(self._move_back(restarting)))
        self._container = QWidget()
        self._container.setLayout(beside(self._restart, self._back, None))
        self._container.setContentsMargins(7 * GRID, 0, 0, 0)
        self._engine.body.insertWidget(1, self._container)
        self._mounts = Cards[Grants, Card](self._granted_card, "None. Commands can read those that you add.")
        self._packages = Cards[Grants, Card](self._granted_card)
        self._about_packages = Text(look="muted")
        self._names = named(QLineEdit(placeholderText="jq ripgrep"), "Packages to add")
        FormDraft(self._names, state.form_drafts, ("packages", folder))
        self._installing, mounting = Activity(theme), Activity(theme)
        self._installs, mounts = (
            SandboxChanger(state.link, self._installing),
            SandboxChanger(state.link, mounting),
        )
        install = button("Add packages", lambda: self._asking.start(self._install()))
        self._names.returnPressed.connect(install.click)
        mount = button("Add a folder…", lambda: self._asking.start(self._mount(mounts)))
        self.fill(
            self._engine,
            section("Can reach", *map(self._switch_card, _SWITCHES)),
            section("Reference folders", self._mounts, mounting, action=mount),
            section(
                "Packages",
                self._packages,
                beside(self._names, install),
                self._installing,
                self._newest,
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
        self._mounts.keep(each for each in grants.each if each.mounts)
        self._packages.keep(each for each in grants.each if each.packages)
        everyones = ", ".join(self._state.config.sandbox.packages)
        about = f"config.toml gives every container {everyones}." if everyones else ""
        self._about_packages.put(self._moving if self._would_move else about)
        self._show_engine()

    def _show_engine(self) -> None:
        sandboxes, folder = self._state.sandboxes, self._folder
        now, restarts = engine_status(sandboxes, folder), active_restarts(sandboxes, folder)
        doing = restarts and f"{restarts[0].detail.rstrip('.') or 'Waiting'}…"
        self._engine.title.put(engine_title(sandboxes, now.name))
        self._engine.detail.put(doing or self._state.link.placed(now.meaning), now.token)
        self._engine.glyph.change(now.icon, now.token)
        self._newest.setText(printable(sandboxes.builds.get(folder, "")))
        self._newest.setVisible(folder in sandboxes.builds)
        self._restart.setVisible(has_container(sandboxes, folder))
        self._log.setVisible(has_container(sandboxes, folder) or folder in sandboxes.builds)
        self._back.setVisible(sandboxes.of(folder).grants.container and sandboxes.engine == "bubblewrap")
        self._container.setVisible(not (self._restart.isHidden() and self._back.isHidden()))

    @property
    def _would_move(self) -> bool:
        return self._state.sandboxes.engine_of(self._folder) == "bubblewrap"

    def _granting(self, grant: Grants) -> ChangeGrants:
        return ChangeGrants(folder=self._folder, add=grant)

    def _withdrawing(self, grant: Grants) -> ChangeGrants:
        return ChangeGrants(folder=self._folder, remove=grant)

    def _switch_card(self, grant: Grants) -> Card:
        sign, title, meaning = _SWITCHES[grant]
        card = Card(self._theme, sign, title, self._state.link.placed(meaning))
        changes = SandboxChanger(self._state.link, card.activity)

        def flip(wanted: bool) -> None:
            changes.make(self._granting(grant) if wanted else self._withdrawing(grant))

        self._switches[grant] = Switch(self._theme, card.title.plain, flip)
        card.offer(self._switches[grant])
        return card

    def _granted_card(self, grant: Grants) -> Card:
        name = self._state.short_path(grant.mounts[0]) if grant.mounts else grant.packages[0]
        card = Card(self._theme, "book-open" if grant.mounts else "package", name)
        changes = SandboxChanger(self._state.link, card.activity)
        card.offer(button("Withdraw", lambda: changes.make(self._withdrawing(grant))))
        return card

    async def _mount(self, changes: SandboxChanger) -> None:
        if picked := await pick_folder(self._theme, self._state.link, self.window(), self._folder):
            changes.make(self._granting(Grants(mounts=(picked,))))

    async def _install(self) -> None:
        typed = self._names.text()
        names = typed.replace(",", " ").split()
        try:
            wanted = Grants(packages=tuple(map(TypeAdapter[str](Package).validate_python, names)))
        except ValidationError as error:
            self._installing.fail(f"{explain(error)}.")
            return
        if not wanted:
            self._installing.fail("Name the packages to add, with spaces between them.")
        elif not self._would_move or await self._confirm(
            "Use a container for this folder?", self._moving, "Use a container"
        ):
            self._installs.make(self._granting(wanted), lambda: self._clear_names(typed))

    def _clear_names(self, typed: str) -> None:
        if self._names.text() == typed:
            self._names.clear()

    async def _move_back(self, changes: SandboxChanger) -> None:
        text = "Its container is removed, and its packages are withdrawn."
        if await self._confirm("Go back to bubblewrap for this folder?", text, "Use bubblewrap"):
            changes.make(self._withdrawing(_CONTAINER))

    async def _confirm(self, title: str, text: str, action: str) -> bool:
        return await confirm(self.window(), title, text, action)
