"""Routes each request to its endpoint, and makes a change take effect exactly once."""

import asyncio
import contextlib
import inspect
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from functools import partial
from typing import Any, Final, Generic, NamedTuple, TypeVar

from pydantic_core import from_json, to_json

from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.limits import MIB
from longwatch.mcp.results import NoAnswer
from longwatch.rpc.methods.attachments import AddAttachment
from longwatch.rpc.requests import Mutation, Request
from longwatch.runtime.kernel.event_bus import ClientConnection
from longwatch.store.database import CannotSave
from longwatch.store.receipts import Receipt
from longwatch.store.store import Store

R = TypeVar("R")
H = TypeVar("H", bound=Callable[..., Any])

_KEPT_BYTES: Final = 8 * MIB
_LOCK_SECONDS: Final = 5


class Transaction(Enum):
    """How an endpoint's effect is committed together with the receipt that keeps it from happening twice."""

    NONE = auto()
    """The method is no `Mutation`, so it has no receipt."""
    ATOMIC = auto()
    """The handler cannot wait. Its writes and the receipt are one commit."""
    PREPARED = auto()
    """The handler waits but changes nothing, and returns the `Commit` that is then done atomically."""
    INTENT_FIRST = auto()
    """The handler waits while it has its effect. An intent is committed before it, and the result after."""


class Commit(NamedTuple, Generic[R]):
    """The change that a `PREPARED` endpoint has prepared."""

    apply: Callable[[], R]


class Route(NamedTuple):
    request_type: type[Request[Any]]
    transaction: Transaction
    handler: Callable[..., Any]


def endpoint(transaction: Transaction) -> Callable[[H], H]:
    """Declare a method as the handler of the request type that its parameter `request` has.

    If it has a parameter `client` or `access`, it is also given the caller, or the caller's access.
    A handler that does not fit its transaction rule is refused here.
    """

    def declare(handler: H) -> H:
        request_type, result = handler.__annotations__["request"], handler.__annotations__["return"]
        is_change, waits = issubclass(request_type, Mutation), inspect.iscoroutinefunction(handler)
        prepares = getattr(result, "__origin__", None) is Commit
        fits = {
            Transaction.NONE: not is_change and not prepares,
            Transaction.ATOMIC: is_change and not waits and not prepares,
            Transaction.PREPARED: is_change and waits and prepares,
            Transaction.INTENT_FIRST: is_change and waits and not prepares,
        }
        if not fits[transaction]:
            raise TypeError(f"{handler.__qualname__} does not fit {transaction}")
        vars(handler)["endpoint"] = Route(request_type, transaction, handler)
        return handler

    return declare


class Router:
    def __init__(self, store: Store, keys_loaded: Callable[[], Awaitable[None]]) -> None:
        self.routes: dict[str, Route] = {}
        self.guards: list[Callable[[Request[Any], Level], None]] = []
        """Each sees every request before its handler does, and raises to refuse it."""
        self._store = store
        self._keys_loaded = keys_loaded
        self._under_way: dict[str, asyncio.Task[object]] = {}

    def add(self, *services: object) -> None:
        """Route to each method of these objects that is declared as an `endpoint`."""
        for service in services:
            for name, function in vars(type(service)).items():
                if route := getattr(function, "endpoint", None):
                    self.routes[route.request_type.method] = route._replace(handler=getattr(service, name))

    async def handle(self, request: Request[Any], client: ClientConnection) -> object:
        """Check a request, and call its endpoint under that endpoint's transaction rule."""
        if isinstance(request, Mutation | AddAttachment):
            await self._keys_loaded()  # So that keys are masked in what the request stores.
        for guard in self.guards:
            guard(request, client.access)
        route, caller = self.routes[request.method], {"client": client, "access": client.access}
        wanted = {name: caller[name] for name in caller.keys() & route.handler.__annotations__}
        work: Callable[[], Any] = partial(route.handler, request, **wanted)
        if isinstance(request, Mutation):
            return await self._change(request, route.transaction, work)
        return await result if inspect.isawaitable(result := work()) else result

    async def _change(
        self, request: Mutation[Any], transaction: Transaction, work: Callable[[], Any]
    ) -> object:
        """Carry out a change, or return the first result if its request id has been seen before."""
        if not request.harmless_twice:  # A Stop must not wait.
            with contextlib.suppress(TimeoutError):  # Its write then fails, and says why.
                async with asyncio.timeout(_LOCK_SECONDS):
                    await self._store.journal.wait_until_unlocked()
        receipt = None if request.request_id is None else f"{request.method} {request.request_id}"
        if receipt in self._under_way:
            return await asyncio.shield(self._under_way[receipt])
        if transaction is Transaction.PREPARED and not self._stored_receipt(receipt):
            work = (await work()).apply
        if stored := self._stored_receipt(receipt):
            return _result_or_raise(stored)
        if transaction is Transaction.INTENT_FIRST:
            return await (work() if receipt is None else self._with_intent(request, receipt, work))
        with self._store.transaction():
            return self._save_result(receipt, work())

    async def _with_intent(self, request: Mutation[Any], receipt: str, work: Callable[[], Any]) -> object:
        """Commit a receipt with no result, do the work, and then add the result to the receipt."""

        async def do() -> object:
            try:
                return self._save_result(receipt, await work())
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
            if not request.harmless_twice:
                raise
            return await work()
        task = self._under_way[receipt] = asyncio.create_task(do())
        return await asyncio.shield(task)

    def _stored_receipt(self, receipt: str | None) -> Receipt | None:
        return None if receipt is None else self._store.receipts.get(receipt)

    def _save_result(self, receipt: str | None, result: object) -> object:
        if receipt is not None:
            encoded = to_json(result)
            self._store.receipts.put(receipt, encoded.decode() if len(encoded) <= _KEPT_BYTES else "")
        return result


def _result_or_raise(receipt: Receipt) -> object:
    if receipt.result is None:
        raise UserError("This request was sent before and was cut off: outcome unknown.")
    if not receipt.result:
        raise UserError(
            "This request was carried out before. Its result was too large to keep, or went with its chat."
        )
    return from_json(receipt.result)
