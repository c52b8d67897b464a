"""What a workflow's YAML file must say."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Final

from pydantic import ValidationError

from longwatch.core import wording
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.library import Workflow
from longwatch.core.limits import DESCRIPTION_CHARACTERS, WORKFLOW_CHARACTERS, WORKFLOW_STEPS
from longwatch.core.record import explain
from longwatch.core.workflows import WorkflowStep, in_order
from longwatch.library.formats import item_name

if TYPE_CHECKING:
    import yaml

SUFFIXES: Final = (".yaml", ".yml")

_OTHER_WORDS: Final = {
    "depends_on": "needs",
    "dependencies": "needs",
    "after": "needs",
    "prompt": "task",
    "id": "name",
}


def workflow(path: Path, text: str) -> Workflow:
    document = _keys(_loaded(text), ("name", "description", "steps"), "It")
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
        steps=in_order([_step(number, step) for number, step in enumerate(steps, 1)]),
    )


def _step(number: int, written: object) -> WorkflowStep:
    which = (
        f"The step {written['name']}" if isinstance(written, dict) and "name" in written else f"Step {number}"
    )
    given = _keys(written, tuple(WorkflowStep.model_fields), which)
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


def _keys(written: object, known: tuple[str, ...], which: str) -> dict[str, object]:
    if not isinstance(written, dict):
        raise UserError(f"{which} should hold keys with values: {', '.join(known)}.")
    given = {re.sub(r"[- ]", "_", str(key).lower()): value for key, value in written.items()}
    for key in given.keys() - known:
        hint = did_you_mean(_OTHER_WORDS.get(key, key), known)
        raise UserError(f"{which} has the unknown key {key}.{hint} The keys are: {', '.join(known)}.")
    return {key: value for key, value in given.items() if value is not None}


def _loaded(text: str) -> object:
    import yaml

    text = re.sub(
        r"(?m)^[ \t\xa0]+", lambda indent: " " * len(indent[0].expandtabs(4)), text.replace(":\xa0", ": ")
    )
    try:
        loader = yaml.SafeLoader(text)
        if (node := loader.get_single_node()) is None:
            raise UserError("It is empty.")
        if _size(node, {}) > WORKFLOW_CHARACTERS:
            raise UserError(f"It is over the limit of {WORKFLOW_CHARACTERS:,} characters.")
        return loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        line = f"Line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " Put text that holds a colon in quotes." if "mapping values" in str(error.problem) else ""
        raise UserError(f"It is not valid YAML. {line}{error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"It is not valid YAML: {wording.one_line(str(error), 200)}") from None


def _size(node: "yaml.Node", known: dict[int, int]) -> int:
    """With its aliases spelled out. A key that is given twice, which YAML would drop unsaid, is raised."""
    if isinstance(node.value, str):
        return len(node.value) + 1
    if id(node) not in known:
        pairs = [each if isinstance(each, tuple) else (each,) for each in node.value]
        keys = [pair[0] for pair in pairs if len(pair) > 1]
        for position, key in enumerate(keys):
            if any(key.value == earlier.value for earlier in keys[:position]):
                raise UserError(f"Line {key.start_mark.line + 1} gives {key.value} a second time.")
        known[id(node)] = 1 + sum(_size(each, known) for pair in pairs for each in pair)
    return known[id(node)]
