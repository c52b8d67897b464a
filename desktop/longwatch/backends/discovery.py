"""Finding providers that need no setting up: keys in the environment, and model servers that run."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing
from itertools import compress
from typing import Final
from urllib.parse import urlsplit

from longwatch.backends.endpoint import ProviderEndpoint, base_url
from longwatch.backends.provider_connection import ProviderConnection
from longwatch.core.config import FoundProvider, Provider
from longwatch.core.errors import UserError
from longwatch.core.models import PRESETS, Api, Preset

_PROBE_SECONDS: Final = 2.0
_ADDRESS_VARIABLES: Final = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "openai": "OPENAI_BASE_URL",
    "google": "GOOGLE_GEMINI_BASE_URL",
}
"""When one of these is set, the maker's SDK sends the key there, so it may not be the maker's key."""


async def discover(
    environment: Mapping[str, str], presets: Sequence[Preset] = PRESETS
) -> tuple[FoundProvider, ...]:
    """Find the providers that have a key in the environment, and the model servers that answer a probe."""
    found = [
        _as_found_provider(_with_address_override(preset, environment), variables[0])
        for preset in presets
        if (variables := [name for name in preset.key_variables if environment.get(name, "").strip()])
    ]
    servers = [*_local_server_candidates(environment, [each for each in presets if not each.key_variables])]
    answers = await asyncio.gather(*map(_lists_models, servers))
    return (*found, *map(_as_found_provider, compress(servers, answers)))


def _as_found_provider(preset: Preset, variable: str | None = None) -> FoundProvider:
    provider = Provider(api=preset.api, base_url=preset.base_url, api_key_env=variable)
    return FoundProvider(name=preset.name, label=preset.label, provider=provider)


def _with_address_override(preset: Preset, environment: Mapping[str, str]) -> Preset:
    written = environment.get(_ADDRESS_VARIABLES.get(preset.name, ""), "")
    url = _parse_address(written, api=preset.api)
    if url is None or url == preset.base_url:
        return preset
    return preset.but(
        name=f"{preset.name}-gateway",
        label=f"Gateway at {urlsplit(url).netloc}",
        # Far more servers have chat completions.
        api="openai" if preset.api == "openai-responses" else preset.api,
        base_url=url,
    )


def _local_server_candidates(environment: Mapping[str, str], usual: Sequence[Preset]) -> Iterator[Preset]:
    if (listed := environment.get("LONGWATCH_MODEL_SERVERS")) is not None:
        by_url = {preset.base_url: preset for preset in usual}
        urls = dict.fromkeys(filter(None, map(_parse_address, listed.split(","))))
        for number, url in enumerate(urls, 1):
            name = "server" if number == 1 else f"server{number}"
            label = f"Model server at {urlsplit(url).netloc}"
            yield by_url.get(url) or Preset(name=name, label=label, api="openai", base_url=url)
        return
    moved = _parse_address(environment.get("OLLAMA_HOST", ""), default_port=11434)
    for preset in usual:
        yield preset.but(base_url=moved) if moved and preset.name == "ollama" else preset


def _parse_address(written: str, default_port: int = 80, api: Api = "openai") -> str | None:
    """Return a base URL for a URL, `host`, `host:port` or `:port`, and None for anything else."""
    if not (written := written.strip()):
        return None
    try:
        parts = urlsplit(written if "://" in written else f"//{written}")
        port = parts.port or (None if parts.scheme else default_port)
    except ValueError:
        return None
    if parts.scheme not in ("", "http", "https"):
        return None
    # A server that is told to listen everywhere is reached on loopback.
    host = "127.0.0.1" if parts.hostname in (None, "0.0.0.0", "::") else str(parts.hostname)
    place = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    return base_url(api, f"{parts.scheme or 'http'}://{place}{parts.path}")


async def _lists_models(server: Preset) -> bool:
    """Return whether a list of models comes back. Any web server may sit on such a port."""
    endpoint = ProviderEndpoint(server.name, server.api, server.base_url)
    try:
        async with aclosing(await ProviderConnection.open(endpoint, _PROBE_SECONDS)) as connection:
            await asyncio.wait_for(connection.list_models(), _PROBE_SECONDS)
    except (UserError, TimeoutError):
        return False
    return True
