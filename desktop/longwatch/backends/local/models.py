"""The models of the provider `local`: the GGUF files that config.toml names."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from pathlib import Path

from longwatch.backends.contract import Query, ToolsRefused
from longwatch.backends.json_values import as_object
from longwatch.backends.local.engine import LocalEngine, ModelToLoad
from longwatch.backends.local.gguf import GgufHeader, check_gguf, read_header
from longwatch.backends.model_catalog import Abilities
from longwatch.backends.provider_connection import ProviderConnection
from longwatch.backends.provider_errors import ProviderFailure
from longwatch.core.config import Local
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.messages import Delta, Reply
from longwatch.core.models import LOCAL, Effort, ModelInfo
from longwatch.system.paths import expand_home


class GgufModels:
    def __init__(self, config: Callable[[], Local], engine: LocalEngine) -> None:
        self._config = config
        self._engine = engine
        self._headers: dict[tuple[Path, int], GgufHeader] = {}
        self._tools_by_template: dict[str, bool] = {}
        """The engine's own verdict, which is known once it has loaded the template."""

    def require_path(self, name: str) -> Path:
        files = self._config().models
        if name not in files:
            raise UserError(
                f"There is no local model named {name}.{did_you_mean(name, files)} "
                "Add or download one in Settings."
            )
        return expand_home(files[name])

    async def describe(self, name: str) -> ModelInfo:
        """Describe a model from its file's header, without loading it."""
        return self._abilities(await self._cached_header(self.require_path(name))).as_info(f"{LOCAL}/{name}")

    async def list_models(self) -> tuple[ModelInfo, ...]:
        listed = {name: ModelInfo(id=f"{LOCAL}/{name}") for name in self._config().models}
        for name in listed:
            with contextlib.suppress(UserError):  # One whose file is gone is listed, so it can be removed.
                listed[name] = await self.describe(name)
        return tuple(listed.values())

    async def load(self, name: str) -> None:
        """Load the model into the engine, unless the engine is busy."""
        path = self.require_path(name)
        if not self._engine.is_busy:  # A busy engine is already up, so we would only queue behind its reply.
            header = await self._cached_header(path)
            async with self._engine.serving(ModelToLoad(path, self._context_window(header))):
                pass

    async def reply(self, name: str, query: Query, on_delta: Callable[[Delta], None]) -> Reply:
        path = self.require_path(name)
        header = await self._cached_header(path)
        expected = self._abilities(header)
        async with self._engine.serving(ModelToLoad(path, self._context_window(header))) as connection:
            if header.template not in self._tools_by_template:
                self._tools_by_template[header.template] = await _fetch_tool_support(connection)
            abilities = self._abilities(header)
            if query.tools and expected.tools and not abilities.tools:
                raise ToolsRefused(f"{query.model} cannot call tools. Choose another model to use them.")
            client = await connection.model_client(name, abilities)
            return await client.reply(query, on_delta)

    async def _cached_header(self, path: Path) -> GgufHeader:
        check_gguf(path)
        version = path, path.stat().st_mtime_ns
        if version not in self._headers:
            self._headers[version] = await asyncio.to_thread(read_header, path)
        return self._headers[version]

    def _context_window(self, header: GgufHeader) -> int:
        most = self._config().context_window
        return min(most, header.trained_context or most)

    def _abilities(self, header: GgufHeader) -> Abilities:
        mentions_tools = bool(re.search(r"\btools\b", header.template))
        return Abilities(
            context_window=self._context_window(header),
            efforts=(Effort.OFF,) if "enable_thinking" in header.template else (),
            tools=self._tools_by_template.get(header.template, mentions_tools),
            images=False,
            consecutive_user_messages=False,
        )


async def _fetch_tool_support(connection: ProviderConnection) -> bool:
    url = connection.endpoint.url.removesuffix("/v1") + "/props"
    try:
        properties = as_object(await connection.catalog.fetch_json(url))
    except ProviderFailure as failure:
        raise failure.as_user_error(connection.endpoint) from None
    return as_object(properties.get("chat_template_caps")).get("supports_tools") is True
