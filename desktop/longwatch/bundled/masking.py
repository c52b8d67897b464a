"""Masks known secrets and tokens of well-known shapes in text."""

import os
import re
from functools import cache
from typing import Final

from longwatch.plugin import Context

HIDDEN: Final = "[key hidden]"
"""The runtime's own placeholder, which the file tools refuse to write over a real secret."""

SECRET_NAME: Final = r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|private|[_-])key)"

# One pattern each, which begins with plain text: that is searched for ten times as fast as a choice of them.
_SHAPES: Final = [
    re.compile(rf"{start}(?<![A-Za-z0-9_-]{start}){rest}")
    for start, rest in (
        ("gh", r"[pousr]_[A-Za-z0-9]{36,}"),
        ("github_pat_", r"\w{40,}"),
        ("glpat-", r"[\w-]{20,}"),
        ("sk-", r"(?:(?:ant|proj|or|svcacct|admin)-[\w-]{32,}|[A-Za-z0-9]{32,})"),
        ("sk_live_", r"[A-Za-z0-9]{20,}"),
        ("xox", r"[abeprs]-\d[\w-]{20,}"),
        ("AKIA", r"(?!\w{9}EXAMPLE)[A-Z0-9]{16}\b"),
        ("AIza", r"[\w-]{35}"),
        ("hf_", r"[A-Za-z0-9]{34,}"),
        ("npm_", r"[A-Za-z0-9]{36,}"),
        ("pypi-AgE", r"[\w-]{50,}"),
    )
]
_PRIVATE_KEY: Final = re.compile(
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)((?:[^-]|-(?!----)){60,8000}+)(?=-----END )"
)


def masked(ctx: Context, text: str) -> str:
    """Mask the runtime's secrets, those of its environment, and tokens of well-known shapes."""
    text = ctx.secrets.mask(text)
    for value in _environment_secrets():
        text = text.replace(value, HIDDEN)
    for shape in _SHAPES:
        text = shape.sub(HIDDEN, text)
    return _PRIVATE_KEY.sub(_mask_private_key, text)


def looks_random(value: str) -> bool:
    """Whether a value is odd enough to mask. Hiding `true`, `4096` or a path would garble text."""
    if value.startswith(("/", "~", "./", "$")) or value.isdigit() or " " in value:
        return False
    return len(value) >= 20 or (len(value) >= 8 and any(map(str.isdigit, value)))


def _mask_private_key(block: re.Match[str]) -> str:
    """Mask a PEM block's key, keeping its line count. Code that only names the markers is left alone."""
    if not re.search(r"[A-Za-z0-9+/]{40}", block[2]):
        return block[0]
    return block[1] + HIDDEN + "\n" * block[2].count("\n")


@cache
def _environment_secrets() -> list[str]:
    named = re.compile(rf"(?:{SECRET_NAME}|_pat|_pass)(?:_\d+)?$", re.IGNORECASE)
    values = [value.strip() for name, value in os.environ.items() if named.search(name)]
    values += re.findall(r"://[^\s:/@]*:([^\s/@]+)@", "\n".join(os.environ.values()))
    return sorted(filter(looks_random, values), key=len, reverse=True)
