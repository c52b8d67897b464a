"""Completes a draft: with a path or an MCP resource after `@`, or with a command's argument."""

import asyncio
import re
import time
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Final, NamedTuple

from longwatch.agent.permissions import search_filter
from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.forms import Option
from longwatch.core.mcp_servers import Resource
from longwatch.core.mentions import Mention, PromptUse, argument_being_typed, parse_prompt_use, path_mention
from longwatch.mcp import requests
from longwatch.mcp.server import ManagedServer
from longwatch.mcp.servers import Servers
from longwatch.rpc.methods.chats import Complete, Completions
from longwatch.runtime.kernel.commands import CommandTable
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.system.gitignore import GitIgnore, entries_of
from longwatch.system.paths import real_path

_MENTION: Final = re.compile(r'(?<![^\s(])@(?:(\w[\w.-]*):"?)?(\S*)\Z')
_QUOTED_PATH: Final = re.compile(r'(?<![^\s(])@"([^"\n]*(?:/"[^\s"]*)?)\Z')
_COMMAND: Final = re.compile(r"/([\w-]+)\s(.{0,4000})", re.DOTALL)
_PLACE: Final = re.compile(r"\{[+#]?(\w+)\*?\}")
_MOST: Final = 50
_WAIT_SECONDS: Final = 2
_FRESH_SECONDS: Final = 30
_SEARCH_SECONDS: Final = 0.5


class _Listing(NamedTuple):
    version: int
    at: float
    resources: asyncio.Task[tuple[Resource, ...]]


class CompletionMethods:
    def __init__(
        self, commands: CommandTable, config: Configuration, servers: Servers, sandboxes: Sandboxes
    ) -> None:
        self._commands = commands
        self._config = config
        self._servers = servers
        self._sandboxes = sandboxes
        self._listings: dict[str, _Listing] = {}

    @endpoint(Transaction.NONE)
    async def complete(self, request: Complete) -> Completions:
        text, folder = request.text, Path(request.folder) if request.folder else None
        typed = _COMMAND.fullmatch(text)
        if typed and (entry := self._commands.table.get(typed[1].lower())) and entry.complete:
            length, options, hint = entry.complete(typed[2])
            return Completions(start=len(text) - length, options=tuple(options), hint=hint)
        servers = {
            each.name: each for each in self._servers.in_folder(folder) if each.state.status == "connected"
        }
        if found := _MENTION.search(text, max(len(text) - 4000, 0)):
            named, start = servers.get(found[1]), found[2] if found[1] in servers else found[0][1:]
            options = await self._complete_resources([named] if named else [*servers.values()], start)
            paths = [] if named else await self._complete_paths(folder, start.replace('"', ""))
            return Completions(start=found.start(), options=(*options[:_MOST], *paths))
        if found := _QUOTED_PATH.search(text, max(len(text) - 4000, 0)):
            paths = await self._complete_paths(folder, found[1].replace('"', ""))
            return Completions(start=found.start(), options=tuple(paths))
        if (use := parse_prompt_use(text)) and use.server in servers and re.search(r"\s", text):
            return await _complete_prompt_argument(servers[use.server], use, len(text))
        return Completions(start=len(text))

    async def _complete_paths(self, folder: Path | None, typed: str) -> list[Option]:
        if folder is None or "\0" in f"{folder}{typed}":
            return []
        folder = real_path(folder)
        if any(map(folder.is_relative_to, self._sandboxes.paths.private)):
            return []
        allowed = search_filter(self._config.current(), self._sandboxes, "read", folder)
        return await asyncio.to_thread(path_options, folder, typed, allowed)

    async def _complete_resources(self, servers: list[ManagedServer], typed: str) -> list[Option]:
        listings = {each: self._cached_resources(each) for each in servers if each.state.has_resources}
        if listings:
            await asyncio.wait(listings.values(), timeout=_WAIT_SECONDS)
        options: list[Option] = []
        for server, listing in listings.items():
            for resource in listing.result() if listing.done() else ():
                start = resource.uri.partition("{")[0] if resource.template else resource.uri
                if resource.template and typed.startswith(start):
                    options += await _complete_uri_placeholder(server, resource, typed)
                elif typed.casefold() in f"{server.name}:{resource.uri} {resource.name}".casefold():
                    # A template is offered up to its first place, which is then completed in its turn.
                    value = _mention(server, start, goes_on=resource.template)
                    options.append(_option(value, resource.name, f"{server.name}:{resource.uri}"))
        return options

    def _cached_resources(self, server: ManagedServer) -> asyncio.Task[tuple[Resource, ...]]:
        known, now = self._listings.get(server.name), time.monotonic()
        if not known or known.version != server.state.version or now > known.at + _FRESH_SECONDS:
            known = _Listing(server.state.version, now, asyncio.create_task(_resources_or_empty(server)))
            self._listings[server.name] = known
        return known.resources


async def _resources_or_empty(server: ManagedServer) -> tuple[Resource, ...]:
    try:
        return await requests.list_resources(server)
    except UserError:
        return ()


async def _complete_uri_placeholder(server: ManagedServer, template: Resource, typed: str) -> list[Option]:
    start, *rest = _PLACE.split(template.uri)
    values: dict[str, str] = {}
    for name, after, more in zip(rest[::2], rest[1::2], range(len(rest) - 2, -1, -2), strict=True):
        values[name], passed, _ = typed[len(start) :].partition(after or "\0")
        if not (passed and more):
            suggested = await _suggestions_or_empty(server, template.uri, name, values, is_prompt=False)
            uris = [start + value + after.partition("{")[0] for value in suggested]
            return [_option(_mention(server, uri, goes_on=more > 0), uri, template.name) for uri in uris]
        start += values[name] + after
    return []


async def _complete_prompt_argument(server: ManagedServer, use: PromptUse, end: int) -> Completions:
    try:
        prompt = server.catalog.prompt(use.name)
    except UserError:
        return Completions(start=end)
    if (typing := argument_being_typed(use, prompt)) is None:
        return Completions(start=end)
    argument = typing.argument
    suggested = await _suggestions_or_empty(server, prompt.name, argument.name, typing.values, is_prompt=True)
    options = (
        _option(f'"{each}" ' if re.search(r"[\s=]", each) else f"{each} ", each) for each in suggested[:_MOST]
    )
    hint = argument.name + ("" if argument.required else " (optional)")
    return Completions(
        start=end - typing.length,
        options=tuple(options),
        hint=wording.one_line(f"{hint}: {argument.description}", 200).rstrip(":"),
    )


async def _suggestions_or_empty(
    server: ManagedServer, subject: str, argument: str, values: dict[str, str], *, is_prompt: bool
) -> list[str]:
    try:
        return await (await server.session()).complete(subject, is_prompt, argument, values, _WAIT_SECONDS)
    except UserError:
        return []


def _mention(server: ManagedServer, uri: str, *, goes_on: bool) -> str:
    return f"@{server.name}:{uri}" if goes_on else f"{Mention(server.name, uri)} "


def _option(value: str, label: str, description: str = "") -> Option:
    return Option(
        value=value, label=wording.one_line(label, 100), description=wording.one_line(description, 200)
    )


def path_options(folder: Path, typed: str, allowed: Callable[[Path], bool]) -> list[Option]:
    """Return the paths that complete what is typed. A name that is begun is also looked for in subfolders."""
    above, _, begun = typed.removeprefix("./").rpartition("/")
    start, begun = folder / above, begun.casefold()
    if typed.startswith("/") or not start.is_relative_to(folder) or real_path(start) != start:
        return []
    if not all(allowed(each) for each in (start, *start.parents) if folder in each.parents):
        return []
    deadline, waiting, found = time.monotonic() + _SEARCH_SECONDS, [start], list[tuple[bool, str]]()
    rules = GitIgnore(start, folder)
    for current in waiting:
        for path, is_folder in entries_of(current, rules, allowed):
            name = PurePosixPath(path.relative_to(folder).as_posix())
            if begun in name.name.casefold() and str(name).isprintable() and '"' not in str(name):
                found.append((not name.name.casefold().startswith(begun), f"{name}{'/' * is_folder}"))
            if begun and is_folder:
                waiting.append(path)
        if len(found) >= _MOST or time.monotonic() > deadline:
            break
    return [_path_option(name) for _, name in sorted(found, key=lambda each: each[0])[:_MOST]]


def _path_option(name: str) -> Option:
    """Return the option for a path. A folder gets no space after it, so its files are offered next."""
    is_folder = name.endswith("/")
    value = path_mention(name) if is_folder else f"{path_mention(name)} "
    return Option(value=value, label=name, description="folder" if is_folder else "file")
