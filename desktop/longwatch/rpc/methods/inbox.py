"""The methods for the prompts that wait for an answer."""

from pydantic import JsonValue

from longwatch.core.access import Level
from longwatch.core.prompts import Prompt
from longwatch.rpc.requests import Mutation, Request


class ListPrompts(Request[tuple[Prompt, ...]]):
    """List the open prompts, oldest first."""

    method = "inbox.list"
    needs = Level.MEMBER


class Answer(Mutation[Prompt]):
    """Answer a prompt. The first valid answer wins. A note goes to the model with a denial.

    A prompt says what access it needs, and `always` needs the owner's.
    """

    method = "inbox.answer"
    needs = Level.MEMBER
    prompt: str
    value: JsonValue
    note: str = ""


class Dismiss(Mutation[Prompt]):
    """Close a plugin's prompt with no answer."""

    method = "inbox.dismiss"
    needs = Level.MEMBER
    prompt: str
