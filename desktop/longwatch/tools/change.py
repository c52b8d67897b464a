"""The `write` and `edit` tools."""

import asyncio
import os
import re
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import Field

from longwatch.core.diffs import Diff, diff
from longwatch.core.errors import UserError
from longwatch.core.permissions import Access, Effect
from longwatch.system.files import TextFile, replace_file
from longwatch.system.keys import KEY_MASK
from longwatch.tools.disk import digest, load
from longwatch.tools.tool import Arguments, Output, Preview, Scene, Tool


class PathArguments(Arguments):
    path: str


A = TypeVar("A", bound=PathArguments)


@dataclass(frozen=True)
class _Plan:
    path: Path
    name: str
    before: bytes | None
    after: bytes
    diff: Diff


class FileChange(Tool[A]):
    @abstractmethod
    def new_text(self, arguments: A, file: TextFile | None, name: str) -> str: ...

    async def access(self, arguments: A, scene: Scene) -> Access:
        return scene.access(self.name, Effect.EDIT, arguments.path)

    async def preview(self, arguments: A, scene: Scene) -> Preview:
        plan = await asyncio.to_thread(self._plan, arguments, scene)
        title = "Create this file?" if plan.before is None else "Change this file?"
        return Preview(title, plan.name, plan.diff.text, basis=digest(plan.before))

    async def run(self, arguments: A, scene: Scene) -> Output:
        plan = await asyncio.to_thread(self._plan, arguments, scene)
        # No await from here on, so that Stop cannot come between the write and its result.
        if load(plan.path, plan.name) != plan.before:
            raise _changed(plan.name)
        try:
            replace_file(plan.path, plan.after)
        except OSError as error:
            raise UserError(f"{plan.name} cannot be written: {error.strerror}.") from error
        summary = f"+{plan.diff.added} −{plan.diff.removed}"
        text = f"{'Created' if plan.before is None else 'Changed'} {plan.name} ({summary})."
        return Output(text, summary=summary, diff=plan.diff.text, seen={str(plan.path): digest(plan.after)})

    def _plan(self, arguments: A, scene: Scene) -> _Plan:
        if arguments.path.endswith(("/", "/.", os.sep)):
            raise UserError(
                f"{arguments.path} names a folder. Name a file: the folders above it are created."
            )
        path = scene.resolve(arguments.path)
        name = scene.name(path)
        before = load(path, name)
        file = None
        if before is not None:
            if scene.seen.get(str(path)) not in (None, digest(before)):
                raise _changed(name)
            if not os.access(path, os.W_OK):
                raise UserError(f"{name} is read-only.")
            if (file := TextFile.decode(before)) is None:
                raise UserError(f"{name} is a binary file, and this tool changes only text.")
        text = self.new_text(arguments, file, name)
        file = file or TextFile("")
        if text.count(KEY_MASK) > file.text.count(KEY_MASK):
            raise _masked()
        return _Plan(path, name, before, file.encode(text, name), diff(name, file.text, text))


def _changed(name: str) -> UserError:
    return UserError(f"{name} has changed since it was read. Nothing was written. Read it again first.")


def _masked() -> UserError:
    return UserError(
        f"{KEY_MASK} stands for a key that you are not shown, and writing it would destroy that key. "
        "Nothing was written. Use edit on the other lines, and leave the key's line alone."
    )


class WriteArguments(PathArguments):
    content: str


class Write(FileChange[WriteArguments]):
    """Create a file, and any folders above it, or replace all of its text."""

    name = "write"
    arguments = WriteArguments

    def new_text(self, arguments: WriteArguments, file: TextFile | None, name: str) -> str:
        return file.with_own_newlines(arguments.content) if file and file.text else arguments.content


class EditArguments(PathArguments):
    old: str = Field(min_length=1)
    new: str
    all: bool = Field(default=False, description="Replace every match.")


class Edit(FileChange[EditArguments]):
    """Replace `old` with `new` in a file. `old` must match exactly once, without the line numbers of read."""

    name = "edit"
    arguments = EditArguments

    def new_text(self, arguments: EditArguments, file: TextFile | None, name: str) -> str:
        if file is None:
            raise UserError(f"There is no file {name}. Use write to create it.")
        # The model never sees which line ends a file has, so one in `old` stands for any.
        pattern = r"(?:\r\n|\r(?!\n)|\n)".join(map(re.escape, re.split(r"\r\n|\r|\n", arguments.old)))
        new = file.with_own_newlines(arguments.new)
        text, matches = re.subn(pattern, lambda _: new, file.text)
        if matches == 0 and KEY_MASK in arguments.old:
            raise _masked()
        if matches == 0:
            raise UserError(f"`old` was not found in {name}. Read the file and copy the text exactly.")
        if matches > 1 and not arguments.all:
            raise UserError(f"`old` matches {matches} places in {name}. Add lines around it, or set `all`.")
        return text
