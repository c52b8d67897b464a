"""Converting the SDK's content blocks to our own types. What a model cannot take gets a line in the text."""

import base64
import json
import mimetypes
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import assert_never
from urllib.parse import unquote

from mcp import types
from pydantic import JsonValue
from pydantic_core import from_json

from longwatch.core import wording
from longwatch.core.attachments import image_type
from longwatch.mcp.results import McpResult, ResultFile


class ResultBuilder:
    def __init__(self, server: str) -> None:
        self._server = server
        self._texts: list[str] = []
        self._images: list[ResultFile] = []
        self._files: list[ResultFile] = []

    def build(self) -> McpResult:
        return McpResult("\n".join(self._texts), tuple(self._images), tuple(self._files))

    def from_tool_result(self, result: types.CallToolResult) -> McpResult:
        self.add(result.content)
        structured = result.structured_content
        if structured is not None and not _is_repeated_in_text(self._texts, structured):
            self._texts.append(json.dumps(structured, ensure_ascii=False))
        return self.build()._replace(structured=structured, is_error=bool(result.is_error))

    def from_resource(self, result: types.ReadResourceResult) -> McpResult:
        for part in result.contents:
            self._add_resource(part, headed=len(result.contents) > 1)
        return self.build()

    def from_prompt(self, result: types.GetPromptResult) -> McpResult:
        """Convert a prompt to one message for the model. An exchange in it is written out with its roles."""
        is_exchange = any(message.role != "user" for message in result.messages)
        for message in result.messages:
            self._texts += [f"[{message.role}]"] if is_exchange else []
            self.add([message.content])
        return self.build()

    def add(self, blocks: Iterable[types.ContentBlock]) -> None:
        for block in blocks:
            match block:
                case types.TextContent():
                    self._texts.append(block.text)
                case types.ImageContent() | types.AudioContent():
                    self._add_encoded(block.data, block.mime_type, block.type)
                case types.EmbeddedResource():
                    self._add_resource(block.resource, headed=True)
                case types.ResourceLink():
                    about = wording.one_line(" ".join(filter(None, [block.name, block.description])), 200)
                    self._texts.append(f"[link: {wording.one_line(block.uri, 2000)} {about}]")
                    name = block.title or block.name
                    self._files.append(ResultFile(None, block.mime_type or "", name, block.uri, self._server))
                case _:
                    assert_never(block)

    def _add_resource(
        self, part: types.TextResourceContents | types.BlobResourceContents, *, headed: bool
    ) -> None:
        name = PurePosixPath(unquote(part.uri)).name or "resource"
        if isinstance(part, types.BlobResourceContents):
            self._add_encoded(part.blob, part.mime_type or "application/octet-stream", name)
            return
        self._texts.append(
            f"[resource: {wording.one_line(part.uri, 300)}]\n{part.text}" if headed else part.text
        )
        media_type = part.mime_type or "text/plain"
        self._files.append(
            ResultFile(part.text.encode(errors="replace"), media_type, _with_extension(name, media_type))
        )

    def _add_encoded(self, encoded: str, media_type: str, name: str) -> None:
        name = _with_extension(name, media_type)
        try:
            content = ResultFile(base64.b64decode(encoded), media_type, name)
        except ValueError:
            self._texts.append(f"[{name} could not be decoded]")
            return
        assert content.content is not None
        if image_type(content.content):
            self._images.append(content)
            return
        self._files.append(content)
        size = wording.size(len(content.content))
        self._texts.append(
            f"[{name}: {wording.one_line(media_type, 80)}, {size}. The user has it as a file.]"
        )
        if media_type.startswith("text/"):
            self._texts.append(content.content.decode(errors="replace"))


def _with_extension(name: str, media_type: str) -> str:
    ending = "" if "." in name else mimetypes.guess_extension(media_type.replace("/wav", "/x-wav")) or ""
    return wording.one_line(name, 120) + ending


def _is_repeated_in_text(texts: list[str], structured: JsonValue) -> bool:
    """Return whether the text repeats the structured result, as is usual, so the model need not get both."""
    same = (
        [structured, *structured.values()]
        if isinstance(structured, dict) and len(structured) == 1
        else [structured]
    )
    parsed = [_json_or_text(text) for text in texts]
    return any(each in texts or each in parsed or each in (texts, parsed) for each in same)


def _json_or_text(text: str) -> object:
    try:
        return from_json(text)
    except ValueError:
        return text
