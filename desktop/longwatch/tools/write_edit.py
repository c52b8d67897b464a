"""The `write` and `edit` tools."""

import asyncio
import os
import re
from abc import abstractmethod
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import ClassVar, TypeVar

from pydantic import Field

from longwatch.core.diffs import Diff, diff
from longwatch.core.errors import UserError
from longwatch.core.permissions import Effect
from longwatch.system.files import other_hard_links, replace_keeping_links
from longwatch.system.keys import KEY_MASK
from longwatch.system.text_file import TextFile
from longwatch.tools.file_tracking import (
    UnreadFileError,
    changed_since_read_error,
    check_fully_read,
    check_unchanged,
    content_digest,
    load_file,
    seen_after_edit,
    seen_whole,
)
from longwatch.tools.tool import Arguments, Output, Preview, Tool, ToolContext


class PathArguments(Arguments):
    path: str


A = TypeVar("A", bound=PathArguments)


@dataclass(frozen=True)
class _PlannedWrite:
    path: Path
    name: str
    before: bytes | None
    after: bytes
    diff: Diff


class FileChangeTool(Tool[A]):
    effect = Effect.EDIT
    target = "file"
    groups = ("files",)
    outside = "never"
    replaces_all: ClassVar[bool] = False

    @abstractmethod
    def new_text(self, arguments: A, file: TextFile | None, name: str) -> str: ...

    async def preview(self, arguments: A, context: ToolContext) -> Preview:
        plan = await self._plan_on_thread(arguments, context)
        title = "Create this file?" if plan.before is None else "Change this file?"
        return Preview(title, plan.name, plan.diff.text, basis=content_digest(plan.before))

    async def run(self, arguments: A, context: ToolContext) -> Output:
        plan = await self._plan_on_thread(arguments, context)
        links = await asyncio.to_thread(other_hard_links, plan.path, context.folder)
        # No await from here on, so that Stop cannot come between the write and its result.
        if not context.folder.is_dir():  # The write would create it along with the file's other parents.
            raise UserError(f"The folder {context.folder} is gone. Nothing was written.")
        if load_file(plan.path, plan.name) != plan.before:
            raise changed_since_read_error(plan.name)
        try:
            replace_keeping_links(plan.path, plan.after, links)
        except OSError as error:
            raise UserError(f"{plan.name} cannot be written: {error.strerror}.") from error
        summary = f"+{plan.diff.added} −{plan.diff.removed}"
        text = f"{'Created' if plan.before is None else 'Changed'} {plan.name} ({summary})."
        if self.replaces_all:
            seen = seen_whole(plan.path, plan.after)
        else:
            seen = seen_after_edit(context.seen, plan.path, plan.after)
        return Output(text, summary=summary, diff=plan.diff.text, seen=seen)

    async def _plan_on_thread(self, arguments: A, context: ToolContext) -> _PlannedWrite:
        """Plan the write. An unread file may be replaced if the model made it or got it as an attachment."""
        try:
            return await asyncio.to_thread(self._plan_write, arguments, context, set())
        except UnreadFileError:
            if not (self.replaces_all and context.known_contents):
                raise
            known = await context.known_contents(context.resolve(arguments.path))
            return await asyncio.to_thread(self._plan_write, arguments, context, known)

    def _plan_write(self, arguments: A, context: ToolContext, known: set[str]) -> _PlannedWrite:
        if arguments.path.endswith(("/", "/.", os.sep)):
            raise UserError(
                f"{arguments.path} names a folder. Name a file: the folders above it are created."
            )
        path = context.resolve(arguments.path)
        name = context.display_path(path)
        before = load_file(path, name)
        file = None
        if before is not None:
            if not os.access(path, os.W_OK):
                raise UserError(f"{name} is read-only.")
            if (file := TextFile.decode(before)) is None:
                raise UserError(f"{name} is a binary file, and this tool changes only text.")
            if not (known and content_digest(before) in known):
                (check_fully_read if self.replaces_all else check_unchanged)(context.seen, path, before, name)
        text = self.new_text(arguments, file, name)
        file = file or TextFile("")
        if text.count(KEY_MASK) > file.text.count(KEY_MASK):
            raise _masked_key_error()
        return _PlannedWrite(path, name, before, file.encode(text, name), diff(name, file.text, text))


def _prefixes_of_masks(text: str) -> set[str]:
    """Return what stands before the mask on each line that has one."""
    return {line.partition(KEY_MASK)[0].strip() for line in text.splitlines() if KEY_MASK in line}


def _masked_key_error() -> UserError:
    return UserError(
        f"{KEY_MASK} stands for a key that you are not shown, and writing it would destroy that key. "
        "Nothing was written. Use edit on the other lines, and leave the key's line alone."
    )


class WriteArguments(PathArguments):
    content: str


class WriteTool(FileChangeTool[WriteArguments]):
    """Create a file, and any folders above it, or replace all the text of one that you have read."""

    name = "write"
    arguments = WriteArguments
    summary = "Write {path}"
    question = "Write this file?"
    replaces_all = True

    def new_text(self, arguments: WriteArguments, file: TextFile | None, name: str) -> str:
        # Counting masks is not enough: one that the file really has could have moved to a key's line.
        if file and _prefixes_of_masks(arguments.content) - _prefixes_of_masks(file.text):
            raise _masked_key_error()
        return file.with_own_newlines(arguments.content) if file and file.text else arguments.content


class EditArguments(PathArguments):
    old: str = Field(min_length=1)
    new: str
    all: bool = Field(default=False, description="Replace every match.")


class EditTool(FileChangeTool[EditArguments]):
    """Replace `old` with `new` in a file. `old` must match exactly once, without the line numbers of read."""

    name = "edit"
    arguments = EditArguments
    summary = "Edit {path}"
    question = "Change this file?"

    def new_text(self, arguments: EditArguments, file: TextFile | None, name: str) -> str:
        if file is None:
            raise UserError(f"There is no file {name}. Use write to create it.")
        # The model never sees which line ends a file has, so one in `old` stands for any.
        lines = map(re.escape, re.split(r"\r\n|\r|\n", arguments.old))
        pattern = re.compile(r"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(lines))
        new = file.with_own_newlines(arguments.new)
        text, matches = pattern.subn(lambda _: new, file.text)
        spans = [match.span(1) for match in re.finditer(f"(?=({pattern.pattern}))", file.text)]
        if len(spans) > matches and not arguments.all:
            raise UserError(f"`old` matches places in {name} that overlap. Add lines around it.")
        if len(spans) > matches and text != (other := _replace_from_end(file.text, spans, new)):
            pairs = zip_longest(text.split("\n"), other.split("\n"))
            line = next(number for number, (one, two) in enumerate(pairs, 1) if one != two)
            raise UserError(
                f"`old` matches places in {name} that overlap at line {line} of the result, so it matters "
                "which of them is replaced. Edit that place by itself first, or make `old` longer."
            )
        if matches == 0 and KEY_MASK in arguments.old:
            raise _masked_key_error()
        if matches == 0:
            raise UserError(f"`old` was not found in {name}. Read the file and copy the text exactly.")
        if matches > 1 and not arguments.all:
            raise UserError(f"`old` matches {matches} places in {name}. Add lines around it, or set `all`.")
        return text


def _replace_from_end(text: str, spans: list[tuple[int, int]], new: str) -> str:
    """Replace the spans, taking the later one of two that overlap."""
    kept, limit = [], len(text)
    for start, end in reversed(spans):
        if end <= limit:
            kept.append(text[end:limit])
            limit = start
    return new.join([text[:limit], *reversed(kept)])
