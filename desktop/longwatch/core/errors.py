"""The one exception that is shown to people, and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A failure whose message names its cause and the way out, in whole sentences."""


class Denied(UserError):
    """A tool call may not run. The message is for the model."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean X?" for the nearest known word, or "" if none is near."""
    nearest = get_close_matches(word, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""
