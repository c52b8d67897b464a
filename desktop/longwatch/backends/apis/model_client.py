"""One request to one model, streamed."""

import hashlib
import logging
import re
import traceback
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext
from dataclasses import dataclass, replace
from typing import Final

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings, ThinkingLevel
from pydantic_core import PydanticSerializationError

from longwatch.backends.apis.message_conversion import (
    ConvertedHistory,
    HistoryTarget,
    delta_of,
    our_parts,
    storable,
)
from longwatch.backends.apis.tool_definitions import ToolAdapter, ToolLimits
from longwatch.backends.contract import Query
from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.backends.model_catalog import LEVELS, Abilities
from longwatch.backends.pricing import listed_window, usage_of
from longwatch.backends.provider_errors import (
    UNREADABLE,
    ProviderFailure,
    connection_trouble,
    message_in,
    seconds_to_wait,
)
from longwatch.backends.stop_reasons import ending_of
from longwatch.core.messages import Delta, Reply, ToolCall
from longwatch.core.models import LOCAL, Api, Effort
from longwatch.core.wording import one_line

STAND_IN_KEY: Final = "none"
"""Keeps an SDK from looking for a key of its own. The HTTP client puts the real one in its place."""


@dataclass(frozen=True)
class ApiAdapter:
    model: Model
    settings: Callable[[Query], ModelSettings] = lambda _: ModelSettings()
    around_request: Callable[[], AbstractAsyncContextManager[None]] = nullcontext


_KEPT_HISTORIES: Final = 8
_THINKING: Final[Mapping[Effort, ThinkingLevel]] = {
    Effort.OFF: False,
    Effort.LOW: "low",
    Effort.MEDIUM: "medium",
    Effort.HIGH: "high",
    Effort.MAX: "max",
}
# By name, because a server that only imitates an API may drop a PDF without a word.
_OPENAI_VISION: Final = r"^(gpt-(4o|4\.[15]|[5-9])|o[134](?!-mini)|o4-mini)"
_TAKE_PDFS: Final[Mapping[Api, str]] = {
    "anthropic": r"claude-(?!2|instant|3-(haiku|sonnet|opus))",
    "google": r"gemini",
    "openai": _OPENAI_VISION,
    "openai-responses": _OPENAI_VISION,
}
_STOP_DETAILS: Final = (
    "finish_reason",
    "block_reason",
    "refusal_category",
    "block_reason_message",
    "refusal",
)
# An error in the middle of a stream has no status of its own, and providers do not agree on the others.
_STATUSES: Final = (
    (errors.ModelQuotaExceededError, 402),
    (errors.ModelContextWindowExceededError, 413),
    (errors.ModelRateLimitError, 429),
    (errors.ModelOverloadedError, 529),
)

_log: Final = logging.getLogger(__name__)


class ModelClient:
    def __init__(self, endpoint: ProviderEndpoint, dialect: ApiAdapter, listed: Abilities) -> None:
        self._endpoint = endpoint
        self._dialect = dialect
        self._name = dialect.model.model_name
        place = LOCAL if endpoint.built_in else endpoint.url  # The engine's port is new each time.
        self._origin = hashlib.sha256(
            f"{endpoint.name} {endpoint.api} {place} {self._name}".encode()
        ).hexdigest()[:12]
        self._histories: dict[str, ConvertedHistory] = {}
        self._tools = ToolAdapter(ToolLimits.of(endpoint))
        self.abilities = self._completed(listed)
        _customise_once(dialect.model)

    async def reply(self, query: Query, on_delta: Callable[[Delta], None]) -> Reply:
        """Raises Failure."""
        offer = self._tools.offer(query.tools if self.abilities.tools else ())
        parameters = ModelRequestParameters(
            function_tools=offer.definitions,
            instruction_parts=[
                ai.InstructionPart(text) for text in (query.system, offer.remark) if text.strip()
            ],
        )
        messages = self._history(query, with_tools=bool(offer.definitions))
        stream = self._stream(messages, self._settings(query), parameters)
        async with self._dialect.around_request(), aclosing(stream) as pieces:
            while isinstance(piece := await anext(pieces), Delta):
                on_delta(piece)
        reply = Reply(
            model=query.model,
            parts=tuple(map(offer.restored, our_parts(piece, self._origin))),
            usage=usage_of(piece, self._endpoint, self._name),
        )
        return _with_ending(reply, piece, self._endpoint)

    async def _stream(
        self, messages: list[ai.ModelMessage], settings: ModelSettings, parameters: ModelRequestParameters
    ) -> AsyncGenerator[Delta | ai.ModelResponse]:
        """The deltas, then the whole. As a generator, it cannot blame a listener's error on the model."""
        try:
            async with model_request_stream(
                self._dialect.model,
                messages,
                model_settings=settings,
                model_request_parameters=parameters,
                instrument=False,
            ) as stream:
                async for event in stream:
                    if delta := delta_of(event):
                        yield delta
        except Exception as error:  # noqa: BLE001 - a malformed stream can break an SDK in any way
            raise _failure(error) from None
        yield stream.get()

    def _completed(self, listed: Abilities) -> Abilities:
        """What the provider listed, and for the rest, what the libraries know of the model."""
        profile = self._dialect.model.profile
        efforts = listed.efforts
        if profile.get("thinking_always_enabled") and efforts is None:
            efforts = LEVELS
        elif efforts is None:
            efforts = (Effort.OFF, *LEVELS) if profile.get("supports_thinking") else ()
        return replace(
            listed,
            context_window=listed.context_window or listed_window(self._endpoint, self._name),
            efforts=efforts,
            pdfs=listed.pdfs
            or (listed.images and bool(re.search(_TAKE_PDFS[self._endpoint.api], self._name))),
            tools=listed.tools and profile.get("supports_tools", True),
        )

    def _settings(self, query: Query) -> ModelSettings:
        # Left alone, pydantic-ai puts a notice before the system prompt midway, which spoils the cache.
        settings = self._dialect.settings(query) | ModelSettings(framing_announcement="never")
        if query.max_tokens:
            settings.setdefault("max_tokens", query.max_tokens)
        if self._dialect.model.profile.get("supports_thinking") and self.abilities.efforts:
            if query.effort in self.abilities.efforts:
                settings["thinking"] = _THINKING[query.effort]
            if self.abilities.reasoning_summaries and self._endpoint.api != "openai":
                settings["thinking_summary"] = True
        return settings

    def _history(self, query: Query, *, with_tools: bool) -> list[ai.ModelMessage]:
        able = self.abilities
        audience = HistoryTarget(
            self._origin, self._dialect.model.system, with_tools, able.images, able.pdfs, able.user_twice
        )
        history = self._histories.pop(query.chat, None)
        if history is None or not history.leads_to(audience, query.history):
            history = ConvertedHistory(audience)
        self._histories[query.chat] = history
        if len(self._histories) > _KEPT_HISTORIES:
            del self._histories[next(iter(self._histories))]
        return history.caught_up(query.history, query.read_blob)


def _customise_once(model: Model) -> None:
    """pydantic-ai copies and rewrites each tool's schema for every request, though it seldom changes."""
    customise = model.customize_request_parameters
    last: list[ModelRequestParameters] = []

    def remembering(model_request_parameters: ModelRequestParameters) -> ModelRequestParameters:
        if last[:1] != [model_request_parameters]:
            last[:] = model_request_parameters, customise(model_request_parameters)
        return last[1]

    model.customize_request_parameters = remembering  # type: ignore[method-assign]


def _with_ending(reply: Reply, response: ai.ModelResponse, endpoint: ProviderEndpoint) -> Reply:
    """Mark a reply that was cut off, and raise Failure for one that was aborted."""
    details = response.provider_details or {}
    given = details.get("finish_reason")
    if response.finish_reason is None and given in (None, "in_progress", "queued"):
        raise ProviderFailure(None, "the stream ended before the reply did")
    ending = ending_of(given and str(given), response.finish_reason)
    if ending == "finished" and endpoint.api == "openai-responses" and response.finish_reason is None:
        ending = "aborted"  # That API gives a reason of its own only for a reply that is incomplete.
    if ending == "finished":
        return reply
    words = ": ".join(str(details[name]) for name in _STOP_DETAILS if details.get(name))
    words = one_line(storable(words or str(response.finish_reason)), 400)
    if ending == "aborted":
        raise ProviderFailure(None, words, aborted=reply.usage)
    if ending == "filtered":
        reply = reply.but(parts=tuple(part for part in reply.parts if not isinstance(part, ToolCall)))
    return reply.but(cut=ending, stop_reason=words)


def _failure(error: Exception) -> ProviderFailure:
    if isinstance(error, ProviderFailure):
        return error
    if isinstance(error, errors.ModelConnectionError | httpx2.TransportError):
        return ProviderFailure(None, connection_trouble(error))
    if isinstance(error, errors.ModelEmptyResponseError):
        return ProviderFailure(None, "the stream was empty")
    if not isinstance(error, errors.ModelAPIError):
        # Only the frames: the message may quote the request.
        _log.warning(
            "%s in a model call:\n%s", type(error), "".join(traceback.format_tb(error.__traceback__))
        )
        unsendable = isinstance(
            error, errors.UserError | NotImplementedError | UnicodeEncodeError | PydanticSerializationError
        )
        return ProviderFailure(400 if unsendable else UNREADABLE, f"{type(error).__name__}: {error}")
    status = 400 if isinstance(error, errors.ModelRequestRejectedError) else 500
    if isinstance(error, errors.ModelHTTPError) and error.status_code >= 300:
        status = error.status_code
    status = next((meant for kind, meant in _STATUSES if isinstance(error, kind)), status)
    said = message_in(error.body) if error.body or isinstance(error, errors.ModelHTTPError) else error.message
    code = f"{error.provider_error_code or ''} {error.provider_error_type or ''}"
    headers = (error.headers if isinstance(error, errors.ModelHTTPError) else None) or {}
    # pydantic-ai reads only whole seconds there.
    wait = seconds_to_wait(headers.get("retry-after")) if error.retry_after is None else error.retry_after
    return ProviderFailure(status, said, code, wait)
