"""The `providers.*`, `models.*` and `usage.get` methods."""

import asyncio
import os
from dataclasses import dataclass

from longwatch.backends.discovery import discover
from longwatch.backends.models import Models
from longwatch.core.config import FoundProvider, Keys, Settings
from longwatch.core.models import ModelInfo
from longwatch.core.usage import Spending
from longwatch.rpc.methods import models as rpc
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.store.store import Store
from longwatch.system.keys import KeyChain
from longwatch.system.paths import Paths


@dataclass(eq=False)
class ProviderMethods:
    _config: Configuration
    _models: Models
    _keys: KeyChain
    _paths: Paths
    _store: Store

    @endpoint(Transaction.NONE)
    async def keys(self, request: rpc.GetKeys) -> Keys:
        providers = self._config.current().providers

        def read_keys() -> Keys:
            state = self._keys.keyring.check()
            return Keys(
                keyring=state == "unlocked",
                locked=state == "locked",
                file=str(self._paths.key_file),
                sources={name: self._keys.source(name, provider) for name, provider in providers.items()},
                pending_deletions=tuple(self._keys.pending_deletions()),
            )

        return await asyncio.to_thread(read_keys)

    @endpoint(Transaction.NONE)
    async def discover(self, request: rpc.DiscoverProviders) -> tuple[FoundProvider, ...]:
        return await discover(os.environ)

    @endpoint(Transaction.NONE)
    async def check(self, request: rpc.CheckProvider) -> tuple[ModelInfo, ...]:
        key = None if request.key is None else self._keys.validate_key(request.key)
        return await self._models.check_provider(request.name, request.provider, key)

    @endpoint(Transaction.INTENT_FIRST)
    async def save(self, request: rpc.SaveProvider) -> Settings:
        self._config.checked()
        if request.key is not None:
            await asyncio.to_thread(self._keys.save, request.name, request.key, request.store)
            self._models.forget_key(request.name)
        table = request.provider.model_dump(mode="json")
        return self._config.save_table(("providers", request.name), table)

    @endpoint(Transaction.INTENT_FIRST)
    async def remove(self, request: rpc.RemoveProvider) -> Settings:
        self._config.checked()
        await asyncio.to_thread(self._keys.remove, request.name)
        self._models.forget_key(request.name)
        return self._config.remove_source("providers", request.name)

    @endpoint(Transaction.NONE)
    async def list_models(self, request: rpc.ListModels) -> tuple[ModelInfo, ...]:
        return await self._models.list_models(request.provider)

    @endpoint(Transaction.NONE)
    async def get_model(self, request: rpc.GetModel) -> ModelInfo:
        return await self._models.describe(request.model)

    @endpoint(Transaction.NONE)
    def spending(self, request: rpc.GetSpending) -> Spending:
        return self._store.spending.of_last_days(request.days)
