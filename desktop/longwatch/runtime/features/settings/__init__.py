"""Reading the settings, changing the defaults and saved tool lists, and listing folders to choose from."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pydantic import JsonValue

from longwatch.core import tool_lists, wording
from longwatch.core.access import Level
from longwatch.core.config import Config, Settings
from longwatch.core.errors import UserError
from longwatch.rpc.methods import settings as rpc
from longwatch.runtime.features.settings.secrets import handwritten_secret_values
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.folders import existing_folder, is_valid_text
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.system.config_file import KeyPath
from longwatch.tools.tool import Toolbox


@dataclass(eq=False)
class SettingsMethods:
    _config: Configuration
    _toolbox: Toolbox
    _loaded: Callable[[], Awaitable[None]]

    @endpoint(Transaction.NONE)
    async def get(self, request: rpc.GetSettings, access: Level) -> Settings:
        await self._loaded()  # The plugins' tools decide which rules get a warning.
        return self._config.settings().seen_by(access)

    @endpoint(Transaction.ATOMIC)
    def set_defaults(self, request: rpc.SetDefaults) -> Settings:
        wanted: dict[KeyPath, JsonValue] = {
            ("model",): request.model,
            ("effort",): request.effort and request.effort.value,
            ("permissions", "mode"): request.mode and request.mode.value,
            ("fallback_models",): None if request.fallback_models is None else [*request.fallback_models],
            ("runs", "at_once"): request.runs_at_once,
            ("runs", "keep_awake"): request.keep_awake,
            ("sandbox", "engine"): request.sandbox_engine,
        }
        return self._config.change(*((place, value) for place, value in wanted.items() if value is not None))

    @endpoint(Transaction.ATOMIC)
    def save_tool_list(self, request: rpc.SaveToolList) -> Settings:
        catalog = self._toolbox.catalog
        if request.name in (*catalog.entries, *catalog.groups):
            raise UserError(f"{request.name} is the name of a tool or a group. Choose another.")
        config = self._config.checked()
        config = config.but(tool_lists=config.tool_lists | {request.name: request.tools})
        tool_lists.validate([request.name], config, catalog)
        return self._config.change((("tool_lists", request.name), [*request.tools]))

    @endpoint(Transaction.ATOMIC)
    def remove_tool_list(self, request: rpc.RemoveToolList) -> Settings:
        return self._config.change((("tool_lists", request.name), None))

    @endpoint(Transaction.NONE)
    async def list_folder(self, request: rpc.ListFolder) -> rpc.Listing:
        return await asyncio.to_thread(_list_folder, request)

    async def reload(self) -> str:
        """Read config.toml again, and return its warnings."""
        self._config.read_again()
        self._config.checked()
        return wording.one_line(" ".join(self._config.settings().warnings), 2000) or "read"


def _list_folder(request: rpc.ListFolder) -> rpc.Listing:
    folder = existing_folder(request.path)
    folders, files = [], []
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name.casefold())
    except OSError as error:
        raise UserError(f"{folder} cannot be listed: {error.strerror}.") from error
    for entry in filter(lambda entry: is_valid_text(entry.name), entries):
        with contextlib.suppress(OSError):
            if entry.is_dir():
                folders.append(entry.path)
            elif request.suffix is not None and entry.name.lower().endswith(request.suffix.lower()):
                files.append(entry.path)
    parent = None if folder.parent == folder else str(folder.parent)
    return rpc.Listing(path=str(folder), parent=parent, folders=tuple(folders), files=tuple(files))


def setup(kernel: Kernel) -> None:
    def conceal_keys(config: Config) -> None:
        """Mask the keys that the config names or holds. Each config change stores them in its receipt."""
        for provider in config.providers.values():
            kernel.keys.conceal(os.environ.get(provider.api_key_env or "", "").strip())
        for value in handwritten_secret_values(config):
            kernel.keys.conceal(value)

    methods = SettingsMethods(kernel.config, kernel.tools, kernel.lifecycle.wait_until_loaded)
    kernel.router.add(methods)
    kernel.config.listeners.append(conceal_keys)
    kernel.reloaders["config"] = methods.reload
