"""`reload` and `/reload`, which read the set-up again, one scope after another. Live runs go on."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import get_args

from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.chats import Command
from longwatch.core.doctor import Reloaded, Scope, reload_report
from longwatch.core.errors import UserError
from longwatch.rpc.methods.runtime import Reload
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.router import Transaction, endpoint

log = logging.getLogger(__name__)


class ReloadMethods:
    def __init__(self, reloaders: Mapping[Scope, Callable[[], Awaitable[str]]]) -> None:
        self._reloaders = reloaders

    @endpoint(Transaction.INTENT_FIRST)
    async def reload(self, request: Reload) -> tuple[Reloaded, ...]:
        scopes = [request.scope] if request.scope else get_args(Scope)
        return tuple([await self._reload_scope(scope) for scope in scopes])

    async def run_slash_command(self, argument: str) -> str:
        for scope in (None, *get_args(Scope)):
            if argument.lower() == (scope or ""):
                return reload_report(await self.reload(Reload(scope=scope)))
        raise UserError(f"{wording.one_line(argument, 40)!r} is not one of: {', '.join(get_args(Scope))}.")

    async def _reload_scope(self, scope: Scope) -> Reloaded:
        try:
            return Reloaded(scope=scope, ok=True, detail=await self._reloaders[scope]())
        except Exception as error:  # One scope's fault must not keep the next from its turn.
            if not isinstance(error, UserError):
                log.exception("Reloading %s failed", scope)
            return Reloaded(scope=scope, ok=False, detail=wording.one_line(str(error), 2000))


def setup(kernel: Kernel) -> None:
    kernel.router.add(methods := ReloadMethods(kernel.reloaders))
    command = Command(
        name="reload",
        argument="[SCOPE]",
        choices=get_args(Scope),
        summary="Read the set-up again",
        needs=Level.TRUSTED,
    )
    kernel.commands.add_report(100, command, methods.run_slash_command)
