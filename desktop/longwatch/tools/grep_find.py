"""The `grep` and `find` tools."""

import asyncio
import threading
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from pathlib import Path
from typing import ClassVar, Final, TypeVar

from pydantic import Field

from longwatch.core import wording
from longwatch.core.diffs import split_lines
from longwatch.core.errors import UserError
from longwatch.core.permissions import Effect
from longwatch.system.gitignore import files_below, glob_matcher
from longwatch.system.text_file import TextFile
from longwatch.tools.file_tracking import load_file
from longwatch.tools.tool import Arguments, Output, Preview, Tool, ToolContext

_MOST_HITS: Final = 1000
_SECONDS: Final = 30
_SECONDS_A_LINE: Final = 2
_SHOWN_CHARACTERS: Final = 400


class SearchArguments(Arguments):
    pattern: str = Field(min_length=1)
    path: str = Field(default=".", description="Where to search.")


A = TypeVar("A", bound=SearchArguments)


class FileSearchTool(Tool[A]):
    effect = Effect.READ
    target = "folder"
    question = "Search here?"
    groups = ("files", "inspect")
    repeatable = True
    hit_noun: ClassVar[str]

    @abstractmethod
    def file_glob(self, arguments: A) -> str: ...

    @abstractmethod
    def find_hits(self, arguments: A, files: Iterable[Path], context: ToolContext) -> Iterator[str]: ...

    async def preview(self, arguments: A, context: ToolContext) -> Preview:
        where = context.display_path(context.resolve(arguments.path))
        return Preview(self.question, f"{arguments.pattern} in {where}")

    async def run(self, arguments: A, context: ToolContext) -> Output:
        stop = threading.Event()
        timer = asyncio.get_running_loop().call_later(_SECONDS, stop.set)
        try:
            return await asyncio.to_thread(self._search, arguments, context, stop)
        finally:
            timer.cancel()
            stop.set()

    def _search(self, arguments: A, context: ToolContext, stop: threading.Event) -> Output:
        start = context.resolve(arguments.path)
        if not start.exists():
            raise UserError(f"There is no file or folder {context.display_path(start)}.")
        folder = start if start.is_dir() else start.parent
        base, glob = _split_glob(self.file_glob(arguments), folder, context)
        matches = glob_matcher(glob)
        files = takewhile(lambda _: not stop.is_set(), files_below(start, context.folder, context.may_search))
        chosen = (file for file in files if matches(file.relative_to(base).as_posix()))
        hits = list(islice(self.find_hits(arguments, chosen, context), _MOST_HITS + 1))
        lines = hits[:_MOST_HITS] or ["Nothing matches."]
        if len(hits) > _MOST_HITS or stop.is_set():
            reached = f"{_SECONDS} s" if stop.is_set() else wording.count(_MOST_HITS, self.hit_noun)
            lines.append(f"[Stopped after {reached}. Narrow the search to see the rest.]")
        return Output("\n".join(lines), summary=wording.count(min(len(hits), _MOST_HITS), self.hit_noun))


class FindTool(FileSearchTool[SearchArguments]):
    """List the files whose path matches a glob such as `*.py` or `src/**/test_*`. Honours .gitignore."""

    name = "find"
    arguments = SearchArguments
    summary = "Find {pattern} {path}"
    hit_noun = "file"

    def file_glob(self, arguments: SearchArguments) -> str:
        return arguments.pattern

    def find_hits(
        self, arguments: SearchArguments, files: Iterable[Path], context: ToolContext
    ) -> Iterator[str]:
        for file in files:
            name = context.display_path(file)
            exact = file.as_posix().endswith(name)
            yield name if exact else f"{name} [this name is not UTF-8, so only the shell can reach it]"


class GrepArguments(SearchArguments):
    glob: str = Field(default="*", description="Search only the files that match this.")
    ignore_case: bool = False


class GrepTool(FileSearchTool[GrepArguments]):
    """Find the lines of text files that match a regular expression. Honours .gitignore."""

    name = "grep"
    arguments = GrepArguments
    summary = "Search {pattern} {path}"
    hit_noun = "line"

    def file_glob(self, arguments: GrepArguments) -> str:
        return arguments.glob or "*"

    def find_hits(
        self, arguments: GrepArguments, files: Iterable[Path], context: ToolContext
    ) -> Iterator[str]:
        import regex  # Not `re`: it has no time limit, and one bad pattern would hold the whole runtime.

        try:
            pattern = regex.compile(arguments.pattern, regex.IGNORECASE if arguments.ignore_case else 0)
            for file in files:
                for number, line in enumerate(_text_lines(file), 1):
                    if found := pattern.search(line, timeout=_SECONDS_A_LINE, concurrent=True):
                        yield f"{context.display_path(file)}:{number}:{_excerpt_around(line, found.start())}"
        except regex.error as error:
            raise UserError(f"The pattern is not a valid regular expression: {error}.") from None
        except TimeoutError:
            raise UserError("The pattern takes too long to match. Use a simpler one.") from None


def _split_glob(glob: str, base: Path, context: ToolContext) -> tuple[Path, str]:
    """Return the folder that a glob starts in, and the glob from there. Models often give a whole path."""
    if glob.startswith("~/") or Path(glob).is_absolute():
        whole = context.resolve(glob)
        for top in (base, *base.parents[:-1]):
            if top in whole.parents:
                return top, f"/{whole.relative_to(top).as_posix()}"
    return base, glob


def _text_lines(path: Path) -> list[str]:
    try:
        content = load_file(path, path.name)
    except UserError:
        return []
    file = TextFile.decode(content) if content else None
    return split_lines(file.text) if file else []


def _excerpt_around(line: str, position: int) -> str:
    if len(line) <= _SHOWN_CHARACTERS:
        return line
    start = max(position - _SHOWN_CHARACTERS // 4, 0)
    return f"[from column {start + 1}] {line[start : start + _SHOWN_CHARACTERS]}…"
