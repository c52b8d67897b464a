"""What replies cost, by list prices. It needs no SDK, so a budget can be checked before one is loaded."""

import contextlib
from typing import TYPE_CHECKING

from genai_prices import calc_price
from genai_prices.types import AbstractUsage, PriceCalculation
from genai_prices.types import Usage as PricedUsage

from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.core.usage import Usage

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse


def list_price(
    endpoint: ProviderEndpoint, name: str, used: AbstractUsage | None = None
) -> PriceCalculation | None:
    """Return the price at this address, or else the maker's own, which a gateway in front of it passes on."""
    used = PricedUsage() if used is None else used
    with contextlib.suppress(LookupError, ValueError):
        return calc_price(used, name, provider_api_url=endpoint.url)
    # Anyone can serve a model whose weights are open, at any price and with any context.
    if "gpt-oss" not in name and "gemma" not in name:
        with contextlib.suppress(LookupError, ValueError):
            return calc_price(used, name, provider_id=endpoint.api.removesuffix("-responses"))
    return None


def usage_of(response: "ModelResponse", endpoint: ProviderEndpoint, name: str) -> Usage:
    used = response.usage
    return Usage(
        input_tokens=used.input_tokens,
        output_tokens=used.output_tokens,
        cache_read_tokens=used.cache_read_tokens,
        cache_write_tokens=used.cache_write_tokens,
        cost=_reply_cost(response, endpoint, name),
    )


def listed_context_window(endpoint: ProviderEndpoint, name: str) -> int | None:
    price = list_price(endpoint, name)
    return price.model.context_window if price else None


def _reply_cost(response: "ModelResponse", endpoint: ProviderEndpoint, name: str) -> float | None:
    if endpoint.built_in:
        return 0.0
    if isinstance(billed := (response.provider_details or {}).get("cost"), int | float):
        return float(billed)
    if not response.usage.input_tokens and not response.usage.output_tokens:
        return None
    price = list_price(endpoint, name, response.usage)
    return float(price.total_price) if price else None
