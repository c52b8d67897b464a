"""Folders of Markdown notes, for all chats and for each project, which the user may also edit by hand."""

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Final, NamedTuple, Self

from longwatch.encoding import encoding_of
from longwatch.plugin import PluginError

PROMPT_BYTES: Final = 16 * 1024
_FOUND_BYTES: Final = 24 * 1024
_ROOM_FOR_COUNT: Final = 100
NOTE_BYTES: Final = 16 * 1024
_READ_BYTES: Final = 1024 * 1024
_PROJECT_FILE: Final = "project.txt"
_CHAT_PREFIX: Final = "chat_"
"""Begins the folder of a chat's own notes. No project's does, since a slug has no underscore."""


class MemoryNote(NamedTuple):
    path: Path
    text: str
    scope: str = ""

    @property
    def name(self) -> str:
        return " ".join(self.path.stem.encode(errors="replace").decode().split())

    @property
    def first_line(self) -> str:
        line = self.text[:500].lstrip("#-* \n").partition("\n")[0]
        return line if len(line) <= 80 else f"{line[:79]}…"


class NoteFolder:
    def __init__(self, folder: Path, scope: str, project: Path | None = None) -> None:
        """`scope` says whose notes they are, in words that follow "for"."""
        self.folder = folder
        self.scope = scope
        self._project = project

    @classmethod
    def of_project(cls, top: Path, project: Path) -> Self:
        name = f"{_slug(project.name) or 'project'}-{hashlib.sha256(os.fsencode(project)).hexdigest()[:12]}"
        return cls(top / "projects" / name, f"the project {project.name or project}", project)

    @classmethod
    def of_scratch_folder(cls, top: Path, scratch: Path) -> Self:
        """Return the notes of one chat with no folder. Another such chat may be another person's."""
        return cls(top / "projects" / f"{_CHAT_PREFIX}{scratch.name}", "this chat only")

    @classmethod
    def of_each_project(cls, top: Path) -> Iterator[Self]:
        """Yield the notes of every project that has had any, each named by its whole path."""
        for folder in sorted((top / "projects").glob("*/")):
            if folder.name.startswith(_CHAT_PREFIX):
                yield cls(folder, f"the chat {folder.name.removeprefix(_CHAT_PREFIX)}")
                continue
            try:
                project = (folder / _PROJECT_FILE).read_text("utf-8", "replace").strip()
            except OSError:
                project = folder.name
            yield cls(folder, f"the project {project}")

    def all(self) -> list[MemoryNote]:
        """List the notes, the last changed first."""
        found = []
        for path in self._note_files():
            with contextlib.suppress(OSError):  # One that cannot be read must not hide the others.
                found.append((-path.stat().st_mtime, _read_note(path, self.scope)))
        return [note for _, note in sorted(found)]

    def find(self, name: str) -> MemoryNote | None:
        """Find a note by name or slug. Only the folder's listing is searched, so no name leads out of it."""
        files = sorted(self._note_files())
        exact = [path for path in files if name in (path.name, MemoryNote(path, "").name)]
        for path in exact or [path for path in files if _slug(path.stem) == _slug(name) != ""]:
            with _as_plugin_error(path):
                return _read_note(path, self.scope)
        return None

    def get(self, name: str) -> MemoryNote:
        """Find a note by name. Raises PluginError if there is none."""
        if note := self.find(name):
            return note
        raise PluginError(f"There is no note named {name[:100]!r}.")

    def save(self, name: str, text: str) -> MemoryNote:
        """Save a note atomically, in place of any with that name."""
        content = f"{text.strip()}\n".encode(errors="replace")
        if not text.strip():
            raise PluginError("A note needs some text.")
        if len(content) > NOTE_BYTES:
            raise PluginError(f"A note may be up to {NOTE_BYTES // 1024} KiB. Shorten it, or split it.")
        path = old.path if (old := self.find(name)) else self.new_path(name)
        with _as_plugin_error(path):
            self._make_folder_and_project_file()
            descriptor, draft = tempfile.mkstemp(dir=self.folder, prefix=".")
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(descriptor)
                Path(draft).replace(path)
            finally:
                Path(draft).unlink(missing_ok=True)
        return MemoryNote(path, text.strip(), self.scope)

    def new_path(self, name: str) -> Path:
        if not _slug(name):
            raise PluginError("A note's name needs a letter or a digit.")
        return self.folder / f"{_slug(name)}.md"

    def delete(self, note: MemoryNote) -> None:
        with _as_plugin_error(note.path):
            note.path.unlink(missing_ok=True)

    def move_here(self, note: MemoryNote) -> None:
        """Move a note's file here. Raises PluginError if a note here has its name."""
        if self.find(note.name):
            raise PluginError(f"There is already a note {note.name} for {self.scope}. Delete one of them.")
        with _as_plugin_error(note.path):
            self._make_folder_and_project_file()
            shutil.move(note.path, self.folder / note.path.name)

    def _make_folder_and_project_file(self) -> None:
        for folder in (*reversed(self.folder.parents[:2]), self.folder):
            folder.mkdir(mode=0o700, exist_ok=True)
        if self._project:
            (self.folder / _PROJECT_FILE).write_text(f"{self._project}\n", "utf-8", "replace")

    def _note_files(self) -> list[Path]:
        if not self.folder.is_dir():
            return []
        with _as_plugin_error(self.folder):
            visible = (path for path in self.folder.iterdir() if not path.name.startswith("."))
            return [path for path in visible if path.suffix.lower() == ".md" and path.is_file()]


def _slug(name: str) -> str:
    name = unicodedata.normalize("NFC", name[:200]).lower().removesuffix(".md")
    kept = "".join(each if unicodedata.category(each)[0] in "LMN" or each in "+#" else " " for each in name)
    slug = "-".join(re.sub(r"(?<!\w)#", " ", kept).split())[:60].strip("-")  # As in C#, not as in a heading.
    return f"{slug}-note" if re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", slug) else slug  # Windows' devices.


def _read_note(path: Path, scope: str) -> MemoryNote:
    with path.open("rb") as file:
        content = file.read(_READ_BYTES)
    text = content.decode(encoding_of(content) or "utf-8", errors="replace")
    return MemoryNote(path, re.sub(r"\r\n?", "\n", text).replace("\0", "").strip(), scope)


@contextlib.contextmanager
def _as_plugin_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PluginError(f"{path} cannot be used: {error.strerror}.") from None


def notes_for_prompt(notes: Sequence[MemoryNote]) -> str:
    """Word the notes for the system prompt: all of them if they fit, and otherwise an index."""
    whole = "\n\n".join(["Notes saved in earlier chats:", *(_format_note(note) for note in sorted(notes))])
    if len(whole.encode()) <= PROMPT_BYTES:
        return whole
    head = "Notes saved in earlier chats, this project's first. Read one with memory_search:"
    index = (f"- {note.name} (for {note.scope}): {note.first_line}" for note in notes)
    return _join_within_limit(PROMPT_BYTES, [head, *index])


def search_notes(notes: Sequence[MemoryNote], query: str) -> str:
    words = set(re.findall(r"\w+", query[:1000].casefold()))

    def score(note: MemoryNote) -> int:
        name, text = note.name.casefold(), note.text.casefold()
        return 1000 * (name == query.casefold()) + sum(3 * (word in name) + (word in text) for word in words)

    found = sorted(filter(score, notes), key=score, reverse=True) if words else notes
    pieces = [f"{_format_note(_excerpt(note, words))}\n" for note in found[:100]]
    return _join_within_limit(_FOUND_BYTES, pieces, len(found)) or "No note matches."


def _format_note(note: MemoryNote) -> str:
    return f"## {note.name} (for {note.scope})\n{note.text}"


def _excerpt(note: MemoryNote, words: set[str]) -> MemoryNote:
    """Cut an overlong note to its matching lines. Only one that was written by hand can be too long."""
    if len(note.text.encode()) <= PROMPT_BYTES:
        return note
    lines = [line for line in note.text.split("\n") if any(word in line.casefold() for word in words)]
    text = ("\n".join(lines) or note.text).encode()[:PROMPT_BYTES].decode(errors="ignore")
    return note._replace(text=f"{text}\n[This is only part of the note.]")


def _join_within_limit(limit: int, pieces: list[str], total: int = 0) -> str:
    kept, size = [], _ROOM_FOR_COUNT
    for piece in pieces:
        if (size := size + len(piece.encode()) + 1) > limit:
            break
        kept.append(piece)
    if left := (total or len(pieces)) - len(kept):
        kept.append(f"[{left} more. Search to find them.]")
    return "\n".join(kept).strip()
