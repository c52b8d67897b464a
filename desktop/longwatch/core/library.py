"""Skills, prompt templates, roles and workflows, as they were read from their files."""

from typing import Literal, TypeAlias

from pydantic import Field

from longwatch.core import wording
from longwatch.core.config import Model
from longwatch.core.models import Effort
from longwatch.core.record import Record
from longwatch.core.workflows import WorkflowStep

Terseness: TypeAlias = Literal["full", "brief", "terse"]


class Item(Record):
    """A skill, template, role or workflow."""

    name: str
    description: str = ""
    path: str
    text: str = Field(default="", exclude=True)
    """All that follows the front matter. It stays in the runtime."""
    built_in: bool = False


class Skill(Item):
    pass


class Template(Item):
    argument: str = ""
    """How its arguments are shown in help."""
    argument_is_inferred: bool = False
    """Whether its file gives no hint, so that `argument` only says that it may take some."""


class Role(Item):
    model: Model | None = None
    fallback_models: tuple[Model, ...] = ()
    effort: Effort | None = None
    tools: tuple[str, ...] | None = None
    """None leaves a run's own list as it is."""
    terseness: Terseness = "full"
    contract: str = ""
    """What the answer of an agent in this role must contain."""
    max_turns: int | None = Field(default=None, ge=1)
    max_minutes: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """These two limit a worker."""


class Workflow(Item):
    steps: tuple[WorkflowStep, ...]


class BadFile(Record):
    path: str
    cause: str
    kept: bool = False
    """Whether its last good version is still in use."""

    @property
    def remark(self) -> str:
        """Why the file did not load, and whether its last good version stays."""
        return self.cause + " Its last good version stays." * self.kept

    def __str__(self) -> str:
        return f"{self.path}: {self.remark}"


class Stock(Record):
    """The loaded skills, templates, roles and workflows, and the files that did not load."""

    folder: str = ""
    """The folder that holds `skills`, `prompts`, `roles` and `workflows`."""
    skills: tuple[Skill, ...] = ()
    templates: tuple[Template, ...] = ()
    roles: tuple[Role, ...] = ()
    workflows: tuple[Workflow, ...] = ()
    bad_files: tuple[BadFile, ...] = ()

    @property
    def items_by_kind(self) -> dict[str, tuple[Item, ...]]:
        return {
            "skill": self.skills,
            "template": self.templates,
            "role": self.roles,
            "workflow": self.workflows,
        }

    @property
    def counts_text(self) -> str:
        return ", ".join(wording.count(len(items), noun) for noun, items in self.items_by_kind.items())

    def find_role(self, name: str | None) -> Role | None:
        return next((role for role in self.roles if role.name == name), None)

    def as_text_table(self) -> str:
        rows = [
            (
                f"built-in {kind}" if item.built_in else kind,
                f"/{item.name}" if kind == "template" else item.name,
                wording.one_line(item.description, 100),
            )
            for kind, items in self.items_by_kind.items()
            for item in items
        ]
        where = f"Your own go in skills/, prompts/, roles/ and workflows/ in {self.folder}."
        return "\n".join([wording.columns(rows), *map(str, self.bad_files), where])
