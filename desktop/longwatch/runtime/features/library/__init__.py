"""The library of skills, roles and workflows, and its templates as slash commands."""

import asyncio
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from longwatch.backends.contract import Backend
from longwatch.core import wording
from longwatch.core.chats import Command
from longwatch.core.errors import UserError
from longwatch.core.library import BadFile, Role, Stock
from longwatch.library.library import Library
from longwatch.library.template_arguments import fill_template
from longwatch.rpc.methods.plugins import ListLibrary
from longwatch.rpc.notices import LibraryNotice
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.commands import CommandCall, CommandEntry
from longwatch.runtime.kernel.doctor_types import CheckResult, DoctorCheck, Remedy
from longwatch.runtime.kernel.folders import existing_folder
from longwatch.runtime.kernel.lifecycle import Phase
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.tools.skill import SkillTool
from longwatch.tools.tool import Toolbox


class LibraryMethods:
    """The method, the commands and the doctor's checks of the library."""

    def __init__(self, library: Library, toolbox: Toolbox, backend: Backend) -> None:
        self._library = library
        self._toolbox = toolbox
        self._backend = backend

    @endpoint(Transaction.NONE)
    async def list(self, request: ListLibrary) -> Stock:
        if request.folder is None:
            return self._library.stock
        return await asyncio.to_thread(self._library.stock_for, existing_folder(request.folder))

    async def reload_or_raise(self) -> str:
        stock = await self._library.reload()
        if stock.bad_files:
            raise UserError(" ".join(map(str, stock.bad_files)))
        return stock.counts_text

    def list_for_skills_command(self, call: CommandCall) -> str:
        return self._library.stock_for(Path(call.chat.folder)).as_text_table()

    def template_commands(self) -> Iterator[CommandEntry]:
        for template in self._library.stock.templates:
            summary = wording.one_line(template.description, 120)
            command = Command(name=template.name, argument=template.argument, summary=summary)
            yield CommandEntry(command, expand=partial(fill_template, template))

    def checks(self) -> Iterator[DoctorCheck]:
        yield DoctorCheck("skills", "the library", self._report_counts)
        for bad in self._library.stock.bad_files:
            yield DoctorCheck("skills", bad.path, partial(self._report_bad_file, bad))
        for role in self._library.stock.roles:
            yield DoctorCheck("skills", f"the role {role.name}", partial(self._check_role, role))

    async def _report_counts(self) -> CheckResult:
        return CheckResult("ok", f"Loaded: {self._library.stock.counts_text}.")

    async def _report_bad_file(self, bad: BadFile) -> CheckResult:
        reload = Remedy("Reload", partial(self._reload_and_verify_file, bad.path))
        return CheckResult("warning", str(bad), remedy=reload)

    async def _check_role(self, role: Role) -> CheckResult | None:
        try:
            check_role(role, self._toolbox, self._backend)
        except UserError as error:
            text = f"The role {role.name} cannot be used. {error}"
            return CheckResult("warning", text, f"Fix {role.path}.")
        return None

    async def _reload_and_verify_file(self, path: str) -> str:
        for bad in (await self._library.reload()).bad_files:
            if bad.path == path:
                raise UserError(f"It still does not load. {bad}")
        return f"{path} was read again."


def check_role(role: Role, toolbox: Toolbox, backend: Backend, *, with_model: bool = True) -> None:
    """Raise if the role names a tool or a model that does not exist."""
    toolbox.validate_tool_list(role.tools)
    if role.model and with_model:
        backend.check(role.model)


def setup(kernel: Kernel, backend: Backend) -> Library:
    def announce(stock: Stock) -> None:
        kernel.events.publish(LibraryNotice(library=stock))

    library = Library(
        kernel.paths, kernel.commands.taken_names, lambda: kernel.tools.built_in_catalog.names, announce
    )
    kernel.router.add(methods := LibraryMethods(library, kernel.tools, backend))
    command = Command(name="skills", summary="List the skills, templates, roles and workflows")
    kernel.commands.add(90, command, methods.list_for_skills_command)
    kernel.commands.fallback_sources.append(methods.template_commands)
    kernel.tools.add(SkillTool(library))
    kernel.checks.append(methods.checks)
    kernel.reloaders["skills"] = methods.reload_or_raise
    kernel.subscriptions.snapshot_parts.append(lambda _: {"library": library.stock})
    kernel.lifecycle.add_hook(Phase.STARTING, library.reload)  # A run that resumes needs its role.
    return library
