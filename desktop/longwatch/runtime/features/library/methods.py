"""`library.list`, `/skills`, and the templates as slash commands."""

import asyncio
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from longwatch.core import wording
from longwatch.core.chats import Command
from longwatch.core.library import Stock
from longwatch.library.filling import filled
from longwatch.library.library import Library
from longwatch.rpc.methods.plugins import ListLibrary
from longwatch.runtime.kernel.commands import CommandCall, CommandEntry, Commands
from longwatch.runtime.kernel.folders import existing_folder


class LibraryMethods:
    def __init__(self, library: Library) -> None:
        self._library = library

    def add_to(self, commands: Commands) -> None:
        commands.add(
            Command(name="skills", summary="List the skills, templates, roles and workflows"), self._command
        )
        commands.add_source(self._entries)

    async def list(self, request: ListLibrary) -> Stock:
        if request.folder is None:
            return self._library.stock
        return await asyncio.to_thread(self._library.stock_for, existing_folder(request.folder))

    def _command(self, call: CommandCall) -> str:
        return self._library.stock_for(Path(call.chat.folder)).report()

    def _entries(self) -> Iterator[CommandEntry]:
        for template in self._library.stock.templates:
            summary = wording.one_line(template.description, 120)
            command = Command(name=template.name, argument=template.argument, summary=summary)
            yield CommandEntry(command, message=partial(filled, template))
