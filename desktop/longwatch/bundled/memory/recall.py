"""What the model is shown of the notes."""

import re
from collections.abc import Sequence
from typing import Final

from longwatch.bundled.memory.notes import Note

PROMPT_BYTES: Final = 16 * 1024
_FOUND_BYTES: Final = 24 * 1024
_ROOM_FOR_COUNT: Final = 100


def for_prompt(notes: Sequence[Note]) -> str:
    """All of them if they fit, and otherwise as much of an index as does."""
    whole = "\n\n".join(["Notes saved in earlier chats:", *(_in_full(note) for note in sorted(notes))])
    if len(whole.encode()) <= PROMPT_BYTES:
        return whole
    head = "Notes saved in earlier chats, this project's first. Read one with memory_search:"
    return _within(
        PROMPT_BYTES, [head, *(f"- {note.name} (for {note.scope}): {note.gist}" for note in notes)]
    )


def search(notes: Sequence[Note], query: str) -> str:
    words = set(re.findall(r"\w+", query[:1000].casefold()))

    def score(note: Note) -> int:
        name, text = note.name.casefold(), note.text.casefold()
        return 1000 * (name == query.casefold()) + sum(3 * (word in name) + (word in text) for word in words)

    found = sorted(filter(score, notes), key=score, reverse=True) if words else notes
    pieces = [f"{_in_full(_excerpt(note, words))}\n" for note in found[:100]]
    return _within(_FOUND_BYTES, pieces, len(found)) or "No note matches."


def _in_full(note: Note) -> str:
    return f"## {note.name} (for {note.scope})\n{note.text}"


def _excerpt(note: Note, words: set[str]) -> Note:
    """Only a note that was written by hand can be too long to show."""
    if len(note.text.encode()) <= PROMPT_BYTES:
        return note
    lines = [line for line in note.text.split("\n") if any(word in line.casefold() for word in words)]
    text = ("\n".join(lines) or note.text).encode()[:PROMPT_BYTES].decode(errors="ignore")
    return note._replace(text=f"{text}\n[This is only part of the note.]")


def _within(limit: int, pieces: list[str], total: int = 0) -> str:
    kept, size = [], _ROOM_FOR_COUNT
    for piece in pieces:
        if (size := size + len(piece.encode()) + 1) > limit:
            break
        kept.append(piece)
    if left := (total or len(pieces)) - len(kept):
        kept.append(f"[{left} more. Search to find them.]")
    return "\n".join(kept).strip()
