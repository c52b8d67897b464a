"""Attaches files that are dropped on the window, pasted, or picked in a dialog."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

from PySide6.QtCore import QDir, QEvent, QMimeData, QObject, QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QDropEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QFileDialog, QFrame, QWidget

from longwatch.core import wording
from longwatch.rpc.attachment_upload import RuntimeFolder
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.attachments.draft_files import DraftFiles, Source, can_attach, name_of, sources_in
from longwatch.ui.kit.controls import Line, column
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import dispose
from longwatch.ui.kit.remote_paths import remote
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.tab_options import TabOptions
from longwatch.ui.shell.tabs import Tabs

_FADE_OPACITY: Final = 0.8
_LEAST_HEIGHT: Final = 32 * GRID
_DRAGGING: Final = frozenset({QEvent.Type.DragEnter, QEvent.Type.DragMove, QEvent.Type.Drop})


class DropOverlay(QWidget):
    """Fades the window during a drag, and marks the composer as the place where the files land."""

    def __init__(self, frame: Frame, heading: str, detail: str, *, refused: bool) -> None:
        super().__init__(frame)
        self._colours, self._refused = frame.theme.colours, refused
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setGeometry(frame.rect())
        place = QRect(frame.composer.mapTo(frame, QPoint()), frame.composer.size())
        place.setTop(min(place.top(), place.bottom() - _LEAST_HEIGHT))
        self._target = QFrame(self)
        self._target.setGeometry(place)
        parts = column(self._target, margins=(4 * GRID,) * 4, spacing=GRID)
        centre = Qt.AlignmentFlag.AlignCenter
        parts.addStretch()
        picture = ("ban", "bad") if refused else ("paperclip", "accent")
        parts.addWidget(Glyph(frame.theme, *picture, size=6 * GRID), alignment=centre)
        parts.addSpacing(GRID)
        for line in (Line(heading, "strong"), Line(detail, "muted")):
            line.setAlignment(centre)
            parts.addWidget(line)
        parts.addStretch()
        self.show()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = self._colours
        edge, fill = (colours.bad, colours.bad_tint) if self._refused else (colours.accent, colours.selection)
        veil = QColor(colours.background)
        veil.setAlphaF(_FADE_OPACITY)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), veil)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(edge), 1.5, Qt.PenStyle.DashLine))
            painter.setBrush(QColor(fill))
            painter.drawRoundedRect(QRectF(self._target.geometry()), 3 * GRID, 3 * GRID)


class FileInput(QObject):
    def __init__(self, frame: Frame, link: Link, tabs: Tabs, options: TabOptions, drafts: DraftFiles) -> None:
        super().__init__(frame)
        self._frame, self._tabs, self._options, self._drafts = frame, tabs, options, drafts
        self._link, self._tasks = link, Tasks(self, frame.composer.show_error)
        self._overlay: DropOverlay | None = None
        self._last_folder = ""
        frame.composer.editor.intercept_paste = self._try_attach_mime_data
        frame.setAcceptDrops(True)
        # The system's window hears of a drag before any text field can take the files' names for text.
        frame.winId()
        frame.windowHandle().installEventFilter(self)

    def attach(self, sources: Sequence[Source]) -> None:
        self._drafts.add(sources)
        self._frame.composer.setFocus()

    def pick_and_attach_files(self) -> None:
        self._pick_and_attach("Attach files", QFileDialog.FileMode.ExistingFiles)

    def pick_and_attach_folder(self) -> None:
        self._pick_and_attach("Attach a folder", QFileDialog.FileMode.Directory)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.DragLeave:
            self._hide_overlay()
        if kind not in _DRAGGING or not isinstance(event, QDropEvent):
            return False
        if kind == QEvent.Type.DragEnter and can_attach(event.mimeData()):
            self._show_overlay(event.mimeData())
        if not self._overlay:
            return False
        event.setDropAction(Qt.DropAction.CopyAction)  # After a move, a file manager deletes the original.
        event.accept()
        if kind == QEvent.Type.Drop:
            self._hide_overlay()
            self._try_attach_mime_data(event.mimeData())
            self._frame.activateWindow()
        return True

    @property
    def _chat_folder(self) -> str | None:
        """The current chat's folder, unless that is a scratch folder."""
        return self._options.in_force().folder and self._options.folder

    def _try_attach_mime_data(self, data: QMimeData) -> bool:
        if taken := can_attach(data):
            self.attach(sources_in(data))
        return taken

    def _show_overlay(self, data: QMimeData) -> None:
        self._hide_overlay()
        paths = [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
        what = name_of(paths[0]) if paths else "the image"
        if len(paths) > 1:
            what = wording.count(len(paths), "item")
        title, refusal = wording.one_line(self._tabs.current.title, 60), self._drafts.why_files_are_refused()
        heading = refusal or f"Drop to attach {wording.one_line(what, 60)}"
        detail = "" if refusal else f"to your message in “{title}”"
        self._overlay = DropOverlay(self._frame, heading, detail, refused=bool(refusal))

    def _hide_overlay(self) -> None:
        if self._overlay:
            dispose(self._overlay)
            self._overlay = None

    def _pick_and_attach(self, title: str, mode: QFileDialog.FileMode) -> None:
        if refusal := self._drafts.why_files_are_refused():
            self._frame.composer.show_error(refusal)
            return
        if self._link.host and mode is QFileDialog.FileMode.Directory:
            self._tasks.start(self._pick_and_attach_remote_folder())
            return
        start = self._last_folder or (None if self._link.host else self._chat_folder) or QDir.homePath()
        chooser = QFileDialog(self._frame, title, start)
        chooser.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        chooser.setFileMode(mode)
        chooser.filesSelected.connect(self._attach_picked)
        chooser.open()

    async def _pick_and_attach_remote_folder(self) -> None:
        """Pick a folder on the remote host. It is attached as a listing, from which the agent reads on."""
        from longwatch.ui.kit.path_picker import pick_folder

        if path := await pick_folder(self._frame.theme, self._link, self._frame, self._chat_folder):
            self.attach([RuntimeFolder(remote(path).name or path, path)])

    def _attach_picked(self, names: list[str]) -> None:
        if paths := [Path(name) for name in names]:
            self._last_folder = str(paths[0].parent)
            self.attach(paths)
