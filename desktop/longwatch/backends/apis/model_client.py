"""Sending a request to one model and streaming its reply."""

import asyncio
import contextlib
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
    convert_parts,
    delta_of,
)
from longwatch.backends.apis.tool_definitions import ToolAdapter, ToolLimits
from longwatch.backends.contract import Query, ToolsRefused
from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.backends.json_values import fix_surrogates
from longwatch.backends.model_catalog import LEVELS, LOOKUP_SECONDS, Abilities, ModelCatalog
from longwatch.backends.pricing import listed_context_window, usage_of
from longwatch.backends.provider_errors import (
    UNREADABLE,
    ProviderFailure,
    describe_network_error,
    error_message_in,
    parse_retry_after,
)
from longwatch.backends.stop_reasons import classify_ending
from longwatch.core.messages import Delta, Reply, ToolCall
from longwatch.core.models import LOCAL, Api, Effort
from longwatch.core.wording import one_line

STAND_IN_KEY: Final = "none"
"""A dummy that keeps an SDK from looking for a key itself. The HTTP client swaps in the real one."""


@dataclass(frozen=True)
class ApiAdapter:
    """The parts of a request that differ from one API to the next."""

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
_STOP_FIELDS: Final = (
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
    def __init__(self, catalog: ModelCatalog, adapter: ApiAdapter, listed: Abilities | None) -> None:
        self._catalog = catalog
        self._endpoint = endpoint = catalog.endpoint
        self._lookup_failed = listed is None
        self._adapter = adapter
        self._name = adapter.model.model_name
        place = LOCAL if endpoint.built_in else endpoint.url  # The engine's port is new each time.
        identity = f"{endpoint.name} {endpoint.api} {place} {self._name}"
        self._origin = hashlib.sha256(identity.encode()).hexdigest()[:12]
        self._histories: dict[str, ConvertedHistory] = {}
        self._tools = ToolAdapter(ToolLimits.of(endpoint))
        self.abilities = self._complete_abilities(listed or Abilities())
        _cache_schema_rewrites(adapter.model)

    async def reply(self, query: Query, on_delta: Callable[[Delta], None]) -> Reply:
        """Ask the model, and retry without an ability that it refuses. For tools, raise ToolsRefused."""
        while True:
            tried = self.abilities
            try:
                reply = await self._send(query, on_delta)
                break
            except ProviderFailure as failure:
                if tried.after_refusal(failure.detail) == tried:
                    raise failure.as_user_error(self._endpoint, self._name) from None
                self.abilities = self.abilities.after_refusal(failure.detail)
            _log.info("%s refused a request and is now taken to have %s", query.model, self.abilities)
            if tried.tools and not self.abilities.tools:
                raise ToolsRefused(f"{query.model} cannot call tools. Choose another model to use them.")
        await self._retry_failed_lookup()
        await self.refresh_context_window()
        return reply

    async def refresh_context_window(self) -> None:
        """Read the window that the server has loaded the model with. Any reply may have changed it."""
        with contextlib.suppress(ProviderFailure, TimeoutError):
            async with asyncio.timeout(LOOKUP_SECONDS):
                if window := await self._catalog.fetch_loaded_window(self._name):
                    self.abilities = replace(self.abilities, context_window=window)

    async def _retry_failed_lookup(self) -> None:
        """Ask once more for the context window of a server that may have been down at first."""
        if self._lookup_failed:
            self._lookup_failed = False
            if (listed := await self._catalog.abilities(self._name)) and listed.context_window:
                self.abilities = replace(self.abilities, context_window=listed.context_window)

    async def _send(self, query: Query, on_delta: Callable[[Delta], None]) -> Reply:
        """Make one streamed request. Raises ProviderFailure."""
        tools = self._tools.for_step(query.tools if self.abilities.tools else ())
        instructions = [ai.InstructionPart(text) for text in (query.system, tools.remark) if text.strip()]
        parameters = ModelRequestParameters(function_tools=tools.definitions, instruction_parts=instructions)
        messages = self._converted_history(query, with_tools=bool(tools.definitions))
        stream = self._stream(messages, self._request_settings(query), parameters)
        async with self._adapter.around_request(), aclosing(stream) as pieces:
            while isinstance(piece := await anext(pieces), Delta):
                on_delta(piece)
        reply = Reply(
            model=query.model,
            parts=tuple(map(tools.restore_argument_names, convert_parts(piece, self._origin))),
            usage=usage_of(piece, self._endpoint, self._name),
        )
        return _apply_stop_reason(reply, piece, self._endpoint)

    async def _stream(
        self, messages: list[ai.ModelMessage], settings: ModelSettings, parameters: ModelRequestParameters
    ) -> AsyncGenerator[Delta | ai.ModelResponse]:
        """Yield the deltas, then the response. As a generator, it does not catch the caller's errors."""
        try:
            async with model_request_stream(
                self._adapter.model,
                messages,
                model_settings=settings,
                model_request_parameters=parameters,
                instrument=False,
            ) as stream:
                async for event in stream:
                    if delta := delta_of(event):
                        yield delta
        except Exception as error:  # noqa: BLE001 - a malformed stream can break an SDK in any way
            raise _as_provider_failure(error) from None
        yield stream.get()

    def _complete_abilities(self, listed: Abilities) -> Abilities:
        """Fill in what the provider did not list from what the libraries know of the model."""
        profile = self._adapter.model.profile
        efforts = listed.efforts
        if profile.get("thinking_always_enabled") and efforts is None:
            efforts = LEVELS
        elif efforts is None:
            efforts = (Effort.OFF, *LEVELS) if profile.get("supports_thinking") else ()
        takes_pdfs = listed.images and bool(re.search(_TAKE_PDFS[self._endpoint.api], self._name))
        return replace(
            listed,
            context_window=listed.context_window or listed_context_window(self._endpoint, self._name),
            efforts=efforts,
            pdfs=listed.pdfs or takes_pdfs,
            tools=listed.tools and profile.get("supports_tools", True),
        )

    def _request_settings(self, query: Query) -> ModelSettings:
        # Left alone, pydantic-ai puts a notice before the system prompt midway, which spoils the cache.
        settings = self._adapter.settings(query) | ModelSettings(framing_announcement="never")
        if query.max_tokens:
            settings.setdefault("max_tokens", query.max_tokens)
        if self._adapter.model.profile.get("supports_thinking") and self.abilities.efforts:
            if query.effort in self.abilities.efforts:
                settings["thinking"] = _THINKING[query.effort]
            if self.abilities.reasoning_summaries and self._endpoint.api != "openai":
                settings["thinking_summary"] = True
        return settings

    def _converted_history(self, query: Query, *, with_tools: bool) -> list[ai.ModelMessage]:
        able, system = self.abilities, self._adapter.model.system
        target = HistoryTarget(
            self._origin, system, with_tools, able.images, able.pdfs, able.consecutive_user_messages
        )
        history = self._histories.pop(query.chat, None)
        if history is None or not history.is_prefix_of(target, query.history):
            history = ConvertedHistory(target)
        self._histories[query.chat] = history
        if len(self._histories) > _KEPT_HISTORIES:
            del self._histories[next(iter(self._histories))]
        return history.extend_to(query.history, query.read_blob)


def _cache_schema_rewrites(model: Model) -> None:
    """Patch the model to rewrite unchanged tool schemas once. That saves 1.3 ms a step for every 20 tools."""
    customise = model.customize_request_parameters
    last: list[ModelRequestParameters] = []

    def cached(model_request_parameters: ModelRequestParameters) -> ModelRequestParameters:
        if last[:1] != [model_request_parameters]:
            last[:] = model_request_parameters, customise(model_request_parameters)
        return last[1]

    model.customize_request_parameters = cached  # type: ignore[method-assign]


def _apply_stop_reason(reply: Reply, response: ai.ModelResponse, endpoint: ProviderEndpoint) -> Reply:
    """Mark a reply that was cut off, and raise ProviderFailure for one that was aborted."""
    details = response.provider_details or {}
    given = details.get("finish_reason")
    if response.finish_reason is None and given in (None, "in_progress", "queued"):
        raise ProviderFailure(None, "the stream ended before the reply did")
    ending = classify_ending(given and str(given), response.finish_reason)
    if ending == "finished" and endpoint.api == "openai-responses" and response.finish_reason is None:
        ending = "aborted"  # That API gives a reason of its own only for a reply that is incomplete.
    if ending == "finished":
        return reply
    words = ": ".join(str(details[name]) for name in _STOP_FIELDS if details.get(name))
    words = one_line(fix_surrogates(words or str(response.finish_reason)), 400)
    if ending == "aborted":
        raise ProviderFailure(None, words, aborted=reply.usage)
    if ending == "filtered":
        reply = reply.but(parts=tuple(part for part in reply.parts if not isinstance(part, ToolCall)))
    return reply.but(cut=ending, stop_reason=words)


def _as_provider_failure(error: Exception) -> ProviderFailure:
    if isinstance(error, ProviderFailure):
        return error
    if isinstance(error, errors.ModelConnectionError | httpx2.TransportError):
        return ProviderFailure(None, describe_network_error(error))
    if isinstance(error, errors.ModelEmptyResponseError):
        return ProviderFailure(None, "the stream was empty")
    if not isinstance(error, errors.ModelAPIError):
        # Only the frames: the message may quote the request.
        frames = "".join(traceback.format_tb(error.__traceback__))
        _log.warning("%s in a model call:\n%s", type(error), frames)
        unsendable = isinstance(
            error, errors.UserError | NotImplementedError | UnicodeEncodeError | PydanticSerializationError
        )
        return ProviderFailure(400 if unsendable else UNREADABLE, f"{type(error).__name__}: {error}")
    status = 400 if isinstance(error, errors.ModelRequestRejectedError) else 500
    detail, wait = error_message_in(error.body) if error.body else error.message, error.retry_after
    if isinstance(error, errors.ModelHTTPError):
        status = error.status_code if error.status_code >= 300 else status
        detail = error_message_in(error.body)
        if wait is None:  # pydantic-ai reads only whole seconds there.
            wait = parse_retry_after((error.headers or {}).get("retry-after"))
    status = next((meant for kind, meant in _STATUSES if isinstance(error, kind)), status)
    code = f"{error.provider_error_code or ''} {error.provider_error_type or ''}"
    return ProviderFailure(status, detail, code, wait)
