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
from longwatch.core.tool_lists import ToolList
from longwatch.system.paths import real_path
from longwatch.tools.argument_paths import paths_in_arguments
from longwatch.tools.fetch import FetchArguments, FetchTool
from longwatch.tools.file_tracking import check_fully_read, load_file, seen_after_edit, seen_whole
from longwatch.tools.tool import Arguments, Output, Preview, Tool, Toolbox, ToolContext


class AnyArguments(Arguments):
    model_config = ConfigDict(extra="allow")


class ExternalTool(Tool[AnyArguments]):
    arguments = AnyArguments

    def __init__(self, call: OutsideCall, toolbox: Toolbox, *, unconfined: bool) -> None:
        """`unconfined` is whether the agent runs outside a sandbox that our own commands have."""
        self.name = call.name
        if (ours := toolbox.find(call.name)) and ours.target:  # Its driver has named it after one of ours.
            self.target, self.effect, self.question = ours.target, ours.effect, ours.question
        self.repeatable = self.effect is Effect.READ
        self.permitted: asyncio.Future[JsonObject] = asyncio.get_running_loop().create_future()
        self.ended: asyncio.Future[OutsideCallResult] = asyncio.get_running_loop().create_future()
        self._call = call
        self._unconfined = unconfined

    def is_allowed(self, arguments: AnyArguments, allowed: ToolList) -> bool:
        return allowed.has_tool(self.name if self.target else "shell")

    def apply_hook_change(self, arguments: AnyArguments, shown: JsonObject) -> JsonObject:
        """Return a hook's arguments, or raise if they differ and the agent can't take changed ones."""
        if not self._call.revisable and shown != self.hook_arguments(arguments):
            raise UserError(f"This call did not run: a plugin would have it made with {json.dumps(shown)}.")
        return shown

    async def access(self, arguments: AnyArguments, context: ToolContext) -> Access:
        subject = self._subject_for_rules(arguments)
        if self.target in ("file", "folder"):
            return context.file_access(self.name, self.effect, subject)
        if self.target == "url":
            return await FetchTool().access(FetchArguments(url=subject), context)
        if self.target == "command":
            return Access(self.name, self.effect, command=subject)
        paths = await asyncio.to_thread(paths_in_arguments, self.hook_arguments(arguments), context.folder)
        return Access(self.name, self.effect, mentioned=paths)

    async def preview(self, arguments: AnyArguments, context: ToolContext) -> Preview:
        subject, diff = self._subject_for_rules(arguments), self._call.diff
        self._check_read_before_write(arguments, context)
        if self.target in ("file", "folder"):
            return Preview(self.question, context.display_path(context.resolve(subject)), diff)
        if self.target == "url":
            return Preview(self.question, subject)
        if self.target == "command":
            question = "Run this command outside the sandbox?" if self._unconfined else self.question
            return Preview(question, subject)
        return Preview(f"Use {self.name}?", arguments.model_dump_json(indent=2), diff)

    async def run(self, arguments: AnyArguments, context: ToolContext) -> Output:
        """Let the outside agent make the call, and wait for the result that it reports."""
        self._check_read_before_write(arguments, context)
        self._call = replace(self._call, arguments=self.hook_arguments(arguments))
        self.permitted.set_result(self._call.arguments)
        return self.output_of(await asyncio.shield(self.ended), context.folder, context.seen)

    def output_of(self, outcome: OutsideCallResult, folder: Path, seen: Mapping[str, SeenFile]) -> Output:
        if outcome.failed:
            return Output(outcome.text, CallStatus.ERROR)
        diff = outcome.diff or self._call.diff
        signs = [line[:1] for line in (diff or "").splitlines() if not line.startswith(("--- ", "+++ "))]
        summary = f"+{signs.count('+')} −{signs.count('-')}" if diff else ""
        seen = self._files_seen(folder, seen)
        return Output(outcome.text, summary=summary, diff=diff, images=outcome.images, seen=seen)

    def _files_seen(self, folder: Path, seen: Mapping[str, SeenFile]) -> Mapping[str, SeenFile]:
        """Return what the call showed the model of a file. Agents do not say how much, so a read is whole."""
        if self.target == "file" and isinstance(given := self._call.arguments.get("path"), str):
            with contextlib.suppress(UserError, ValueError):
                content = load_file(path := real_path(given, folder), given)
                return (
                    seen_after_edit(seen, path, content) if self.name == "edit" else seen_whole(path, content)
                )
        return {}

    def _check_read_before_write(self, arguments: AnyArguments, context: ToolContext) -> None:
        """Refuse to replace a file that the model has not read. Not every agent checks that itself."""
        if self.name == "write":
            name = context.display_path(path := context.resolve(self._subject_for_rules(arguments)))
            check_fully_read(context.seen, path, load_file(path, name), name)

    def _subject_for_rules(self, arguments: AnyArguments) -> str:
        """Return the call's path, command or URL. Raises UserError if it needs one and has none."""
        key = self.target if self.target in ("command", "url") else "path"
        subject = self.hook_arguments(arguments).get(key)
        if isinstance(subject, str) and subject:
            return subject
        if self.target not in ("folder", None):
            raise UserError(f"This call names no {key}, so it cannot be judged.")
        return "."
