"""A change to a sandbox, reported on the card where it was asked for."""

from collections.abc import Callable

from longwatch.core.errors import UserError
from longwatch.rpc.link import Link
from longwatch.rpc.methods.sandbox import CancelRestart, ChangeGrants, RestartSandbox, WaitForRestart
from longwatch.ui.kit.activity import Activity
from longwatch.ui.kit.tasks import Tasks


class Changes:
    """Cancel there cancels the restart. Leaving the page does not."""

    def __init__(self, link: Link, activity: Activity) -> None:
        self._link, self._activity = link, activity
        self._awaited: set[str] = set()
        self._cancelling = Tasks(activity, activity.fail)
        activity.cancelled.connect(lambda: self._cancel())

    def make(
        self, request: ChangeGrants | RestartSandbox, on_done: Callable[[], object] = lambda: None
    ) -> None:
        doing = "Restarting…" if isinstance(request, RestartSandbox) else "Changing the sandbox…"
        self._activity.run(doing, self._make(request, on_done))

    async def _make(self, request: ChangeGrants | RestartSandbox, on_done: Callable[[], object]) -> None:
        restart = await self._link.call(request)
        self._awaited.add(restart.id)
        restart = await self._link.call(WaitForRestart(restart=restart.id))
        self._awaited.discard(restart.id)
        if restart.stage == "failed":
            raise UserError(restart.detail)
        if isinstance(request, RestartSandbox):
            self._activity.succeed(restart.detail)
        on_done()

    def _cancel(self) -> None:
        while self._awaited:
            self._cancelling.start(self._link.call(CancelRestart(restart=self._awaited.pop())))
