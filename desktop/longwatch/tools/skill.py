"""The `skill` tool."""

import asyncio
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Final

from pydantic import Field

from longwatch.core import wording
from longwatch.core.attachments import image_type
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.library import Skill
from longwatch.core.permissions import Access, Effect
from longwatch.library.library import Library
from longwatch.mcp.results import ResultFile
from longwatch.system.paths import real_path
from longwatch.system.text_file import TextFile, replace_invalid_bytes
from longwatch.tools.file_tracking import load_file
from longwatch.tools.tool import Arguments, Output, Tool, ToolAvailability, ToolContext

_LISTED_FILES: Final = 100


class SkillArguments(Arguments):
    name: str
    file: str = Field(default="", description="One of the skill's other files, by its relative path.")


class SkillTool(Tool[SkillArguments]):
    """Load a skill's instructions, or read one of its other files."""

    name = "skill"
    arguments = SkillArguments
    summary = "Skill {name} {file}"
    effect = Effect.READ
    listed = "with_plugins"
    repeatable = True

    def __init__(self, library: Library) -> None:
        self._library = library

    def is_offered(self, run: ToolAvailability) -> bool:
        return run.has_skills

    async def access(self, arguments: SkillArguments, context: ToolContext) -> Access:
        # Here already, or a guard would ask the user about a file that is then refused anyway.
        if _is_hidden(Path(arguments.file)):
            raise UserError(f"{arguments.file} is hidden, so this tool does not read it.")
        return Access(self.name, self.effect)

    async def run(self, arguments: SkillArguments, context: ToolContext) -> Output:
        return await asyncio.to_thread(self._load_skill, arguments, context)

    def _load_skill(self, arguments: SkillArguments, context: ToolContext) -> Output:
        skills = {skill.name: skill for skill in self._library.stock_for(context.folder).skills}
        skill = skills.get(name := arguments.name.strip().lower())
        if skill is None:
            raise UserError(
                f"There is no skill {wording.one_line(name, 80)}.{did_you_mean(name, skills)} "
                f"The skills are: {', '.join(skills) or 'none'}."
            )
        root = real_path(Path(skill.path).parent)
        if arguments.file:
            return _load_skill_file(arguments.file, root, context)
        return _load_instructions(skill, root, context)


def _load_instructions(skill: Skill, root: Path, context: ToolContext) -> Output:
    files = (each for each in _list_files(root, context) if each != Path(skill.path).name)
    listed = list(islice(files, _LISTED_FILES))
    more = "\n[and more]" if next(files, None) else ""
    others = f"\n\n[Its other files, in {root}:]\n" + "\n".join(listed) + more if listed else ""
    return Output(replace_invalid_bytes(skill.text + others), summary="loaded")


def _list_files(root: Path, context: ToolContext) -> Iterator[str]:
    for parent, folders, names in os.walk(root):
        here = Path(parent)
        folders[:] = sorted(each for each in folders if each[0] != "." and context.may_search(here / each))
        paths = (here / name for name in sorted(names) if name[0] != ".")
        yield from (path.relative_to(root).as_posix() for path in paths if context.may_search(path))


def _is_hidden(relative: Path) -> bool:
    return any(part.startswith(".") and part != ".." for part in relative.parts)


def _load_skill_file(name: str, root: Path, context: ToolContext) -> Output:
    path = context.resolve(str(root / name))
    if not path.is_relative_to(root):
        raise UserError(f"{name} is outside the skill's folder.")
    # This tool never asks, so it must not reach what `read` would ask about or refuse.
    steps = [each for each in (path, *path.parents) if each.is_relative_to(root)]
    if _is_hidden(path.relative_to(root)) or not all(map(context.may_search, steps)):
        raise UserError(f"{name} is hidden or guarded, so this tool does not read it.")
    content = None if path.is_dir() else load_file(path, name)
    if content is None:
        hint = did_you_mean(name, islice(_list_files(root, context), 1000))
        raise UserError(f"The skill has no file {name}.{hint}")
    if media_type := image_type(content):
        return Output(f"The image {name}.", summary="image", images=[ResultFile(content, media_type)])
    file = TextFile.decode(content)
    if file is None:
        raise UserError(f"{name} is a binary file of {wording.size(len(content))}, not text.")
    return Output(file.text or f"{name} is empty.", summary=wording.size(len(content)))
