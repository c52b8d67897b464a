"""A to-do list as Claude Code and opencode both write it."""

import contextlib

from pydantic import JsonValue, ValidationError

from longwatch.core.events import PlanStep


def plan_in(todos: JsonValue) -> list[PlanStep]:
    steps = []
    for todo in todos if isinstance(todos, list) else ():
        if isinstance(todo, dict):
            fields = {"text": todo.get("content"), "status": todo.get("status")}
            with contextlib.suppress(ValidationError):  # As for one that was cancelled.
                steps.append(PlanStep.model_validate(fields))
    return steps
