"""Shows what an MCP tool or resource returned: text, a structured result, images and files."""

import base64
from pathlib import Path
from typing import Final

from pydantic import JsonValue
from pydantic_core import to_json
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QFrame, QLabel, QWidget

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import IMAGE_BYTES, KIB
from longwatch.core.mcp_servers import without_file_lines
from longwatch.rpc.methods.mcp import InlineFile, ServerAnswer
from longwatch.ui.kit.buttons import CopyButton
from longwatch.ui.kit.cards import Card
from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, dispose, reveal, section, stack
from longwatch.ui.kit.save_file import choose_save_path, safe_file_name, save_file
from longwatch.ui.kit.text_boxes import TextBox
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.kit.viewers import decode_image

MOST_BYTES: Final = IMAGE_BYTES
_SHOWN_CHARACTERS: Final = 32 * KIB
_MOST_FILES: Final = 30
_LARGEST_PICTURE: Final = QSize(120 * GRID, 80 * GRID)


class ResultView(QWidget):
    """Shows one result, and is hidden until there is one."""

    def __init__(self, theme: Theme, title: str) -> None:
        super().__init__()
        self._theme, self._title = theme, title
        self._column = stack()
        self._shown: QWidget | None = None
        self.setLayout(self._column)
        self.hide()

    def clear(self) -> None:
        self.hide()
        if self._shown:
            dispose(self._shown)
            self._shown = None

    def show_result(self, answer: ServerAnswer, remark: str = "") -> None:
        self.clear()
        parts: list[QWidget] = []
        if text := without_file_lines(answer.text, [each.name for each in answer.files]):
            parts.append(_copyable_text_box(self._theme, text, self._title))
        if answer.structured is not None:
            title = "Structured result"
            parts.append(section(title, json_box(self._theme, answer.structured, title)))
        files = (*answer.images, *answer.files)
        parts += [_FileCard(self._theme, each, picture=each in answer.images) for each in files[:_MOST_FILES]]
        if len(files) > _MOST_FILES:
            parts.append(WrappedText(f"And {wording.count(len(files) - _MOST_FILES, 'more file')}.", "muted"))
        note = label(remark, "muted")
        if answer.is_error:
            note = label(" · ".join(filter(None, ["The tool reports an error", remark])), "bad")
        self._shown = section(self._title, *(parts or [WrappedText("It is empty.", "muted")]), action=note)
        self._column.addWidget(self._shown)
        self.show()
        for part in (self, note):  # Scroll to the result, keeping its top in view.
            reveal(part)


def json_box(theme: Theme, value: JsonValue, name: str) -> QFrame:
    return _copyable_text_box(theme, to_json(value, indent=2).decode(), name)


def _copyable_text_box(theme: Theme, text: str, name: str) -> QFrame:
    shown = TextBox(printable(text[:_SHOWN_CHARACTERS]), name)
    copy = stack(CopyButton(theme, f"Copy: {name}", lambda: text), None)
    line = beside(Stretch(shown), copy, gap=GRID, margins=(3 * GRID, 2 * GRID, GRID, 2 * GRID))
    box, inside = QFrame(), stack(line, gap=0)
    if len(text) > _SHOWN_CHARACTERS:
        cut = WrappedText(
            f"The first {_SHOWN_CHARACTERS:,} characters of {len(text):,}. Copy takes them all.", "muted"
        )
        cut.setContentsMargins(3 * GRID, 0, 3 * GRID, 2 * GRID)
        inside.addWidget(cut)
    box.setProperty("servers", "box")
    box.setLayout(inside)
    return box


class _FileCard(Card):
    def __init__(self, theme: Theme, file: InlineFile, *, picture: bool) -> None:
        sign = "globe" if file.link else "file"
        super().__init__(theme, "image" if picture else sign, wording.one_line(file.name, 120))
        self._content = base64.b64decode(file.base64 or "")
        self.body.setContentsMargins(3 * GRID, 2 * GRID, 3 * GRID, 2 * GRID)
        if file.base64 is not None:
            self.detail.put(f"{file.media_type} · {wording.size(len(self._content))}")
            name = safe_file_name(file.name, file.media_type)
            self.add_buttons(button("Save…", lambda: choose_save_path(self, name, self._start_saving)))
            if picture:
                self.activity.run("Reading the image…", self._show_picture())
        elif link := file.link:
            self.detail.put(wording.one_line(link, 300))
            self.add_buttons(CopyButton(theme, f"Copy the link to {file.name}", lambda: link))
        else:
            limit = wording.size(MOST_BYTES)
            self.detail.put(f"{file.media_type} · left out, since the answer is over {limit}")

    def _start_saving(self, path: Path) -> None:
        self.activity.run("Saving…", self._write_to_path(path))

    async def _write_to_path(self, path: Path) -> None:
        await save_file(path, self._content)
        self.activity.succeed(f"Saved as {path.name}")

    async def _show_picture(self) -> None:
        image = await decode_image(self._content)
        if image is None:
            raise UserError("This image cannot be shown.")
        ratio, picture = self.devicePixelRatio(), QLabel()
        room = _LARGEST_PICTURE.boundedTo(image.size()) * ratio
        small = image.scaled(
            room, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        )
        small.setDevicePixelRatio(ratio)
        picture.setPixmap(QPixmap.fromImage(small))
        picture.setAccessibleName(f"Image, {image.width()} by {image.height()} pixels")
        self.body.insertWidget(1, picture)
