"""Stores the text, images and files of a tool's result, and truncates what is too long for a model."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from longwatch.core import wording
from longwatch.core.attachments import image_type
from longwatch.core.limits import IMAGE_BYTES, TOOL_RESULT_BYTES, TOOL_RESULT_FILES
from longwatch.core.messages import Blob, File
from longwatch.mcp.results import ResultFile
from longwatch.store.blobs import Blobs

_ROOM_FOR_NOTICE: Final = 1024
_MOST_IMAGES: Final = 20
_NO_IMAGE: Final = (
    f"\n[An image was left out: only {_MOST_IMAGES} pass, as PNG, JPEG, GIF or WebP of up to "
    f"{wording.size(IMAGE_BYTES)}.]"
)


class StoredResult(NamedTuple):
    text: str
    whole: Blob | None
    images: tuple[Blob, ...]
    files: tuple[File, ...]


def store_result(
    blobs: Blobs, chat: str, text: str, images: Sequence[ResultFile], files: Sequence[ResultFile]
) -> StoredResult:
    """Save a result's images and files as blobs. Truncate a long text, and save the whole as a blob."""
    shown: list[Blob] = []
    others = [*files]
    for image in images:
        content = image.content or b""
        media_type = image_type(content)
        # One image that a provider refuses would break every later turn of the chat.
        if media_type and len(content) <= IMAGE_BYTES and len(shown) < _MOST_IMAGES:
            shown.append(blobs.put(chat, content, media_type))
        else:
            text += _NO_IMAGE
            others.append(image)
    if len(others) > TOOL_RESULT_FILES:
        text += f"\n[Only the first {TOOL_RESULT_FILES} of {len(others)} files were kept for the user.]"
    kept = (
        File(
            name=each.name,
            blob=None if each.content is None else blobs.put(chat, each.content, each.media_type),
            link=each.link,
            server=each.server,
        )
        for each in others[:TOOL_RESULT_FILES]
    )
    return StoredResult(*_truncate_and_store(blobs, chat, text), tuple(shown), tuple(kept))


def _truncate_and_store(blobs: Blobs, chat: str, text: str) -> tuple[str, Blob | None]:
    content = text.encode(errors="replace")
    if len(content) <= TOOL_RESULT_BYTES:
        return content.decode(), None
    whole = blobs.put(chat, content, "text/plain")
    half = (TOOL_RESULT_BYTES - _ROOM_FOR_NOTICE) // 2
    head, tail = (piece.decode(errors="ignore") for piece in (content[:half], content[-half:]))
    first, last = (content.count(b"\n", 0, end) + 1 for end in (half, len(content) - half))
    notice = (
        f"[{wording.size(len(content) - 2 * half)} left out, from line {first} to line {last}. "
        f"To see it, use read or grep on the whole result: {blobs.path(whole)}]"
    )
    return f"{head}\n{notice}\n{tail}", whole
