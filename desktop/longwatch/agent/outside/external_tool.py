"""An outside agent's own tool, as the gate sees it: running it is telling the agent that it may."""

import asyncio
import contextlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import ConfigDict

from longwatch.backends.outside.contract import OutsideCall, OutsideCallResult
from longwatch.core.errors import UserError
from longwatch.core.messages import CallStatus, SeenFile
from longwatch.core.permissions import Access, Effect
from longwatch.core.record import JsonObject
from longwatch.core.tools import BUILT_IN_TOOLS
from longwatch.system.paths import real_path
from longwatch.tools.argument_paths import paths_in_arguments
from longwatch.tools.fetch import FetchArguments, FetchTool
from longwatch.tools.file_tracking import check_fully_read, load_file, seen_after_edit, seen_whole
from longwatch.tools.tool import Arguments, Output, Preview, Tool, ToolContext


class AnyArguments(Arguments):
    model_config = ConfigDict(extra="allow")


class ExternalTool(Tool[AnyArguments]):
    arguments = AnyArguments

    def __init__(self, call: OutsideCall, *, unconfined: bool) -> None:
        """`unconfined` is whether the agent runs outside a sandbox that our own commands have."""
        self.name = call.name
        self.repeatable = only_reads(call)
        self._kind = _target_kind(call)
        self.listed_as = call.name if self._kind else "shell"
        self.permitted: asyncio.Future[JsonObject] = asyncio.get_running_loop().create_future()
        self.ended: asyncio.Future[OutsideCallResult] = asyncio.get_running_loop().create_future()
        self._call = call
        self._unconfined = unconfined

    def apply_hook_change(self, arguments: AnyArguments, shown: JsonObject) -> JsonObject:
        """Return a hook's arguments, or raise if they differ and the agent can't take changed ones."""
        if not self._call.revisable and shown != self.hook_arguments(arguments):
            raise UserError(f"This call did not run: a plugin would have it made with {json.dumps(shown)}.")
        return shown

    async def access(self, arguments: AnyArguments, context: ToolContext) -> Access:
        subject = self._subject_for_rules(arguments)
        if self._kind in ("file", "folder"):
            return context.file_access(self.name, self.declared.effect, subject)
        if self._kind == "url":
            return await FetchTool().access(FetchArguments(url=subject), context)
        if self._kind == "command":
            return Access(self.name, Effect.ACT, command=subject)
        paths = await asyncio.to_thread(paths_in_arguments, self.hook_arguments(arguments), context.folder)
        return Access(self.name, Effect.ACT, mentioned=paths)

    async def preview(self, arguments: AnyArguments, context: ToolContext) -> Preview:
        subject, diff = self._subject_for_rules(arguments), self._call.diff
        self._check_read_before_write(arguments, context)
        if self._kind in ("file", "folder"):
            return Preview(self.declared.question, context.display_path(context.resolve(subject)), diff)
        if self._kind == "url":
            return Preview(self.declared.question, subject)
        if self._kind == "command":
            question = "Run this command outside the sandbox?" if self._unconfined else self.declared.question
            return Preview(question, subject)
        return Preview(f"Use {self.name}?", arguments.model_dump_json(indent=2), diff)

    async def run(self, arguments: AnyArguments, context: ToolContext) -> Output:
        """Let the outside agent make the call, and wait for the result that it reports."""
        self._check_read_before_write(arguments, context)
        self.permitted.set_result(shown := self.hook_arguments(arguments))
        outcome = await asyncio.shield(self.ended)
        return output_of(outcome, replace(self._call, arguments=shown), context.folder, context.seen)

    def _check_read_before_write(self, arguments: AnyArguments, context: ToolContext) -> None:
        """Refuse to replace a file that the model has not read. Not every agent checks that itself."""
        if self.name == "write":
            name = context.display_path(path := context.resolve(self._subject_for_rules(arguments)))
            check_fully_read(context.seen, path, load_file(path, name), name)

    def _subject_for_rules(self, arguments: AnyArguments) -> str:
        key = self._kind if self._kind in ("command", "url") else "path"
        subject = self.hook_arguments(arguments).get(key)
        if isinstance(subject, str) and subject:
            return subject
        if self._kind not in ("folder", None):
            raise UserError(f"This call names no {key}, so it cannot be judged.")
        return "."


def _target_kind(call: OutsideCall) -> str | None:
    """Return what the call acts on, if its driver has named it after one of our tools."""
    return BUILT_IN_TOOLS[call.name].target if call.name in BUILT_IN_TOOLS else None


def only_reads(call: OutsideCall) -> bool:
    return bool(_target_kind(call)) and BUILT_IN_TOOLS[call.name].effect is Effect.READ


def output_of(
    outcome: OutsideCallResult, call: OutsideCall, folder: Path, seen: Mapping[str, SeenFile]
) -> Output:
    if outcome.failed:
        return Output(outcome.text, CallStatus.ERROR)
    diff = outcome.diff or call.diff
    signs = [line[:1] for line in (diff or "").splitlines() if not line.startswith(("--- ", "+++ "))]
    summary = f"+{signs.count('+')} −{signs.count('-')}" if diff else ""
    seen = _files_seen(call, folder, seen)
    return Output(outcome.text, summary=summary, diff=diff, images=outcome.images, seen=seen)


def _files_seen(call: OutsideCall, folder: Path, seen: Mapping[str, SeenFile]) -> Mapping[str, SeenFile]:
    """Return what the call showed the model of a file. Agents do not say how much, so a read is whole."""
    if _target_kind(call) == "file" and isinstance(given := call.arguments.get("path"), str):
        with contextlib.suppress(UserError, ValueError):
            content = load_file(path := real_path(given, folder), given)
            return seen_after_edit(seen, path, content) if call.name == "edit" else seen_whole(path, content)
    return {}
