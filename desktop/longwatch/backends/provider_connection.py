"""One provider's HTTP connection, and a `ModelClient` for each of its models that is in use."""

import asyncio
from typing import TYPE_CHECKING, Self

from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.backends.model_catalog import Abilities, ModelCatalog
from longwatch.backends.provider_errors import ProviderFailure
from longwatch.core.errors import UserError
from longwatch.core.models import ModelInfo

if TYPE_CHECKING:
    import httpx2

    from longwatch.backends.apis.model_client import ModelClient


class ProviderConnection:
    def __init__(self, endpoint: ProviderEndpoint, client: "httpx2.AsyncClient") -> None:
        self.endpoint = endpoint
        self.catalog = ModelCatalog(endpoint, client)
        self._http = client
        self._model_clients: dict[str, ModelClient] = {}
        self._loading = asyncio.Lock()

    @classmethod
    async def open(cls, endpoint: ProviderEndpoint, silence_seconds: float) -> Self:
        try:
            return cls(endpoint, await asyncio.to_thread(endpoint.open_client, silence_seconds))
        except Exception as error:  # noqa: BLE001 - a bad address, proxy or certificate file each has its own
            raise UserError(
                f"The provider {endpoint.name} cannot be reached: {error}. "
                "Check its address in Settings, and the proxy and certificate variables."
            ) from None

    async def aclose(self) -> None:
        await self._http.aclose()

    async def list_models(self, *, prove_key: bool = False) -> tuple[ModelInfo, ...]:
        try:
            listed = await self.catalog.fetch_chat_models()
            if prove_key:
                await self.catalog.verify_key()
        except ProviderFailure as failure:
            raise failure.as_user_error(self.endpoint) from None
        return tuple(listed[name].as_info(f"{self.endpoint.name}/{name}") for name in sorted(listed))

    async def model_client(self, name: str, abilities: Abilities | None = None) -> "ModelClient":
        """Return the client for one model. Abilities that are not given are asked of the provider."""
        if name in self._model_clients:
            return self._model_clients[name]
        async with self._loading:
            if name not in self._model_clients:
                abilities = abilities or await self.catalog.abilities(name)
                client = await asyncio.to_thread(self._load_client, name, abilities)
                await client.refresh_context_window()
                self._model_clients[name] = client
            return self._model_clients[name]

    def _load_client(self, name: str, abilities: Abilities | None) -> "ModelClient":
        """Import the SDK and make the client. That takes seconds and tens of megabytes, so use a thread."""
        match self.endpoint.api:
            case "anthropic":
                from longwatch.backends.apis.anthropic import api_adapter
            case "google":
                from longwatch.backends.apis.google import api_adapter
            case "openai" | "openai-responses":
                from longwatch.backends.apis.openai import api_adapter
        from longwatch.backends.apis.model_client import ModelClient

        adapter = api_adapter(self.endpoint, self._http, name, abilities or Abilities())
        return ModelClient(self.catalog, adapter, abilities)
