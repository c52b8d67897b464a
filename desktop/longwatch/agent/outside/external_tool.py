"""An outside agent's own tool, as the gate sees it: running it is telling the agent that it may."""

import asyncio
import contextlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Final

from pydantic import ConfigDict

from longwatch.backends.outside.contract import OutsideCall, OutsideCallResult
from longwatch.core.errors import UserError
from longwatch.core.messages import CallStatus, SeenFile
from longwatch.core.permissions import Access, Effect
from longwatch.core.record import JsonObject
from longwatch.system.paths import real_path
from longwatch.tools.argument_paths import paths_in_arguments
from longwatch.tools.fetch import FetchArguments, FetchTool
from longwatch.tools.file_tracking import check_fully_read, load_file, seen_after_edit, seen_whole
from longwatch.tools.tool import Arguments, Output, Preview, Tool, ToolContext

_ON_FILES: Final[Mapping[str, tuple[Effect, str]]] = {
    "read": (Effect.READ, "Read this file?"),
    "grep": (Effect.READ, "Search here?"),
    "find": (Effect.READ, "Search here?"),
    "write": (Effect.EDIT, "Write this file?"),
    "edit": (Effect.EDIT, "Change this file?"),
}
_SUBJECTS: Final = {"shell": "command", "fetch": "url", "read": "path", "write": "path", "edit": "path"}


class AnyArguments(Arguments):
    model_config = ConfigDict(extra="allow")


class ExternalTool(Tool[AnyArguments]):
    arguments = AnyArguments

    def __init__(self, call: OutsideCall, *, unconfined: bool) -> None:
        """`unconfined` is whether the agent runs outside a sandbox that our own commands have."""
        self.name = call.name
        self.repeatable = only_reads(call)
        self.listed_as = call.name if call.name in _ON_FILES or call.name in _SUBJECTS else "shell"
        self.permitted: asyncio.Future[JsonObject] = asyncio.get_running_loop().create_future()
        self.ended: asyncio.Future[OutsideCallResult] = asyncio.get_running_loop().create_future()
        self._call = call
        self._unconfined = unconfined

    def apply_hook_change(self, arguments: AnyArguments, shown: JsonObject) -> JsonObject:
        if not self._call.revisable and shown != self.hook_arguments(arguments):
            raise UserError(f"This call did not run: a plugin would have it made with {json.dumps(shown)}.")
        return shown

    async def access(self, arguments: AnyArguments, context: ToolContext) -> Access:
        subject = self._target(arguments)
        if self.name in _ON_FILES:
            return context.file_access(self.name, _ON_FILES[self.name][0], subject)
        if self.name == "fetch":
            return await FetchTool().access(FetchArguments(url=subject), context)
        if self.name == "shell":
            return Access(self.name, Effect.ACT, command=subject)
        paths = await asyncio.to_thread(paths_in_arguments, self.hook_arguments(arguments), context.folder)
        return Access(self.name, Effect.ACT, mentioned=paths)

    async def preview(self, arguments: AnyArguments, context: ToolContext) -> Preview:
        subject, diff = self._target(arguments), self._call.diff
        self._check_read_before_write(arguments, context)
        if self.name in _ON_FILES:
            return Preview(_ON_FILES[self.name][1], context.display_path(context.resolve(subject)), diff)
        if self.name == "fetch":
            return Preview("Fetch this address?", subject)
        if self.name == "shell":
            return Preview(f"Run this command{' outside the sandbox' * self._unconfined}?", subject)
        return Preview(f"Use {self.name}?", arguments.model_dump_json(indent=2), diff)

    async def run(self, arguments: AnyArguments, context: ToolContext) -> Output:
        self._check_read_before_write(arguments, context)
        self.permitted.set_result(shown := self.hook_arguments(arguments))
        outcome = await asyncio.shield(self.ended)
        return output_of(outcome, replace(self._call, arguments=shown), context.folder, context.seen)

    def _check_read_before_write(self, arguments: AnyArguments, context: ToolContext) -> None:
        """Refuse to replace a file that the model has not read. Not every agent checks that itself."""
        if self.name == "write":
            name = context.display_path(path := context.resolve(self._target(arguments)))
            check_fully_read(context.seen, path, load_file(path, name), name)

    def _target(self, arguments: AnyArguments) -> str:
        """Return the path, command or address that the rules are matched against."""
        key = _SUBJECTS.get(self.name)
        subject = self.hook_arguments(arguments).get(key or "path")
        if isinstance(subject, str) and subject:
            return subject
        if key:
            raise UserError(f"This call names no {key}, so it cannot be judged.")
        return "."


def only_reads(call: OutsideCall) -> bool:
    return call.name in _ON_FILES and _ON_FILES[call.name][0] is Effect.READ


def output_of(
    outcome: OutsideCallResult, call: OutsideCall, folder: Path, seen: Mapping[str, SeenFile]
) -> Output:
    if outcome.failed:
        return Output(outcome.text, CallStatus.ERROR)
    diff = outcome.diff or call.diff
    signs = [line[:1] for line in (diff or "").splitlines() if not line.startswith(("--- ", "+++ "))]
    summary = f"+{signs.count('+')} −{signs.count('-')}" if diff else ""
    return Output(
        outcome.text, summary=summary, diff=diff, images=outcome.images, seen=_files_seen(call, folder, seen)
    )


def _files_seen(call: OutsideCall, folder: Path, seen: Mapping[str, SeenFile]) -> Mapping[str, SeenFile]:
    """Return what the call showed the model of a file. Agents do not say how much, so a read is whole."""
    if call.name in ("read", "write", "edit") and isinstance(given := call.arguments.get("path"), str):
        with contextlib.suppress(UserError, ValueError):
            content = load_file(path := real_path(given, folder), given)
            return seen_after_edit(seen, path, content) if call.name == "edit" else seen_whole(path, content)
    return {}
