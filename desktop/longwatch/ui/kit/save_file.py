"""Saves content as a file that the user chooses, or opens it in the desktop's default program."""

import asyncio
import atexit
import mimetypes
import re
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Final

from PySide6.QtCore import QDir, QStandardPaths, Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFileDialog, QWidget

from longwatch.core.errors import UserError
from longwatch.system.files import write_atomically

# Desktops choose the program by the ending or by the content, so the content chooses the ending.
_SAFE_SIGNATURES: Final = {
    ".pdf": rb"%PDF-\d",
    ".wav": rb"RIFF....WAVE",
    ".mp3": rb"ID3[\x02-\x04]\x00|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    ".aac": rb"\xff[\xf1\xf9]",
    ".flac": rb"fLaC[\x00\x80]",
    ".ogg": rb"OggS\x00",
    ".m4a": rb"\x00\x00..ftypM4A",
    ".mp4": rb"\x00\x00..ftyp",
    ".webm": rb"\x1a\x45\xdf\xa3",
}
_NAME_CHARACTERS: Final = 60
_LAST_FOLDER: Final = "lastSavedIn"


def safe_file_name(name: str, media_type: str) -> str:
    """A file name to suggest, with no folder, leading dot or misleading character in it."""
    last = re.split(r"[/\\]", name.rstrip("/\\"))[-1]
    plain = re.sub(r"[^\w.()+ -]", "_", last)[-_NAME_CHARACTERS:].strip(". -") or "file"
    return plain if "." in plain else plain + (mimetypes.guess_extension(media_type.partition(";")[0]) or "")


def safe_extension(content: bytes) -> str | None:
    """The extension for sound, video or a PDF, judged by content. No other program gets anything else."""
    return next(
        (ending for ending, start in _SAFE_SIGNATURES.items() if re.match(start, content, re.DOTALL)), None
    )


async def open_in_default_app(name: str, content: bytes, ending: str) -> None:
    # The prefix keeps it from being one of Windows's devices, such as `con`.
    stem = Path(safe_file_name(name, "")).stem
    path = _temp_folder() / f"longwatch-{hash(content) & 0xFFFFFF:06x}-{stem}{ending}"
    await save_file(path, content)
    if not QDesktopServices.openUrl(QUrl.fromLocalFile(path)):
        raise UserError(f"No program here opens {ending} files. Save the file instead.")


def choose_save_path(parent: QWidget, name: str, chosen: Callable[[Path], object]) -> None:
    """Open a Save dialog in the folder last saved to. Qt would start in the launch folder."""
    window = parent.window()
    downloads = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DownloadLocation)
    usual = (window.property(_LAST_FOLDER), downloads)
    start = next((each for each in usual if each and Path(each).is_dir()), QDir.homePath())
    chooser = QFileDialog(parent, "Save as", start)
    chooser.fileSelected.connect(lambda path: window.setProperty(_LAST_FOLDER, str(Path(path).parent)))
    chooser.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    chooser.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    chooser.selectFile(name)
    chooser.fileSelected.connect(lambda path: chosen(Path(path)))
    chooser.open()


async def save_file(path: Path, content: bytes) -> None:
    try:
        await asyncio.to_thread(write_atomically, path, content)
    except OSError as error:
        raise UserError(f"{path} could not be written: {error.strerror}. Choose another place.") from None


@cache
def _temp_folder() -> Path:
    """A private temporary folder, which is removed when the window's process exits."""
    folder = tempfile.mkdtemp(prefix="longwatch-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
