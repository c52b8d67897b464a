"""The requests that are under way on one connection, and what a server of an older revision asks meanwhile.

Such a server does not say which request it is asking about. Over HTTP the stream tells; otherwise it is taken
to be the newest.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Final

import httpx2
from mcp import types
from mcp.client.session import ClientSession

from longwatch.core.errors import UserError
from longwatch.mcp.connecting import ConnectionAttempt
from longwatch.mcp.input_requests import InputResponder, SamplingDenied
from longwatch.mcp.launcher import named_folders
from longwatch.mcp.requester import Requester
from longwatch.mcp.roots import Roots
from longwatch.system.timeouts import IdleTimeouts

_MOST_QUESTIONS: Final = 8
_USER_REJECTED: Final = -1


@dataclass(eq=False)
class InflightRequest:
    requester: Requester
    response: httpx2.Response | None = None
    """The status and headers of its HTTP response."""
    questions: set[asyncio.Task[types.InputResponse]] = field(default_factory=set)


CURRENT: Final[ContextVar[InflightRequest | None]] = ContextVar("inflight", default=None)


class InflightRequests:
    def __init__(self, attempt: ConnectionAttempt) -> None:
        self.idle_timeouts = IdleTimeouts()
        self.roots = Roots(named_folders(attempt.config))
        self._server = attempt.name
        self._unprompted = InflightRequest(attempt.default_requester)
        self._under_way: list[InflightRequest] = []

    @contextlib.contextmanager
    def track(self, requester: Requester | None) -> Iterator[InflightRequest]:
        """Track a request for the block. One with no requester is housekeeping, and gets no questions."""
        inflight = InflightRequest(requester or self._unprompted.requester)
        self._under_way += [inflight] if requester else []
        token = CURRENT.set(inflight)
        try:
            yield inflight
        finally:
            CURRENT.reset(token)
            self._under_way = [each for each in self._under_way if each is not inflight]
            for question in inflight.questions:
                question.cancel()

    async def update_roots(self, session: ClientSession) -> None:
        """Set the server's roots to the folders of the chats that are calling it. All chats share it."""
        folders = [each.requester.folder for each in reversed(self._under_way) if each.requester.folder]
        if folders:
            await self.roots.update(session, folders)

    async def elicit(
        self, context: object, params: types.ElicitRequestParams
    ) -> types.ElicitResult | types.ErrorData:
        response = await self._answer_server_request(types.ElicitRequest(params=params))
        assert isinstance(response, types.ElicitResult | types.ErrorData)
        return response

    async def sample(
        self, context: object, params: types.CreateMessageRequestParams
    ) -> types.CreateMessageResult | types.ErrorData:
        response = await self._answer_server_request(types.CreateMessageRequest(params=params))
        assert isinstance(response, types.CreateMessageResult | types.ErrorData)
        return response

    async def _answer_server_request(
        self, request: types.InputRequest
    ) -> types.InputResponse | types.ErrorData:
        inflight = self._guess_originating_request()
        if len(inflight.questions) >= _MOST_QUESTIONS:
            return types.ErrorData(code=types.INVALID_REQUEST, message="Too many requests are waiting.")
        inputs = InputResponder(self._server, inflight.requester, self.roots.folders)
        # A task of its own, so that the end of the request can withdraw the question.
        question = asyncio.create_task(inputs.respond(request))
        inflight.questions.add(question)
        try:
            with self.idle_timeouts.paused():
                await asyncio.wait([question])
        finally:
            question.cancel()
            inflight.questions.discard(question)
        error = None if question.cancelled() else question.exception()
        if question.cancelled() or error:
            message = str(error) if isinstance(error, UserError) else "The request could not be served."
            code = _USER_REJECTED if isinstance(error, SamplingDenied) else types.INVALID_REQUEST
            return types.ErrorData(code=code, message=message)
        return question.result()

    def _guess_originating_request(self) -> InflightRequest:
        if (known := CURRENT.get()) and known in self._under_way:
            return known
        return min(reversed(self._under_way), key=lambda each: len(each.questions), default=self._unprompted)
