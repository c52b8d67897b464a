"""Parses and checks the files of skills, prompt templates, roles and workflows."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Final

from pydantic import ValidationError

from longwatch.core import wording
from longwatch.core.chats import parse_command
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.library import Role, Skill, Template, Workflow
from longwatch.core.limits import (
    DESCRIPTION_CHARACTERS,
    ITEM_NAME_CHARACTERS,
    WORKFLOW_CHARACTERS,
    WORKFLOW_STEPS,
)
from longwatch.core.record import explain
from longwatch.core.workflows import WorkflowStep, sort_steps
from longwatch.library.front_matter import Document, parse
from longwatch.library.template_arguments import find_placeholders

if TYPE_CHECKING:
    import yaml

SUFFIXES: Final = (".yaml", ".yml")
NO_ROLE: Final = "none"

_OTHER_WORDS: Final = {
    "depends_on": "needs",
    "dependencies": "needs",
    "after": "needs",
    "prompt": "task",
    "id": "name",
}

_ROLE_KEYS: Final = (
    "name",
    "description",
    "model",
    "fallback-models",
    "effort",
    "tools",
    "terseness",
    "contract",
    "max-turns",
    "maxturns",
    "max-minutes",
)
"""`maxturns` is how other apps' agent files say it."""


def parse_skill(path: Path, text: str) -> Skill:
    document = parse(text)
    if not document.body:
        raise UserError("It has no instructions after its front matter.")
    name = item_name(document.text("name").partition(" #")[0] or path.parent.name)
    return Skill(name=name, description=_read_description(document), path=str(path), text=document.body)


def parse_template(path: Path, text: str, *, taken: Collection[str]) -> Template:
    document = parse(text)
    if not document.body:
        raise UserError("It has no text to send.")
    if parse_command(f"/{(name := item_name(path.stem))}") is None:
        raise UserError(f"/{name} cannot be a command. Use a letter, then letters, digits and hyphens.")
    if name in taken:
        raise UserError(f"There is a command /{name} already. Rename the file.")
    takes_some = find_placeholders(document.body)
    return Template(
        name=name,
        description=_read_description(document),
        argument=wording.one_line(document.text("argument-hint"), 100) or ("[TEXT]" if takes_some else ""),
        argument_is_inferred=bool(takes_some) and not document.text("argument-hint"),
        path=str(path),
        text=document.body,
    )


def parse_role(path: Path, text: str, *, tool_names: Collection[str]) -> Role:
    document = parse(text)
    if (name := item_name(path.stem)) == NO_ROLE:
        raise UserError(f"The name {NO_ROLE} stands for having no role. Rename the file.")
    if not (document.body or document.fields):
        raise UserError("It is empty.")
    for key in document.fields:
        # Other apps' keys do no harm, but a slip in one of ours would give the role more than was meant.
        if key not in _ROLE_KEYS and ("tool" in key or get_close_matches(key, _ROLE_KEYS, cutoff=0.75)):
            raise UserError(f"A role has no key {key}.{did_you_mean(key, _ROLE_KEYS)}")
    said = {key: " ".join(document.words(key)) for key in _ROLE_KEYS}
    given = {
        "name": name,
        "description": _read_description(document),
        "path": str(path),
        "text": document.body,
        "model": None if said["model"] in ("", "inherit") else said["model"],
        "fallback_models": tuple(dict.fromkeys(document.words("fallback-models"))),
        "effort": said["effort"].lower() or None,
        "tools": _parse_tools(document, tool_names),
        "terseness": said["terseness"].lower() or "full",
        "contract": document.text("contract"),
        "max_turns": said["max-turns"] or said["maxturns"] or None,
        "max_minutes": said["max-minutes"] or None,
    }
    try:
        return Role.model_validate(given)
    except ValidationError as error:
        raise UserError(f"{explain(error)}.") from None


def _parse_tools(document: Document, ours: Collection[str]) -> tuple[str, ...] | None:
    if "tools" not in document.fields:
        return None
    if not (words := document.words("tools")) and "[" not in document.fields["tools"]:
        raise UserError("`tools` is empty. Write `tools: none` or `tools: all`.")
    return tuple(word.lower() if word.lower() in ours else word for word in words)


def item_name(written: str) -> str:
    """Normalize a written name to lower case with hyphens, or raise UserError if it is invalid."""
    name = "-".join(written.lower().split())
    if not re.fullmatch(r"\w[\w.:-]*", name) or len(name) > ITEM_NAME_CHARACTERS:
        raise UserError(
            f"The name {wording.one_line(written, 80)!r} should be at most {ITEM_NAME_CHARACTERS} "
            "letters, digits and hyphens."
        )
    return name


def _read_description(document: Document) -> str:
    """Return the `description` field, or else the first paragraph that is more than a heading."""
    if given := document.text("description"):
        return wording.one_line(given, DESCRIPTION_CHARACTERS)
    prose = re.sub(r"(?m)^#+ .*", "", document.body).strip() or document.body.lstrip("# ")
    return wording.one_line(prose.partition("\n\n")[0], 200)


def parse_workflow(path: Path, text: str) -> Workflow:
    document = _normalize_keys(_load_yaml(text), ("name", "description", "steps"), "It")
    steps = document.get("steps")
    if isinstance(steps, dict):
        steps = [{"name": name, **step} if isinstance(step, dict) else step for name, step in steps.items()]
    if not (isinstance(steps, list) and steps):
        raise UserError("It has no steps. List them under `steps:`, each with a name, a role and a task.")
    if len(steps) > WORKFLOW_STEPS:
        raise UserError(f"It has {len(steps)} steps, and the limit is {WORKFLOW_STEPS}.")
    return Workflow(
        name=item_name(path.stem),
        description=wording.one_line(str(document.get("description") or ""), DESCRIPTION_CHARACTERS),
        path=str(path),
        steps=sort_steps([_parse_step(number, step) for number, step in enumerate(steps, 1)]),
    )


def _parse_step(number: int, written: object) -> WorkflowStep:
    which = f"Step {number}"
    if isinstance(written, dict) and "name" in written:
        which = f"The step {written['name']}"
    given = _normalize_keys(written, tuple(WorkflowStep.model_fields), which)
    for key in given.keys() & {"name", "role"}:
        given[key] = item_name(str(given[key]))
    for key in given.keys() & {"needs", "verifies"}:
        names = listed if isinstance(listed := given[key], list) else str(listed).split(",")
        given[key] = tuple(dict.fromkeys(item_name(str(name)) for name in names))
    try:
        step = WorkflowStep.model_validate(given)
    except ValidationError as error:
        raise UserError(f"{which}: {explain(error)}.") from None
    return step.but(task=step.task.strip(), needs=step.needs or step.verifies)


def _normalize_keys(written: object, known: tuple[str, ...], which: str) -> dict[str, object]:
    """Return a YAML mapping with normalized keys, or raise UserError for an unknown key."""
    if not isinstance(written, dict):
        raise UserError(f"{which} should hold keys with values: {', '.join(known)}.")
    given = {re.sub(r"[- ]", "_", str(key).lower()): value for key, value in written.items()}
    for key in given.keys() - known:
        hint = did_you_mean(_OTHER_WORDS.get(key, key), known)
        raise UserError(f"{which} has the unknown key {key}.{hint} The keys are: {', '.join(known)}.")
    return {key: value for key, value in given.items() if value is not None}


def _load_yaml(text: str) -> object:
    import yaml

    text = text.replace(":\xa0", ": ")
    text = re.sub(r"(?m)^[ \t\xa0]+", lambda indent: " " * len(indent[0].expandtabs(4)), text)
    try:
        loader = yaml.SafeLoader(text)
        if (node := loader.get_single_node()) is None:
            raise UserError("It is empty.")
        if _expanded_size(node, {}) > WORKFLOW_CHARACTERS:
            raise UserError(f"It is over the limit of {WORKFLOW_CHARACTERS:,} characters.")
        return loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        line = f"Line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " Put text that holds a colon in quotes." if "mapping values" in str(error.problem) else ""
        raise UserError(f"It is not valid YAML. {line}{error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"It is not valid YAML: {wording.one_line(str(error), 200)}") from None


def _expanded_size(node: "yaml.Node", known: dict[int, int]) -> int:
    """Measure a YAML node with its aliases expanded. Raise for a repeated key, which YAML would drop."""
    if isinstance(node.value, str):
        return len(node.value) + 1
    if id(node) not in known:
        pairs = [each if isinstance(each, tuple) else (each,) for each in node.value]
        keys = [pair[0] for pair in pairs if len(pair) > 1]
        for position, key in enumerate(keys):
            if any(key.value == earlier.value for earlier in keys[:position]):
                raise UserError(f"Line {key.start_mark.line + 1} gives {key.value} a second time.")
        known[id(node)] = 1 + sum(_expanded_size(each, known) for pair in pairs for each in pair)
    return known[id(node)]
