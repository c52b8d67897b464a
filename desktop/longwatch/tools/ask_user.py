"""The `ask_user` tool."""

import json
from typing import Annotated

from pydantic import AliasChoices, BeforeValidator, Field

from longwatch.core.errors import UserError
from longwatch.core.forms import Option
from longwatch.core.permissions import Effect
from longwatch.core.prompts import Question
from longwatch.tools.tool import Arguments, ModelWritten, Output, Tool, ToolContext


def _accept_string_as(key: str) -> BeforeValidator:
    """Accept a plain string as `{key: string}`, which models often give in place of an object."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


# The model sees the names of these two classes in the schema.
class Choice(ModelWritten):
    label: str = Field(min_length=1, max_length=500)
    description: str = Field(default="", max_length=2000)


class Asked(ModelWritten):
    question: str = Field(min_length=1, max_length=4000, validation_alias=AliasChoices("question", "text"))
    options: list[Annotated[Choice, _accept_string_as("label")]] = Field(default_factory=list, max_length=12)
    many: bool = Field(
        default=False,
        description="Whether several options may be chosen.",
        validation_alias=AliasChoices("many", "multiple", "multiSelect"),
    )
    id: str = Field(default="", max_length=100)


class AskArguments(Arguments):
    questions: list[Annotated[Asked, _accept_string_as("question")]] = Field(min_length=1, max_length=4)


class AskUserTool(Tool[AskArguments]):
    """Ask the user 1 to 4 questions and wait. Offer options; they can always answer in their own words."""

    name = "ask_user"
    arguments = AskArguments
    summary = "Question"
    effect = Effect.READ
    repeatable = True

    async def run(self, arguments: AskArguments, context: ToolContext) -> Output:
        questions = [_to_question(number, asked) for number, asked in enumerate(arguments.questions, 1)]
        if len({question.id for question in questions}) < len(questions):
            raise UserError("Two questions have the same id.")
        answers = await context.ask(questions)
        assert isinstance(answers, dict)
        pairs = [{"question": question.text, "answer": answers[question.id]} for question in questions]
        return Output(json.dumps(pairs, ensure_ascii=False, indent=1), summary="answered")


def _to_question(number: int, asked: Asked) -> Question:
    options = (
        Option(value=each.label, label=each.label, description=each.description) for each in asked.options
    )
    return Question(id=asked.id or str(number), text=asked.question, options=tuple(options), many=asked.many)
