"""One provider in use: its HTTP client, and what is known so far about each of its models."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Final, Self

from longwatch.backends.contract import Query, ToolsRefused
from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.backends.model_catalog import Abilities, ModelCatalog
from longwatch.backends.provider_errors import ProviderFailure
from longwatch.core.errors import UserError
from longwatch.core.messages import Delta, Reply
from longwatch.core.models import ModelInfo, split_model

if TYPE_CHECKING:
    import httpx2

    from longwatch.backends.apis.model_client import ModelClient

_LOOKUP_SECONDS: Final = 5.0

_log: Final = logging.getLogger(__name__)


class ProviderConnection:
    def __init__(self, endpoint: ProviderEndpoint, client: "httpx2.AsyncClient") -> None:
        self.endpoint = endpoint
        self.catalogue = ModelCatalog(endpoint, client)
        self._client = client
        self._speakers: dict[str, ModelClient] = {}
        self._preparing = asyncio.Lock()
        self._failed_lookups: Counter[str] = Counter()

    @classmethod
    async def open(cls, endpoint: ProviderEndpoint, silence_seconds: float) -> Self:
        try:
            return cls(endpoint, await asyncio.to_thread(endpoint.open_client, silence_seconds))
        except Exception as error:  # noqa: BLE001 - a bad address, proxy or certificate file each has its own
            raise UserError(
                f"The provider {endpoint.name} cannot be reached: {error}. "
                "Check its address in Settings, and the proxy and certificate variables."
            ) from None

    async def close(self) -> None:
        await self._client.aclose()

    async def list_models(self, *, prove_key: bool = False) -> tuple[ModelInfo, ...]:
        try:
            listed = await self.catalogue.chat_models()
            if prove_key:
                await self.catalogue.prove_key()
        except ProviderFailure as failure:
            raise failure.explained(self.endpoint) from None
        return tuple(listed[name].as_info(f"{self.endpoint.name}/{name}") for name in sorted(listed))

    async def speaker(self, name: str, abilities: Abilities | None = None) -> "ModelClient":
        """What talks to one model. Abilities that are not given are asked of the provider."""
        if name in self._speakers:
            return self._speakers[name]
        async with self._preparing:
            if name not in self._speakers:
                abilities = abilities or await self._look_up(name)
                speaker = await asyncio.to_thread(self._load, name, abilities)
                await self._follow_window(speaker, name)
                self._speakers[name] = speaker
            return self._speakers[name]

    async def reply(self, query: Query, on_delta: Callable[[Delta], None]) -> Reply:
        name = split_model(query.model)[1]
        speaker = await self.speaker(name)
        reply = await self._adapting(speaker, name, query, on_delta)
        if self._failed_lookups[name] == 1:
            # The server may not have been up then. It is now, so it is asked for the context once more.
            self._failed_lookups[name] += 1
            window = (await self._look_up(name)).context_window or speaker.abilities.context_window
            speaker.abilities = replace(speaker.abilities, context_window=window)
        await self._follow_window(speaker, name)
        return reply

    async def _adapting(
        self, speaker: "ModelClient", name: str, query: Query, on_delta: Callable[[Delta], None]
    ) -> Reply:
        """Ask, and when the provider refuses something that can be left out, ask again without it."""
        while True:
            tried = speaker.abilities
            try:
                return await speaker.reply(query, on_delta)
            except ProviderFailure as failure:
                if tried.after_refusal(failure.said) == tried:
                    raise failure.explained(self.endpoint, name) from None
                speaker.abilities = speaker.abilities.after_refusal(failure.said)
            _log.info("%s refused a request and is now taken to have %s", query.model, speaker.abilities)
            if tried.tools and not speaker.abilities.tools:
                raise ToolsRefused(f"{query.model} cannot call tools. Choose another model to use them.")

    async def _look_up(self, name: str) -> Abilities:
        try:
            return await asyncio.wait_for(self.catalogue.abilities(name), _LOOKUP_SECONDS)
        except (ProviderFailure, TimeoutError):
            # A server with no list may still answer, and if it cannot, the reply will say why.
            self._failed_lookups[name] += 1
            return Abilities()

    async def _follow_window(self, speaker: "ModelClient", name: str) -> None:
        """Any reply may have made the server load the model, or load it anew with another window."""
        with contextlib.suppress(ProviderFailure, TimeoutError):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                if window := await self.catalogue.loaded_window(name):
                    speaker.abilities = replace(speaker.abilities, context_window=window)

    def _load(self, name: str, abilities: Abilities) -> "ModelClient":
        """Importing an SDK takes seconds and tens of megabytes, so only the one in use is, on a thread."""
        match self.endpoint.api:
            case "anthropic":
                from longwatch.backends.apis.anthropic import dialect
            case "google":
                from longwatch.backends.apis.google import dialect
            case "openai" | "openai-responses":
                from longwatch.backends.apis.openai import dialect
        from longwatch.backends.apis.model_client import ModelClient

        return ModelClient(self.endpoint, dialect(self.endpoint, self._client, name, abilities), abilities)
