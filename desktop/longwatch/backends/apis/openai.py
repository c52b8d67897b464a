"""OpenAI's chat completions and Responses APIs, and the many servers that speak them."""

from collections.abc import Mapping
from typing import Any, Final, cast

import httpx2
from openai import AsyncOpenAI, Omit
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
from pydantic_ai.settings import ModelSettings
from pydantic_core import to_json

from longwatch.backends.apis.model_client import STAND_IN_KEY, ApiAdapter
from longwatch.backends.contract import Query
from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.backends.model_catalog import Abilities
from longwatch.core.models import Effort

_LEAST_OUTPUT_TOKENS: Final = 16
"""The Responses API refuses a lower limit."""


class _FastJsonClient(AsyncOpenAI):
    async def post(self, path: str, *, body: Any = None, options: Any = None, **rest: Any) -> Any:
        """Post a body encoded by pydantic, which is about four times as fast as the SDK's encoder."""
        options = dict(options or {})
        fields = {**body, **options.pop("extra_json", {})}
        content = to_json({name: value for name, value in fields.items() if not isinstance(value, Omit)})
        return await super().post(path, content=content, options=cast(Any, options), **rest)


def api_adapter(
    endpoint: ProviderEndpoint, client: httpx2.AsyncClient, name: str, abilities: Abilities
) -> ApiAdapter:
    sdk = _FastJsonClient(
        api_key=STAND_IN_KEY, base_url=endpoint.url, http_client=client, timeout=client.timeout, max_retries=0
    )
    profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    if abilities.efforts is not None:
        profile["supports_thinking"] = bool(abilities.efforts) and not endpoint.built_in
    if endpoint.is_preset("ollama") or endpoint.is_preset("lmstudio"):
        profile["openai_chat_supports_max_completion_tokens"] = False  # They read the older `max_tokens`.
    provider: Provider[AsyncOpenAI] = OpenAICompatibleProvider("compatible", openai_client=sdk)
    if endpoint.is_preset("openai"):
        provider = OpenAIProvider(openai_client=sdk)

    if endpoint.api == "openai-responses":
        _skip_sdk_transform(sdk.responses, "input")
        return ApiAdapter(OpenAIResponsesModel(name, provider=provider, profile=profile), _stateless_settings)
    _skip_sdk_transform(sdk.chat.completions, "messages")
    if endpoint.is_preset("openrouter") and "/" in name:
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        router = OpenRouterProvider(api_key=STAND_IN_KEY, openai_client=sdk)  # type: ignore[call-overload]
        return ApiAdapter(OpenRouterModel(name, provider=router, profile=profile), _caching_settings)
    model = OpenAIChatModel(name, provider=provider, profile=profile)
    if endpoint.built_in:
        return ApiAdapter(model, _llama_cpp_settings)
    # Other servers cache by themselves if at all, and some refuse a field that they do not know.
    return ApiAdapter(model, _caching_settings) if endpoint.is_preset("openai") else ApiAdapter(model)


def _skip_sdk_transform(resource: Any, history: str) -> None:
    """Patch `create` to pass the history and the tools in `extra_body`, which the SDK does not walk.

    They are plain JSON already, and the walk costs 0.1 ms a step for each earlier step of the run.
    """
    create = resource.create

    async def create_quickly(*, extra_body: Mapping[str, object] | None = None, **fields: object) -> object:
        moved = {name: fields[name] for name in (history, "tools") if isinstance(fields.get(name), list)}
        return await create(
            **fields | {name: [] for name in moved}, extra_body={**(extra_body or {}), **moved}
        )

    resource.create = create_quickly


def _caching_settings(query: Query) -> OpenAIResponsesModelSettings:
    return OpenAIResponsesModelSettings(cache=True, openai_prompt_cache_key=query.chat)


def _stateless_settings(query: Query) -> ModelSettings:
    """Store nothing at the provider. The journal is the only copy, so reasoning is resent, encrypted."""
    settings = _caching_settings(query)
    settings["openai_store"] = False
    settings["openai_send_reasoning_ids"] = True
    if query.max_tokens:
        settings["max_tokens"] = max(query.max_tokens, _LEAST_OUTPUT_TOKENS)
    return settings


def _llama_cpp_settings(query: Query) -> ModelSettings:
    if query.effort is Effort.OFF:
        return ModelSettings(extra_body={"chat_template_kwargs": {"enable_thinking": False}})
    return ModelSettings()
