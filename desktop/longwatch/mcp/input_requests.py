"""Answering a server's requests for input: elicitation (a form or a web page), sampling and roots."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final
from urllib.parse import urlsplit

from mcp import types
from pydantic import FileUrl

from longwatch.core import wording
from longwatch.core.config import web_address
from longwatch.core.forms import Option, fields_of
from longwatch.core.limits import MESSAGE_CHARACTERS
from longwatch.core.messages import Attachment, Blob, Message, Reply, Text, UserMessage
from longwatch.core.prompts import Prompt
from longwatch.core.record import JsonObject, new_id
from longwatch.mcp.requester import GivenInput, Requester, Sampling
from longwatch.mcp.result_conversion import ResultBuilder
from longwatch.mcp.results import ServerError
from longwatch.system.hostnames import is_loopback

_TITLE_CHARACTERS: Final = 16 * 1024
_MOST_FIELDS: Final = 200
_URL_CHARACTERS: Final = 8192
_STOP_REASONS: Final = {None: "endTurn", "length": "maxTokens", "context": "maxTokens"}


@dataclass(frozen=True)
class InputResponder:
    server: str
    requester: Requester
    roots: Sequence[Path]
    stored_as: str | None = None
    """The id of the stored request. Each prompt's id follows from it, so a restart finds it again."""

    async def answer_all(self, opaque: JsonObject) -> GivenInput:
        needed = types.InputRequiredResult.model_validate(opaque)
        asked = needed.input_requests or {}
        responses = {key: await self.respond(request, key) for key, request in asked.items()}
        return GivenInput(input_responses=responses or None, request_state=needed.request_state)

    async def respond(self, request: types.InputRequest, key: str = "") -> types.InputResponse:
        match request.params:
            case types.ElicitRequestFormParams() as form:
                return await self._ask_form(form, key)
            case types.ElicitRequestURLParams() as page:
                return await self.offer_page(page, key)
            case types.CreateMessageRequestParams() as sampling:
                return await self._approve_and_sample(sampling, key)
            case _:
                return list_roots(self.roots)

    async def offer_page(self, page: types.ElicitRequestURLParams, key: str = "") -> types.ElicitResult:
        """Ask the user whether to open the server's URL in the browser."""
        try:
            caution = _url_warning(page.url)
        except ValueError:
            raise ServerError(f"{self.server} asked to open an address that is not a web page's.") from None
        options = Option(value="yes", label="Open in browser"), Option(value="no", label="Decline")
        prompt = await self._ask_user(
            key, "confirm", page.message, options, detail=page.url, url=page.url, caution=caution
        )
        action = {"yes": "accept", "no": "decline"}.get(str(prompt.answer), "cancel")
        return types.ElicitResult.model_validate({"action": action})

    async def _ask_form(self, form: types.ElicitRequestFormParams, key: str) -> types.ElicitResult:
        fields = fields_of(form.requested_schema)
        if (count := len(fields)) > _MOST_FIELDS:
            raise ServerError(f"{self.server} sent a form of {count} fields. The limit is {_MOST_FIELDS}.")
        options = Option(value="decline", label="Decline"), Option(value="cancel", label="Cancel")
        answer = (await self._ask_user(key, "form", form.message, options, fields=fields)).answer
        if isinstance(answer, dict):
            return types.ElicitResult.model_validate({"action": "accept", "content": answer})
        return types.ElicitResult(action="decline" if answer == "decline" else "cancel")

    async def _approve_and_sample(
        self, wanted: types.CreateMessageRequestParams, key: str
    ) -> types.CreateMessageResult:
        if wanted.tools:
            raise ServerError(f"{self.server} asked for sampling with tools, which Longwatch does not offer.")
        sampling = _parse_sampling(self.server, wanted)
        system = [f"System: {sampling.system}"] if sampling.system else []
        shown = "\n\n".join([*system, *map(_message_preview, sampling.messages)])
        if len(shown) > MESSAGE_CHARACTERS:
            raise ServerError(f"{self.server} asked for sampling of over {MESSAGE_CHARACTERS:,} characters.")
        options = Option(value="allow", label="Allow once"), Option(value="deny", label="Deny")
        title = f"Let {self.server} ask the model, for up to {wording.tokens(sampling.max_tokens)}?"
        if (await self._ask_user(key, "approval", title, options, detail=shown)).answer != "allow":
            raise SamplingDenied(f"The user did not let {self.server} ask the model.")
        reply = await self.requester.sample(sampling)
        return types.CreateMessageResult(
            role="assistant",
            content=types.TextContent(type="text", text=reply.text),
            model=reply.model.partition("/")[2],
            stop_reason=_STOP_REASONS.get(reply.cut, reply.stop_reason),
        )

    async def _ask_user(
        self, key: str, kind: str, title: str, options: Sequence[Option], **more: Any
    ) -> Prompt:
        lasting = self.stored_as and hashlib.sha256(ascii((self.stored_as, key)).encode()).hexdigest()[:12]
        known = {
            "id": lasting or new_id(),
            "kind": kind,
            "origin": self.server,
            "title": title.strip()[:_TITLE_CHARACTERS] or f"{self.server} asks for your input.",
            "options": options,
            "fleeting": not lasting,
            "opened_at": time.time(),
        }
        return await self.requester.ask(Prompt.model_validate(known | more))


class SamplingDenied(ServerError):
    """The user did not let the server ask the model. The protocol has no result for that."""


def list_roots(folders: Sequence[Path]) -> types.ListRootsResult:
    roots = [types.Root(uri=FileUrl(folder.as_uri()), name=folder.name or None) for folder in folders]
    return types.ListRootsResult(roots=roots)


def _url_warning(url: str) -> str:
    """Return a warning about a URL, or "". Raises ValueError for one that must not be opened at all."""
    if len(url) > _URL_CHARACTERS or not url.isprintable() or "\\" in url:
        raise ValueError(url)
    parts = urlsplit(web_address(url))
    host = parts.hostname or ""
    if parts.username is not None:
        return f"the real host is {host}"
    if not host.isascii() or "xn--" in host:
        return "its host may imitate another"
    return "not encrypted" if parts.scheme == "http" and not is_loopback(host) else ""


def _parse_sampling(server: str, wanted: types.CreateMessageRequestParams) -> Sampling:
    messages: list[Message] = []
    images: dict[str, bytes] = {}
    for message in wanted.messages:
        blocks = message.content if isinstance(message.content, list) else [message.content]
        builder = ResultBuilder(server)
        builder.add(block for block in blocks if isinstance(block, types.TextContent | types.ImageContent))
        converted = builder.build()
        if message.role == "assistant":
            messages.append(Reply(model="", parts=(Text(text=converted.text),)))
            continue
        blobs = []
        for image in converted.images:
            images[key := str(len(images))] = content = image.content or b""
            blobs.append(Blob(hash=key, media_type=image.media_type, size=len(content)))
        attached = [Attachment(name="images", text="", images=tuple(blobs))] if blobs else []
        messages.append(UserMessage(text=converted.text, attachments=tuple(attached)))
    return Sampling(server, wanted.system_prompt or "", messages, images, max(wanted.max_tokens, 1))


def _message_preview(message: Message) -> str:
    if isinstance(message, UserMessage):
        return f"User: {message.text}" + " [image]" * len(message.images)
    return f"Assistant: {message.text}"
