"""Finding the handler of a request, and making a change take effect once."""

import asyncio
import contextlib
import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Final, Generic, NamedTuple, TypeVar, get_origin

from pydantic_core import from_json, to_json

from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.limits import MIB
from longwatch.mcp.answers import NoAnswer
from longwatch.rpc.methods.attachments import AddAttachment
from longwatch.rpc.requests import Change, Request
from longwatch.runtime.kernel.event_bus import ClientConnection
from longwatch.store.database import CannotSave
from longwatch.store.receipts import Receipt
from longwatch.store.store import Store

R = TypeVar("R")

_KEPT_BYTES: Final = 8 * MIB
_LOCK_SECONDS: Final = 5


class Then(NamedTuple, Generic[R]):
    """From a handler that has to wait before it changes anything. The change shares its receipt's commit."""

    change: Callable[[], R]


@dataclass(frozen=True)
class Route:
    shape: type[Request[Any]]
    handler: Callable[..., Any]
    parameters: Mapping[str, object]


class Router:
    def __init__(
        self,
        store: Store,
        keys_loaded: Callable[[], Awaitable[None]],
        check: Callable[[Request[Any], Level], None],
    ) -> None:
        """`check` sees each request before its handler does, and raises to refuse it."""
        self._check = check
        self.routes: dict[str, Route] = {}
        self._store = store
        self._keys_loaded = keys_loaded
        self._under_way: dict[str, asyncio.Task[object]] = {}

    def serve(self, *services: object) -> None:
        """Route to each public method that has a parameter `request`, by that parameter's type.

        One with a parameter `peer` or `access` is also given the caller, or the caller's access.
        """
        for service in services:
            for name, handler in inspect.getmembers_static(type(service), inspect.isfunction):
                parameters = handler.__annotations__
                if "request" in parameters and not name.startswith("_"):
                    shape = parameters["request"]
                    self.routes[shape.method] = Route(shape, partial(handler, service), parameters)

    async def handle(self, request: Request[Any], peer: ClientConnection) -> object:
        if isinstance(request, Change | AddAttachment):
            await self._keys_loaded()  # What it stores may hold one.
        self._check(request, peer.access)
        route = self.routes[request.method]
        about = {"peer": peer, "access": peer.access}
        work: Callable[[], Any] = partial(
            route.handler, request, **{name: about[name] for name in about.keys() & route.parameters}
        )
        if isinstance(request, Change) and not request.harmless_twice:  # A Stop must not wait.
            with contextlib.suppress(TimeoutError):  # Its write then fails, and says why.
                async with asyncio.timeout(_LOCK_SECONDS):
                    await self._store.journal.wait_until_unlocked()
        receipt = request.request_id if isinstance(request, Change) else None
        if receipt is not None:
            receipt = f"{request.method} {receipt}"
            if receipt in self._under_way:
                return await asyncio.shield(self._under_way[receipt])
        if get_origin(route.parameters["return"]) is Then and not self._earlier(receipt):
            work = (await work()).change
        if earlier := self._earlier(receipt):
            if earlier.result is None:
                raise UserError("This request was sent before and was cut off: outcome unknown.")
            if not earlier.result:
                raise UserError(
                    "This request was carried out before. Its result was too large to keep, "
                    "or went with its chat."
                )
            return from_json(earlier.result)
        if inspect.iscoroutinefunction(work):
            return await (work() if receipt is None else self._once(request, receipt, work))
        if not isinstance(request, Change):
            return work()
        with self._store.transaction():
            return self._keep(receipt, work())

    async def _once(self, request: Request[Any], receipt: str, work: Callable[[], Any]) -> object:
        """Work that waits cannot share a transaction with its receipt, so the intent is committed first."""

        async def do() -> object:
            try:
                return self._keep(receipt, await work())
            except NoAnswer:
                raise  # It may have taken effect, so the bare intent stays.
            except UserError:
                self._store.receipts.drop(receipt)
                raise
            finally:
                del self._under_way[receipt]

        try:
            self._store.receipts.put(receipt, None)
        except CannotSave:
            if not (isinstance(request, Change) and request.harmless_twice):
                raise
            return await work()
        task = self._under_way[receipt] = asyncio.create_task(do())
        return await asyncio.shield(task)

    def _earlier(self, receipt: str | None) -> Receipt | None:
        return None if receipt is None else self._store.receipts.get(receipt)

    def _keep(self, receipt: str | None, result: object) -> object:
        if receipt is not None:
            encoded = to_json(result)
            self._store.receipts.put(receipt, encoded.decode() if len(encoded) <= _KEPT_BYTES else "")
        return result
