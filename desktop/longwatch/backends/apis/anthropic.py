"""Anthropic's Messages API."""

from typing import Final

import httpx2
from anthropic import AsyncAnthropic
from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
from pydantic_ai.providers.anthropic import AnthropicProvider

from longwatch.backends.apis.model_client import STAND_IN_KEY, ApiAdapter
from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.backends.model_catalog import Abilities

# Breakpoints on blocks, which servers that imitate the API take more widely than automatic caching.
# max_tokens is left to pydantic-ai, which knows each model's own limit and the room that thinking needs.
_CACHING: Final = AnthropicModelSettings(
    anthropic_cache_tool_definitions=True, anthropic_cache_instructions=True, anthropic_cache_messages=True
)


def api_adapter(
    endpoint: ProviderEndpoint, client: httpx2.AsyncClient, name: str, abilities: Abilities
) -> ApiAdapter:
    sdk = AsyncAnthropic(
        api_key=STAND_IN_KEY, base_url=endpoint.url, http_client=client, timeout=client.timeout, max_retries=0
    )
    model = AnthropicModel(name, provider=AnthropicProvider(anthropic_client=sdk))
    return ApiAdapter(model, lambda _: _CACHING)
