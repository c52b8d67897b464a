"""An ACP agent's tool call, pieced together from its updates and converted to our terms."""

import base64
import contextlib
import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Final, TypeAlias

from acp import schema
from pydantic import JsonValue

from longwatch.backends.outside.acp.quirks import AgentQuirks
from longwatch.backends.outside.contract import (
    BRIDGE,
    BridgeSpec,
    OutsideCall,
    OutsideCallResult,
    parse_todos,
)
from longwatch.core import diffs
from longwatch.core.events import PlanStep
from longwatch.core.record import JsonObject
from longwatch.core.wording import one_line
from longwatch.mcp.results import ResultFile

Update: TypeAlias = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate

_OURS: Final = frozenset({"shell", "read", "write", "edit", "grep", "find", "fetch"})
_BRIDGED: Final = re.compile(rf"(?:mcp[._]+)?{BRIDGE}[._]+(.+)")


class AgentCall:
    def __init__(self, id_: str, folder: Path, quirks: AgentQuirks) -> None:
        self.id = id_
        self.status = "pending"
        self._folder, self._quirks = folder, quirks
        self._tool = self._title = ""
        self._kind = "other"
        self._input: JsonObject = {}
        self._paths: list[str] = []
        self._diffs: dict[str, str] = {}
        self._content: list[object] = []
        self._output: JsonValue = None
        self._printed = ""

    def apply_update(self, update: Update) -> None:
        """Merge in an update. Empty fields change nothing: a permission request often repeats only some."""
        is_question = not isinstance(update, schema.ToolCallStart | schema.ToolCallProgress)
        if not is_question:
            self.status = update.status or self.status
            if update.content is not None:
                self._content = [*update.content]
        self._tool = self._tool or update.name or update.title or ""
        self._title = update.title or self._title
        self._kind = update.kind or self._kind
        self._paths = [each.path for each in update.locations or ()] or self._paths
        self._output = update.raw_output or self._output
        if given := update.raw_input:
            self._input |= given if isinstance(given, dict) else {"input": given}
        # Codex sends a command's output in no other way.
        match update.field_meta:
            case {"terminal_output_delta": {"data": str(text)}}:
                self._printed += text
        # The diff that was approved stays. The one in opencode's result has lost its line numbers.
        if is_question or not self._diffs:
            self._diffs = self._diffs_in(update) or self._diffs

    def is_bridged(self, bridge: BridgeSpec | None) -> bool:
        """Return whether this calls our MCP server. ACP has no field for that, so it goes by tool names."""
        if not bridge or not (self._kind == "other" or self._input.keys() >= {"server", "tool"}):
            return False
        names = (self._tool, self.id.partition("__")[0], self._title * (self._kind != "other"))
        named = any((found := _BRIDGED.fullmatch(name)) and found[1] in bridge.tools for name in names)
        return named and (self._kind == "other" or "command" not in self._input)

    @property
    def is_plan_tool(self) -> bool:
        return self._tool == self._quirks.plan_tool

    def plan_steps(self) -> Sequence[PlanStep]:
        return parse_todos(self._input.get("todos"))

    @property
    def is_described(self) -> bool:
        """Whether enough is known to show the call. An edit may start before its files are named."""
        return self.status != "pending" and (self._kind != "edit" or bool(self._files()))

    def as_our_calls(self) -> Sequence[OutsideCall]:
        """Convert to one call a file, as rules are about paths. Only a clear case gets our tool's name."""
        if self._kind == "execute" and (command := self._command()):
            place = self._text_argument("workdir") or self._text_argument("cwd")
            elsewhere: JsonObject = {"cwd": place} if place and Path(place) != self._folder else {}
            return [OutsideCall(self.id, "shell", {"command": command} | elsewhere)]
        if self._kind in ("read", "edit") and (files := self._files()):
            name = "write" if (self._kind, self._tool) == ("edit", "write") else self._kind
            return [
                OutsideCall(f"{self.id} {file}", name, {"path": file}, self._diffs.get(file))
                for file in files
            ]
        if self._kind == "search" and self._text_argument("pattern"):
            return [OutsideCall(self.id, "find" if self._tool == "glob" else "grep", self._input)]
        if self._kind == "fetch" and self._text_argument("url"):
            return [OutsideCall(self.id, "fetch", self._input)]
        name = one_line(self._tool, 60) or self._kind
        arguments = self._input or ({"about": self._title} if self._title not in ("", name) else {})
        return [OutsideCall(self.id, name.capitalize() if name in _OURS else name, arguments)]

    def result_of(self, of: OutsideCall) -> OutsideCallResult:
        blocks = [each.content for each in self._content if isinstance(each, schema.ContentToolCallContent)]
        text = "\n".join(each.text for each in blocks if isinstance(each, schema.TextContentBlock))
        images = []
        for block in blocks:
            if isinstance(block, schema.ImageContentBlock):
                with contextlib.suppress(ValueError):
                    images.append(ResultFile(base64.b64decode(block.data), block.mime_type))
        failed = self.status == "failed" or self._title == self._quirks.title_if_invalid
        diff = None if failed else self._diffs.get(str(of.arguments.get("path")))
        return OutsideCallResult(text or self._printed or _output_text(self._output), failed, diff, images)

    def _command(self) -> str:
        match self._input.get("command"):
            case str(line):
                return line
            case list(words):
                return shlex.join(map(str, words))
        return self._title if self._quirks.title_is_command else ""

    def _files(self) -> Sequence[str]:
        return [*dict.fromkeys([*map(self._relative_path, self._paths), *self._diffs])]

    def _diffs_in(self, update: Update) -> dict[str, str]:
        found: dict[str, str] = {}
        for each in update.content or ():
            if isinstance(each, schema.FileEditToolCallContent):
                file = self._relative_path(each.path)
                text = diffs.diff(file, each.old_text or "", each.new_text).text
                found[file] = found[file] + text.split("\n", 2)[2] if file in found else text
        return found

    def _relative_path(self, path: str) -> str:
        return str(Path(path).relative_to(self._folder)) if Path(path).is_relative_to(self._folder) else path

    def _text_argument(self, key: str) -> str:
        return value if isinstance(value := self._input.get(key), str) else ""


def _output_text(output: JsonValue) -> str:
    if isinstance(output, dict):
        output = output.get("output") or output.get("error") or output
    return output if isinstance(output, str) else json.dumps(output, ensure_ascii=False) if output else ""
