"""One server's OAuth tokens, encrypted in a folder. The secret store holds only the key to them."""

import asyncio
import secrets
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from longwatch.system.keys import KeyChain

if TYPE_CHECKING:
    from mcp.client.oauth import OAuthStore, StoreKey


class TokenStore:
    """Stores one server's tokens. It creates nothing before the first, so it needs no keyring until then."""

    def __init__(self, server: str, keys: KeyChain, token_folder: Path) -> None:
        self._keys = keys
        self._folder = token_folder / server
        self._key_name = f"{{tokens}}{server}"  # No ${secret:NAME} can name this.
        self._store: OAuthStore | None = None
        self._opening = asyncio.Lock()

    async def check_key(self) -> None:
        """Raise if there are tokens whose key is in a keyring that cannot be opened."""
        if self._folder.exists():
            await asyncio.to_thread(self._keys.secret, self._key_name)

    async def get(self, key: "StoreKey", /) -> str | None:
        if not self._folder.exists():
            return None
        async with self._opening:
            if not self._store and (known := await asyncio.to_thread(self._keys.secret, self._key_name)):
                self._store = self._open_store(known)
        return await self._store.get(key) if self._store else None

    async def compare_and_set(
        self, key: "StoreKey", expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        async with self._opening:
            if self._store is None or not self._folder.exists():  # A sign-out takes the key with it.
                self._store = self._open_store(await asyncio.to_thread(self._get_or_create_key))
        return await self._store.compare_and_set(key, expected, value, ttl)

    async def delete_tokens_and_key(self) -> None:
        if self._folder.exists():
            shutil.rmtree(self._folder, ignore_errors=True)
            await asyncio.to_thread(self._keys.remove_secret, self._key_name)

    def _open_store(self, key: str) -> "OAuthStore":
        from mcp.client.oauth import FileOAuthStore

        return FileOAuthStore(self._folder, encryption_key=key)

    def _get_or_create_key(self) -> str:
        if key := self._keys.secret(self._key_name):
            return key
        self._keys.save_secret(self._key_name, key := secrets.token_hex(32), "unless_cancelled")
        return key
