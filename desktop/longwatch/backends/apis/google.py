"""Google's Gemini API, which caches a repeated prefix without being asked."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from typing import Final

import httpx2
from google.genai import Client
from google.genai.types import HttpOptions, HttpRetryOptions
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider

from longwatch.backends.apis.model_client import STAND_IN_KEY, ApiAdapter
from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.backends.model_catalog import Abilities

_closing: Final[ContextVar[AsyncExitStack | None]] = ContextVar("closing", default=None)


def api_adapter(
    endpoint: ProviderEndpoint, client: httpx2.AsyncClient, name: str, abilities: Abilities
) -> ApiAdapter:
    options = HttpOptions(
        base_url=endpoint.url,
        api_version="v1beta",
        httpx_async_client=client,
        client_args={"trust_env": False},  # Its unused blocking client would fail on a proxy that it lacks.
        timeout=round((client.timeout.read or 0) * 1000),
        retry_options=HttpRetryOptions(attempts=1),
    )
    sdk = Client(vertexai=False, api_key=STAND_IN_KEY, http_options=options)
    if _defer_response_close not in client.event_hooks["response"]:
        client.event_hooks["response"].append(_defer_response_close)
    model = GoogleModel(name, provider=GoogleProvider(client=sdk))
    return ApiAdapter(model, around_request=_closing_responses)


@asynccontextmanager
async def _closing_responses() -> AsyncIterator[None]:
    """Close the block's responses. The SDK can leave a cancelled stream open while the model writes on."""
    async with AsyncExitStack() as stack:
        stack.callback(_closing.reset, _closing.set(stack))
        yield


async def _defer_response_close(response: httpx2.Response) -> None:
    if stack := _closing.get():
        stack.push_async_callback(response.aclose)
