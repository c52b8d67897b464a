"""Routes a request by provider: `Models.reply` calls that model's `ModelClient.reply`, which sends it."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Final

from longwatch.backends.contract import Query, TransientError
from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.backends.local.engine import LocalEngine
from longwatch.backends.local.models import GgufModels
from longwatch.backends.outside.agents import Agents
from longwatch.backends.provider_connection import ProviderConnection
from longwatch.core.config import Config, Provider
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.messages import Delta, Reply
from longwatch.core.models import LOCAL, ModelInfo, split_model
from longwatch.system.children import Children
from longwatch.system.keys import KeyChain

SILENCE_SECONDS: Final = 600.0
"""Long, because a model may think, or a slow computer read its prompt, for minutes without a word."""

_FULL_WINDOW: Final = 0.98


class Models:
    def __init__(
        self,
        config: Callable[[], Config],
        keys: KeyChain,
        children: Children,
        *,
        silence_seconds: float = SILENCE_SECONDS,
    ) -> None:
        self._config = config
        self._keys = keys
        self._silence_seconds = silence_seconds
        self.agents = Agents(config)
        self._engine = LocalEngine(children, silence_seconds)
        self._local = GgufModels(lambda: config().local, self._engine)
        self._endpoints: dict[str, tuple[Provider, ProviderEndpoint]] = {}
        # One that new settings replace stays open, since a reply may still be streaming over it.
        self._connections: dict[ProviderEndpoint, ProviderConnection] = {}

    def check(self, model: str) -> None:
        """Raise UserError if the model's provider, or its local name, is not in the config."""
        provider, name = split_model(model)
        if self._is_built_in(provider, name):
            self._local.require_path(name)
        elif not self.agents.is_agent_model(model):
            self._provider_config(provider)

    def has_price(self, model: str) -> bool:
        from longwatch.backends.pricing import list_price

        provider, name = split_model(model)
        if self._is_built_in(provider, name):
            return True
        if self.agents.is_agent_model(model):
            return self.agents.capabilities(provider).cost
        endpoint = ProviderEndpoint.of(provider, self._provider_config(provider), None)
        return endpoint.is_preset("openrouter") or list_price(endpoint, name) is not None

    async def start(self, model: str) -> None:
        """Get the model ready for a request: load a local one, or connect to its provider."""
        provider, name = split_model(model)
        await (self._local.load(name) if self._is_built_in(provider, name) else self.describe(model))

    async def describe(self, model: str) -> ModelInfo:
        provider, name = split_model(model)
        if self._is_built_in(provider, name):
            return await self._local.describe(name)
        if self.agents.is_agent_model(model):
            return self.agents.describe(model)
        client = await (await self._connection_to(provider)).model_client(name)
        info = client.abilities.as_info(model)
        return info.but(context_window=self._provider_config(provider).context_window or info.context_window)

    async def reply(self, query: Query, on_delta: Callable[[Delta], None]) -> Reply:
        """Ask the model once. An error that is not transient also drops the provider's cached key."""
        provider, name = split_model(query.model)
        if self._is_built_in(provider, name):
            reply = await self._local.reply(name, query, on_delta)
        elif self.agents.is_agent_model(query.model):
            raise UserError(f"{query.model} is an outside agent, which answers only in a chat that chose it.")
        else:
            try:
                client = await (await self._connection_to(provider)).model_client(name)
                reply = await client.reply(query, on_delta)
            except UserError as error:
                if not isinstance(error, TransientError):
                    self.forget_key(provider)  # The user may now unlock the keyring or mend the key file.
                raise
        if reply.cut == "length":  # Most APIs have one word for the output limit and for a full window.
            window = (await self.describe(query.model)).context_window
            if window and reply.usage.tokens >= window * _FULL_WINDOW:
                return reply.but(cut="context")
        return reply

    async def list_models(self, provider: str) -> tuple[ModelInfo, ...]:
        if provider in self._config().agents:
            return self.agents.list_models(provider)
        files = await self._local.list_models() if provider == LOCAL else ()
        if provider == LOCAL and LOCAL not in self._config().providers:
            return files
        return files + await (await self._connection_to(provider)).list_models()

    async def check_provider(self, name: str, provider: Provider, key: str | None) -> tuple[ModelInfo, ...]:
        """Test settings that are not saved yet. With no key given, the stored one is used."""
        if key is None:
            endpoint = await self._endpoint_with_stored_key(name, provider)
        else:
            endpoint = ProviderEndpoint.of(name, provider, self._keys.validate_key(key))
        connection = await ProviderConnection.open(endpoint, self._silence_seconds)
        async with contextlib.aclosing(connection):
            return await connection.list_models(prove_key=True)

    def forget_key(self, provider: str) -> None:
        """Look for the provider's key again when it is next needed."""
        self._endpoints.pop(provider, None)

    async def close(self) -> None:
        async with contextlib.AsyncExitStack() as closing:
            closing.push_async_callback(self._engine.close)
            for connection in self._connections.values():
                closing.push_async_callback(connection.aclose)

    def _is_built_in(self, provider: str, name: str) -> bool:
        """Return whether our own engine serves the model. The user's server may be named `local` too."""
        config = self._config()
        return provider == LOCAL and (name in config.local.models or LOCAL not in config.providers)

    def _provider_config(self, name: str) -> Provider:
        providers = self._config().providers
        if name not in providers:
            known = [*providers, *self._config().agents, LOCAL]
            raise UserError(
                f"There is no provider named {name}.{did_you_mean(name, known)} "
                "Add it in Settings, or choose another model."
            )
        return providers[name]

    async def _connection_to(self, name: str) -> ProviderConnection:
        provider = self._provider_config(name)
        settings, endpoint = self._endpoints.get(name, (None, None))
        if endpoint is None or settings != provider:
            endpoint = await self._endpoint_with_stored_key(name, provider)
            self._endpoints[name] = provider, endpoint
        if endpoint not in self._connections:
            connection = await ProviderConnection.open(endpoint, self._silence_seconds)
            self._connections.setdefault(endpoint, connection)
        return self._connections[endpoint]

    async def _endpoint_with_stored_key(self, name: str, provider: Provider) -> ProviderEndpoint:
        key = await asyncio.to_thread(self._keys.find, name, provider)
        variable = provider.api_key_env
        if key.value is None and variable:
            raise UserError(
                f"The provider {name} takes its key from {variable}, but the runtime was started without "
                "that variable. Run `longwatch runtime restart` from a shell that has it, "
                "or enter the key in Settings."
            )
        value = key.value and self._keys.validate_key(key.value)
        variable = variable if key.source == "environment" else None
        endpoint = ProviderEndpoint.of(name, provider, value, variable)
        if endpoint.needs_key and not value:
            raise UserError(f"The provider {name} has no API key. Enter one in Settings.")
        return endpoint
