"""The `local.*` methods: GGUF files for the built-in engine."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from longwatch.backends.contract import Backend
from longwatch.backends.local.downloads import Downloads, suggest
from longwatch.backends.local.gguf import check_gguf, model_name
from longwatch.core.config import Settings
from longwatch.core.errors import UserError
from longwatch.core.models import LOCAL, Download, ModelInfo, Suggestion
from longwatch.mcp.imports.secrets import numbered
from longwatch.rpc.methods import models as rpc
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.folders import absolute_path
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.system.config_file import KeyPath
from longwatch.system.paths import real_path


@dataclass(eq=False)
class LocalModelMethods:
    _config: Configuration
    _backend: Backend
    _folder: Path
    _on_downloads: Callable[[tuple[Download, ...]], None]

    def __post_init__(self) -> None:
        self.downloads = Downloads(self._folder, self._on_downloads, self._check_and_add_to_config)

    @endpoint(Transaction.NONE)
    def suggest(self, request: rpc.SuggestLocalModels) -> tuple[Suggestion, ...]:
        return suggest()

    @endpoint(Transaction.INTENT_FIRST)
    async def add(self, request: rpc.AddLocalModel) -> ModelInfo:
        path = absolute_path(request.path)
        # The name comes from the path as given: in Hugging Face's cache, links lead to bare hashes.
        return await self._backend.describe(self._check_and_add_to_config(path, model_name(request.path)))

    @endpoint(Transaction.ATOMIC)
    def remove(self, request: rpc.RemoveLocalModel) -> Settings:
        """Remove a model from the config, and delete its file if that is in Longwatch's models folder."""
        config = self._config.checked()
        name = request.name.removeprefix(f"{LOCAL}/")
        if name not in config.local.models:
            raise UserError(f"There is no local model {name}.")
        changes: list[tuple[KeyPath, JsonValue]] = [(("local", "models", name), None)]
        if config.model == f"{LOCAL}/{name}":
            changes.append((("model",), None))
        settings = self._config.change(*changes)
        if (path := real_path(config.local.models[name])).is_relative_to(real_path(self._folder)):
            path.unlink(missing_ok=True)
        return settings

    @endpoint(Transaction.ATOMIC)
    def download(self, request: rpc.StartDownload) -> Download:
        return self.downloads.start(request.repository, request.file)

    @endpoint(Transaction.INTENT_FIRST)
    async def stop_download(self, request: rpc.StopDownload) -> None:
        await self.downloads.stop(request.repository, request.file, discard=request.discard)

    def _check_and_add_to_config(self, path: Path, stem: str = "") -> str:
        check_gguf(path)
        known = self._config.checked().local.models
        names = numbered(stem or model_name(path.name))
        name = next(name for name in names if known.get(name, str(path)) == str(path))
        self._config.change((("local", "models", name), str(path)))
        return f"{LOCAL}/{name}"
