"""The checks on attachments and images that the runtime and its clients share."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Final

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import ASSUMED_WINDOW, ATTACHMENT_BYTES, ATTACHMENT_SHARE, MESSAGE_ATTACHMENTS

if TYPE_CHECKING:  # They load pydantic, which the window and the converter start without.
    from longwatch.core.messages import Attachment
    from longwatch.core.models import ModelInfo

_SIGNATURES: Final = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def image_type(content: bytes) -> str | None:
    """Detect an image's media type from its first bytes, if the providers take that type."""
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, content, re.DOTALL)), None)


def check_size(name: str, size: int) -> None:
    """Raise UserError if a file is empty or over the size limit."""
    if not size:
        raise UserError(f"{name} is empty.")
    if size > ATTACHMENT_BYTES:
        raise UserError(
            f"{name} is over the limit of {wording.size(ATTACHMENT_BYTES)} a file. "
            "Split it, or attach its folder so that the agent can work on it there."
        )


def check_count(count: int) -> None:
    if count > MESSAGE_ATTACHMENTS:
        raise UserError(
            f"That is {count:,} files, and a message takes {MESSAGE_ATTACHMENTS}. Attach their folder."
        )


def vision_warning(model: "ModelInfo", attachments: Sequence["Attachment"]) -> str:
    """Return a warning if the attachments have images that the model cannot see, or else ""."""
    names = [each.name for each in attachments if each.images]
    if model.images or not names:
        return ""
    which = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
    return f"{model.id} cannot see images, so it would miss those of {which}. Choose a model with vision."


def length_warning(model: "ModelInfo", attachments: Sequence["Attachment"]) -> str:
    """Return a warning if the attachments do not fit whole into one message, or else ""."""
    room = int((model.context_window or ASSUMED_WINDOW) * ATTACHMENT_SHARE)
    total, longest = sum(each.tokens for each in attachments), max(attachments, key=lambda each: each.tokens)
    if total <= room:
        return ""
    which = longest.name if total - longest.tokens <= room / 2 else "these files"
    rest = " It can read and search the rest." * model.tools
    return f"{model.id} has room for only a part of {which}.{rest}"
