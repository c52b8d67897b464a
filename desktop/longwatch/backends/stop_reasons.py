"""Classifying a reply by the stop reason that its provider or outside agent gave."""

import re
from collections.abc import Mapping
from typing import Final, Literal, TypeAlias

from longwatch.core.messages import Cut

Ending: TypeAlias = Cut | Literal["finished", "aborted"]

# Each server has its own reasons, but one for a failure names the trouble. The first match counts.
_TROUBLE: Final[Mapping[Ending, str]] = {
    "filtered": "filter refus guardrail sensitive safety unsafe recitation block(ed|list) prohibited spii"
    " toxic moderat censor policy violat flagged",
    "context": "context(?!_(cancel|deadline)) model_length error_limit",
    "paused": "pause compaction max_messages steered",
    "length": "len(gth)?(_|$) max_([a-z]+_)?tokens? (token|output)s?_limit ^limit$ truncat continuation"
    " reasoning_deadline",
    "aborted": "err fail cancel abort interrupt kill crash disconnect preempt reject denied exception"
    " fault timeout timed_out deadline expired overload busy capacity insufficient resource exhaust quota"
    " unavailable oom out_of exceed limit max_ too_ malformed invalid unexpected unsupported missing"
    " incomplete unfinished not_ no_ repetition other language",
}
_PATTERNS: Final = {
    ending: re.compile(rf"(^|_)({'|'.join(words.split())})") for ending, words in _TROUBLE.items()
}


def classify_ending(*reasons: str | None) -> Ending:
    """Classify a reply by its stop reasons: the provider's own first, then a library's or a router's.

    It is finished unless a reason has a word for trouble, since servers have many names for a normal end.
    """
    spelt = (re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", reason).lower() for reason in reasons if reason)
    found = (ending for reason in spelt for ending, pattern in _PATTERNS.items() if pattern.search(reason))
    return next(found, "finished")
