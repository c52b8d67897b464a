"""The library of skills, roles and workflows, and its templates as slash commands."""

import asyncio
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from longwatch.backends.contract import Backend
from longwatch.core import wording
from longwatch.core.chats import Command
from longwatch.core.errors import UserError
from longwatch.core.library import Stock
from longwatch.library.filling import filled
from longwatch.library.library import Library
from longwatch.rpc.methods.plugins import ListLibrary
from longwatch.rpc.notices import LibraryNotice
from longwatch.runtime.features.library.checks import LibraryChecks
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.commands import CommandCall, CommandEntry
from longwatch.runtime.kernel.folders import existing_folder
from longwatch.runtime.kernel.lifecycle import Phase
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.tools.skill import SkillTool


class LibraryMethods:
    def __init__(self, library: Library) -> None:
        self._library = library

    @endpoint(Transaction.NONE)
    async def list(self, request: ListLibrary) -> Stock:
        if request.folder is None:
            return self._library.stock
        return await asyncio.to_thread(self._library.stock_for, existing_folder(request.folder))

    async def reload(self) -> str:
        stock = await self._library.reload()
        if stock.bad_files:
            raise UserError(" ".join(map(str, stock.bad_files)))
        return stock.counts

    def command(self, call: CommandCall) -> str:
        return self._library.stock_for(Path(call.chat.folder)).report()

    def template_commands(self) -> Iterator[CommandEntry]:
        for template in self._library.stock.templates:
            summary = wording.one_line(template.description, 120)
            command = Command(name=template.name, argument=template.argument, summary=summary)
            yield CommandEntry(command, expand=partial(filled, template))


def setup(kernel: Kernel, backend: Backend) -> Library:
    library = Library(
        kernel.paths,
        kernel.commands.taken_names,
        lambda stock: kernel.events.publish(LibraryNotice(library=stock)),
    )
    kernel.router.add(methods := LibraryMethods(library))
    kernel.commands.add(
        Command(name="skills", summary="List the skills, templates, roles and workflows"), methods.command
    )
    kernel.commands.fallback_sources.append(methods.template_commands)
    kernel.tools.add(SkillTool(library))
    kernel.checks.append(LibraryChecks(library, kernel.tools, backend).checks)
    kernel.reloaders["skills"] = methods.reload
    kernel.subscriptions.snapshot_parts.append(lambda _: {"library": library.stock})
    kernel.lifecycle.on(Phase.STARTING, library.reload)  # A run that resumes needs its role.
    return library
