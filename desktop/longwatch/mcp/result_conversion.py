"""Converting the SDK's content blocks to our own types. What a model cannot take gets a line in the text."""

import base64
import json
import mimetypes
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import TypeAlias, assert_never
from urllib.parse import unquote

from mcp import types
from pydantic import JsonValue
from pydantic_core import from_json

from longwatch.core import wording
from longwatch.core.attachments import image_type
from longwatch.mcp.requester import InputNeeded
from longwatch.mcp.results import McpResult, ResultFile

SdkResult: TypeAlias = (
    types.CallToolResult | types.ReadResourceResult | types.GetPromptResult | types.InputRequiredResult
)


def convert_result(server: str, result: SdkResult) -> McpResult | InputNeeded:
    builder = ResultBuilder(server)
    match result:
        case types.InputRequiredResult():
            asked = (result.input_requests or {}).values()
            from_person = any(not isinstance(each, types.ListRootsRequest) for each in asked)
            return InputNeeded(result.model_dump(mode="json", by_alias=True, exclude_none=True), from_person)
        case types.CallToolResult(structured_content=structured):
            builder.add(result.content)
            if structured is not None and not _is_repeated_in_text(builder.texts, structured):
                builder.texts.append(json.dumps(structured, ensure_ascii=False))
            return builder.build()._replace(structured=structured, is_error=bool(result.is_error))
        case types.ReadResourceResult():
            for part in result.contents:
                builder.add_resource(part, headed=len(result.contents) > 1)
        case types.GetPromptResult():
            # A prompt becomes one message for the model. An exchange in it is written out with its roles.
            is_exchange = any(message.role != "user" for message in result.messages)
            for message in result.messages:
                builder.texts += [f"[{message.role}]"] if is_exchange else []
                builder.add([message.content])
    return builder.build()


class ResultBuilder:
    def __init__(self, server: str) -> None:
        self._server = server
        self.texts: list[str] = []
        self._images: list[ResultFile] = []
        self._files: list[ResultFile] = []

    def build(self) -> McpResult:
        return McpResult("\n".join(self.texts), tuple(self._images), tuple(self._files))

    def add(self, blocks: Iterable[types.ContentBlock]) -> None:
        for block in blocks:
            match block:
                case types.TextContent():
                    self.texts.append(block.text)
                case types.ImageContent() | types.AudioContent():
                    self._add_encoded(block.data, block.mime_type, block.type)
                case types.EmbeddedResource():
                    self.add_resource(block.resource, headed=True)
                case types.ResourceLink():
                    about = wording.one_line(" ".join(filter(None, [block.name, block.description])), 200)
                    self.texts.append(f"[link: {wording.one_line(block.uri, 2000)} {about}]")
                    name = block.title or block.name
                    self._files.append(ResultFile(None, block.mime_type or "", name, block.uri, self._server))
                case _:
                    assert_never(block)

    def add_resource(
        self, part: types.TextResourceContents | types.BlobResourceContents, *, headed: bool
    ) -> None:
        name = PurePosixPath(unquote(part.uri)).name or "resource"
        if isinstance(part, types.BlobResourceContents):
            self._add_encoded(part.blob, part.mime_type or "application/octet-stream", name)
            return
        heading = f"[resource: {wording.one_line(part.uri, 300)}]\n" if headed else ""
        self.texts.append(heading + part.text)
        content, media_type = part.text.encode(errors="replace"), part.mime_type or "text/plain"
        self._files.append(ResultFile(content, media_type, _with_extension(name, media_type)))

    def _add_encoded(self, encoded: str, media_type: str, name: str) -> None:
        name = _with_extension(name, media_type)
        try:
            content = base64.b64decode(encoded)
        except ValueError:
            self.texts.append(f"[{name} could not be decoded]")
            return
        if image_type(content):
            self._images.append(ResultFile(content, media_type, name))
            return
        self._files.append(ResultFile(content, media_type, name))
        size = wording.size(len(content))
        self.texts.append(f"[{name}: {wording.one_line(media_type, 80)}, {size}. The user has it as a file.]")
        if media_type.startswith("text/"):
            self.texts.append(content.decode(errors="replace"))


def _with_extension(name: str, media_type: str) -> str:
    ending = "" if "." in name else mimetypes.guess_extension(media_type.replace("/wav", "/x-wav")) or ""
    return wording.one_line(name, 120) + ending


def _is_repeated_in_text(texts: list[str], structured: JsonValue) -> bool:
    """Return whether the text repeats the structured result, as is usual, so the model need not get both."""
    same = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        same += structured.values()
    parsed = [_json_or_text(text) for text in texts]
    return any(each in texts or each in parsed or each in (texts, parsed) for each in same)


def _json_or_text(text: str) -> object:
    try:
        return from_json(text)
    except ValueError:
        return text
