"""Cuts a message's attachments to a model's token budget, and tells it how to reach what is left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from longwatch.core import wording
from longwatch.core.limits import CHARACTERS_A_TOKEN, IMAGE_TOKENS, MIB
from longwatch.core.messages import Attachment, Blob, UserMessage
from longwatch.store.blobs import Blobs

# Google takes 20 MB a request, as base64, and Anthropic 100 images or pages.
_MEDIA_BYTES: Final = 12 * MIB
_MOST_PICTURES: Final = 100
_HEADING_TOKENS: Final = 80


@dataclass(frozen=True)
class _Share:
    text_bytes: int
    images: int
    native: bool


@dataclass(frozen=True)
class AttachmentFitter:
    blobs: Blobs
    room: int
    """The tokens that one message's attachments may take."""
    tools: bool = False
    """Whether the model can read the rest."""
    images: bool = True
    pdfs: bool = False

    def __call__(self, message: UserMessage) -> UserMessage:
        shares = self._divide_budget(message.attachments)
        fitted = (self._cut_to_share(*pair) for pair in zip(message.attachments, shares, strict=True))
        return message.but(attachments=tuple(fitted))

    def truncated_names(self, message: UserMessage) -> list[str]:
        return [
            each.name
            for each, share in zip(message.attachments, self._divide_budget(message.attachments), strict=True)
            if each.kind
            and not share.native
            and (share.text_bytes < _text_size(each) or share.images < len(each.images))
        ]

    def _divide_budget(self, attachments: Sequence[Attachment]) -> list[_Share]:
        """Give each attachment its share. Pictures come first, but leave the texts up to half."""
        sizes = [*map(_text_size, attachments)]
        room = max(self.room - len(attachments) * _HEADING_TOKENS, 0)
        wanted = sum(sizes) // CHARACTERS_A_TOKEN
        most = min(max((room - min(wanted, room // 2)) // IMAGE_TOKENS, 1), _MOST_PICTURES)
        pictures, media, chosen = 0, 0, []
        for each in attachments:
            pdf = each.pdf if self.pdfs and wanted <= room - (pictures + each.pages) * IMAGE_TOKENS else None
            if pdf and pictures + each.pages <= most and media + pdf.size <= _MEDIA_BYTES:
                pictures, media = pictures + each.pages, media + pdf.size
                chosen.append((len(each.images), True))
                continue
            shown = 0 if self.images else len(each.images)  # The backend says that it cannot see them.
            for image in each.images[shown:]:
                if pictures == most or media + image.size > _MEDIA_BYTES:
                    break
                shown, pictures, media = shown + 1, pictures + 1, media + image.size
            chosen.append((shown, False))
        cap = _fair_cap(sizes, max(room - pictures * IMAGE_TOKENS, 0) * CHARACTERS_A_TOKEN)
        return [_Share(min(size, cap), *rest) for size, rest in zip(sizes, chosen, strict=True)]

    def _cut_to_share(self, attachment: Attachment, share: _Share) -> Attachment:
        """Write the attachment's text for the model, and leave out what exceeds its share of the context."""
        if not attachment.kind:
            return attachment
        what = f"the folder {attachment.folder}" if attachment.folder else attachment.name
        lines = [f"The user attached {what} ({attachment.summary}). {attachment.warning}".strip()]
        if attachment.whole:
            text = self._excerpt_with_notice(attachment.whole, share.text_bytes)
            lines += ["<attachment>", *text, "</attachment>"]
        if rest := attachment.images[share.images :]:
            paths = " ".join(str(self.blobs.path(image)) for image in rest)
            way = f" Use read to see each: {paths}" if self.tools else ""
            lines.append(f"[There was no room for {wording.count(len(rest), 'image')} of it.{way}]")
        return attachment.but(
            text="\n".join(lines),
            images=attachment.images[: share.images],
            pdf=attachment.pdf if share.native else None,
        )

    def _excerpt_with_notice(self, whole: Blob, size: int) -> list[str]:
        start = self.blobs.read(whole.hash, 0, size).decode(errors="ignore")
        if size == whole.size:
            return [start]
        lines = start.rpartition("\n")[0]
        start = lines if len(lines) > len(start) * 0.9 else start
        line = start.count("\n") + 1 + (start is lines)
        way = (
            f"To see it, use read or grep on {self.blobs.path(whole)}" if self.tools else "Tell the user so."
        )
        left = wording.size(whole.size - len(start.encode()))
        return [start, f"[That is only the start: {left} more did not fit, from line {line} on. {way}]"]


def _text_size(attachment: Attachment) -> int:
    return attachment.whole.size if attachment.whole else 0


def _fair_cap(sizes: Sequence[int], room: int) -> int:
    """Find the size limit at which short texts go whole, and the long ones share the rest equally."""
    for done, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - done) > room:
            return room // (len(sizes) - done)
        room -= size
    return max(sizes, default=0)
