"""Settings: the skills, prompt templates, roles and workflows that are loaded, and the files that are not."""

from typing import Final, NamedTuple

from longwatch.core import tool_lists, wording
from longwatch.core.library import BadFile, Role, Skill, Template
from longwatch.rpc.methods.runtime import Reload
from longwatch.ui.crews.graph_layout import workflow_outline
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.layout import WrappedText, section
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.state import State

_OWN_WORKFLOWS: Final = "Steps that workers do, from New run. Save your own as workflows/NAME.yaml."
_OWN_ROLES: Final = "A prompt, a model and tools for a chat or a worker. Save your own as roles/NAME.md."


class _Outline(NamedTuple):
    """A workflow cannot be a card's key, since its schemas have no hash."""

    name: str
    description: str
    steps: str
    built_in: bool


class SkillsPage(TitledPage):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Skills", "Files that teach the agent how you work.")
        self._theme, self._state = theme, state
        self._folder = Card(theme, "folder", "Read from")
        self._folder.add_buttons(
            button("Copy path", lambda: self._folder.activity.copy(state.library.folder), "quiet"),
            button("Reload", lambda: self._folder.activity.run("Reading…", self._reload_library_files())),
        )
        self._bad_files = CardList[BadFile, Card](self._bad_file_card)
        self._skills = CardList[Skill, Card](
            self._skill_card,
            "Instructions that the agent loads when a task calls for them.\n"
            "Save one as skills/NAME/SKILL.md, then reload.",
        )
        self._templates = CardList[Template, Card](
            self._template_card,
            "Messages that you send as slash commands.\nSave one as prompts/NAME.md, then reload.",
        )
        self._roles = CardList[Role, Card](self._role_card)
        self._workflows = CardList[_Outline, Card](self._workflow_card)
        self.fill(
            self._folder,
            self._bad_files,
            section("Skills", self._skills),
            section("Prompt templates", self._templates),
            section("Workflows", WrappedText(_OWN_WORKFLOWS, "muted"), self._workflows),
            section("Roles", WrappedText(_OWN_ROLES, "muted"), self._roles),
        )
        state.library_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        stock = self._state.library
        self._folder.detail.put(self._state.short_path(stock.folder))
        self._bad_files.show_keys(stock.bad_files)
        self._skills.show_keys(stock.skills)
        self._templates.show_keys(stock.templates)
        self._roles.show_keys(stock.roles)
        self._workflows.show_keys(
            _Outline(each.name, each.description, workflow_outline(each.steps), each.built_in)
            for each in stock.workflows
        )

    async def _reload_library_files(self) -> None:
        (reloaded,) = await self._state.link.call(Reload(scope="skills"))
        if reloaded.ok:
            self._folder.activity.succeed(f"Loaded {reloaded.detail}.")
        elif not self._state.library.bad_files:  # Those have cards of their own.
            self._folder.activity.fail(reloaded.detail)
        else:
            self._folder.activity.fail(f"{wording.count(len(self._state.library.bad_files), 'file')} failed.")

    def _bad_file_card(self, bad: BadFile) -> Card:
        name = bad.path.removeprefix(self._state.library.folder).lstrip("/\\")
        return Card(self._theme, "triangle-alert", name, bad.remark, "attention")

    def _skill_card(self, skill: Skill) -> Card:
        return Card(self._theme, "book-open", skill.name, wording.one_line(skill.description, 300))

    def _template_card(self, template: Template) -> Card:
        title = f"/{template.name} {template.argument}".rstrip()
        return Card(self._theme, "message-square", title, wording.one_line(template.description, 300))

    def _role_card(self, role: Role) -> Card:
        card = Card(self._theme, "user-round", role.name, wording.one_line(role.description, 300))
        effort = role.effort and f"{role.effort} effort"
        facts = [role.model, effort, f"tools: {tool_lists.in_words(role.tools)}"]
        card.add_line(" · ".join(filter(None, facts)))
        card.set_badge("Built in" if role.built_in else "")
        return card

    def _workflow_card(self, workflow: _Outline) -> Card:
        card = Card(self._theme, "workflow", workflow.name, wording.one_line(workflow.description, 300))
        card.add_line(workflow.steps)
        card.set_badge("Built in" if workflow.built_in else "")
        return card
