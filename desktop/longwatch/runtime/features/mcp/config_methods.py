"""The methods that change which MCP servers there are, and their secrets."""

import asyncio
from collections.abc import Container, Mapping, Set
from pathlib import Path
from typing import TYPE_CHECKING

from longwatch.core.config import McpServer, Settings
from longwatch.core.config_variables import variables_of
from longwatch.core.errors import UserError
from longwatch.core.mcp_imports import Candidate, Source
from longwatch.core.record import JsonObject
from longwatch.mcp.imports.secrets import SplitServer, secret_names_in, split_secrets
from longwatch.mcp.servers import Servers
from longwatch.rpc.methods.mcp import ImportServers, PreviewImport, RemoveServer, SaveServer, SetSecret, Where
from longwatch.runtime.features.settings.secrets import delete_unused_secrets, referenced_secret_names
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.folders import absolute_path, existing_folder
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.system.keys import KeyChain

if TYPE_CHECKING:
    from longwatch.mcp.imports.plan import ImportPlan


class McpConfigMethods:
    def __init__(self, config: Configuration, servers: Servers, keys: KeyChain) -> None:
        self._config = config
        self._servers = servers
        self._keys = keys
        self._changing = asyncio.Lock()
        """A change picks names and then waits for the keyring, so only one is made at a time."""

    @endpoint(Transaction.INTENT_FIRST)
    async def save(self, request: SaveServer) -> Settings:
        async with self._changing:
            config = self._config.checked()
            others = {name: each for name, each in config.mcp.items() if name != request.name}
            taken = referenced_secret_names(config.but(mcp=others))
            split = split_secrets(request.server, request.name, taken)
            return await self._save_servers({request.name: split})

    @endpoint(Transaction.INTENT_FIRST)
    async def remove(self, request: RemoveServer) -> Settings:
        async with self._changing:
            before = self._config.checked()
            if request.name in before.mcp:
                await self._servers.get(request.name).sign_out()
            settings = self._config.change((("mcp", request.name), None))
            await delete_unused_secrets(self._keys, before, settings.config)
            return settings

    @endpoint(Transaction.INTENT_FIRST)
    async def set_secret(self, request: SetSecret) -> None:
        async with self._changing:
            await asyncio.to_thread(self._keys.save_secret, request.name, request.value)
            self._restart_servers_using({request.name})

    @endpoint(Transaction.NONE)
    async def preview_import(self, request: PreviewImport) -> tuple[Source, ...]:
        plan = await asyncio.to_thread(_plan_import, request.where, self._config.current().mcp)
        return plan.sources

    @endpoint(Transaction.INTENT_FIRST)
    async def import_servers(self, request: ImportServers) -> tuple[Source, ...]:
        async with self._changing:
            servers = self._config.checked().mcp
            plan = await asyncio.to_thread(_plan_import, request.where, servers, request.only)
            if set(request.only or ()) - {each.id for source in plan.sources for each in source.servers}:
                raise UserError(
                    "The file has changed since it was shown, so nothing was imported. Look again."
                )
            await self._save_servers(plan.servers)
            stored = {name: await asyncio.to_thread(self._keys.secret, name) for name in plan.offered}
            lacking = {name for name, value in stored.items() if value is None}
            for name in lacking:
                await asyncio.to_thread(self._keys.save_secret, name, plan.offered[name])
            self._restart_servers_using(lacking)
            return _sources_after_import(plan, servers, stored)

    async def _save_servers(self, servers: Mapping[str, SplitServer]) -> Settings:
        """Save the secrets and then the servers, since a server starts as soon as the config has it."""
        before = self._config.checked()
        in_use = referenced_secret_names(before)
        for each in servers.values():
            for secret, value in each.values.items():
                await asyncio.to_thread(self._keys.save_secret, secret, value)
            # What a server of the same name left behind is not meant for this one.
            for secret in each.wanted.keys() - in_use:
                await asyncio.to_thread(self._keys.remove_secret, secret)
        old: JsonObject = {name: _config_table(before.mcp[name]) for name in servers if name in before.mcp}
        new: JsonObject = {name: _config_table(each.server) for name, each in servers.items()}
        settings = self._config.rewrite(("mcp",), old, new)
        # A new value under the old name changes nothing in the config, so nothing else would notice it.
        self._restart_servers_using({secret for each in servers.values() for secret in each.values} & in_use)
        await delete_unused_secrets(self._keys, before, settings.config)
        return settings

    def _restart_servers_using(self, secrets: Set[str]) -> None:
        for name, server in self._config.current().mcp.items():
            # Not only `${secret:NAME}`: a variable that is not set is looked for among the secrets too.
            if server.enabled and any(each.name in secrets for each in variables_of(server)):
                self._servers.restart(name)


def _config_table(server: McpServer) -> JsonObject:
    table = server.model_dump(mode="json", exclude_defaults=True)
    whole = (key for key, each in table.items() if isinstance(each, float) and str(each).endswith(".0"))
    return table | {key: int(table[key]) for key in whole}


def _plan_import(
    where: Where, servers: Mapping[str, McpServer], only: Container[str] | None = None
) -> "ImportPlan":
    """Read the sources and plan the import. Call it from a thread: it reads files and loads the parsers."""
    from longwatch.mcp.imports.plan import plan
    from longwatch.mcp.imports.sources import read_found, read_given

    folder = existing_folder(where.folder) if where.folder else None
    if where.text is None and where.path is None:
        return plan(read_found(folder), servers, only)
    # A project's file may be a link to one elsewhere, and still belongs to the project.
    path = absolute_path(str(Path(where.path).parent)) / Path(where.path).name if where.path else None
    return plan([read_given(where.text, path, folder)], servers, only)


def _sources_after_import(
    plan: "ImportPlan", before: Mapping[str, McpServer], stored: Mapping[str, str | None]
) -> tuple[Source, ...]:
    """Mark what was imported. `stored` has what the secret store held of the values that the plan offered."""

    def done(candidate: Candidate) -> Candidate:
        if candidate.status != "present":
            return candidate.but(status="imported") if candidate.would_change_config else candidate
        notes = [
            f"{name} had no value, and now has this one."
            if stored[name] is None
            else f"{name} has another value in the secret store, which stays."
            for name in secret_names_in(before[candidate.name])
            if name in stored and stored[name] != plan.offered[name]
        ]
        return candidate.but(notes=tuple(notes))

    return tuple(source.but(servers=tuple(map(done, source.servers))) for source in plan.sources)
