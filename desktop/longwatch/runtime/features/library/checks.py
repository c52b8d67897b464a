"""Checks of the skills, templates, roles and workflows."""

from collections.abc import Iterator
from functools import partial

from longwatch.backends.contract import Backend
from longwatch.core.errors import UserError
from longwatch.core.library import BadFile, Role
from longwatch.library.library import Library
from longwatch.runtime.kernel.checks import Check, Finding, Remedy
from longwatch.tools.tool import Toolbox


class LibraryChecks:
    def __init__(self, library: Library, toolbox: Toolbox, backend: Backend) -> None:
        self._library = library
        self._toolbox = toolbox
        self._backend = backend

    def checks(self) -> Iterator[Check]:
        yield Check("skills", "the library", self._counts)
        for bad in self._library.stock.bad_files:
            yield Check("skills", bad.path, partial(self._bad_file, bad))
        for role in self._library.stock.roles:
            yield Check("skills", f"the role {role.name}", partial(self._role, role))

    async def _counts(self) -> Finding:
        return Finding("ok", f"Loaded: {self._library.stock.counts}.")

    async def _bad_file(self, bad: BadFile) -> Finding:
        return Finding("warning", str(bad), remedy=Remedy("Reload", partial(self._reload, bad.path)))

    async def _role(self, role: Role) -> Finding | None:
        try:
            check_role(role, self._toolbox, self._backend)
        except UserError as error:
            return Finding("warning", f"The role {role.name} cannot be used. {error}", f"Fix {role.path}.")
        return None

    async def _reload(self, path: str) -> str:
        for bad in (await self._library.reload()).bad_files:
            if bad.path == path:
                raise UserError(f"It still does not load. {bad}")
        return f"{path} was read again."


def check_role(role: Role, toolbox: Toolbox, backend: Backend, *, with_model: bool = True) -> None:
    """Raise if the role names a tool or a model that does not exist."""
    toolbox.validate_tool_list(role.tools)
    if role.model and with_model:
        backend.check(role.model)
