"""The methods by which the owner looks at terminals and types in them."""

from functools import lru_cache
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.terminals import Reading, Sheet, View
from longwatch.rpc.methods import terminals as rpc
from longwatch.runtime.features.terminals.service import TerminalService
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.terminal.emulator import APPLICATION_KEYS, CURSOR_SHOWN

_WAIT_SECONDS: Final = 3
"""A client that has left a terminal cannot take its wait back."""


class TerminalMethods:
    def __init__(self, terminals: TerminalService) -> None:
        self._terminals = terminals
        self._saved = lru_cache(maxsize=1)(terminals.saved_sheet)

    @endpoint(Transaction.NONE)
    def view(self, request: rpc.ViewTerminal) -> View:
        sheet = self._live_or_saved_sheet(request.run)
        extent = sheet.extent
        last = max(extent.length - request.height, 0)
        place = last if request.top is None else min(extent.place_of(request.top), last)
        view = View(version=0, extent=extent, place=place, rows=sheet.rows[place : place + request.height])
        if session := self._terminals.session(request.run):
            return view.but(
                version=session.version,
                cursor=session.screen.cursor,
                cursor_shown=CURSOR_SHOWN in session.emulator.modes,
                full_screen=session.screen.is_alternate,
                application_keys=APPLICATION_KEYS in session.emulator.modes,
            )
        return view

    @endpoint(Transaction.NONE)
    async def wait(self, request: rpc.AwaitTerminal) -> bool:
        """Wait a while for the screen to change, and return whether it did or the terminal has ended."""
        session = self._terminals.session(request.run)
        return session is None or await session.wait_for_change(request.version, _WAIT_SECONDS)

    @endpoint(Transaction.NONE)
    def read(self, request: rpc.ReadTerminal) -> Reading:
        if request.end is None:
            return self._terminals.read(request.run, request.start)
        text = self._live_or_saved_sheet(request.run).text(request.start, request.end)
        return Reading(text=text, version=0, going_on=None, settled=len(text))

    @endpoint(Transaction.NONE)
    def type(self, request: rpc.TypeInTerminal) -> None:
        session = self._terminals.session(request.run)
        if session is None:
            raise UserError(f"Run {request.run} is not a terminal that is running.")
        session.type(request.keys, pasted=request.pasted)

    @endpoint(Transaction.NONE)
    def resize_and_set_default(self, request: rpc.ResizeTerminal) -> None:
        self._terminals.size = request.columns, request.rows
        if session := self._terminals.session(request.run):
            session.resize(request.columns, request.rows)

    def _live_or_saved_sheet(self, run: str) -> Sheet:
        if session := self._terminals.session(run):
            return session.screen.sheet()
        return self._saved(self._terminals.get_run(run).id)
