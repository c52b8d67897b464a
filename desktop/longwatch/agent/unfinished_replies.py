"""What the model and the user are told about a reply that was cut off, refused or empty."""

from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.messages import CallStatus, Reply, ToolResult

REPLY_ATTEMPTS: Final = 4
"""How many such replies in a row fail the run, not counting those that add to a long answer."""
_MOST_REPLIES: Final = 20
"""How many in a row fail it even so."""

_CONTINUE: Final = "Continue exactly where it stopped, and repeat nothing."


class _Explanation(NamedTuple):
    problem: str
    """Completes "The reply ..."."""
    way_out: str


_EXPLANATIONS: Final[Mapping[str | None, _Explanation]] = {
    None: _Explanation("was empty", "Try again, or choose another model."),
    "length": _Explanation(
        "was cut off by the output limit", "Ask for less at once, lower the effort, or choose another model."
    ),
    "context": _Explanation("was cut off by a full context window", "Choose a model with a larger context."),
    "paused": _Explanation("was paused by the provider", "Try again, or choose another model."),
    "filtered": _Explanation("was refused by the provider", "Reword the request, or choose another model."),
}


def raise_if_too_many(replies: Sequence[Reply]) -> None:
    pieces = {reply.text.strip() for reply in replies if reply.cut == "length" and not reply.calls} - {""}
    # A piece that repeats an earlier one is no progress, and the first only begins the answer.
    continued = max(len(pieces) - 1, 0)
    if len(replies) - continued >= REPLY_ATTEMPTS or len(replies) >= _MOST_REPLIES:
        raise gave_up_error(replies[-1], len(replies))


def gave_up_error(reply: Reply, attempts: int = REPLY_ATTEMPTS) -> UserError:
    """The error for the last of `attempts` unfinished replies, with the provider's words."""
    problem, way_out = _EXPLANATIONS[reply.cut]
    said = f" The provider said: {reply.stop_reason.rstrip('.')}." if reply.stop_reason else ""
    tried = wording.count(attempts, "time")
    return UserError(f"The reply of {reply.model} {problem}.{said} The model was asked {tried}. {way_out}")


def continuation_message(reply: Reply) -> str:
    """The message that asks the model to go on after a reply with no calls."""
    if reply.cut is None:
        return "Your last reply was empty. Go on with the task, or give your answer."
    request = (
        _CONTINUE if reply.text.strip() else "It held no answer yet. Think less, and work in small steps."
    )
    return f"Your last reply {_EXPLANATIONS[reply.cut].problem}. {request}"


def result_of_cut_call(reply: Reply) -> ToolResult | None:
    """The result for the call that a reply broke off in, which must not run.

    Its arguments may look whole: some servers close the JSON of a call that they cut.
    """
    if reply.cut not in ("length", "context") or not reply.calls:
        return None
    call = reply.calls[-1]
    text = (
        f"This call was not run: your reply {_EXPLANATIONS[reply.cut].problem} before the call was complete. "
        "Make it again with shorter arguments. Write a long file in several smaller calls."
    )
    return ToolResult(call=call.id, status=CallStatus.ERROR, text=text, summary="cut off, and not run")
