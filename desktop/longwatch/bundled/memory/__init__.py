"""Notes that last across chats, as Markdown files that the user can see and edit."""

import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Final, Literal, TypeAlias

from longwatch.bundled.masking import masked
from longwatch.bundled.memory.notes import NOTE_BYTES, MemoryNote, NoteFolder, notes_for_prompt, search_notes
from longwatch.plugin import Ask, Context, Option, Plugin, PluginError, ToolCall

_NoteAction: TypeAlias = Callable[[Context, NoteFolder, MemoryNote], Awaitable[str]]

_MOST_OPTIONS: Final = 100
_UNCHANGED: Final = "Nothing was changed."

plugin = Plugin(
    "memory", api=3, description="Lets the agent keep notes across chats, in Markdown that you can edit."
)


@plugin.prompt()
def add_notes_to_prompt(ctx: Context) -> str | None:
    return notes_for_prompt(notes) if (notes := _masked_notes(ctx, _visible_folders(ctx))) else None


def _save_confirmation_text(ctx: Context, name: str, text: str, all_chats: bool = False) -> str:
    notes = _target_folder(ctx, all_chats=all_chats)
    return f"{'Replace' if notes.find(name) else 'Save'} the note “{name[:60]}” for {notes.scope}?"


@plugin.tool(question=_save_confirmation_text, summary="Save note {name}")
def memory_save(ctx: Context, name: str, text: str, all_chats: bool = False) -> str:
    """Save a lasting fact for this project's later chats, or all_chats. Replaces the note of that name."""
    if masked(ctx, f"{name}\n{text}") != f"{name}\n{text}":
        raise PluginError("That holds a secret, so it was not saved. Note where the secret is kept instead.")
    note = _target_folder(ctx, all_chats=all_chats).save(name, text)
    return f"Saved {note.name} for {note.scope}."


@plugin.before_tool(tool="memory_save")
def ask_before_all_chats(ctx: Context, call: ToolCall) -> Ask | None:
    """Always ask before saving a note for all chats, whatever the mode and the saved rules."""
    return Ask("every chat and its model will see this note") if call.arguments.get("all_chats") else None


@plugin.tool(read_only=True, summary="Search notes {query}")
def memory_search(ctx: Context, query: str) -> str:
    """Read the saved notes that match."""
    return search_notes(_masked_notes(ctx, _visible_folders(ctx)), query)


def _forget_confirmation_text(ctx: Context, name: str) -> str:
    note = _find_note(ctx, name)[1]
    return f"Delete the note “{note.name}” for {note.scope}?"


@plugin.tool(question=_forget_confirmation_text, summary="Delete note {name}")
def memory_forget(ctx: Context, name: str) -> str:
    """Delete a saved note."""
    notes, note = _find_note(ctx, name)
    notes.delete(note)
    return f"Deleted {note.name} for {note.scope}."


@plugin.command()
async def memory(
    ctx: Context,
    action: Literal["list", "show", "add", "edit", "move", "delete"] = "list",
    name: str = "",
    *,
    all_chats: bool = False,
) -> str:
    """See, edit and delete the notes that the agent keeps."""
    match action:
        case "list":
            return _list_notes(ctx)
        case "add":
            return await _add_note(ctx, _target_folder(ctx, all_chats=all_chats), name)
    act = {"show": _show_note, "edit": _edit_note, "move": _switch_note_scope, "delete": _delete_note}[action]
    if name:
        return await act(ctx, *_find_note(ctx, name, all_chats=all_chats))
    return await _pick_note_and_act(ctx, f"{action.capitalize()} which note?", act)


@plugin.action(title="See or edit a note")
async def edit(ctx: Context) -> str:
    """Open one of the notes that the agent keeps."""
    return await _pick_note_and_act(ctx, "Open which note?", _edit_note)


@plugin.action(title="Add a note")
async def add(ctx: Context) -> str:
    """Write something for the agent to know in this project."""
    return await _add_note(ctx, _target_folder(ctx, all_chats=False), "")


@plugin.action(title="Add a note for all chats")
async def add_for_all(ctx: Context) -> str:
    """Write something for the agent to know in every chat."""
    return await _add_note(ctx, _target_folder(ctx, all_chats=True), "")


@plugin.action(title="Move a note")
async def move(ctx: Context) -> str:
    """Give a note of this project to all chats, or bring any other note to this project."""
    return await _pick_note_and_act(ctx, "Move which note?", _switch_note_scope)


@plugin.action(title="Delete a note")
async def delete(ctx: Context) -> str:
    """Make the agent forget one of its notes."""
    return await _pick_note_and_act(ctx, "Delete which note?", _delete_note)


def _target_folder(ctx: Context, *, all_chats: bool) -> NoteFolder:
    """Return the folder for a new note: the project's, the chat's own, or that of all chats."""
    top = ctx.config_folder / "memory"
    if all_chats or not ctx.folder:
        return NoteFolder(top, "all chats")
    if not ctx.project:
        return NoteFolder.of_scratch_folder(top, ctx.folder)
    # A repository in the home folder or above it, as for dotfiles, does not make one project of all below.
    above = (each for each in (ctx.project, *ctx.project.parents) if not Path.home().is_relative_to(each))
    project = next((each for each in above if os.path.lexists(each / ".git")), ctx.project)
    return NoteFolder.of_project(top, project)


def _visible_folders(ctx: Context) -> list[NoteFolder]:
    """Return the note folders that this chat's model is shown, its project's first."""
    return [_target_folder(ctx, all_chats=each) for each in ((False, True) if ctx.chat else (True,))]


def _all_note_folders(ctx: Context) -> list[NoteFolder]:
    here = _visible_folders(ctx)
    others = NoteFolder.of_each_project(ctx.config_folder / "memory")
    return [*here, *(notes for notes in others if notes.folder != here[0].folder)]


def _find_note(ctx: Context, name: str, *, all_chats: bool = False) -> tuple[NoteFolder, MemoryNote]:
    here = _target_folder(ctx, all_chats=all_chats)
    notes = here if here.find(name) else _target_folder(ctx, all_chats=True)
    return notes, notes.get(name)


def _masked_notes(ctx: Context, places: list[NoteFolder]) -> list[MemoryNote]:
    """Read the notes with secrets masked, since the user may have typed one into a file."""
    return [note._replace(text=masked(ctx, note.text)) for notes in places for note in notes.all()]


def _list_notes(ctx: Context) -> str:
    groups = [
        "\n".join([f"For {notes.scope}:", *(f"  {note.name}: {note.first_line}" for note in shown[:1000])])
        for notes in _all_note_folders(ctx)
        if (shown := _masked_notes(ctx, [notes]))
    ]
    ending = f"Folder: {ctx.config_folder / 'memory'}\nUse /memory show, add, edit, move or delete."
    return "\n\n".join([*(groups or ["There are no notes yet."]), ending])


async def _pick_note_and_act(ctx: Context, title: str, act: _NoteAction) -> str:
    found = [(notes, note) for notes in _all_note_folders(ctx) for note in _masked_notes(ctx, [notes])]
    if not found:
        raise PluginError("There are no notes yet.")
    more = len(found) - _MOST_OPTIONS
    detail = f"To reach the {more} others, give /memory a note's name in its project." if more > 0 else ""
    options = [
        Option(note.name, str(number), f"For {note.scope} · {note.first_line}")
        for number, (_, note) in enumerate(found[:_MOST_OPTIONS])
    ]
    if (chosen := await ctx.ui.select(title, options, detail=detail)) is None:
        return _UNCHANGED
    notes, note = found[int(chosen)]
    return await act(ctx, notes, notes.get(note.path.name))


async def _show_note(ctx: Context, notes: NoteFolder, note: MemoryNote) -> str:
    return masked(ctx, note.text[:200_000])


async def _add_note(ctx: Context, notes: NoteFolder, name: str) -> str:
    if not (name := name or await ctx.ui.input("Name the note", detail=f"For {notes.scope}") or ""):
        return _UNCHANGED
    return await _edit_note(ctx, notes, notes.find(name) or MemoryNote(notes.new_path(masked(ctx, name)), ""))


async def _edit_note(ctx: Context, notes: NoteFolder, note: MemoryNote) -> str:
    """Let the user edit a note and save it. If they empty it, offer to delete it."""
    shown, name = masked(ctx, note.text), note.path.name
    if len(shown.encode()) > NOTE_BYTES:
        raise PluginError(f"That note is too long to edit here. Open {note.path} in an editor.")
    typed = await ctx.ui.input(note.name, default=shown, multiline=True, detail=f"For {notes.scope}")
    if typed is None or typed.strip() == shown:
        return _UNCHANGED
    if not typed.strip():
        return await _delete_note(ctx, notes, note)
    remarks = [] if (text := masked(ctx, typed)) == typed else ["A secret in it was left out."]
    if (now := notes.find(name)) and now.text != note.text:
        numbered = (f"{note.name[:50]} {number}" for number in range(2, 10_000))
        name = next(each for each in numbered if not notes.find(each))
        remarks.append(f"{note.name} was changed meanwhile, so both are kept.")
    return " ".join([f"Saved {notes.save(name, text).name} for {notes.scope}.", *remarks])


async def _switch_note_scope(ctx: Context, notes: NoteFolder, note: MemoryNote) -> str:
    target = next((each for each in _visible_folders(ctx) if each.folder != notes.folder), None)
    if target is None:
        raise PluginError("Open a chat in the project that is to have this note, and move it from there.")
    question = f"Keep the note {note.name} for {target.scope}?"
    if not await ctx.ui.confirm(question, detail=f"Now for {notes.scope}"):
        return _UNCHANGED
    target.move_here(note)
    return f"{note.name} is now for {target.scope}."


async def _delete_note(ctx: Context, notes: NoteFolder, note: MemoryNote) -> str:
    """Delete a note, if the user confirms it."""
    first_line = note._replace(text=masked(ctx, note.text)).first_line
    if not await ctx.ui.confirm(f"Delete the note {note.name} for {notes.scope}?", detail=first_line):
        return _UNCHANGED
    notes.delete(note)
    return f"Deleted {note.name}."
