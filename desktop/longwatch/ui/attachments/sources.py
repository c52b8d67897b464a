"""What a paste or a drop holds that can be attached."""

import asyncio
import os
import re
import time
from pathlib import Path
from typing import NamedTuple, TypeAlias

from PySide6.QtCore import QBuffer, QMimeData
from PySide6.QtGui import QImage

from longwatch.core.errors import UserError
from longwatch.rpc.attaching import FolderThere, Pasted


class Pixels(NamedTuple):
    name: str
    image: QImage


class Elsewhere(NamedTuple):
    """An address that came among files, and is not one."""

    name: str


Source: TypeAlias = Path | Pasted | FolderThere | Pixels | Elsewhere


def can_attach(data: QMimeData) -> bool:
    """Copied cells and paragraphs come with a picture of themselves, and a picture with its address."""
    is_picture = data.hasImage() and re.fullmatch(r"((https?|data):\S+)?", data.text().strip())
    return bool(is_picture) or any(url.isLocalFile() for url in data.urls())


def sources_in(data: QMimeData) -> list[Source]:
    if any(url.isLocalFile() for url in data.urls()):
        return [
            Path(url.toLocalFile()) if url.isLocalFile() else Elsewhere(url.toDisplayString())
            for url in data.urls()
        ]
    name = time.strftime("Image %H.%M.%S.png")
    if content := bytes(data.data("image/png").data()):
        return [Pasted(name, content)]
    return [Pixels(name, QImage(data.imageData() or QImage()))]


def name_of(source: Source) -> str:
    return os.fsencode(source.name or str(source)).decode(errors="replace")


async def readable(source: Source) -> Path | Pasted | FolderThere:
    if isinstance(source, Elsewhere):
        raise UserError(f"{source.name} is not on this computer. Download it first.")
    if isinstance(source, Pixels):
        return Pasted(source.name, await asyncio.to_thread(_png, source.image))
    return source


def _png(image: QImage) -> bytes:
    buffer = QBuffer()
    image.save(buffer, "png")  # type: ignore[call-overload]
    return bytes(buffer.data().data())
